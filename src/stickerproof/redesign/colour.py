"""Which colours a sign may be painted in: near its own, legible for everyone, and printable."""

import itertools
import math
from functools import cache

import torch
from torch import Tensor

WCAG_CONTRAST = 3.0
DARKEST_PRINT, MOST_CHROMA = 10.0, 85.0  # CIELAB L* and C*
HUE_DRIFT, LEAST_SATURATION = 8, 0.7  # for a coloured paint: degrees, and a share of its own chroma
MOST_TINT = 16  # the chroma that white, grey or black may take on
LATTICE = 52  # levels a channel among which inks are chosen
# Linear RGB as seen with full protanopia, deuteranopia and tritanopia (Machado, Oliveira and Fernandes 2009).
VISIONS = torch.tensor(
    [
        [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
        [[0.152286, 1.052583, -0.204868], [0.114503, 0.786281, 0.099216], [-0.003882, -0.048116, 1.051998]],
        [[0.367322, 0.860646, -0.227968], [0.280085, 0.672501, 0.047413], [-0.011820, 0.042940, 0.968881]],
        [[1.255528, -0.076749, -0.178779], [-0.078411, 0.930809, 0.147602], [0.004733, 0.691367, 0.303900]],
    ]
)


def to_lab(colours: Tensor) -> Tensor:
    """CIELAB of (count, 3) sRGB colours."""
    from kornia.color import rgb_to_lab  # slow to import, and only design needs it

    return rgb_to_lab(colours.T[..., None])[..., 0].T


def luminances(colours: Tensor) -> Tensor:
    """WCAG relative luminance of (count, 3) sRGB colours in each of `VISIONS`, (visions, count)."""
    from kornia.color import rgb_to_linear_rgb

    seen = VISIONS @ rgb_to_linear_rgb(colours.T[..., None])[..., 0]
    return torch.tensor([0.2126, 0.7152, 0.0722]) @ seen.clamp(0, 1)


def contrast(colours: Tensor, others: Tensor) -> Tensor:
    """WCAG contrast ratios, (visions, colours, others).

    >>> round(float(contrast(torch.ones(1, 3), torch.zeros(1, 3))[0]))
    21
    """
    one, other = luminances(colours)[:, :, None] + 0.05, luminances(others)[:, None] + 0.05
    return torch.maximum(one / other, other / one)


def is_allowed(colours: Tensor, own: Tensor, legend: Tensor, freedom: float) -> Tensor:
    """Which (count, 3) colours may replace `own` beside the (any, 3) colours of the legend, (count,).

    `freedom` is the largest CIE76 colour distance. The sign's own colour is always allowed.
    """
    lab, own_lab = to_lab(colours), to_lab(own[None])
    chroma, own_chroma = lab[:, 1:].norm(dim=1), own_lab[:, 1:].norm()
    allowed = ((lab - own_lab).norm(dim=1) <= freedom) & (lab[:, 0] >= DARKEST_PRINT) & (chroma <= MOST_CHROMA)
    if own_chroma > MOST_TINT:  # distance alone would let red drift to brown or pink
        same_hue = torch.cosine_similarity(lab[:, 1:], own_lab[:, 1:]) >= math.cos(math.radians(HUE_DRIFT))
        allowed &= same_hue & (chroma >= LEAST_SATURATION * own_chroma)
    else:
        allowed &= chroma <= MOST_TINT
    if len(legend):
        needed = contrast(own[None], legend).clamp(max=WCAG_CONTRAST)
        allowed &= (contrast(colours, legend) >= needed).all(2).all(0)
    return allowed | (colours == own).all(1)


@cache
def _lattice() -> tuple[Tensor, Tensor]:
    levels = torch.linspace(0, 255, LATTICE).round() / 255
    colours = torch.cartesian_prod(levels, levels, levels)
    return colours, to_lab(colours)


def palette(own: Tensor, legend: Tensor, freedom: float) -> Tensor:
    """A fine sample of the allowed colours, (count, 3)."""
    colours, lab = _lattice()
    near = torch.cat([own[None], colours[(lab - to_lab(own[None])).norm(dim=1) <= freedom]])
    return near[is_allowed(near, own, legend, freedom)]


def extremes(colours: Tensor) -> Tensor:
    """The 16 corners of a palette, (16, 3): dark or light, greener or redder, bluer or yellower, plain or tinted.

    Lightness counts most, because it is all that a monochrome camera sees. A plain corner gives up no lightness.
    """
    corners = itertools.product((-2.5, 2.5), (-1.0, 1.0), (-1.0, 1.0), (0.1, 1.0))
    directions = torch.tensor([(light, tint * red, tint * yellow) for light, red, yellow, tint in corners])
    return colours[(directions @ to_lab(colours).T).argmax(1)]
