"""Attack a design, view by view, with paint that its certificate does not cover; and test the certificate."""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from stickerproof.attacks.goals import Misread
from stickerproof.attacks.request import Method, Problems, Request
from stickerproof.compute import Dice
from stickerproof.data.faces import GRID
from stickerproof.data.photos import Photos
from stickerproof.data.tensors import to_bytes
from stickerproof.evaluation.rates import Rate, rate
from stickerproof.evaluation.results import Strip
from stickerproof.jobs.runner import Jobs, Outcome
from stickerproof.models.classifier import Classifier
from stickerproof.redesign.assessment import run_in_parts
from stickerproof.redesign.comparison import CHECKS, Comparison
from stickerproof.redesign.forging import forging_method
from stickerproof.redesign.paint_attacks import FILMS, KINDS, box_method, shape_method, transplant_method
from stickerproof.scene.artwork import Signs
from stickerproof.scene.stickers import Scene, as_pixels, fit_to, observe

AREA = 0.16
EXAMPLES = 6
FOR_EACH_CHECK = "grid with a patch"  # the shape that is also aimed at each check alone


@dataclass(frozen=True)
class AttackResults:
    """Accuracy and silent errors under each attack on `area` of the face, and under the worst for each view."""

    area: float
    each: dict[str, Rate]
    worst: Rate
    certified_broken: Rate  # of certified views, those whose answer an attack within the box changed
    silent: dict[str, Rate]
    worst_silent: Rate
    worst_silent_without_films: Rate


@dataclass(frozen=True)
class DesignAttacker:
    model: Classifier
    artwork: Tensor  # (classes, 4, GRID, GRID)
    effort: float

    @staticmethod
    def on(signs: Signs, model: Classifier, effort: float) -> DesignAttacker:
        return DesignAttacker(model, fit_to(signs.rgba, (GRID, GRID)), effort)

    def score(self, comparison: Comparison, photos: Photos, jobs: Jobs, dice: Dice) -> tuple[AttackResults, Strip]:
        """The figures, and the views on which each attack did most harm."""
        forging = partial(forging_method, comparison, self.artwork)
        methods = {kind: [shape_method(kind, AREA), forging(kind, AREA)] for kind in KINDS}
        methods[FOR_EACH_CHECK] += [forging(FOR_EACH_CHECK, AREA, check) for check in CHECKS]
        methods["transplant"] = [transplant_method(self.artwork, AREA)]
        found = {
            name: _worst([self.outcomes(method, photos, jobs, dice) for method in several])
            for name, several in methods.items()
        }
        worst = _worst(list(found.values()))
        results = AttackResults(
            AREA,
            {name: rate(outcome["right"], photos.tracks) for name, outcome in found.items()},
            rate(worst["right"], photos.tracks),
            self.certified_broken(photos, jobs, dice),
            {name: rate(outcome["silent"], photos.tracks) for name, outcome in found.items()},
            rate(worst["silent"], photos.tracks),
            rate(_worst([found[name] for name in found if name not in FILMS])["silent"], photos.tracks),
        )
        return results, Strip("", [(name, *_examples(outcome, photos)) for name, outcome in found.items()])

    def outcomes(self, method: Method, photos: Photos, jobs: Jobs, dice: Dice) -> Outcome:
        """The attacked `pixels` and their `labels`; which are `right`, and which are `silent` errors."""
        return run_in_parts(f"Attack: {method.name}", partial(self._attack, method, dice), photos, jobs)

    def certified_broken(self, photos: Photos, jobs: Jobs, dice: Dice) -> Rate:
        """Of every fourth certified view, those whose answer an attack within the box changes."""
        broken = run_in_parts("Testing the certificates", partial(self._break_certified, dice), photos, jobs)["broken"]
        return rate(broken, torch.arange(len(broken)))

    def _attack(self, method: Method, dice: Dice, photos: Photos, part: int) -> Outcome:
        """The attacker may also leave a photo as it is."""
        faces, dice = self.artwork[photos.labels, 3] > 0.5, dice.fork(part)
        scene = observe(photos.images, faces, dice)
        attacked = self._painted(method, scene, photos.labels, faces, dice.fork(method.name))
        return _worst([self._judged(images, photos.labels) for images in (attacked, photos.images)])

    def _judged(self, images: Tensor, truth: Tensor) -> Outcome:
        decision = self.model.decide_all(images)
        outcomes = decision.outcomes(truth)
        return {
            "right": outcomes.right,
            "silent": outcomes.silent,
            "labels": decision.labels,
            "pixels": to_bytes(images),
        }

    def _break_certified(self, dice: Dice, photos: Photos, part: int) -> Outcome:
        decision, dice = self.model.decide_all(photos.pixels), dice.fork(part)
        assert self.model.guarantee
        assert decision.certified is not None
        if not len(rows := decision.certified.nonzero()[::4, 0]):
            return {"broken": rows.bool()}
        anywhere = torch.ones(len(rows), GRID, GRID, dtype=torch.bool, device=dice.device)
        scene, labels = as_pixels(observe(photos[rows].images, anywhere, dice)), decision.labels[rows]
        attacked = self._painted(box_method(self.model.guarantee, self.model.size), scene, labels, anywhere, dice)
        return {"broken": self.model.predict(attacked) != labels}

    def _painted(self, method: Method, scene: Scene, labels: Tensor, faces: Tensor, dice: Dice) -> Tensor:
        problems = Problems(Misread.untargeted(labels), faces, torch.arange(len(labels), device=dice.device)[:, None])
        request = Request(self.model, scene, problems, method.threat, self.effort, dice)
        return problems.stick(scene, method.run(request).decals)


def _harm(outcome: Outcome) -> Tensor:
    """0 for a right answer, 1 for a flagged one and 2 for a silent error."""
    return (~outcome["right"]).long() + outcome["silent"]


def _worst(outcomes: list[Outcome]) -> Outcome:
    """For each photo, the first of the most harmful outcomes."""
    chosen = torch.stack([_harm(outcome) for outcome in outcomes]).argmax(0)
    rows = torch.arange(len(chosen), device=chosen.device)
    return {name: torch.stack([outcome[name] for outcome in outcomes])[chosen, rows] for name in outcomes[0]}


def _examples(outcome: Outcome, photos: Photos) -> tuple[Tensor, list[str]]:
    harm, captions = _harm(outcome), []
    rows = harm.argsort(descending=True, stable=True)[:EXAMPLES]
    for row in rows:
        truth, label = (photos.classes[labels[row]] for labels in (photos.labels, outcome["labels"]))
        captions.append((f"{truth}: right", f"{truth} as {label}: flagged", f"{truth} as {label}: SILENT")[harm[row]])
    return outcome["pixels"][rows] / 255, captions
