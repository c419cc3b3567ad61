"""Score defences on clean photos, on those of an unaware attacker, in bad conditions and on strangers."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor

from stickerproof.compute import Dice
from stickerproof.data.photos import Photos
from stickerproof.defenses.catalog import Defense, Truth
from stickerproof.evaluation import metrics
from stickerproof.evaluation.metrics import by_class
from stickerproof.evaluation.rates import Rate, rate
from stickerproof.evaluation.results import Cost, DefenseResult, Strangers, Tampering
from stickerproof.evaluation.trials import Trials
from stickerproof.jobs.runner import Jobs, Outcome
from stickerproof.models.classifier import Classifier
from stickerproof.models.decision import Decision
from stickerproof.scene.conditions import CONDITIONS

NO_DEFENSE = Defense("none", "No defence", lambda model, *_: model)
PHOTOS_A_JOB = 256
FAST_PASSES = 5  # a defence that takes more views of an image than this is tested less
LARGE_MODELS_PASSES, FEWEST_PHOTOS = 2000, 50
CONFIDENT = 0.9
TIMED_PHOTOS = 9


@dataclass(frozen=True)
class Subject:
    """A defence, built around the model."""

    defense: Defense
    classifier: Classifier

    def decide(self, trials: Trials, jobs: Jobs, condition: str | None = None) -> Decision:
        """Decide for each trial, drawn at the classifier's own size and under one of `CONDITIONS`."""
        size, device = self.classifier.size, self.classifier.device
        work = [
            partial(_decide, self.classifier, self.defense.told, some.at(size), condition, Dice(index, device))
            for index, some in enumerate(trials.split(PHOTOS_A_JOB))
        ]
        outcomes = jobs.run(self.defense.title, work, device)
        return Decision.join([Decision(track_bonus=float(one.pop("track_bonus")), **one) for one in outcomes])  # type: ignore[arg-type]


@torch.no_grad()
def _decide(
    model: Classifier,
    told: Callable[[Any, Tensor, Truth], Decision] | None,
    trials: Trials,
    condition: str | None,
    dice: Dice,
) -> Outcome:
    def decide(some: Trials) -> Decision:
        images = some.images
        if condition:  # image by image, so that each meets the same dice at any size
            images = torch.cat([CONDITIONS[condition](image, dice) for image in images.split(1)])
        return told(model, images, Truth(some.sources, some.masks)) if told else model.decide(images)

    decision = Decision.gather(map(decide, trials.split()), len(trials))
    return decision.tensors() | {"track_bonus": torch.tensor(decision.track_bonus)}


@dataclass(frozen=True)
class Scorer:
    """The photos that every defence is scored on."""

    model: Classifier
    clean: Photos
    trials: Trials
    jobs: Jobs
    prior: float = 0.5
    styles: dict[str, Trials] = field(default_factory=dict)
    strangers: Photos | None = None  # with them come the bad conditions

    @cached_property
    def bare(self) -> dict[str, Decision]:
        return self._by_condition(Subject(NO_DEFENSE, self.model), bool(self.strangers))

    def score(self, subject: Subject) -> DefenseResult:
        """Around a large model, a defence that takes several views of an image is scored on a sample."""
        classifier = subject.classifier
        if not classifier.is_large or classifier.passes == 1:
            return self._score(subject)
        count = max(FEWEST_PHOTOS, LARGE_MODELS_PASSES // classifier.passes)
        shuffled = Dice(0, classifier.device).permutation
        clean, trials = self.clean[shuffled(len(self.clean))[:count].sort().values], self.trials
        trials = trials[shuffled(len(trials))[:count].sort().values]
        return replace(self, clean=clean, trials=trials, styles={}, strangers=None)._score(subject)

    def _score(self, subject: Subject) -> DefenseResult:
        clean, trials, classes = self.clean, self.trials, self.model.classes
        defense, classifier = subject.defense, subject.classifier
        in_full = bool(self.strangers) and not defense.told and classifier.passes <= FAST_PASSES
        conditions = self.bare if defense is NO_DEFENSE else self._by_condition(subject, in_full)
        on_clean, on_attacked = conditions["clean"], subject.decide(trials, self.jobs)
        on_styles = {} if defense.told else {name: subject.decide(one, self.jobs) for name, one in self.styles.items()}
        labels, attacked = on_clean.labels, on_attacked.labels
        return DefenseResult(
            name=defense.name,
            title=defense.title,
            deployable=not defense.told,
            clean=metrics.classification_accuracy(labels, clean),
            attacked=rate(on_attacked.outcomes(trials.sources).right, trials.tracks, trials.by_pair()),
            dr=metrics.defense_rate(attacked, trials),
            cd=metrics.classification_drop(self.bare["clean"].labels, labels, clean),
            pda=metrics.post_defense_accuracy(labels, clean, attacked, trials, self.prior),
            milliseconds=None if defense.told else _milliseconds(classifier, clean),
            clean_by_class=by_class(
                classes, clean.labels, lambda rows: rate(labels[rows] == clean.labels[rows], clean.tracks[rows])
            ),
            dr_by_class=by_class(
                classes, trials.sources, lambda rows: metrics.defense_rate(attacked[rows], trials[rows])
            ),
            has_trust=on_clean.trust is not None,
            unfitted=list(classifier.unfitted),
            costs={name: self._cost(decision, self.bare[name]) for name, decision in conditions.items()},
            untrusted_by_class=by_class(classes, clean.labels, partial(self._untrusted, on_clean)),
            unaware_silent={"the threat's": metrics.silent_errors(on_attacked, trials)}
            | {name: metrics.silent_errors(one, self.styles[name]) for name, one in on_styles.items()},
            styles={name: metrics.defense_rate(one.labels, self.styles[name]) for name, one in on_styles.items()},
            strangers=self._on_strangers(subject) if in_full else None,
            tampering=self._tampering(on_clean.tamper, on_attacked.tamper),
        )

    def _by_condition(self, subject: Subject, with_bad: bool) -> dict[str, Decision]:
        trials = Trials.of(self.clean.at(subject.classifier.size))
        bad = {name: subject.decide(trials, self.jobs, name) for name in CONDITIONS if with_bad}
        return {"clean": subject.decide(trials, self.jobs), **bad}

    def _cost(self, decision: Decision, bare: Decision) -> Cost:
        right, was_right = (one.outcomes(self.clean.labels).right for one in (decision, bare))
        tracks = self.clean.tracks
        return Cost(
            rate(right, tracks), rate(~right[was_right], tracks[was_right]), *metrics.untrusted(decision, self.clean)
        )

    def _untrusted(self, decision: Decision, rows: Tensor) -> Rate:
        photos, signs = metrics.untrusted(decision.map(lambda values: values[rows]), self.clean[rows])
        return signs if signs.total else photos

    def _on_strangers(self, subject: Subject) -> Strangers:
        assert self.strangers
        decision, tracks = subject.decide(Trials.of(self.strangers), self.jobs), self.strangers.tracks
        return Strangers(rate(decision.vouched, tracks), rate(decision.scores.amax(1).exp() > CONFIDENT, tracks))

    def _tampering(self, clean: Tensor | None, attacked: Tensor | None) -> Tampering | None:
        if clean is None or attacked is None:
            return None
        tracks, weights = self.trials.tracks, self.trials.by_pair()
        return Tampering(
            rate(attacked > clean.quantile(0.99, interpolation="higher"), tracks, weights),
            rate(attacked > 0.5, tracks, weights),
            rate(clean > 0.5, self.clean.tracks),
        )


@torch.no_grad()
def _milliseconds(classifier: Classifier, photos: Photos) -> float:
    seconds = []
    for pixels in photos[:: max(1, len(photos) // TIMED_PHOTOS)][:TIMED_PHOTOS].at(classifier.size).pixels.split(1):
        image, started = pixels / 255, time.perf_counter()
        classifier.decide(image).labels.item()
        seconds.append(time.perf_counter() - started)
    return round(1000 * statistics.median(seconds), 2)
