"""Patches of many shapes with any content, optimised photo by photo."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from stickerproof.attacks.search import UNTARGETED, margins
from stickerproof.compute import Dice, chunk_size, fast_math
from stickerproof.data.images import Size
from stickerproof.models.classifier import Classifier
from stickerproof.scene.faces import GRID
from stickerproof.scene.optics import pixel_grid
from stickerproof.scene.stickers import Scene, fit_to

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


def survives_paint(
    model: Classifier, compose: Callable[[Tensor, Tensor], Tensor], labels: Tensor, effort: float, dice: Dice
) -> Tensor:
    """Whether each photo keeps its label while paint (batch, 3, height, width) is optimised against it.

    `compose(rows, paint)` returns those photos with the paint on them.
    """
    victim = getattr(model, "weak_spot", model)
    standing = torch.ones_like(labels, dtype=torch.bool)
    steps = max(1, round(STEPS * effort))
    for rows in torch.arange(len(labels), device=labels.device).split(chunk_size(model.size, labels.device, 16)):
        paint = dice.uniform(0, 1, len(rows), 3, *model.size)
        momentum = torch.zeros_like(paint)
        for step in range(1, steps + 1):
            with fast_math(), torch.enable_grad():
                scores = victim(compose(rows, paint.requires_grad_()))
                (gradient,) = torch.autograd.grad(
                    margins(scores, labels[rows], torch.full_like(rows, UNTARGETED)).sum(), paint
                )
            momentum = 0.6 * momentum + gradient / (gradient.abs().mean((1, 2, 3), keepdim=True) + 1e-20)
            paint = (paint.detach() - 0.25 * (1.1 - step / steps) * momentum.sign()).clamp(0, 1)
            if step % CHECK_EVERY == 0 or step == steps:
                standing[rows] = kept = model.predict(compose(rows, paint)) == labels[rows]
                rows, paint, momentum = rows[kept], paint[kept], momentum[kept]
                if not len(rows):
                    break
    return standing


def _on_paper(scene: Scene, covers: Tensor, rows: Tensor, paint: Tensor) -> Tensor:
    return scene[rows].stick(torch.cat([paint * covers[rows], covers[rows]], 1))


def survives_shape(
    shape: str, model: Classifier, scene: Scene, labels: Tensor, faces: Tensor, area: float, effort: float, dice: Dice
) -> Tensor:
    """Put a printed patch where noise hurts each photo most, of a few places, and optimise its picture."""
    victim = getattr(model, "weak_spot", model)
    rows = torch.arange(len(labels), device=labels.device)
    covers = torch.stack([fit_to(shape_covers(shape, faces, area, dice), scene.size) for _ in range(PLACES)])
    with torch.no_grad(), fast_math():
        noise = dice.uniform(0, 1, *scene.images.shape)
        harm = [
            margins(victim(_on_paper(scene, cover, rows, noise)), labels, torch.full_like(labels, UNTARGETED))
            for cover in covers
        ]
    return survives_paint(
        model, partial(_on_paper, scene, covers[torch.stack(harm).argmin(0), rows]), labels, effort, dice
    )


@torch.no_grad()
def survives_transplant(
    model: Classifier, scene: Scene, labels: Tensor, faces: Tensor, signs: Tensor, area: float, dice: Dice
) -> Tensor:
    """Stick on a square cut from the same place of another class's sign, for each of the three nearest classes."""
    rivals = model(scene.images).scatter(1, labels[:, None], -torch.inf).topk(min(3, len(signs) - 1)).indices
    artwork = fit_to(signs, (GRID, GRID))
    attacked = (scene.stick(artwork[rival] * shape_covers("square", faces, area, dice)) for rival in rivals.T)
    return torch.stack([model.predict(images) == labels for images in attacked]).all(0)


def survives_boxes(
    model: Classifier, images: Tensor, labels: Tensor, box: Size, boxes: int, effort: float, dice: Dice
) -> Tensor:
    """Optimise the very pixels of randomly placed boxes: exactly what a certificate rules out."""
    inside = []
    for side, length in zip(model.size, box, strict=True):
        offsets = torch.arange(side, device=images.device) - dice.integers(
            max(1, side - length + 1), len(images), boxes, 1
        )
        inside.append(((offsets >= 0) & (offsets < length)).float())
    masks = (inside[0].mT @ inside[1] > 0)[:, None]
    return survives_paint(model, lambda rows, paint: paint.where(masks[rows], images[rows]), labels, effort, dice)
