"""Telea's inpainting as a matrix.

Telea (2004) fills a hole from its edge inwards, each pixel with a weighted mean of those around it. The weights
depend on the mask alone. So, but for a small gradient term, the filled hole is a fixed matrix times the hole's rim.

Maps here are (masks, height, width), and lists are (masks, any) numbers of pixels.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

RADIUS = 3
FAR = 1e3

_OFFSETS = torch.arange(-RADIUS, RADIUS + 1)
DISC = _OFFSETS.square() + _OFFSETS[:, None].square() <= RADIUS**2


def rim_of(is_hole: Tensor) -> Tensor:
    """The known pixels that the filling reads."""
    is_near = F.conv2d(is_hole[:, None].float(), DISC[None, None].to(is_hole.device).float(), padding=RADIUS) > 0.5
    return is_near[:, 0] & ~is_hole


def telea_matrices(is_hole: Tensor, rims: Tensor, longest: int) -> tuple[Tensor, Tensor]:
    """List each hole's pixels, padded to `longest`, and what each rim pixel gives them: (masks, rim, longest)."""
    count, known, device = len(rims), rims.shape[1], rims.device
    depth = _arrival(is_hole, is_hole[0].numel()) - (_arrival(~is_hole, RADIUS + 1) - 1).clamp(0, RADIUS)
    # A pixel is filled when the front comes beside it.
    holes = _beside(depth).amin(0).where(is_hole, torch.inf).flatten(1).argsort(dim=1, stable=True)[:, :longest]

    # Pixels take turns: the rim, then the hole. All others share a turn that never comes.
    never = known + longest
    every = torch.arange(never, device=device).expand(count, -1)
    turns = torch.full_like(is_hole, never, dtype=torch.long).flatten(1).scatter(1, rims, every)
    is_filled = is_hole.flatten(1).gather(1, holes)
    turns.scatter_(1, holes, every[:, known:].where(is_filled, turns.gather(1, holes)))

    steps, width = DISC.nonzero().to(device) - RADIUS, is_hole.shape[2]
    padded_width = width + 2 * RADIUS
    around = (holes // width * padded_width + holes % width)[..., None] + (steps[:, 0] + RADIUS) * padded_width
    around = (around + steps[:, 1] + RADIUS).flatten(1)

    def neighbours(values: Tensor, outside: float) -> Tensor:
        padded = F.pad(values.view_as(is_hole), (RADIUS,) * 4, value=outside)
        return padded.flatten(1).gather(1, around).view(count, longest, -1)

    sources, rise = neighbours(turns, never), neighbours(depth, 0) - depth.flatten(1).gather(1, holes)[..., None]
    is_known = sources < every[:, known:, None]
    is_adjacent = (is_known & (steps.abs().sum(1) == 1)).float()
    normal = (rise * is_adjacent) @ steps.float() / (is_adjacent @ steps.abs().float()).clamp(min=1)
    direction = (normal @ steps.T.float()).abs().clamp(min=1e-6)
    distance = steps.float().norm(dim=1).clamp(min=1)
    weights = F.normalize((is_known & is_filled[..., None]) * direction / (distance**3 * (1 + rise.abs())), 1, 2)

    means = weights.new_zeros(count, longest, never + 1).scatter_(2, sources, -weights)
    solved = torch.linalg.solve_triangular(
        means[..., known:never], -means[..., :known], upper=False, unitriangular=True
    )
    return holes, F.threshold(solved.mT, 1e-9, 0)  # subnormal numbers are slow on some processors


def _arrival(region: Tensor, steps: int) -> Tensor:
    """When a front from outside reaches each pixel of a region: fast marching's times, found in parallel."""
    region = region.float()
    times = region * FAR
    for _ in range(steps):
        down, across = _beside(times).unflatten(0, (2, 2)).amin(1)
        gap = (down - across).abs().clamp(max=1)
        before, times = times, region * (torch.minimum(down, across) + (gap + (2 - gap.square()).sqrt()) / 2)
        times = times.minimum(before)
        if times.equal(before):
            break
    return times


def _beside(values: Tensor) -> Tensor:
    """The values above, below, left and right of each pixel, stacked."""
    padded = F.pad(values, (1, 1, 1, 1), value=FAR)
    return torch.stack([padded[:, :-2, 1:-1], padded[:, 2:, 1:-1], padded[:, 1:-1, :-2], padded[:, 1:-1, 2:]])
