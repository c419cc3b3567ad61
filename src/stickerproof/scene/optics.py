"""Blur, sampling and smooth random fields, each with its own settings for every image of a batch."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from stickerproof.compute import Dice, constant
from stickerproof.data.images import Size
from stickerproof.data.tensors import luminance

COARSE_SIDE = 32  # the size at which a far sign's blur is about a pixel
SHARP = 0.85  # a measured blur under this many pixels may be the pixels' own
SHRINKING_VARIANCE = 1 / 6  # of the bilinear filter, in the smaller image's pixels squared


@constant
def pixel_grid(size: Size, device: torch.device) -> Tensor:
    """Pixel centres as x, y in [-1, 1], (height, width, 2). In memory x and y are planes, which add up faster."""
    rows, columns = ((torch.arange(side, device=device) + 0.5) * (2 / side) - 1 for side in size)
    return torch.stack(torch.meshgrid(columns, rows, indexing="xy")).movedim(0, 2)


def sample(images: Tensor, grid: Tensor, outside: str = "zeros") -> Tensor:
    """Read each image at the (batch, height, width, 2) positions of `grid`."""
    return F.grid_sample(images, grid, padding_mode=outside, align_corners=False)


def turning(degrees: Tensor) -> Tensor:
    """Rotation matrices, (batch, 2, 2)."""
    cos, sin = degrees.deg2rad().cos(), degrees.deg2rad().sin()
    return torch.stack([cos, -sin, sin, cos], 1).view(-1, 2, 2)


def turned_grid(size: Size, degrees: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    """A grid that turns by `degrees` (batch,), then scales and shifts x and y by (batch, 2)."""
    matrix = turning(degrees) * scale[..., None]
    return transformed_grid(torch.cat([matrix, shift[..., None]], 2), size).movedim(1, 3)


def transformed_grid(matrices: Tensor, size: Size) -> Tensor:
    """Multiply each pixel's x, y and 1 by (batch, any, 3) matrices: (batch, any, height, width)."""
    x, y = pixel_grid(size, matrices.device).unbind(2)
    by_x, by_y, offset = matrices[..., None, None].unbind(2)
    return by_x * x[:1] + offset.addcmul(by_y, y[:, :1])


def smooth_noise(dice: Dice, count: int, channels: int, cells: int, size: Size) -> Tensor:
    """Gaussian noise that varies about `cells` times across the image."""
    return through_knots(dice.normal(count, channels, cells, cells), size)


def through_knots(knots: Tensor, size: Size) -> Tensor:
    """Interpolate (batch, channels, cells, cells) values linearly to `size`."""
    down, across = (_tents(knots.shape[2], side, knots.device) for side in size)
    return (down.T @ knots.flatten(0, 1) @ across).view(*knots.shape[:2], *size)


@constant
def _tents(knots: int, side: int, device: torch.device) -> Tensor:
    """Each knot's weight at each pixel in linear interpolation, (knots, side)."""
    return F.interpolate(torch.eye(knots, device=device)[None], side, mode="linear", align_corners=True)[0]


def blur(images: Tensor, sigma: Tensor) -> Tensor:
    """Gaussian defocus of `sigma` pixels (batch,), with the edge repeated."""
    height, width = images.shape[2:]
    radius = widest_radius(max(height, width))
    offsets = torch.arange(-radius, radius + 1, device=images.device)
    kernels = (offsets.square() / (-2 * sigma.square().clamp(min=0.01)[:, None])).clamp(min=-30).softmax(1)
    along = {side: _convolution_matrices(kernels, side) for side in {height, width}}
    return along[height][:, None] @ (images.flatten(1, 2) @ along[width].mT).view_as(images)


def _convolution_matrices(kernels: Tensor, side: int) -> Tensor:
    """Symmetric (batch, taps) kernels as (batch, side, side) matrices, whose products are faster than convolving."""
    radius = kernels.shape[1] // 2
    padded = F.pad(kernels, (side - 1 - radius,) * 2)
    matrices = padded.unfold(1, side, 1).flip(1)
    beyond = F.pad(kernels[:, : radius + 1].cumsum(1).flip(1), (0, side - 1 - radius))  # what falls off the edge
    matrices[..., 0], matrices[..., -1] = beyond, beyond.flip(1)
    return matrices


def widest_radius(side: int) -> int:
    """A kernel's radius grows with the image, as a blur does. It is fixed, so a result never depends on its batch."""
    return max(3, round(3 * side / COARSE_SIDE))


def smear(images: Tensor, sigma: Tensor, motion: Tensor, radius: int) -> Tensor:
    """`blur`, drawn out along the (batch, 2) x, y vector `motion`. It does not separate by axis, so it costs more."""
    batch, channels = images.shape[:2]
    offsets = pixel_grid((2 * radius + 1,) * 2, images.device).flatten(0, 1).T * (radius + 0.5)
    variance = sigma.square().clamp(min=0.01)[:, None]
    along = (motion @ offsets).square() / (variance + motion.square().sum(1, keepdim=True))
    kernels = ((along - offsets.square().sum(0)) / (2 * variance)).clamp(min=-30).softmax(1)
    kernels = kernels.repeat_interleave(channels, 0).view(-1, 1, 2 * radius + 1, 2 * radius + 1)
    padded = F.pad(images, (radius,) * 4, mode="replicate").flatten(0, 1)[None]
    return F.conv2d(padded, kernels, groups=batch * channels).view_as(images)


def measure_blur(images: Tensor) -> Tensor:
    """Estimate each image's blur as a Gaussian sigma in pixels, (batch,).

    Only a blur of about a pixel can be measured well. So this looks at the image shrunk to 32 px first, and at twice
    the size while it still seems sharp. Starting small also keeps a blurred photo's noise from passing for edges.
    """
    grey, side = luminance(images), max(images.shape[2:])
    octaves = max(0, math.ceil(math.log2(side / COARSE_SIDE)))
    sigma, seems_sharp = grey.new_zeros(len(grey)), grey.new_ones(len(grey), dtype=torch.bool)
    for octave in range(octaves + 1):
        shrink = max(1, side / (COARSE_SIDE * 2**octave))
        size = [max(3, round(length / shrink)) for length in grey.shape[2:]]
        found = _blur_of_edges(F.interpolate(grey, size, mode="bilinear", antialias=True) if shrink > 1 else grey)
        added = SHRINKING_VARIANCE * (1 - shrink**-2)
        sigma = torch.where(seems_sharp, (found.square() - added).clamp(min=0.01).sqrt() * shrink, sigma)
        seems_sharp &= found < SHARP
        if not seems_sharp.any():
            break
    return sigma


def _blur_of_edges(grey: Tensor) -> Tensor:
    """An edge's steepest slope is proportional to 1 / sqrt(sigma² + added²), so two added blurs give sigma.

    Thin strokes read as sharper than they are, by an amount measured on renders of known blur.
    """
    slight, strong, stroke_bias = 0.6, 1.2, 0.26
    sharper, softer = (_steepest(blur(grey, grey.new_full((len(grey),), added))) for added in (slight, strong))
    ratio = (sharper / softer.clamp(min=1e-4)).square().clamp(min=1.01)
    return ((strong**2 - ratio * slight**2) / (ratio - 1)).clamp(0, 3).sqrt() + stroke_bias


def _steepest(grey: Tensor) -> Tensor:
    """The mean slope along the strongest edges, whose length grows with the side and not with the area."""
    slopes = torch.hypot(grey.diff(dim=2)[..., 1:], grey.diff(dim=3)[..., 1:, :]).flatten(1)
    count = slopes.shape[1] * COARSE_SIDE // (25 * max(COARSE_SIDE, *grey.shape[2:]))
    return slopes.topk(max(1, count)).values.mean(1)


def resampling(sources: Tensor, targets: Tensor, side: int) -> Tensor:
    """Matrices (batch, side, side) that resize the first `sources` samples to `targets` samples."""
    index = torch.arange(side, device=sources.device) + 0.5
    step = (sources / targets).view(-1, 1, 1)
    weights = (1 - (index[:, None] * step - index).abs() / step.clamp(min=1)).clamp(min=0)
    weights = weights * (index < sources.view(-1, 1, 1))
    return weights / weights.sum(2, keepdim=True).clamp(min=1e-6)
