"""Blur, sampling and smooth random fields, each with its own settings for every image of a batch."""

import torch
import torch.nn.functional as F
from torch import Tensor

from stickerproof.compute import Dice
from stickerproof.data.images import Size
from stickerproof.data.tensors import luminance


def pixel_grid(size: Size, device: torch.device) -> Tensor:
    """Pixel centres as x, y in [-1, 1], (height, width, 2)."""
    rows, columns = ((torch.arange(side, device=device) + 0.5) * (2 / side) - 1 for side in size)
    return torch.stack(torch.meshgrid(columns, rows, indexing="xy"), dim=2)


def sample(images: Tensor, grid: Tensor, outside: str = "zeros") -> Tensor:
    """Read each image at the (batch, height, width, 2) positions of `grid`."""
    return F.grid_sample(images, grid, padding_mode=outside, align_corners=False)


def turned_grid(size: Size, degrees: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    """A grid that turns by `degrees` (batch,), then scales and shifts x and y by (batch, 2)."""
    cos, sin = degrees.deg2rad().cos(), degrees.deg2rad().sin()
    matrix = torch.stack([cos, sin, -sin, cos], 1).view(-1, 2, 2) * scale[:, None]
    return (pixel_grid(size, degrees.device).flatten(0, 1) @ matrix + shift[:, None]).unflatten(1, size)


def smooth_noise(dice: Dice, count: int, channels: int, cells: int, size: Size) -> Tensor:
    """Gaussian noise that varies about `cells` times across the image."""
    return F.interpolate(dice.normal(count, channels, cells, cells), size, mode="bilinear", align_corners=True)


def blur(images: Tensor, sigma: Tensor, motion: Tensor | None = None) -> Tensor:
    """Gaussian defocus of `sigma` pixels (batch,), smeared along the (batch, 2) x, y vector `motion`."""
    batch, channels, height, width = images.shape
    radius = max(3, round(max(height, width) / 24))  # fixed, so that a result never depends on the batch
    motion = sigma.new_zeros(batch, 2) if motion is None else motion
    offsets = pixel_grid((2 * radius + 1,) * 2, images.device) * (radius + 0.5)
    variance = sigma.square().clamp(min=0.01).view(-1, 1, 1)
    along = (offsets * motion.view(-1, 1, 1, 2)).sum(3).square() / (variance + motion.square().sum(1).view(-1, 1, 1))
    kernels = ((along - offsets.square().sum(2)) / (2 * variance)).clamp(min=-30).exp()
    kernels = (kernels / kernels.sum((1, 2), keepdim=True)).repeat_interleave(channels, 0)[:, None]
    padded = F.pad(images, (radius,) * 4, mode="replicate").flatten(0, 1)[None]
    return F.conv2d(padded, kernels, groups=batch * channels).view_as(images)


def measure_blur(images: Tensor) -> Tensor:
    """Estimate each image's blur as a Gaussian sigma in pixels, (batch,).

    An edge's steepest slope is proportional to 1 / sqrt(sigma² + added²), so two added blurs give
    sigma. Thin strokes read as sharper than they are, by an amount measured on renders of known blur.
    """
    unit = max(images.shape[-2:]) / 32
    slight, strong, stroke_bias = 0.6, 1.2, 0.26
    grey = luminance(images)
    sharper, softer = (_steepest(blur(grey, grey.new_full((len(grey),), unit * added))) for added in (slight, strong))
    ratio = (sharper / softer.clamp(min=1e-4)).square().clamp(min=1.01)
    sigma = ((strong**2 - ratio * slight**2) / (ratio - 1)).clamp(0, 3).sqrt()
    return sigma * unit + stroke_bias


def _steepest(grey: Tensor) -> Tensor:
    slopes = torch.hypot(grey.diff(dim=2)[..., 1:], grey.diff(dim=3)[..., 1:, :]).flatten(1)
    return slopes.topk(max(1, slopes.shape[1] // 25)).values.mean(1)


def resampling(sources: Tensor, targets: Tensor, side: int) -> Tensor:
    """Matrices (batch, side, side) that resize the first `sources` samples to `targets` samples."""
    index = torch.arange(side, device=sources.device) + 0.5
    step = (sources / targets).view(-1, 1, 1)
    weights = (1 - (index[:, None] * step - index).abs() / step.clamp(min=1)).clamp(min=0)
    weights = weights * (index < sources.view(-1, 1, 1))
    return weights / weights.sum(2, keepdim=True).clamp(min=1e-6)
