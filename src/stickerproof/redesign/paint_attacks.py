"""Patches of many shapes with any content, optimised photo by photo."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from stickerproof.attacks.request import Method, Problems, Request, Stickers, decide_with
from stickerproof.compute import Dice, fast_math
from stickerproof.data.faces import GRID
from stickerproof.data.images import Size
from stickerproof.models.decision import Decision
from stickerproof.models.guarantee import Guarantee
from stickerproof.scene.optics import pixel_grid
from stickerproof.scene.stickers import fit_to
from stickerproof.scene.threat import MAX_STICKERS, Threat

PLACES = 6
STEPS = 30
CHECK_EVERY = 15


def _square(x: Tensor, y: Tensor) -> Tensor:
    return torch.maximum(x.abs(), y.abs())


def _strips(x: Tensor, y: Tensor) -> Tensor:
    return torch.minimum((x % 0.6 - 0.3).abs(), (y % 0.6 - 0.3).abs())


# For each shape, how many pieces it has, and a distance from a piece's centre whose level sets have the shape.
SHAPES: dict[str, tuple[int, Callable[[Tensor, Tensor], Tensor]]] = {
    "square": (1, _square),
    "disc": (1, torch.hypot),
    "triangle": (1, lambda x, y: torch.maximum(y, 0.866 * x.abs() - 0.5 * y)),
    "four stickers": (4, _square),
    "grid of strips": (1, _strips),
}


def shape_covers(shape: str, faces: Tensor, area: float, dice: Dice) -> Tensor:
    """Cover at most `area` of each (batch, GRID, GRID) face with the shape, at a random place."""
    pieces, distance = SHAPES[shape]
    points = pixel_grid((GRID, GRID), faces.device).flatten(0, 1)
    on_face = faces.flatten(1)
    middle = (on_face.float() @ points / on_face.sum(1, keepdim=True))[:, None]
    centres = middle.lerp(points[dice.weighted(on_face, pieces)], 0.4 if pieces == 1 else 0.75)
    offsets = points - centres[:, :, None]
    distances = distance(offsets[..., 0], offsets[..., 1]).amin(1).masked_fill(~on_face, torch.inf)
    allowed = (area * on_face.sum(1, keepdim=True)).long()
    chosen = torch.arange(GRID**2, device=faces.device) < allowed
    return (
        torch.zeros_like(distances)
        .scatter(1, distances.argsort(dim=1, stable=True), chosen.float())
        .view(-1, 1, GRID, GRID)
    )


def shape_method(shape: str, area: float) -> Method:
    """A printed patch of this shape. The face's edge may cut it into pieces, so only its area is limited."""
    return Method(shape, partial(_shaped_patch, shape), Threat(MAX_STICKERS, area, "any"), mixes_classes=True)


def transplant_method(artwork: Tensor, area: float) -> Method:
    """A square cut from the same place of another class's sign, of (classes, 4, GRID, GRID) `artwork`."""
    return Method("transplant", partial(_transplant, artwork), Threat(MAX_STICKERS, area, "any"), mixes_classes=True)


def box_method(guarantee: Guarantee, size: Size) -> Method:
    """The very pixels of randomly placed boxes: in a digital scene, exactly what a certificate rules out."""
    area = min(1, guarantee.boxes * guarantee.box[0] * guarantee.box[1] / (size[0] * size[1]) + 1e-6)
    return Method("boxes", partial(_boxes, guarantee), Threat(guarantee.boxes, area, "any"), mixes_classes=True)


def _shaped_patch(shape: str, request: Request) -> Tensor:
    """Put the patch where noise hurts each photo most, of a few places, and optimise its picture."""
    problems, scene, dice = request.problems, request.scene, request.dice
    covers = torch.stack([shape_covers(shape, problems.faces, request.threat.area, dice) for _ in range(PLACES)])
    with torch.no_grad(), fast_math():
        noise = dice.uniform(0, 1, len(problems), 3, *scene.size)
        harm = [_margins(request, problems, _decals(noise, fit_to(cover, scene.size))) for cover in covers]
    return _painted(request, fit_to(covers[torch.stack(harm).argmin(0), torch.arange(len(problems))], scene.size))


def _boxes(guarantee: Guarantee, request: Request) -> Tensor:
    inside = []
    for side, length in zip(request.scene.size, guarantee.box, strict=True):
        starts = request.dice.integers(max(1, side - length + 1), len(request.problems), guarantee.boxes, 1)
        offsets = torch.arange(side, device=starts.device) - starts
        inside.append(((offsets >= 0) & (offsets < length)).float())
    return _painted(request, (inside[0].mT @ inside[1] > 0)[:, None].float())


def _painted(request: Request, covers: Tensor) -> Tensor:
    """Optimise the paint within each cover by PGD with momentum, until the model's exact answer gives way."""
    scene, steps = request.scene, max(1, round(STEPS * request.effort))
    decals = covers.new_zeros(len(covers), 4, *scene.size)
    for rows in torch.arange(len(covers), device=covers.device).split(scene.chunk_size(16)):
        paint = request.dice.uniform(0, 1, len(rows), 3, *scene.size)
        momentum = torch.zeros_like(paint)
        for step in range(1, steps + 1):
            with fast_math(), torch.enable_grad():
                margins = _margins(request, request.problems[rows], _decals(paint.requires_grad_(), covers[rows]))
                (gradient,) = torch.autograd.grad(margins.sum(), paint)
            momentum = 0.6 * momentum + gradient / (gradient.abs().mean((1, 2, 3), keepdim=True) + 1e-20)
            paint = (paint.detach() - 0.25 * (1.1 - step / steps) * momentum.sign()).clamp(0, 1)
            if step % CHECK_EVERY == 0 or step == steps:
                decals[rows] = _decals(paint, covers[rows])
                stands = _exact_margins(request[rows], decals[rows]) > 0
                rows, paint, momentum = rows[stands], paint[stands], momentum[stands]
                if not len(rows):
                    break
    return decals


@torch.no_grad()
def _transplant(artwork: Tensor, request: Request) -> Tensor:
    """The worst of a square from each of the three nearest classes."""
    problems = request.problems
    scores = request.model(request.scene.images[problems.rows[:, 0]])
    rivals = scores.scatter(1, problems.goal.sources[:, None], -torch.inf).topk(min(3, len(artwork) - 1)).indices
    covers = (shape_covers("square", problems.faces, request.threat.area, request.dice) for _ in rivals.T)
    decals = torch.stack([artwork[rival] * cover for rival, cover in zip(rivals.T, covers, strict=True)])
    harm = torch.stack([_exact_margins(request, tried) for tried in decals])
    return decals[harm.argmin(0), torch.arange(len(problems))]


def _decals(paint: Tensor, covers: Tensor) -> Tensor:
    return torch.cat([paint * covers, covers], 1)


def _margins(request: Request, problems: Problems, decals: Tensor) -> Tensor:
    victim = request.model.weak_spot or request.model
    return problems.goal.margins(Decision(victim(problems.stick(request.scene, decals))))


def _exact_margins(request: Request, decals: Tensor) -> Tensor:
    return request.problems.goal.margins(decide_with(Stickers(decals, None), request))
