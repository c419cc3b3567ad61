"""Where a frame lies in a detector's input."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from stickerproof.data.images import Size
from stickerproof.scanning.detections import Floats, Pixels

PADDING = 114


@dataclass(frozen=True)
class Letterbox:
    """A frame of size `frame`, scaled to fit an input of size `room` and padded with grey.

    >>> Letterbox((200, 400), (100, 100)).to_input(np.array([[0, 0, 400, 200]]))
    array([[  0.,  25., 100.,  75.]])
    """

    frame: Size
    room: Size
    is_centred: bool = True

    @property
    def sides(self) -> NDArray[np.int64]:
        """The width and height of the scaled frame."""
        frame = np.array(self.frame[::-1])
        return np.maximum((frame * min(self.room[::-1] / frame)).round().astype(np.int64), 1)

    @property
    def corner(self) -> NDArray[np.int64]:
        return (self.room[::-1] - self.sides) // 2 * self.is_centred

    @property
    def scale(self) -> Floats:
        return self.sides / self.frame[::-1]

    def fill(self, frame: Pixels) -> Pixels:
        (left, top), (width, height), canvas = self.corner, self.sides.tolist(), blank(self.room)
        canvas[top : top + height, left : left + width] = cv2.resize(frame, (width, height))
        return canvas

    def to_input(self, boxes: Floats) -> Floats:
        return boxes * np.tile(self.scale, 2) + np.tile(self.corner, 2)

    def to_frame(self, boxes: Floats) -> Floats:
        return (boxes - np.tile(self.corner, 2)) / np.tile(self.scale, 2)


def as_it_is(frame: Size) -> Letterbox:
    """For a detector that takes frames of any size."""
    return Letterbox(frame, frame)


def blank(size: Size) -> Pixels:
    return np.full((*size, 3), PADDING, np.uint8)
