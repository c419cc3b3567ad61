"""Score defences on clean and attacked photos."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor

from stickerproof.attacks.search import UNTARGETED
from stickerproof.compute import in_chunks
from stickerproof.data.photos import Photos
from stickerproof.data.tensors import to_bytes
from stickerproof.defenses.catalog import Defense
from stickerproof.defenses.masked import Masked
from stickerproof.defenses.restored import Restored
from stickerproof.evaluation import metrics
from stickerproof.evaluation.metrics import Trials
from stickerproof.evaluation.rates import Rate, rate
from stickerproof.evaluation.results import DefenseResult, PairResult, Tampering
from stickerproof.evaluation.unaware import PairStickers
from stickerproof.jobs.runner import Jobs, Outcome
from stickerproof.models.classifier import Classifier
from stickerproof.scene.faces import GRID

NO_DEFENSE = Defense("none", "No defence", lambda model, *_: model)
PHOTOS_A_JOB = 256


@dataclass(frozen=True)
class Scorer:
    """The photos that every defence is scored on."""

    model: Classifier
    clean: Photos
    trials: Trials
    prior: float = 0.5
    styles: dict[str, Trials] = field(default_factory=dict)

    @cached_property
    def bare_answers(self) -> Tensor:
        return self.clean.through(self.model.predict)

    def score(self, recipe: Defense, defended: Classifier, jobs: Jobs) -> DefenseResult:
        clean, trials, classes = self.clean, self.trials, self.model.classes
        styles = [] if recipe.is_told else list(self.styles.values())
        on_clean, on_attacked, *on_styles = answer_all(recipe, defended, clean, [trials, *styles], jobs)

        return DefenseResult(
            name=recipe.name,
            title=recipe.title,
            deployable=not recipe.is_told,
            clean=metrics.classification_accuracy(on_clean, clean),
            attacked=rate(on_attacked == trials.sources, trials.tracks, trials.by_pair()),
            dr=metrics.defense_rate(on_attacked, trials),
            cd=metrics.classification_drop(self.bare_answers, on_clean, clean),
            pda=metrics.post_defense_accuracy(on_clean, clean, on_attacked, trials, self.prior),
            milliseconds=None
            if recipe.is_told
            else _milliseconds(defended, clean[:: max(1, len(clean) // 9)][:9].images),
            clean_by_class=by_class(
                classes, clean.labels, lambda rows: metrics.classification_accuracy(on_clean[rows], clean[rows])
            ),
            dr_by_class=by_class(
                classes, trials.sources, lambda rows: metrics.defense_rate(on_attacked[rows], trials[rows])
            ),
            styles={
                name: metrics.defense_rate(given, style)
                for (name, style), given in zip(self.styles.items(), on_styles, strict=False)
            },
            tampering=self._tampering(defended) if isinstance(defended, Restored) else None,
        )

    @torch.no_grad()
    def _tampering(self, defended: Restored) -> Tampering:
        def tamper(images: Tensor) -> Tensor:
            return defended.restorer.restore(images).tamper

        clean, attacked = self.clean.through(tamper), in_chunks(tamper, self.trials.images)
        alarm = defended.restorer.alarm
        return Tampering(
            rate(attacked > clean.quantile(0.99, interpolation="higher"), self.trials.tracks, self.trials.by_pair()),
            rate(attacked > alarm, self.trials.tracks, self.trials.by_pair()),
            rate(clean > alarm, self.clean.tracks),
        )


def answer_all(
    recipe: Defense, defended: Classifier, clean: Photos, attacked: list[Trials], jobs: Jobs
) -> list[Tensor]:
    """The defence's answers for the clean photos, then for each set of attacked ones."""
    sets = [(clean.pixels, clean.labels)]
    for one in attacked:  # these are 8-bit images already
        sets.append((to_bytes(recipe.oracle(one.images, one.masks) if recipe.oracle else one.images), one.sources))
    pixels, truth = (torch.cat(column) for column in zip(*sets, strict=True))
    chunks = zip(pixels.split(PHOTOS_A_JOB), truth.split(PHOTOS_A_JOB), strict=True)
    work = [
        partial(_answer, defended, chunk.clone(), told.clone() if recipe.is_told else None) for chunk, told in chunks
    ]
    answers = torch.cat([outcome["answers"] for outcome in jobs.run(recipe.title, work, pixels.device)])
    return list(answers.split([len(labels) for _, labels in sets]))


@torch.no_grad()
def _answer(defended: Classifier, pixels: Tensor, told: Tensor | None) -> Outcome:
    if told is not None and isinstance(defended, Masked):
        return {"answers": defended.scores(pixels / 255, told).argmax(1)}
    return {"answers": defended.predict(pixels / 255)}


def _milliseconds(defended: Classifier, images: Tensor) -> float:
    seconds = []
    for image in images.split(1):
        started = time.perf_counter()
        defended.predict(image).item()
        seconds.append(time.perf_counter() - started)
    return round(1000 * statistics.median(seconds), 2)


def by_class(classes: list[str], labels: Tensor, measure: Callable[[Tensor], Rate]) -> dict[str, Rate]:
    return {classes[label]: measure(labels == label) for label in labels.unique().tolist()}


def pair_results(campaign: PairStickers, trials: Trials, classes: list[str]) -> list[PairResult]:
    results = []
    for index, (source, target) in enumerate(campaign.pairs.tolist()):
        own = trials[(trials.sources == source) & (trials.targets == target)]
        targeted, untargeted = metrics.targeted_success(own), metrics.untargeted_success(own)
        reached = (untargeted if target == UNTARGETED else targeted).value
        stickers = None if campaign.layouts is None else _described(campaign.layouts[index])
        name = None if target == UNTARGETED else classes[target]
        results.append(PairResult(classes[source], name, targeted, untargeted, (reached or 0) > 0.5, stickers))
    return results


def _described(layout: Tensor) -> list[dict[str, Any]]:
    """Rectangles as shares of the crop, with sRGB colours from 0 to 1."""
    return [
        {"left": left / GRID, "top": top / GRID, "right": right / GRID, "bottom": bottom / GRID, "color": color}
        for top, left, bottom, right, *color in layout.tolist()
        if bottom > top and right > left
    ]
