"""A restorer of format version 1 in front of the user's model."""

from dataclasses import replace

import torch
from torch import Tensor

from stickerproof.defenses.restorer import check_fit
from stickerproof.models.classifier import Classifier, Defended, Explanation
from stickerproof.models.decision import Decision
from stickerproof.models.painter import Painter


class Painted(Defended):
    """The user's model, unchanged, looking at restored images. No class is trusted once the tamper alarm is raised."""

    def __init__(self, model: Classifier, restorer: Painter, origin: object = "the restorer") -> None:
        super().__init__(model)
        check_fit(model, restorer.classes, restorer.size, origin)
        self.restorer, self.exportable = restorer.to(model.device), model.exportable

    def scores(self, images: Tensor) -> Tensor:
        return self.model.scores(self.restorer(images))

    def judge(self, images: Tensor) -> Decision:
        painting = self.restorer.restore(images)
        decision, alarm = self.model.decide(painting.images), painting.tamper - self.restorer.alarm
        calm = -alarm[:, None].expand_as(decision.scores)
        trust = calm if decision.trust is None else torch.minimum(calm, decision.trust)
        return replace(decision, trust=trust, tamper=alarm.sigmoid(), prove=None)

    def explain(self, images: Tensor) -> Explanation:
        """The tamper score passes 0.5 on about 1% of clean photos."""
        painting = self.restorer.restore(self.prepare(images))
        return Explanation(painting.images, painting.masks.sigmoid(), (painting.tamper - self.restorer.alarm).sigmoid())

    def weak_spot(self, images: Tensor) -> Tensor:
        """The reader's own scores. Its softmax flattens the gradient of the whole, so attacks aim here too."""
        logits: Tensor = self.restorer.reader(images)
        return logits.log_softmax(1)
