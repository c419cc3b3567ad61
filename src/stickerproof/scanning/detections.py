"""The boxes in one frame: the record that passes from detector to tracker."""

from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from stickerproof.data.images import Size

type Floats = NDArray[np.floating[Any]]
type Pixels = NDArray[np.uint8]  # a whole frame, (height, width, 3), RGB

SAME_OBJECT = 0.45  # the overlap (IoU) above which two boxes are on one object
MOST_BOXES = 300
UNNAMED = -1  # the class of a box from a detector that has none


@dataclass(frozen=True)
class Detections:
    """`boxes` (count, 4) are x1, y1, x2, y2 in the frame's pixels. `classes` are the detector's own, by index.

    `runners_up` is the confidence in each box's second class, where the detector tells it.
    """

    boxes: Floats
    confidences: Floats
    classes: NDArray[np.int64]
    runners_up: Floats | None = None

    @staticmethod
    def of(rows: Any) -> Detections:
        """Read rows of x1, y1, x2, y2, each with a confidence and then a class if there is one.

        >>> Detections.of([[10, 20, 30, 40]]).confidences
        array([1.])
        """
        table = np.asarray(rows.detach().cpu() if hasattr(rows, "detach") else rows, np.float64)
        table = table if table.size else np.zeros((0, 6))
        if table.ndim != 2 or not 4 <= table.shape[1] <= 6:
            raise ValueError(f"rows must be x1, y1, x2, y2 [, confidence [, class]], not of shape {table.shape}")
        table = np.hstack([table, np.tile([1.0, UNNAMED][table.shape[1] - 4 :], (len(table), 1))])
        boxes, confidences, classes = table[:, :4], table[:, 4], table[:, 5]
        if not np.isfinite(table).all() or (boxes[:, 2:] < boxes[:, :2]).any():
            raise ValueError("a box is not the corners x1, y1, x2, y2")
        if len(boxes) and boxes.max() > 0 and np.abs(boxes).max() < 1.5:
            raise ValueError("boxes must be in pixels, not shares of the frame")
        if (np.abs(confidences - 0.5) > 0.501).any() or (classes % 1).any():
            raise ValueError("a confidence is not from 0 to 1, or a class is not a whole number")
        return Detections(boxes, confidences, classes.astype(np.int64))

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: NDArray[Any]) -> Detections:
        runners_up = None if self.runners_up is None else self.runners_up[rows]
        return Detections(self.boxes[rows], self.confidences[rows], self.classes[rows], runners_up)

    def within(self, size: Size) -> Detections:
        """Clip the boxes to a frame, and drop those with under two pixels left."""
        boxes = self.boxes.clip(0, size[::-1] * 2)
        return replace(self, boxes=boxes)[(boxes[:, 2:] - boxes[:, :2]).min(1) >= 2]

    def suppressed(self) -> Detections:
        """Keep the most confident box on each object, whatever its class: one sign is often given two."""
        corners_and_sides = np.hstack([self.boxes[:, :2], self.boxes[:, 2:] - self.boxes[:, :2]])
        kept = cv2.dnn.NMSBoxes(corners_and_sides.tolist(), self.confidences.tolist(), 0, SAME_OBJECT)
        return self[np.array(kept, np.int64)[:MOST_BOXES]]


def cut_edges(boxes: ArrayLike, frame: Pixels) -> NDArray[np.bool_]:
    """Which edges of (..., 4) boxes are the frame's. A detector's box on half a sign stops just short of it."""
    boxes = np.asarray(boxes)
    room = np.concatenate([boxes[..., :2], frame.shape[1::-1] - boxes[..., 2:]], -1)
    return room <= 0.03 * (boxes[..., 2:] - boxes[..., :2]).max(-1, keepdims=True)


def overlaps(first: Floats, second: Floats) -> Floats:
    """The intersection over union of each of the first boxes with each of the second.

    >>> overlaps(np.array([[0, 0, 2, 2]]), np.array([[1, 0, 4, 2], [5, 5, 6, 6]]))
    array([[0.25, 0.  ]])
    """
    # mypy takes minutes over NumPy's overloads if these three lines are one expression.
    starts = np.maximum(first[:, None, :2], second[:, :2])
    ends = np.minimum(first[:, None, 2:], second[:, 2:])
    shared = (ends - starts).clip(min=0).prod(2)
    own, other = ((boxes[:, 2:] - boxes[:, :2]).prod(1) for boxes in (first, second))
    return shared / (own[:, None] + other - shared)
