"""Attack a design, view by view, with patches that its certificate does not cover; and test the certificate."""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from stickerproof.attacks.goals import Misread
from stickerproof.attacks.request import Method, Problems, Request, decide_with
from stickerproof.compute import Dice
from stickerproof.data.faces import GRID
from stickerproof.data.photos import Photos
from stickerproof.evaluation.rates import Rate, rate
from stickerproof.jobs.runner import Jobs, Outcome
from stickerproof.models.classifier import Classifier
from stickerproof.redesign.assessment import in_parts
from stickerproof.redesign.paint_attacks import SHAPES, box_method, shape_method, transplant_method
from stickerproof.scene.artwork import Signs
from stickerproof.scene.stickers import Scene, as_pixels, fit_to, observe

AREA = 0.16
PHOTOS_A_JOB = 128


@dataclass(frozen=True)
class AttackResults:
    """Accuracy under each attack on `area` of the face, and under the worst of them for each view."""

    area: float
    each: dict[str, Rate]
    worst: Rate
    certified_broken: Rate  # of certified views, those whose answer an attack within the box changed


@dataclass(frozen=True)
class DesignAttacker:
    model: Classifier
    artwork: Tensor  # (classes, 4, GRID, GRID)
    effort: float

    @staticmethod
    def on(signs: Signs, model: Classifier, effort: float) -> "DesignAttacker":
        return DesignAttacker(model, fit_to(signs.rgba, (GRID, GRID)), effort)

    def score(self, photos: Photos, jobs: Jobs, dice: Dice) -> AttackResults:
        methods = [*(shape_method(shape, AREA) for shape in SHAPES), transplant_method(self.artwork, AREA)]
        survived = {method.name: self.survivors(method, photos, jobs, dice) for method in methods}
        work = [
            partial(self._break_certified, part, dice.fork(index))
            for index, part in enumerate(in_parts(photos, PHOTOS_A_JOB))
        ]
        broken = torch.cat([outcome["broken"] for outcome in jobs.run("Testing the certificates", work, dice.device)])
        each = {name: rate(outcomes, photos.tracks) for name, outcomes in survived.items()}
        worst = rate(torch.stack(list(survived.values())).all(0), photos.tracks)
        return AttackResults(AREA, each, worst, rate(broken, torch.arange(len(broken))))

    def survivors(self, method: Method, photos: Photos, jobs: Jobs, dice: Dice) -> Tensor:
        """Which photos are read rightly both before and after the attack."""
        parts = in_parts(photos, PHOTOS_A_JOB)
        work = [partial(self._survive, method, part, dice.fork(index)) for index, part in enumerate(parts)]
        return torch.cat([outcome["survived"] for outcome in jobs.run(f"Attack: {method.name}", work, dice.device)])

    def _survive(self, method: Method, photos: Photos, dice: Dice) -> Outcome:
        faces = self.artwork[photos.labels, 3] > 0.5
        kept = self._keeps(method, observe(photos.images, faces, dice), photos.labels, faces, dice.fork(method.name))
        return {"survived": kept & (self.model.predict(photos.images) == photos.labels)}

    def _break_certified(self, photos: Photos, dice: Dice) -> Outcome:
        """Every fourth certified view is attacked, anywhere in its crop."""
        decision = self.model.decide_all(photos.pixels)
        assert self.model.guarantee
        assert decision.certified is not None
        if not len(rows := decision.certified.nonzero()[::4, 0]):
            return {"broken": rows.bool()}
        anywhere = torch.ones(len(rows), GRID, GRID, dtype=torch.bool, device=dice.device)
        scene = as_pixels(observe(photos[rows].images, anywhere, dice))
        method = box_method(self.model.guarantee, self.model.size)
        return {"broken": ~self._keeps(method, scene, decision.labels[rows], anywhere, dice)}

    def _keeps(self, method: Method, scene: Scene, labels: Tensor, faces: Tensor, dice: Dice) -> Tensor:
        problems = Problems(Misread.untargeted(labels), faces, torch.arange(len(labels), device=dice.device)[:, None])
        request = Request(self.model, scene, problems, method.threat, self.effort, dice)
        return decide_with(method.run(request), request).outcomes(labels).right
