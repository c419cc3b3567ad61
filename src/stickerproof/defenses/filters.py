"""The whole-image baselines of Zhao and Stamm's Tables 3 and 4. Window sizes scale with the input."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from stickerproof.data.tensors import from_pixels, luminance, to_pixels
from stickerproof.defenses.masks import PAPER_SIDE
from stickerproof.models.classifier import Classifier


def _each(images: Tensor, function: Callable[[NDArray[np.uint8]], Any]) -> Tensor:
    return from_pixels(np.stack([function(pixels) for pixels in to_pixels(images)])).to(images.device)


def _scaled(window: int, images: Tensor) -> int:
    return max(1, round(window * min(images.shape[2:]) / PAPER_SIDE))


def median(images: Tensor, kernel: int) -> Tensor:
    """Median filter (Xu et al. 2017)."""
    return _each(images, lambda pixels: cv2.medianBlur(pixels, min(_scaled(kernel, images) | 1, 255)))


def jpeg(images: Tensor, quality: int) -> Tensor:
    """A round trip through JPEG (Dziugaite et al. 2016)."""
    options = [cv2.IMWRITE_JPEG_QUALITY, quality]
    return _each(
        images, lambda rgb: cv2.imdecode(cv2.imencode(".jpg", rgb[..., ::-1], options)[1], cv2.IMREAD_COLOR_RGB)
    )


def smooth_gradients(images: Tensor, window: int | None = None, threshold: float = 0.1, factor: float = 2.3) -> Tensor:
    """Local gradient smoothing (Naseer et al. 2019): darken steep pixels, in windows that are steep on the whole.

    The default window is their 15 px in 299, but at least 3; a third of it overlaps.
    """
    size = images.shape[2:]
    side = min(_scaled(window, images) if window else max(3, round(15 * min(size) / 299)), *size)
    stride = side - side // 3
    grey = luminance(images)
    slope = torch.hypot(grey.diff(dim=2, append=grey[:, :, -1:]), grey.diff(dim=3, append=grey[..., -1:]))
    slope = slope - slope.amin((2, 3), keepdim=True)
    slope = slope / slope.amax((2, 3), keepdim=True).clamp(min=1e-6)
    steep = (F.avg_pool2d(slope, side, stride, ceil_mode=True) > threshold).float()
    kept = F.conv_transpose2d(steep, steep.new_ones(1, 1, side, side), stride=stride)[..., : size[0], : size[1]] > 0
    return images * (1 - (factor * slope * kept).clamp(0, 1))


def salient(model: Classifier, images: Tensor, threshold: float = 0.3, window: int = 3) -> Tensor:
    """The masks of Hayes's (2018) digital-watermark defence: where the saliency map is densely high."""
    with torch.enable_grad():
        images = images.detach().requires_grad_()
        scores = model.scores(images)
        (gradient,) = torch.autograd.grad((scores.amax(1) - scores.mean(1)).sum(), images)
    saliency = gradient.abs().amax(1, keepdim=True)
    high = (saliency > threshold * saliency.amax((2, 3), keepdim=True)).float()
    side = _scaled(window, images) | 1

    def dilate(mask: Tensor) -> Tensor:
        return F.max_pool2d(mask, side, 1, side // 2)

    closed = -dilate(-dilate(high))  # joins dense spots
    return dilate(-dilate(-closed)).bool()  # drops lone ones
