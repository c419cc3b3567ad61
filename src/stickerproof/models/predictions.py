"""Answers as NumPy arrays, for the commands that only report them. Nothing here needs PyTorch."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypedDict

import numpy as np
from numpy.typing import NDArray

from stickerproof.data.images import Size

NEVER = -1e4  # the log-probability, or the trust, of a class that cannot be the answer
FULL_TRACK = 4  # frames that a track needs for its whole `track_bonus`


def pooled[Array: Any](
    fields: dict[str, Array], mean: Callable[[Array], Array], frames: Array, bonus: float
) -> dict[str, Array]:
    """How frames become one answer for each sign, in NumPy or PyTorch. The scores are left to be normalised.

    `mean` takes rows of frames to rows of signs, and `frames`, (signs, 1), counts each sign's.
    """
    means = {name: mean(values.clip(min=NEVER)) for name, values in fields.items()}
    if "trust" in means:
        means["trust"] = means["trust"] + bonus * ((frames - 1) / (FULL_TRACK - 1)).clip(max=1)
    return means


class Prediction(TypedDict):
    label: str
    confidence: float
    trusted: bool | None
    tamper: float | None


@dataclass(frozen=True)
class Predictions:
    """The `scores` of a `Decision`, and its `trust` and `tamper` if it has them, under those names in `fields`."""

    fields: dict[str, NDArray[Any]]
    track_bonus: float
    prove: Callable[[], list[bool]] | None = field(default=None, repr=False)

    def rows(self, classes: Sequence[str]) -> Iterator[Prediction]:
        scores, trust, tamper = self.fields["scores"], self.fields.get("trust"), self.fields.get("tamper")
        confidences = 1 / np.exp(scores - scores.max(1, keepdims=True)).sum(1)
        for row, label in enumerate(scores.argmax(1).tolist()):
            yield Prediction(
                label=classes[label],
                confidence=round(float(confidences[row]), 4),
                trusted=None if trust is None else bool(trust[row, label] > 0),
                tamper=None if tamper is None else round(float(tamper[row]), 4),
            )

    def by_track(self, tracks: Sequence[Hashable]) -> Predictions:
        """Pool the rows that have equal `tracks`, in order of first appearance."""
        numbers = {track: number for number, track in enumerate(dict.fromkeys(tracks))}
        rows = np.array([numbers[track] for track in tracks])
        frames = np.bincount(rows)

        def mean(values: NDArray[Any]) -> NDArray[Any]:
            totals = np.zeros((len(frames), *values.shape[1:]))
            np.add.at(totals, rows, values)
            return (totals.T / frames).T

        return Predictions(pooled(self.fields, mean, frames[:, None], self.track_bonus), 0)

    @staticmethod
    def join(parts: Sequence[Predictions]) -> Predictions:
        """The rows of several predictions of one model, in order, without their proofs."""
        fields = {name: np.concatenate([part.fields[name] for part in parts]) for name in parts[0].fields}
        return Predictions(fields, parts[0].track_bonus)


class Predictor(Protocol):
    """What `classify` and `scan` need of a model: any `Classifier`, or an exported file on its own."""

    classes: list[str]
    size: Size
    margin: float | None
    origin: str
    file: str | None
    passes: int

    @property
    def images_at_once(self) -> int:
        """How many images are best read at once."""

    def predict_pixels(self, pixels: NDArray[np.uint8]) -> Predictions:
        """Answer for any number of RGB images of `size`, as bytes (batch, height, width, 3)."""
