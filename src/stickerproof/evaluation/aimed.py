"""Accuracy under attacks that are aimed, photo by photo, at a defended model as a whole."""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from stickerproof.attacks.adaptive import QUERIES, STAGES, Siege
from stickerproof.compute import Dice
from stickerproof.data.photos import Photos
from stickerproof.evaluation.rates import rate
from stickerproof.evaluation.results import Adaptive
from stickerproof.evaluation.scoring import by_class
from stickerproof.evaluation.unaware import PairStickers
from stickerproof.jobs.runner import Jobs, Outcome
from stickerproof.models.classifier import Classifier
from stickerproof.scene.stickers import Scene, draw, observe
from stickerproof.scene.threat import Threat

PHOTOS_A_JOB = 100
FAST_PASSES = 5  # a defence that takes more views than this gets fewer photos
FEWEST_PHOTOS = 12
CLASS_LAYOUTS = 8


def in_proportion(photos: Photos, count: int) -> Tensor:
    """Indices of `count` photos, with every class and track represented in proportion."""
    order = (photos.labels * (photos.tracks.max() + 1) + photos.tracks).argsort(stable=True)
    count = min(count, len(photos))
    return order[((torch.arange(count) + 0.5) * (len(photos) / count)).long()]


@dataclass
class AimedTest:
    """The same photos, in the same light, for each model in turn. Each also faces the layouts found on earlier ones."""

    photos: Photos
    scene: Scene
    faces: Tensor
    borrowed: Tensor  # (photos, any, stickers, 7)
    threat: Threat
    effort: float
    dice: Dice

    @classmethod
    def of(
        cls, photos: Photos, faces: Tensor, threat: Threat, campaign: PairStickers | None, effort: float, dice: Dice
    ) -> "AimedTest":
        borrowed = torch.zeros(len(photos), CLASS_LAYOUTS, threat.stickers, 7, device=dice.device)
        if campaign and campaign.layouts is not None:
            for source in campaign.pairs[:, 0].unique():
                layouts = campaign.layouts[campaign.pairs[:, 0] == source][:CLASS_LAYOUTS]
                borrowed[photos.labels == source, : len(layouts), : layouts.shape[1]] = layouts
        scene = observe(photos.images, faces[photos.labels], dice.fork("scene"))
        return cls(photos, scene, faces[photos.labels], borrowed, threat, effort, dice)

    def attack(self, model: Classifier, title: str, jobs: Jobs) -> tuple[Adaptive, Tensor, Tensor]:
        """Return the result, the rows of the photos that were attacked, and their worst images."""
        count = (
            len(self.photos)
            if model.passes <= FAST_PASSES
            else max(FEWEST_PHOTOS, len(self.photos) * FAST_PASSES // model.passes)
        )
        rows = in_proportion(self.photos, count)
        work = [
            partial(
                _besiege,
                model,
                self.scene[chunk],
                self.photos.labels[chunk],
                self.faces[chunk],
                self.borrowed[chunk],
                self.threat,
                self.effort,
                self.dice.fork(index),
            )
            for index, chunk in enumerate(rows.split(PHOTOS_A_JOB))
        ]
        outcomes = jobs.run(f"Attacking {title}", work, self.dice.device)
        standing, layouts = (torch.cat([outcome[name] for outcome in outcomes]) for name in ("standing", "layouts"))
        found = torch.zeros_like(self.borrowed[:, 0]).index_copy(0, rows, layouts)
        self.borrowed = torch.cat([self.borrowed, found[:, None]], 1)

        photos = self.photos[rows]
        after = {stage: rate(stood, photos.tracks) for stage, stood in zip(STAGES, standing.T, strict=True)}
        classes = by_class(photos.classes, photos.labels, lambda own: rate(standing[own, -1], photos.tracks[own]))
        result = Adaptive(after[STAGES[-1]], after, classes, round(QUERIES * self.effort), len(rows) < len(self.photos))
        return result, rows, self.scene[rows].stick(draw(layouts, self.scene.size))


def _besiege(
    model: Classifier,
    scene: Scene,
    labels: Tensor,
    faces: Tensor,
    borrowed: Tensor,
    threat: Threat,
    effort: float,
    dice: Dice,
) -> Outcome:
    siege = Siege(model, scene, labels, faces, threat, dice)
    return {"standing": siege.run(borrowed, effort), "layouts": siege.layouts}
