"""GTSDB's labelled frames, and drives that are made from them by zooming in with a shaking camera."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from benchmarks.inputs import REAL
from stickerproof.data.images import open_frame
from stickerproof.scanning.detections import overlaps
from stickerproof.scanning.signs import Sighting

GTSDB = REAL / "data/gtsdb"
FPS = 30
LENGTH = 45  # frames
ZOOM = (0.7, 1.8)


@dataclass(frozen=True)
class Approach:
    """`boxes` (signs, 4) and `labels` are the truth for the picture in `file`. `shake` is in pixels."""

    file: Path
    boxes: np.ndarray
    labels: list[str]
    shake: float = 6

    def moves(self) -> np.ndarray:
        """Each frame's zoom, and its shift in x and y. The signs drift outwards, and may leave at the end."""
        zooms = 1 / np.linspace(1 / ZOOM[0], 1 / ZOOM[1], LENGTH)[:, None]
        towards = (self.boxes.reshape(-1, 2).mean(0) + np.array([680, 400])) / 2
        jolts = np.random.default_rng(int(self.file.stem)).normal(0, self.shake, (LENGTH, 2))
        return np.hstack([zooms, towards * (1 - zooms) + jolts])

    def frames(self) -> Iterator[np.ndarray]:
        picture = np.asarray(open_frame(self.file))
        for zoom, x, y in self.moves():
            yield cv2.warpAffine(picture, np.array([[zoom, 0, x], [0, zoom, y]]), picture.shape[1::-1])

    def boxes_by_frame(self) -> np.ndarray:
        moves = self.moves()[:, None]
        return self.boxes * moves[..., :1] + np.tile(moves[..., 1:], 2)


def labelled_frames() -> list[Approach]:
    """Every frame, those with no sign included."""
    rows = defaultdict(list)
    for line in (GTSDB / "gt.txt").read_text().split():
        name, *cells = line.split(";")
        rows[name].append(cells)
    return [
        Approach(
            file,
            np.array([row[:4] for row in rows[file.name]], float).reshape(-1, 4),
            [row[4] for row in rows[file.name]],
        )
        for file in sorted((GTSDB / "images").glob("*.jpg"))
    ]


def owner(boxes: Sequence[Sighting], boxes_by_frame: np.ndarray) -> int | None:
    """The true sign that most of a track's boxes are on, if any."""
    hits = sum(overlaps(np.array([box]), boxes_by_frame[frame])[0] >= 0.5 for frame, *box in boxes)
    return int(hits.argmax()) if hits.size and 2 * hits.max() >= len(boxes) else None
