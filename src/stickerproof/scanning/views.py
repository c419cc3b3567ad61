"""The few frames of a sign that are shown to the model, however long it stays in sight."""

import math
from dataclasses import dataclass, field

from stickerproof.data.crops import WHOLE
from stickerproof.models.predictions import FULL_TRACK, Predictor
from stickerproof.scanning.detections import Pixels

MOST_VIEWS = 2 * FULL_TRACK  # enough that one badly placed box does not sway the answer
LOOSE_MARGIN = 0.1  # what data sets of ready-cut signs leave around them
TOO_FAR = 0.5  # of the nearest view's size


@dataclass(frozen=True)
class View:
    """A crop at the model's size. It is `whole` unless the frame's edge cuts the sign."""

    frame: int
    crop: Pixels
    size: float
    confidence: float
    whole: bool

    @property
    def merit(self) -> float:
        """A detector is less sure of a sign that is blurred or partly hidden."""
        return self.size**2 * self.confidence


@dataclass
class Views:
    """At most `MOST_VIEWS` views, in order of time. They spread over the approach, and crowd towards its near end."""

    kept: list[View] = field(default_factory=list)

    @property
    def best(self) -> View:
        return max(self.kept, key=lambda view: (view.whole, view.merit))

    def add(self, new: View) -> None:
        self.kept.append(new)
        best = self.best
        self.kept = [view for view in self.kept if view.whole == best.whole and view.size >= TOO_FAR * best.size]
        if len(self.kept) > MOST_VIEWS:
            frames = [view.frame for view in (*self.kept, self.kept[-1])]
            frames.insert(0, frames[0] - 3 * (frames[1] - frames[0]))  # or the oldest would always be the one to go
            # Drop the view that is missed least: a poor one, or one whose neighbours are close.
            losses = [
                math.inf if view is best else view.merit * (after - before)
                for view, before, after in zip(self.kept, frames, frames[2:], strict=False)
            ]
            del self.kept[losses.index(min(losses))]


def margin_for(model: Predictor) -> float:
    """How much to leave around a detector's box, so that crops are framed as the model's training photos were."""
    return LOOSE_MARGIN if model.margin == WHOLE else model.margin or 0.0
