"""A classifier that says when it is not to be believed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from stickerproof.models.classifier import Classifier, Explanation
from stickerproof.models.decision import Decision
from stickerproof.models.verifier_net import VerifierNet

DOUBT = 0.4  # scales the logits of an answer that is not trusted, so that a stranger gets no high confidence


@dataclass(frozen=True)
class Thresholds:
    """Logits, set on held-out tracks: above which a photo, or a sign, is trusted; and above which it looks marked."""

    photo: float = 0.0
    sign: float = 0.0
    alarm: float = 0.0


class Verifier(Classifier):
    """A `VerifierNet` with its thresholds."""

    exportable = True

    def __init__(self, net: VerifierNet, classes: Sequence[str], thresholds: Thresholds) -> None:
        super().__init__(classes, net.size)
        self.net, self.thresholds = net, thresholds
        self.to(net.place_codes.device).eval()

    def judge(self, images: Tensor) -> Decision:
        return tempered(self.judge_core(images))

    def judge_core(self, images: Tensor) -> Decision:
        reading, limits = self.net(images), self.thresholds
        return Decision(
            reading.labels.log_softmax(1),
            reading.trust - limits.photo,
            # Halved, so that scores for plain marks do not all round to 1 and can still be ranked.
            ((reading.tamper - limits.alarm) / 2).sigmoid(),
            track_bonus=limits.photo - limits.sign,
        )

    def weak_spot(self, images: Tensor) -> Tensor:
        """The scores before doubt flattens them."""
        return self.judge_core(images).scores

    def explain(self, images: Tensor) -> Explanation:
        """The masks show where marks were found. Nothing is repaired: the sign is read as it is."""
        images = self.prepare(images)
        marks = F.interpolate(self.net(images).marks.sigmoid(), self.size, mode="bilinear")
        return Explanation(images, marks, self.judge_core(images).tamper)


def tempered(decision: Decision) -> Decision:
    """Lower the confidence where no class is trusted. The order of the classes stays."""
    assert decision.trust is not None
    sureness = torch.sigmoid(decision.trust.amax(1, keepdim=True)).detach()
    return replace(decision, scores=(decision.scores * (DOUBT + (1 - DOUBT) * sureness)).log_softmax(1))
