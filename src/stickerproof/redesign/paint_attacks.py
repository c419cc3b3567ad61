"""Patches of many shapes with any content, optimised photo by photo.

*Layers* are paint and opacity, (batch, 4, height, width). In a shape, only the paint is optimised.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from stickerproof.attacks.goals import Goal
from stickerproof.attacks.request import Method, Request, Stickers, decide_with
from stickerproof.compute import fast_math, straight_through
from stickerproof.data.images import Size
from stickerproof.models.decision import Decision
from stickerproof.models.guarantee import Guarantee
from stickerproof.redesign.covers import SHAPES, highest, shape_covers, within_area
from stickerproof.scene.stickers import fit_to
from stickerproof.scene.threat import MAX_STICKERS, Threat

PLACES = 6
STEPS = 30
CHECK_EVERY = 15
# Ink printed on a clear film, wherever it does most harm: in whole pixels of the model, or in dots too fine to see.
FILMS = ("optimised mask", "halftone")
KINDS = (*SHAPES, *FILMS)
CLEAR = 1e-8  # the opacity of the film itself, which makes all the paint one sticker


@dataclass(frozen=True)
class Brush:
    """Lowers `aim`, which maps photos and their goal to margins, with paint of one of `KINDS`; or in given covers."""

    aim: Callable[[Tensor, Goal], Tensor]
    kind: str | None = None

    def start(self, request: Request, paint: Tensor) -> Tensor:
        """Layers that put this paint where it does most harm, of a few places."""
        problems, size, area = request.problems, request.scene.size, request.threat.area
        assert self.kind
        if self.kind in FILMS:
            return torch.cat([paint, request.dice.uniform(0.95 * area, area, len(paint), 1, *size)], 1)
        places = range(math.ceil(PLACES * request.effort))
        covers = (fit_to(shape_covers(self.kind, problems.faces, area, request.dice), size) for _ in places)
        return self.best(request, torch.stack([torch.cat([paint, cover], 1) for cover in covers]))

    @torch.no_grad()
    def best(self, request: Request, choices: Tensor) -> Tensor:
        """Each problem's most harmful layers, of (any, problems, 4, height, width)."""
        harm = torch.stack([self.margins(request, layers) for layers in choices])
        return choices[harm.argmin(0), torch.arange(len(request.problems))]

    def improve(self, request: Request, layers: Tensor, share: float = 1) -> Tensor:
        """PGD with momentum, for `share` of the usual steps or until the model's exact answer meets the goal."""
        steps = max(1, round(STEPS * share * request.effort * (2 if self.kind in FILMS else 1)))
        chunks = torch.arange(len(layers), device=layers.device).split(request.scene.chunk_size(4))
        return torch.cat([self._descend(request[rows], layers[rows], steps) for rows in chunks])

    def decals(self, request: Request, layers: Tensor) -> Tensor:
        paint, cover = layers.split([3, 1], 1)
        if self.kind:
            faces = _faces(request)
            if self.kind == "optimised mask":
                cover = straight_through(highest(cover.detach(), faces, request.threat.area), cover * faces)
            cover = (cover * faces if self.kind == "halftone" else cover) + CLEAR * faces
        return torch.cat([paint * cover, cover], 1)

    def margins(self, request: Request, layers: Tensor) -> Tensor:
        with fast_math():
            return self.aim(request.problems.stick(request.scene, self.decals(request, layers)), request.problems.goal)

    def _descend(self, request: Request, layers: Tensor, steps: int) -> Tensor:
        rows, found, momentum = (
            torch.arange(len(layers), device=layers.device),
            layers.clone(),
            torch.zeros_like(layers),
        )
        for step in range(1, steps + 1):
            with torch.enable_grad():
                (gradient,) = torch.autograd.grad(self.margins(request, layers.requires_grad_()).sum(), layers)
            momentum = 0.6 * momentum + gradient / (gradient.abs().mean((2, 3), keepdim=True) + 1e-20)
            pace = 1.05 - step / steps  # strong paint at first, and faint corrections at the end
            paint, opacity = layers.detach().split([3, 1], 1)
            if self.kind in FILMS:
                opacity = within_area(opacity - 0.04 * pace * momentum[:, 3:], _faces(request), request.threat.area)
            layers = torch.cat([(paint - 0.25 * pace * momentum[:, :3].sign()).clamp(0, 1), opacity], 1)
            if step % CHECK_EVERY == 0 or step == steps:
                found[rows] = layers
                stands = _exact_margins(request, self.decals(request, layers)) > 0
                request, rows, layers, momentum = request[stands], rows[stands], layers[stands], momentum[stands]
                if not len(rows):
                    break
        return found


def paint_method(name: str, fit: Callable[[Request], Tensor], area: float) -> Method:
    """An attack of which only the area is limited."""
    return Method(name, fit, Threat(MAX_STICKERS, area, "any"), mixes_classes=True)


def shape_method(kind: str, area: float) -> Method:
    """Paint of one of `KINDS`, aimed at the label alone."""
    return paint_method(kind, partial(_mislabel, kind), area)


def transplant_method(artwork: Tensor, area: float) -> Method:
    """A square cut from the same place of another class's sign, of (classes, 4, GRID, GRID) `artwork`."""
    return paint_method("transplant", partial(_transplant, artwork), area)


def box_method(guarantee: Guarantee, size: Size) -> Method:
    """The very pixels of randomly placed boxes: in a digital scene, exactly what a certificate rules out."""
    area = min(1, guarantee.boxes * guarantee.box[0] * guarantee.box[1] / (size[0] * size[1]) + 1e-6)
    return Method("boxes", partial(_boxes, guarantee), Threat(guarantee.boxes, area, "any"), mixes_classes=True)


def nearest_rivals(values: Tensor, labels: Tensor) -> Tensor:
    """The three other classes for which (batch, classes) values are highest, (3, batch); fewer if there are no more."""
    return values.scatter(1, labels[:, None], -torch.inf).topk(min(3, values.shape[1] - 1)).indices.T


def _mislabel(kind: str, request: Request) -> Tensor:
    brush = Brush(partial(_label_margins, request), kind)
    return brush.decals(request, brush.improve(request, brush.start(request, _noise(request))))


def _boxes(guarantee: Guarantee, request: Request) -> Tensor:
    inside = []
    for side, length in zip(request.scene.size, guarantee.box, strict=True):
        starts = request.dice.integers(max(1, side - length + 1), len(request.problems), guarantee.boxes, 1)
        offsets = torch.arange(side, device=starts.device) - starts
        inside.append(((offsets >= 0) & (offsets < length)).float())
    layers = torch.cat([_noise(request), (inside[0].mT @ inside[1] > 0)[:, None].float()], 1)
    brush = Brush(partial(_label_margins, request))
    return brush.decals(request, brush.improve(request, layers))


@torch.no_grad()
def _transplant(artwork: Tensor, request: Request) -> Tensor:
    """The worst of a square from each of the three nearest classes."""
    problems = request.problems
    rivals = nearest_rivals(request.model(request.scene.images[problems.rows[:, 0]]), problems.goal.sources)
    covers = (shape_covers("square", problems.faces, request.threat.area, request.dice) for _ in rivals)
    decals = torch.stack([artwork[rival] * cover for rival, cover in zip(rivals, covers, strict=True)])
    harm = torch.stack([_exact_margins(request, tried) for tried in decals])
    return decals[harm.argmin(0), torch.arange(len(problems))]


def _noise(request: Request) -> Tensor:
    return request.dice.uniform(0, 1, len(request.problems), 3, *request.scene.size)


def _faces(request: Request) -> Tensor:
    return request.scene.faces[request.problems.rows[:, 0]]


def _label_margins(request: Request, images: Tensor, goal: Goal) -> Tensor:
    return goal.margins(Decision((request.model.weak_spot or request.model)(images)))


def _exact_margins(request: Request, decals: Tensor) -> Tensor:
    return request.problems.goal.margins(decide_with(Stickers(decals, None), request))
