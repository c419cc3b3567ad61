"""The one image type: float (batch, 3, height, width), RGB, in [0, 1]."""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from stickerproof.compute import constant
from stickerproof.data.images import Size, encode_png


def from_pixels(pixels: NDArray[np.uint8]) -> Tensor:
    """Turn (batch, height, width, channels) bytes into images."""
    return torch.tensor(pixels).permute(0, 3, 1, 2) / 255


def to_bytes(images: Tensor) -> Tensor:
    """Round images to 8 bits, keeping their layout."""
    return (images.detach().float() * 255).round().clamp(0, 255).to(torch.uint8)


def to_pixels(images: Tensor) -> NDArray[np.uint8]:
    """Turn one image or a batch into bytes with the channels last."""
    return to_bytes(images).movedim(-3, -1).contiguous().cpu().numpy()


def to_png(image: Tensor) -> bytes:
    """Encode one (channels, height, width) image with 1, 3 or 4 channels."""
    pixels = to_pixels(image)
    return encode_png(pixels[..., 0] if len(image) == 1 else pixels)


def quantize(images: Tensor) -> Tensor:
    """Clip and round to what an 8-bit file can hold, passing the gradient straight through the rounding."""
    images = images.clamp(0, 1)
    images.detach().mul_(255).round_().div_(255)  # in place, behind the gradient's back
    return images


def resize(images: Tensor, size: Size) -> Tensor:
    """Resize as Pillow's bilinear filter does."""
    if images.shape[-2:] == size:
        return images
    # Apple's GPUs have no backward pass for the built-in filter, and ONNX runtimes differ on it.
    if images.is_mps or torch.compiler.is_exporting():
        return resize_by_matrices(images, size)
    return F.interpolate(images, size, mode="bilinear", antialias=True)


def resize_by_matrices(images: Tensor, size: Size) -> Tensor:
    """The same filter as two matrix products, one across and one down."""
    down, across = (
        _triangle_filter(int(old), new, images.device).to(images.dtype)
        for old, new in zip(images.shape[-2:], size, strict=True)
    )
    return ((images @ across).mT @ down).mT


@constant
def _triangle_filter(old: int, new: int, device: torch.device) -> Tensor:
    """How much of each old pixel goes into each new one, (old, new)."""
    distances = np.abs(np.arange(old)[:, None] + 0.5 - (np.arange(new) + 0.5) * old / new)
    weights = np.maximum(1 - distances / max(old / new, 1), 0)
    return torch.from_numpy((weights / weights.sum(0)).astype(np.float32)).to(device)


def luminance(images: Tensor) -> Tensor:
    """Rec. 601 grey, (..., 1, height, width)."""
    red, green, blue = images.split(1, dim=-3)
    return (0.299 * red).add_(green, alpha=0.587).add_(blue, alpha=0.114)
