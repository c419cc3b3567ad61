"""Blur, sampling and smooth random fields, each with its own settings for every image of a batch."""

import torch
import torch.nn.functional as F
from torch import Tensor

from stickerproof.compute import Dice, constant
from stickerproof.data.images import Size
from stickerproof.data.tensors import luminance


@constant
def pixel_grid(size: Size, device: torch.device) -> Tensor:
    """Pixel centres as x, y in [-1, 1], (height, width, 2). In memory x and y are planes, which add up faster."""
    rows, columns = ((torch.arange(side, device=device) + 0.5) * (2 / side) - 1 for side in size)
    return torch.stack(torch.meshgrid(columns, rows, indexing="xy")).movedim(0, 2)


def sample(images: Tensor, grid: Tensor, outside: str = "zeros") -> Tensor:
    """Read each image at the (batch, height, width, 2) positions of `grid`."""
    return F.grid_sample(images, grid, padding_mode=outside, align_corners=False)


def turned_grid(size: Size, degrees: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    """A grid that turns by `degrees` (batch,), then scales and shifts x and y by (batch, 2)."""
    cos, sin = degrees.deg2rad().cos(), degrees.deg2rad().sin()
    matrix = torch.stack([cos, -sin, sin, cos], 1).view(-1, 2, 2) * scale[..., None]
    return transformed_grid(torch.cat([matrix, shift[..., None]], 2), size).movedim(1, 3)


def transformed_grid(matrices: Tensor, size: Size) -> Tensor:
    """Multiply each pixel's x, y and 1 by (batch, any, 3) matrices: (batch, any, height, width)."""
    x, y = pixel_grid(size, matrices.device).unbind(2)
    by_x, by_y, offset = matrices[..., None, None].unbind(2)
    return by_x * x[:1] + offset.addcmul(by_y, y[:, :1])


def smooth_noise(dice: Dice, count: int, channels: int, cells: int, size: Size) -> Tensor:
    """Gaussian noise that varies about `cells` times across the image."""
    down, across = (_tents(cells, side, dice.device) for side in size)
    columns = down.T @ dice.normal(count * channels, cells, cells)
    return (columns @ across).view(count, channels, *size)


@constant
def _tents(knots: int, side: int, device: torch.device) -> Tensor:
    """Each knot's weight at each pixel in linear interpolation, (knots, side)."""
    return F.interpolate(torch.eye(knots, device=device)[None], side, mode="linear", align_corners=True)[0]


def blur(images: Tensor, sigma: Tensor) -> Tensor:
    """Gaussian defocus of `sigma` pixels (batch,)."""
    radius = _radius(images)
    offsets = torch.arange(-radius, radius + 1, device=images.device)
    kernels = (offsets.square() / (-2 * sigma.square().clamp(min=0.01)[:, None])).clamp(min=-30).softmax(1)
    height, width = images.shape[2:]
    along = {side: (kernels @ _shifts(radius, side, images.device)).view(-1, side, side) for side in {height, width}}
    return along[height][:, None] @ (images.flatten(1, 2) @ along[width].mT).view_as(images)


@constant
def _shifts(radius: int, side: int, device: torch.device) -> Tensor:
    """For each offset, the flattened (side, side) matrix that shifts by it and repeats the edge."""
    sources = torch.arange(side, device=device) + torch.arange(-radius, radius + 1, device=device)[:, None]
    return F.one_hot(sources.clamp(0, side - 1), side).flatten(1).float()


def _radius(images: Tensor) -> int:
    return max(3, round(max(images.shape[2:]) / 24))  # fixed, so that a result never depends on the batch


def smear(images: Tensor, sigma: Tensor, motion: Tensor) -> Tensor:
    """`blur`, drawn out along the (batch, 2) x, y vector `motion`. It does not separate by axis, so it costs more."""
    batch, channels, radius = *images.shape[:2], _radius(images)
    offsets = pixel_grid((2 * radius + 1,) * 2, images.device).flatten(0, 1).T * (radius + 0.5)
    variance = sigma.square().clamp(min=0.01)[:, None]
    along = (motion @ offsets).square() / (variance + motion.square().sum(1, keepdim=True))
    kernels = ((along - offsets.square().sum(0)) / (2 * variance)).clamp(min=-30).softmax(1)
    kernels = kernels.repeat_interleave(channels, 0).view(-1, 1, 2 * radius + 1, 2 * radius + 1)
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
