"""The restorer: a verifier beside the user's unchanged model, and the rule that makes one answer of the two."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import torch.nn.functional as F
from torch import Tensor, nn

from stickerproof.data.class_names import number_repeats, plain
from stickerproof.data.images import Size
from stickerproof.defenses.replaced import Replaced
from stickerproof.errors import StickerproofError, listing
from stickerproof.models.classifier import Classifier, Defended, Explanation
from stickerproof.models.decision import Decision
from stickerproof.models.predictions import NEVER
from stickerproof.models.verifier import Verifier, tempered

FLOOR = 0.02  # added to the model's probabilities, which bounds how far a fooled model can sway the answer
WARINESS = 8  # how fast the model loses its say as the tamper score rises: at 0.3, nineteen twentieths
PLAINLY_MARKED = 0.9  # a tamper score
UNSEEN = -20.0  # the least log-probability, so that no one frame rules out a class that had no photos


class Restorer(nn.Module):
    """What `harden` fits for a model with these `classes` and `size`. The verifier knows the classes that had photos.

    `deference` weighs the model's scores against the verifier's, on a sign where no marks are found.
    """

    def __init__(self, verifier: Verifier, classes: Sequence[str], size: Size, deference: float) -> None:
        super().__init__()
        self.verifier, self.classes, self.size, self.deference = verifier, list(classes), size, deference


class Restored(Defended):
    """The more marks the verifier finds, the less the easily fooled model counts. Trust is the verifier's alone.

    Each of the two shrinks the images to its own size, so `size` is only the size at which files are best read.
    """

    unfitted_mask: Tensor  # of 0 and 1, since OpenCV 4 reads no booleans

    def __init__(self, model: Classifier, restorer: Restorer, origin: object = "the restorer") -> None:
        check_fit(model, restorer.classes, restorer.size, origin)
        super().__init__(model)
        self.verifier, self.deference = Replaced(model, restorer.verifier, origin), restorer.deference
        self.size = max(model.size[0], self.verifier.size[0]), max(model.size[1], self.verifier.size[1])
        self.exportable, self.margin, self.unfitted = model.exportable, self.verifier.margin, self.verifier.unfitted
        self.register_buffer("unfitted_mask", (self.verifier.columns == len(restorer.verifier.classes)).float())

    @property
    def stand_in(self) -> Classifier | None:
        """The verifier has the very same trust, and on a stickered sign nearly always the same label."""
        return self.verifier if self.is_large else None

    def prepare(self, images: Tensor) -> Tensor:
        return self.accept(images)

    def judge_core(self, images: Tensor) -> Decision:
        return self.verifier.judge_core(self.verifier.prepare(images))

    def judge(self, images: Tensor) -> Decision:
        return self.fuse(self.verified(images), self.model(images))

    def verified(self, images: Tensor) -> Decision:
        """All that the verifier says, before the model has its say."""
        images = self.verifier.prepare(images)
        return replace(self.judge_core(images), tamper=cast(Verifier, self.verifier.model).tamper(images))

    def fuse(self, verified: Decision, own: Tensor) -> Decision:
        """One decision from the verifier's, and from the model's `own` scores."""
        assert verified.tamper is not None
        weight = self.deference * (1 - verified.tamper[:, None]) ** WARINESS
        floored = F.softplus(own - math.log(FLOOR))  # log(probability + FLOOR), but for a constant
        fused = tempered(replace(verified, scores=verified.scores.clamp(min=UNSEEN) + weight * floored))
        # The verifier cannot tell a class that it never saw from a forgery, so it leaves that answer alone.
        unfitted, fitted = ((own + NEVER * mask).amax(1) for mask in (1 - self.unfitted_mask, self.unfitted_mask))
        stands = ((unfitted > fitted).float() * (verified.tamper < PLAINLY_MARKED).float())[:, None]
        return replace(fused, scores=stands * own + (1 - stands) * fused.scores)

    def weak_spot(self, images: Tensor) -> Tensor:
        """The verifier's own scores."""
        return self.judge_core(images).scores

    def explain(self, images: Tensor) -> Explanation:
        return self.verifier.explain(images)


def check_fit(model: Classifier, classes: Sequence[str], size: Size, origin: object) -> None:
    """Refuse a restorer that was made for another classifier."""
    if size != model.size:
        made, given = ("{}x{}".format(*sides) for sides in (size, model.size))
        raise StickerproofError(f"{origin}: was made for a {made} classifier, not {given}; run harden on this one")
    if list(map(plain, number_repeats(classes))) != list(map(plain, number_repeats(model.classes))):
        raise StickerproofError(
            f"{origin}: was made for a classifier with other classes ({listing(classes, 5)}) "
            f"than this one's ({listing(model.classes, 5)}); run harden on this one"
        )
