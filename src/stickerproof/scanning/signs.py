"""What a scan finds: one record for each physical sign."""

from dataclasses import dataclass, field
from typing import Any

type Sighting = tuple[int, int, int, int, int]  # frame, x1, y1, x2, y2

UNVOUCHED = (
    "Nothing vouches for these labels: the model has no trust, so it names any box, even one that is not a sign."
)


@dataclass(frozen=True)
class Sign:
    """`trusted` and `tamper` are None where the model has no such thing: then nothing vouches for the label.

    `boxes` has a row for each frame in which the detector found the sign, and the label comes from the `judged` frames.
    Times are in seconds. `detected_as` is the detector's own class.
    """

    source: str
    track: int
    label: str
    confidence: float
    trusted: bool | None
    tamper: float | None
    detected_as: str | None
    detector_confidence: float
    start: float
    end: float
    best_frame: int
    judged: list[int]
    boxes: list[Sighting] = field(repr=False)

    @staticmethod
    def from_json(fields: dict[str, Any]) -> Sign:
        return Sign(**{**fields, "boxes": [tuple(row) for row in fields["boxes"]]})

    @property
    def best_box(self) -> tuple[int, int, int, int]:
        return next(row[1:] for row in self.boxes if row[0] == self.best_frame)

    @property
    def status(self) -> str:
        """One word or two for people. A sign can carry stickers and still be read with trust."""
        if self.trusted is False:
            return "untrusted"
        if self.tamper is not None and self.tamper > 0.5:
            return "tampered"
        return "trusted" if self.trusted else "unchecked"
