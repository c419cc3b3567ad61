"""The classifier that reads redesigned signs."""

from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor

from stickerproof.defenses.certificates import RESIZE_ALLOWANCE
from stickerproof.defenses.voting import Voting
from stickerproof.models.decision import Decision
from stickerproof.models.guarantee import Guarantee
from stickerproof.redesign.comparison import Comparison
from stickerproof.redesign.window_net import WindowNet


class DesignReader(Voting):
    """A vote of a `WindowNet`'s windows gives the label, and a `Comparison` the trust. Older designs have none.

    `face_shares` is how much of its crop each class's face fills.
    """

    voters: WindowNet
    exportable = True

    def __init__(
        self,
        voters: WindowNet,
        classes: Sequence[str],
        guarantee: Guarantee,
        face_shares: Sequence[float],
        comparison: Comparison | None = None,
    ) -> None:
        super().__init__(voters, voters.window, classes, (voters.side, voters.side), guarantee)
        self.face_shares, self.comparison = list(face_shares), comparison
        # In a photo large enough to lose the whole allowance for resizing.
        height, width = ((length - RESIZE_ALLOWANCE) / voters.side for length in guarantee.box)
        self.box_shares = {
            name: round(height * width / face, 3) for name, face in zip(classes, face_shares, strict=False)
        }

    def judge(self, images: Tensor) -> Decision:
        return self._with_trust(super().judge(images), images)

    def judge_core(self, images: Tensor) -> Decision:
        return self._with_trust(Decision(self.weak_spot(images)), images)

    def _with_trust(self, decision: Decision, images: Tensor) -> Decision:
        if self.comparison is None:
            return decision
        return replace(decision, trust=self.comparison(images), track_bonus=self.comparison.track_bonus)

    def under(self, guarantee: Guarantee) -> DesignReader:
        """The same voters under another rule or box."""
        return DesignReader(self.voters, self.classes, guarantee, self.face_shares, self.comparison).to(self.device)
