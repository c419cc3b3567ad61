"""The classifier that reads redesigned signs."""

from collections.abc import Sequence

from stickerproof.defenses.certificates import RESIZE_ALLOWANCE
from stickerproof.defenses.voting import Voting
from stickerproof.models.guarantee import Guarantee
from stickerproof.redesign.window_net import WindowNet


class DesignReader(Voting):
    """A vote of a `WindowNet`'s windows. `face_shares` is how much of its crop each class's face fills."""

    voters: WindowNet
    exportable = True

    def __init__(
        self, voters: WindowNet, classes: Sequence[str], guarantee: Guarantee, face_shares: Sequence[float]
    ) -> None:
        super().__init__(voters, voters.window, classes, (voters.side, voters.side), guarantee)
        self.face_shares = list(face_shares)
        # In a photo large enough to lose the whole allowance for resizing.
        height, width = ((length - RESIZE_ALLOWANCE) / voters.side for length in guarantee.box)
        self.box_shares = {
            name: round(height * width / face, 3) for name, face in zip(classes, face_shares, strict=False)
        }

    def under(self, guarantee: Guarantee) -> "DesignReader":
        """The same voters under another rule or box."""
        return DesignReader(self.voters, self.classes, guarantee, self.face_shares).to(self.device)
