"""The adversarial patch (Brown et al. 2017; Zhao and Stamm, eq. 1): one disc that works wherever it is put."""

import math
from dataclasses import replace
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from stickerproof.attacks.eot import Paint, descend
from stickerproof.attacks.request import Request
from stickerproof.compute import Dice, straight_through
from stickerproof.data.faces import GRID
from stickerproof.scene.optics import pixel_grid, sample, turning
from stickerproof.scene.stickers import Scene

STEPS = 300
TURN = 20  # degrees either way
SMALLEST = 0.9  # of the full width


def patch(request: Request, roams: bool = True) -> Tensor:
    """Paint the largest disc that the threat allows, over random locations, scales and rotations if it `roams`."""
    centre, room = _deepest(request.face)
    radius = min(math.sqrt(request.threat.area * float(request.face.sum()) / math.pi), room)
    distance = (_cells(request.face.device) - centre).norm(dim=2)
    limit = distance.flatten().sort().values[min(int(request.threat.area * request.face.sum()), GRID**2 - 1)]
    disc = ((distance < limit) & (distance < radius) & request.face).float()[None, None]
    is_plain = request.threat.colors == "bw"

    def to_decals(paint: Tensor) -> Tensor:
        paint = F.interpolate(straight_through(paint.round(), paint) if is_plain else paint, (GRID, GRID))
        return torch.cat([paint.expand(-1, 3, -1, -1) * disc, disc.expand(len(paint), -1, -1, -1)], 1)

    side = min(GRID, max(request.scene.size))
    start = disc.new_full((len(request.targets), 1 if is_plain else 3, side, side), 0.5)
    paint = Paint(start, to_decals)
    if roams:
        paint = replace(paint, roam=partial(Roaming(disc[0, 0], request.face).moved_in, dice=request.dice))
    return to_decals(descend(request, paint, STEPS))


class Roaming:
    """Moves a round decal to random places where all of it is on the face."""

    def __init__(self, cover: Tensor, face: Tensor) -> None:
        self.cells = _cells(face.device).flatten(0, 1)
        self.centre = (self.cells * cover.view(-1, 1)).sum(0) / cover.sum()
        depth = _depth(face).flatten()
        self.allowed = (depth >= (cover.sum() / math.pi).sqrt().minimum(depth.max())).float()

    def move(self, decals: Tensor, dice: Dice) -> Tensor:
        points = pixel_grid((GRID, GRID), decals.device).expand(len(decals), -1, -1, -1)
        return sample(decals, self._on_decal(points, dice))

    def moved_in(self, scene: Scene, dice: Dice) -> Scene:
        """A scene that moves each decal as it places it, which saves resampling it twice."""
        return replace(scene, placement=self._on_decal(scene.placement, dice))

    def _on_decal(self, points: Tensor, dice: Dice) -> Tensor:
        """Where (batch, height, width, 2) points of the signs fall on the moved decals."""
        count = len(points)
        place = self.cells[dice.weighted(self.allowed, count)] * (2 / GRID) - 1
        zoom = 1 / dice.uniform(SMALLEST, 1, count, 1, 1)
        offsets = points.flatten(1, 2).mT - place[..., None]
        moved = (zoom * turning(dice.uniform(-TURN, TURN, count))) @ offsets + (self.centre * (2 / GRID) - 1)[:, None]
        return moved.mT.view_as(points)


def _cells(device: torch.device) -> Tensor:
    return (pixel_grid((GRID, GRID), device) + 1) * (GRID / 2)


def _depth(face: Tensor) -> Tensor:
    """Each cell's distance to the nearest cell off the face."""
    outside = (~F.pad(face, (1, 1, 1, 1))).nonzero().flip(1) - 0.5
    return torch.cdist(_cells(face.device).flatten(0, 1), outside).amin(1).view(GRID, GRID)


def _deepest(face: Tensor) -> tuple[Tensor, float]:
    depth, cell = _depth(face).flatten().max(0)
    return _cells(face.device).flatten(0, 1)[cell], float(depth)
