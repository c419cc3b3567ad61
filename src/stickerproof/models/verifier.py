"""A classifier that says when it is not to be believed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from stickerproof.models.classifier import Classifier, Explanation
from stickerproof.models.decision import Decision
from stickerproof.models.mark_net import MarkNet, anywhere
from stickerproof.models.verifier_net import VerifierNet

TRUST_SAY = 0.3  # in the label: having read so many forgeries, the label alone suspects some clean legends too
DOUBT = 0.4  # scales the logits of an answer that is not trusted, so that a stranger gets no high confidence


@dataclass(frozen=True)
class Thresholds:
    """Logits, set on held-out tracks: above which a photo, or a sign, is trusted; and above which it looks marked."""

    photo: float = 0.0
    sign: float = 0.0
    alarm: float = 0.0


class Verifier(Classifier):
    """A `VerifierNet` for the label and its trust, a `MarkNet` for the tamper score, and their thresholds."""

    exportable = True

    def __init__(self, net: VerifierNet, marks: MarkNet, classes: Sequence[str], thresholds: Thresholds) -> None:
        super().__init__(classes, net.size)
        self.net, self.marks, self.thresholds = net, marks, thresholds
        self.to(net.place_codes.device).eval()

    def judge(self, images: Tensor) -> Decision:
        return tempered(replace(self.judge_core(images), tamper=self.tamper(images)))

    def judge_core(self, images: Tensor) -> Decision:
        reading, limits = self.net(images), self.thresholds
        trust = reading.trust
        scores = (reading.labels + TRUST_SAY * trust).log_softmax(1)
        return Decision(scores, trust - limits.photo, track_bonus=limits.photo - limits.sign)

    def tamper(self, images: Tensor) -> Tensor:
        return self._score_marks(self.marks(images))

    def _score_marks(self, marks: Tensor) -> Tensor:
        """The logit is halved, so that scores for plain marks do not all round to 1 and can still be ranked."""
        return ((anywhere(marks) - self.thresholds.alarm) / 2).sigmoid()

    def weak_spot(self, images: Tensor) -> Tensor:
        """The scores before doubt flattens them."""
        return self.judge_core(images).scores

    def explain(self, images: Tensor) -> Explanation:
        """The masks show where marks were found. Nothing is repaired: the sign is read as it is."""
        images = self.prepare(images)
        marks = self.marks(images)
        return Explanation(images, F.interpolate(marks.sigmoid(), self.size, mode="bilinear"), self._score_marks(marks))


def tempered(decision: Decision) -> Decision:
    """Lower the confidence where no class is trusted. The order of the classes stays."""
    assert decision.trust is not None
    sureness = torch.sigmoid(decision.trust.amax(1, keepdim=True)).detach()
    return replace(decision, scores=(decision.scores * (DOUBT + (1 - DOUBT) * sureness)).log_softmax(1))
