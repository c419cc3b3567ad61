"""The attacker who knows of no defence: fit stickers for pairs of classes on some photos, and try them on others."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from stickerproof.attacks.goals import UNTARGETED, Misread
from stickerproof.attacks.patch import Roaming
from stickerproof.attacks.request import Method, Problems, Request
from stickerproof.compute import Dice
from stickerproof.data.faces import GRID
from stickerproof.data.photos import Photos
from stickerproof.data.tensors import to_bytes
from stickerproof.errors import StickerproofError
from stickerproof.evaluation import metrics
from stickerproof.evaluation.results import PairResult
from stickerproof.evaluation.trials import Placed, Trials
from stickerproof.jobs.runner import Jobs, Outcome
from stickerproof.models.classifier import Classifier
from stickerproof.scene.bank import MaskBank
from stickerproof.scene.stickers import Scene, as_pixels, fit_to, observe, placement_errors
from stickerproof.scene.threat import Threat

FITTING_PHOTOS = 256
TARGETS_A_JOB = 16


@dataclass(frozen=True)
class PairStickers:
    """One decal, as bytes, for each (source, target) row of `pairs`; and its layout if the method makes rectangles."""

    pairs: Tensor
    decals: Tensor
    layouts: Tensor | None

    def bank(self, classes: list[str]) -> MaskBank:
        aimed = self.pairs[:, 1] != UNTARGETED
        masks = fit_to(self.decals[aimed, 3:].float(), (GRID, GRID))[:, 0] > 0
        return MaskBank(classes, self.pairs[aimed, 0], self.pairs[aimed, 1], masks)

    def results(self, trials: Trials, classes: list[str]) -> list[PairResult]:
        results, sources = [], trials.sources
        for index, (source, target) in enumerate(self.pairs.tolist()):
            own = trials[(sources == source) & (trials.targets == target)]
            targeted, untargeted = metrics.targeted_success(own), metrics.untargeted_success(own)
            reached = (untargeted if target == UNTARGETED else targeted).value
            stickers = None if self.layouts is None else _described(self.layouts[index])
            name = None if target == UNTARGETED else classes[target]
            results.append(PairResult(classes[source], name, targeted, untargeted, (reached or 0) > 0.5, stickers))
        return results


@dataclass(frozen=True)
class Attacker:
    """Who attacks, and how: `faces` has each class's face mask. A `digital` attack skips the physics."""

    model: Classifier
    method: Method
    threat: Threat
    faces: Tensor
    effort: float = 1.0
    digital: bool = False

    def fit(self, photos: Photos, pairs: Tensor, jobs: Jobs, dice: Dice, description: str) -> PairStickers:
        """Fit one set of stickers for each pair, which must be sorted by source."""
        count = min(FITTING_PHOTOS, Scene.most_photos(self.model.size))
        work = []
        for source in pairs[:, 0].unique().tolist():
            own = photos[photos.labels == source].spread(count, dice.fork(source))
            aims = pairs[pairs[:, 0] == source, 1].split(TARGETS_A_JOB)
            work += [partial(self._fit_source, own, targets, dice) for targets in aims]
        outcomes = jobs.run(description, work, dice.device)
        layouts = torch.cat([outcome["layouts"] for outcome in outcomes]) if "layouts" in outcomes[0] else None
        return PairStickers(pairs, torch.cat([outcome["decals"] for outcome in outcomes]), layouts)

    def _fit_source(self, photos: Photos, targets: Tensor, dice: Dice) -> Outcome:
        # The request is not kept here, so its large scene is freed while a stand-in is searched.
        found = self.method.run(self._request(photos, targets, dice))
        return {"decals": to_bytes(found.decals)} | ({} if found.layouts is None else {"layouts": found.layouts})

    def _request(self, photos: Photos, targets: Tensor, dice: Dice) -> Request:
        source, count = int(photos.labels[0]), len(targets)
        photos, dice = photos.at(self.model.size), dice.fork(source, targets.tolist())
        views = max(len(photos), min(FITTING_PHOTOS // 4, Scene.most_photos(photos.size)))  # each is placed anew
        rows = torch.arange(views, device=dice.device)
        scene = observe(photos[rows % len(photos)].images, self.faces[source].expand(views, -1, -1), dice)
        goal = Misread(torch.full_like(targets, source), targets)
        problems = Problems(goal, self.faces[source].expand(count, -1, -1), rows.expand(count, -1))
        scene = as_pixels(scene) if self.digital else scene
        return Request(self.model, scene, problems, self.threat, self.effort, dice)

    def try_on(self, stickers: PairStickers, photos: Photos, per_pair: int, dice: Dice) -> Trials:
        """Put each pair's stickers on `per_pair` photos that the model gets right when clean, and ask it again."""
        is_source = torch.isin(photos.labels, stickers.pairs[:, 0])
        is_right = is_source.masked_scatter(
            is_source, self.model.decide_all(photos.pixels[is_source]).labels == photos.labels[is_source]
        )
        # Row numbers stand in for the pixels, so that choosing photos copies none.
        numbered = Photos(torch.arange(len(photos), device=dice.device), photos.labels, photos.tracks, photos.classes)
        columns = []
        for (source, target), decal in zip(stickers.pairs.tolist(), stickers.decals, strict=True):
            draws = dice.fork(source, target)
            rows = numbered[is_right & (photos.labels == source)].spread(per_pair, draws).pixels
            decals = decal.expand(len(rows), -1, -1, -1)
            if self.method.roams and len(rows):
                decals = to_bytes(Roaming(decal[3] / 255, self.faces[source]).move(decals / 255, draws))
            columns.append((rows, torch.full_like(rows, target), decals, placement_errors(len(rows), draws)))
        rows, targets, decals, errors = (torch.cat(column) for column in zip(*columns, strict=True))
        if not len(rows):
            raise StickerproofError(
                "the model gets no clean test photo of the source classes right, so there is nothing to attack"
            )
        placed = Placed(decals, self.faces[photos.labels[rows]], errors)
        return Trials(photos, rows, targets, targets, placed, self.digital).answered_by(self.model)


def _described(layout: Tensor) -> list[dict[str, Any]]:
    """Rectangles as shares of the crop, with sRGB colours from 0 to 1."""
    return [
        {"left": left / GRID, "top": top / GRID, "right": right / GRID, "bottom": bottom / GRID, "color": color}
        for top, left, bottom, right, *color in layout.tolist()
        if bottom > top and right > left
    ]
