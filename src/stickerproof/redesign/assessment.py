"""Score a sign design on simulated views that training never drew."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from stickerproof.compute import Dice, chunk_size
from stickerproof.data.faces import FILL, GRID
from stickerproof.data.photos import Photos
from stickerproof.data.tensors import to_bytes
from stickerproof.evaluation.rates import Rate, rate
from stickerproof.jobs.runner import Jobs, Outcome
from stickerproof.models.classifier import Classifier
from stickerproof.redesign.views import Views
from stickerproof.scene.artwork import Signs
from stickerproof.scene.camera import Camera, render
from stickerproof.scene.stickers import fit_to, observe
from stickerproof.training.classifiers import train_plain
from stickerproof.training.loop import Budget

VIEWS = 2048
PLAIN_EFFORT = 0.4
OFTEN = 0.2


@dataclass(frozen=True)
class ViewResult:
    """Accuracy for one camera and one width of sign in pixels (None: all widths together)."""

    camera: str
    width: int | None
    clean: Rate
    certified: Rate
    untrusted: Rate


def judge_views(model: Classifier, photos: Photos, jobs: Jobs) -> Outcome:
    """Which photos are `right`, which are right and `certified`, and which are `untrusted`."""
    return run_in_parts("Certifying", partial(_judge, model), photos, jobs)


def _judge(model: Classifier, photos: Photos, _: int) -> Outcome:
    decision = model.decide_all(photos.pixels)
    right = decision.outcomes(photos.labels).right
    proved = torch.zeros_like(right) if decision.certified is None else decision.certified
    return {"right": right, "certified": right & proved, "untrusted": ~decision.vouched}


def run_in_parts(description: str, work: Callable[[Photos, int], Outcome], photos: Photos, jobs: Jobs) -> Outcome:
    """Give `work` the photos in numbered parts, each a job of its own, and join what it finds."""
    device = photos.pixels.device
    parts = torch.arange(len(photos)).split(chunk_size((32, 32), device))
    outcomes = jobs.run(description, [partial(work, photos[rows], index) for index, rows in enumerate(parts)], device)
    return {name: torch.cat([outcome[name] for outcome in outcomes]) for name in outcomes[0]}


def score_views(model: Classifier, views: Views, camera: str, jobs: Jobs) -> list[ViewResult]:
    found, tracks = judge_views(model, views.photos, jobs), views.photos.tracks
    groups: dict[int | None, Tensor] = {None: views.widths > 0}
    groups |= {width: views.widths == width for width in views.widths.unique().tolist()}
    return [
        ViewResult(
            camera, width, *(rate(found[name][rows], tracks[rows]) for name in ("right", "certified", "untrusted"))
        )
        for width, rows in groups.items()
    ]


def trusted_share(model: Classifier, pixels: Tensor) -> Rate:
    """Of photos that are each a track of their own."""
    return rate(model.decide_all(pixels).vouched, torch.arange(len(pixels)))


def often_trusted(trusted: Tensor, photos: Photos) -> list[str]:
    """The classes of which many photos are trusted."""
    return [name for label, name in enumerate(photos.classes) if trusted[photos.labels == label].float().mean() > OFTEN]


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
