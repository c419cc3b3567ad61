"""Another classifier in the model's place."""

from dataclasses import replace

import torch
from torch import Tensor

from stickerproof.data.class_names import find_classes, number_repeats
from stickerproof.errors import StickerproofError, listing
from stickerproof.models.classifier import Classifier, Defended
from stickerproof.models.decision import Decision
from stickerproof.models.predictions import NEVER


class Replaced(Defended):
    """Answers as `other` does, with the model's classes in the model's order.

    It has the size of `other`: an image that was resized twice would not be the one that a certificate is about.
    """

    columns: Tensor

    def __init__(self, model: Classifier, other: Classifier, origin: object = "the replacement") -> None:
        names = number_repeats(other.classes)
        known = find_classes(names, model.classes)
        if foreign := [name for name in names if name not in known]:
            raise StickerproofError(f"{origin}: has classes that the model lacks: {listing(foreign, 5)}")
        super().__init__(other.to(model.device))
        self.classes = list(model.classes)
        self.unfitted = [name for index, name in enumerate(number_repeats(self.classes)) if index not in known.values()]
        self.exportable, self.guarantee, self.box_shares = other.exportable, other.guarantee, other.box_shares
        columns = torch.full((len(model.classes),), len(other.classes))
        columns[[known[name] for name in names]] = torch.arange(len(other.classes))
        self.register_buffer("columns", columns.to(model.device))

    def scores(self, images: Tensor) -> Tensor:
        return self._reordered(self.model.scores(images))

    def judge(self, images: Tensor) -> Decision:
        return self._renamed(self.model.decide(images))

    def judge_core(self, images: Tensor) -> Decision:
        return self._renamed(self.model.judge_core(images))

    def _renamed(self, decision: Decision) -> Decision:
        trust = None if decision.trust is None else self._reordered(decision.trust)
        return replace(decision, scores=self._reordered(decision.scores), trust=trust)

    def _inner_weak_spot(self, images: Tensor) -> Tensor:
        return self._reordered(super()._inner_weak_spot(images))

    def _reordered(self, values: Tensor) -> Tensor:
        return torch.nn.functional.pad(values, (0, 1), value=NEVER).index_select(1, self.columns)
