"""Sticker styles that training never draws. They test whether a defence learned stickers, or just ours."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from stickerproof.attacks.request import Method, Request, Stickers, decide_with
from stickerproof.compute import Dice
from stickerproof.data.faces import GRID
from stickerproof.scene.optics import pixel_grid, sample, turned_grid
from stickerproof.scene.stickers import fit_to
from stickerproof.scene.threat import MAX_STICKERS, Threat

SIZE = (GRID, GRID)
DRAWS = 1024
TRIES = 32


def graffiti(pictures: Tensor, dice: Dice) -> Tensor:
    """Two looping strokes of one paint."""
    count, steps = len(pictures), 96
    knots = dice.uniform(-0.45, 0.45, 2 * count, 2, 1, 5) + dice.uniform(-0.25, 0.25, 2 * count, 2, 1, 1)
    path = F.interpolate(knots, (1, steps), mode="bicubic", align_corners=True)[:, :, 0].mT.reshape(count, -1, 2)
    cells = ((path + 1) * (GRID / 2)).long().clamp(0, GRID - 1)
    line = pictures.new_zeros(count, GRID * GRID).scatter(1, cells[..., 1] * GRID + cells[..., 0], 1)
    cover = F.max_pool2d(line.view(count, 1, *SIZE), 3, 1, 1)
    return _painted(_any_colour(count, dice), cover)


def tape(pictures: Tensor, dice: Dice) -> Tensor:
    """Two or three thin strips from edge to edge, at any angle."""
    count = len(pictures)
    angle = dice.uniform(0, torch.pi, count, 3, 1, 1)
    x, y = pixel_grid(SIZE, dice.device).unbind(2)
    distance = (x * angle.cos() + y * angle.sin() - dice.uniform(-0.55, 0.55, count, 3, 1, 1)).abs()
    strips = distance < dice.uniform(0.03, 0.06, count, 1, 1, 1)
    strips[:, 2] &= dice.chance(0.5, count, 1, 1)
    return _painted(_any_colour(count, dice), strips.any(1, keepdim=True).float())


def printed(pictures: Tensor, dice: Dice) -> Tensor:
    """Two small prints of other photos, at full contrast."""
    count = len(pictures)
    low, high = pictures.amin((1, 2, 3), keepdim=True), pictures.amax((1, 2, 3), keepdim=True)
    prints = _painted((pictures - low) / (high - low + 1e-3), torch.ones_like(pictures[:, :1]))
    decals = pictures.new_zeros(count, 4, *SIZE)
    for _ in range(2):
        scale = 1 / dice.uniform(0.16, 0.3, count, 1).expand(-1, 2)
        grid = turned_grid(SIZE, dice.uniform(-30, 30, count), scale, dice.uniform(-0.5, 0.5, count, 2) * scale)
        layer = sample(prints[dice.permutation(count)], grid)
        decals.mul_(1 - layer[:, 3:]).add_(layer)
    return decals


STYLES: dict[str, Callable[[Tensor, Dice], Tensor]] = {"graffiti": graffiti, "tape": tape, "pictures": printed}


def _any_colour(count: int, dice: Dice) -> Tensor:
    plain = dice.chance(0.5, count, 1, 1, 1).float()
    return torch.where(dice.chance(0.6, count, 1, 1, 1), plain, dice.uniform(0, 1, count, 3, 1, 1))


def _painted(colour: Tensor, cover: Tensor) -> Tensor:
    return torch.cat([colour * cover, cover], 1)


def style_method(style: str, area: float) -> Method:
    """The style as an attack. The face's edge may cut a stroke into many pieces, so only the area is limited."""
    threat = Threat(MAX_STICKERS, area, "any")
    return Method(style, partial(_worst_draw, STYLES[style]), threat, mixes_classes=True, on_stand_in=True)


@torch.no_grad()
def _worst_draw(style: Callable[[Tensor, Dice], Tensor], request: Request) -> Tensor:
    """Give each problem the most harmful of `TRIES` random decals that keep to the area."""
    problems, scene, dice = request.problems, request.scene, request.dice
    decals = style(fit_to(scene.images, (32, 32))[dice.integers(len(scene), DRAWS)], dice)
    faces = problems.faces[:, None].float()
    fits = faces.flatten(1) @ decals[:, 3].flatten(1).T <= request.threat.area * faces.sum((2, 3))
    worst, lowest = decals.new_zeros(len(problems), 4, *SIZE), decals.new_full((len(problems),), torch.inf)
    for drawn in dice.weighted(fits + 1e-9, TRIES).T:
        tried = decals[drawn] * faces * fits.gather(1, drawn[:, None])[..., None, None]
        margin = problems.goal.margins(decide_with(Stickers(tried, None), request))
        worst, lowest = torch.where((margin < lowest).view(-1, 1, 1, 1), tried, worst), margin.minimum(lowest)
    return worst
