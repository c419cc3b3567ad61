"""Defences that were trained: a restorer in front of the model, or another classifier in its place."""

import torch
from torch import Tensor

from stickerproof.data.names import find_classes, plain
from stickerproof.errors import StickerproofError, listing
from stickerproof.models.classifier import Classifier, Defended, Explanation
from stickerproof.models.restorer import Restorer

NEVER = -1e4  # the log-probability of a class that cannot be the answer


class Restored(Defended):
    """The user's model, unchanged, looking at restored images."""

    def __init__(self, model: Classifier, restorer: Restorer, origin: object = "the restorer") -> None:
        super().__init__(model)
        if restorer.size != model.size:
            made, given = ("{}x{}".format(*size) for size in (restorer.size, model.size))
            raise StickerproofError(f"{origin}: was made for a {made} classifier, not {given}; run harden on this one")
        if list(map(plain, restorer.classes)) != list(map(plain, model.classes)):
            raise StickerproofError(
                f"{origin}: was made for a classifier with other classes ({listing(restorer.classes, 5)}) "
                f"than this one's ({listing(model.classes, 5)}); run harden on this one"
            )
        self.restorer = restorer.to(model.device)

    def scores(self, images: Tensor) -> Tensor:
        return self.model.scores(self.restorer(images))

    def explain(self, images: Tensor) -> Explanation:
        """The tamper score passes 0.5 on about 1% of clean photos."""
        painting = self.restorer.restore(self.prepare(images))
        return Explanation(painting.images, painting.masks.sigmoid(), (painting.tamper - self.restorer.alarm).sigmoid())

    def weak_spot(self, images: Tensor) -> Tensor:
        """The reader's own scores. Its softmax flattens the gradient of the whole, so attacks aim here too."""
        logits: Tensor = self.restorer.reader(images)
        return logits.log_softmax(1)


class Replaced(Classifier):
    """Another classifier that answers in the model's place, with the model's classes in the model's order."""

    order: Tensor

    def __init__(self, model: Classifier, other: Classifier, origin: object = "the replacement") -> None:
        super().__init__(model.classes, model.size, other.differentiable)
        known = find_classes(other.classes, model.classes)
        if foreign := [name for name in other.classes if name not in known]:
            raise StickerproofError(f"{origin}: has classes that the model lacks: {listing(foreign, 5)}")
        self.other = other
        self.register_buffer("order", torch.tensor([known[name] for name in other.classes]))
        self.to(model.device).eval()

    def scores(self, images: Tensor) -> Tensor:
        scores = self.other(images)
        return scores.new_full((scores.shape[0], len(self.classes)), NEVER).index_copy(1, self.order, scores)
