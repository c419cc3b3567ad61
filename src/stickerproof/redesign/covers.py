"""Where paint may go on a sign: the shapes that attacks try, each cut to an exact area."""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from stickerproof.compute import Dice
from stickerproof.data.faces import GRID
from stickerproof.scene.optics import pixel_grid

# From boolean (batch, GRID * GRID) faces to a distance for each cell, whose level sets have the shape.
Shape = Callable[[Tensor, Dice], Tensor]


def _square(x: Tensor, y: Tensor) -> Tensor:
    return torch.maximum(x.abs(), y.abs())


def _triangle(x: Tensor, y: Tensor) -> Tensor:
    return torch.maximum(y, 0.866 * x.abs() - 0.5 * y)


def _offsets(pieces: int, faces: Tensor, dice: Dice) -> tuple[Tensor, ...]:
    """Each cell's x and y from some random centres, (batch, pieces, cells). The fewer they are, the more central."""
    points = pixel_grid((GRID, GRID), faces.device).flatten(0, 1)
    middle = (faces.float() @ points / faces.sum(1, keepdim=True))[:, None]
    centres = middle.lerp(points[dice.weighted(faces, pieces)], {1: 0.4, 4: 0.75}.get(pieces, 0.95))
    return (points - centres[:, :, None]).unbind(3)


def _pieces(count: int, distance: Callable[[Tensor, Tensor], Tensor], faces: Tensor, dice: Dice) -> Tensor:
    return distance(*_offsets(count, faces, dice)).amin(1)


def _lattice(least_pitch: float, faces: Tensor, dice: Dice) -> tuple[Tensor, Tensor]:
    """How far each cell is from two crossing sets of lines of any pitch, phase and angle, from 0 to 1."""
    x, y = (offset[:, 0] for offset in _offsets(1, faces, dice))
    angle = dice.uniform(0, math.pi, len(faces), 1) * dice.chance(0.75, len(faces), 1)
    pitch = dice.log_uniform(least_pitch, 0.8, len(faces), 1)
    along, across = x * angle.cos() + y * angle.sin(), y * angle.cos() - x * angle.sin()
    return (2 * (along / pitch % 1) - 1).abs(), (2 * (across / pitch % 1) - 1).abs()


def _grid(faces: Tensor, dice: Dice) -> Tensor:
    """A third of the grids have strips one way only."""
    along, across = _lattice(0.2, faces, dice)
    return (2 * along.minimum(across)).where(dice.chance(2 / 3, len(faces), 1), along)


def _dots(faces: Tensor, dice: Dice) -> Tensor:
    return torch.hypot(*_lattice(0.25, faces, dice))


def _grid_with_patch(faces: Tensor, dice: Dice) -> Tensor:
    """Both distances are about the share of the face that they cover, so the area is split about evenly."""
    patch = _pieces(1, _square, faces, dice).square() * dice.log_uniform(0.5, 3, len(faces), 1)
    return patch.minimum(_grid(faces, dice))


SHAPES: dict[str, Shape] = {
    "square": partial(_pieces, 1, _square),
    "disc": partial(_pieces, 1, torch.hypot),
    "triangle": partial(_pieces, 1, _triangle),
    "four stickers": partial(_pieces, 4, _square),
    "a dozen stickers": partial(_pieces, 12, _square),
    "dots": _dots,
    "grid of strips": _grid,
    "grid with a patch": _grid_with_patch,
}


def shape_covers(shape: str, faces: Tensor, area: float, dice: Dice) -> Tensor:
    """Cover at most `area` of each (batch, GRID, GRID) face with the shape, at a random place."""
    return highest(-SHAPES[shape](faces.flatten(1), dice).view_as(faces)[:, None], faces[:, None].float(), area)


def highest(merits: Tensor, faces: Tensor, area: float) -> Tensor:
    """Cover whole cells of (batch, 1, height, width) faces, those of highest merit first, up to `area` of each."""
    order = merits.flatten(1).argsort(dim=1, descending=True, stable=True)
    shares = faces.flatten(1).gather(1, order)
    chosen = shares * (shares.cumsum(1) <= area * shares.sum(1, keepdim=True))
    return chosen.scatter(1, order, chosen).view_as(faces)


def within_area(opacities: Tensor, faces: Tensor, area: float) -> Tensor:
    """The nearest opacities, from 0 to 1, whose mean over each face is at most `area`. By bisection."""
    allowed = 0.9999 * area * faces.sum((1, 2, 3), keepdim=True)  # the rest is for rounding
    low, high = torch.zeros_like(allowed), opacities.amax((1, 2, 3), keepdim=True).relu()
    for _ in range(12):
        middle = (low + high) / 2
        is_over = ((opacities - middle).clamp(0, 1) * faces).sum((1, 2, 3), keepdim=True) > allowed
        low, high = middle.where(is_over, low), high.where(is_over, middle)
    return (opacities - high).clamp(0, 1)
