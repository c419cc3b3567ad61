"""Sticker styles that training never draws. They test whether a defence learned stickers, or just ours."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from stickerproof.attacks.search import UNTARGETED, margins
from stickerproof.compute import Dice, in_chunks
from stickerproof.models.classifier import Classifier
from stickerproof.scene.faces import GRID
from stickerproof.scene.optics import pixel_grid, sample, turned_grid
from stickerproof.scene.stickers import Scene, fit_to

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
        decals = layer + decals * (1 - layer[:, 3:])
    return decals


STYLES: dict[str, Callable[[Tensor, Dice], Tensor]] = {"graffiti": graffiti, "tape": tape, "pictures": printed}


def _any_colour(count: int, dice: Dice) -> Tensor:
    plain = dice.chance(0.5, count, 1, 1, 1).float()
    return torch.where(dice.chance(0.6, count, 1, 1, 1), plain, dice.uniform(0, 1, count, 3, 1, 1))


def _painted(colour: Tensor, cover: Tensor) -> Tensor:
    return torch.cat([colour * cover, cover], 1)


@torch.no_grad()
def worst_of_style(style: str, model: Classifier, scene: Scene, labels: Tensor, area: float, dice: Dice) -> Tensor:
    """Give each photo the most harmful of `TRIES` random decals of a style that keep to `area` of its face."""
    pictures = fit_to(scene.images, (32, 32))[dice.integers(len(scene), DRAWS)]
    decals = STYLES[style](pictures, dice)
    faces = fit_to(scene.faces, SIZE).flatten(1)
    fits = faces @ decals[:, 3].flatten(1).T <= area * faces.sum(1, keepdim=True)
    worst, lowest = scene.images, torch.full_like(labels, torch.inf, dtype=torch.float32)
    for drawn in dice.weighted(fits + 1e-9, TRIES).T:
        attacked = scene.stick(decals[drawn] * fits.gather(1, drawn[:, None])[..., None, None])
        margin = margins(in_chunks(model, attacked), labels, torch.full_like(labels, UNTARGETED))
        worst, lowest = torch.where((margin < lowest).view(-1, 1, 1, 1), attacked, worst), margin.minimum(lowest)
    return worst
