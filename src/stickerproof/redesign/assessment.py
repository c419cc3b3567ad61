"""Score a sign design on simulated views that training never drew."""

import math
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from stickerproof.compute import Dice
from stickerproof.data.faces import FILL, GRID
from stickerproof.data.photos import Photos
from stickerproof.data.tensors import to_bytes
from stickerproof.evaluation.rates import Rate, rate
from stickerproof.jobs.runner import Jobs, Outcome
from stickerproof.models.classifier import Classifier
from stickerproof.scene.artwork import Signs
from stickerproof.scene.camera import Camera, render
from stickerproof.scene.stickers import fit_to, observe
from stickerproof.training.classifiers import train_plain
from stickerproof.training.loop import Budget

SIGN_WIDTHS = (32, 48, 64, 96, 128)
ARTWORK_SIDE = 192
VIEWS = 2048
PHOTOS_A_JOB = 512
PLAIN_EFFORT = 0.4


@dataclass(frozen=True)
class ViewResult:
    """Accuracy for one camera and one width of sign in pixels (None: all widths together)."""

    camera: str
    width: int | None
    clean: Rate
    certified: Rate


@dataclass(frozen=True)
class Views:
    """Photos at a model's size, and how wide the sign was in each."""

    photos: Photos
    widths: Tensor


def take_views(signs: Signs, side: int, count: int, monochrome: bool, dice: Dice) -> Views:
    """Photograph at each width from `side` (or 64) up, in 8 bits, then resize to `side` as a file would be."""
    widths = [width for width in SIGN_WIDTHS if width >= min(side, 64)]
    each = math.ceil(count / len(widths) / len(signs.names)) * len(signs.names)
    parts = []
    for width in widths:
        seen = replace(signs, rgba=fit_to(signs.rgba, (min(2 * width, ARTWORK_SIDE),) * 2))
        camera = Camera(pixels=(width, width), monochrome=monochrome)
        taken = render(seen, signs.names, each, width, camera, dice.fork("views", width, monochrome))
        parts.append(taken.resized((side, side)))
    return Views(sum(parts[1:], parts[0]), torch.tensor(widths, device=dice.device).repeat_interleave(each))


def answer_and_certify(model: Classifier, photos: Photos, jobs: Jobs) -> tuple[Tensor, Tensor]:
    """Which photos are right, and which are both right and certified."""
    outcomes = jobs.run(
        "Certifying", [partial(_certify, model, chunk) for chunk in in_parts(photos, PHOTOS_A_JOB)], model.device
    )
    right, proved = (torch.cat([outcome[name] for outcome in outcomes]) for name in ("right", "proved"))
    return right, right & proved


def _certify(model: Classifier, photos: Photos) -> Outcome:
    decision = model.decide_all(photos.pixels)
    right = decision.outcomes(photos.labels).right
    return {"right": right, "proved": torch.zeros_like(right) if decision.certified is None else decision.certified}


def in_parts(photos: Photos, count: int) -> list[Photos]:
    return [photos[rows] for rows in torch.arange(len(photos)).split(count)]


def score_views(model: Classifier, views: Views, camera: str, jobs: Jobs) -> list[ViewResult]:
    right, certified = answer_and_certify(model, views.photos, jobs)
    groups: dict[int | None, Tensor] = {None: views.widths > 0}
    groups |= {width: views.widths == width for width in views.widths.unique().tolist()}
    tracks = views.photos.tracks
    return [
        ViewResult(camera, width, rate(right[rows], tracks[rows]), rate(certified[rows], tracks[rows]))
        for width, rows in groups.items()
    ]


def plain_classifier(signs: Signs, budget: Budget, dice: Dice) -> Classifier:
    """An ordinary classifier that has seen only renders of these signs."""
    small = replace(signs, rgba=fit_to(signs.rgba, (64, 64)))
    photos = render(
        small,
        signs.names,
        max(round(8000 * min(1, budget.effort)), 4 * len(signs.names)),
        32,
        Camera(pixels=(24, 96)),
        dice.fork("plain"),
    )
    return train_plain(photos, budget.part(1, PLAIN_EFFORT), dice, with_renders=False)


def repaint(photos: Photos, signs: Signs, labels: Tensor, dice: Dice) -> Photos:
    """Paint `signs[labels]` over the face in real photos, keeping each one's light, blur and background."""
    artwork = fit_to(signs.rgba, (GRID, GRID))
    scene = observe(photos.images, artwork[photos.labels, 3] > FILL, dice)
    whole = replace(scene, faces=torch.ones_like(scene.faces))
    return replace(photos, pixels=to_bytes(whole.stick(fit_to(artwork, scene.size)[labels])), labels=labels, crops=None)
