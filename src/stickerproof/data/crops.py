"""What is known of a photo before it is read, and how it is cut from its frame."""

import json
import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from stickerproof.data.images import Box, Size, quietly
from stickerproof.errors import StickerproofError, UsageError

type Split = Literal["train", "val", "test"]
type MarginLike = float | str

WHOLE = math.inf  # the margin that takes in the whole image
SMALLEST_FILL = 0.3  # of a crop's side; a whole street scene is no classifier's input


@dataclass(frozen=True, slots=True)
class Crop:
    """An image file, or a box in one, widened on each side by `margin` of the box.

    Frames of one sign share a `track`. Where a data set gives a class both a name and a number, `alias` is the other.
    """

    source: Path
    box: Box | None = None
    track: str | None = None
    label: str | None = None
    split: Split | None = None
    margin: float = 0.0
    alias: str | None = None

    @property
    def sign(self) -> object:
        """A key that only frames of one physical sign share. Some data sets give one track to all signs of a clip."""
        return (self.source, self.box) if self.track is None else (self.track, self.label)


@dataclass(frozen=True, eq=False)
class Crops:
    """Many crops in one array, which is cheap to slice, pickle and fingerprint. A render's crop is None."""

    rows: NDArray[np.bytes_]

    @staticmethod
    def of(crops: Iterable[Crop | None]) -> Crops:
        fields = (c and [os.path.abspath(c.source), c.box, c.track, c.label, c.split, c.margin, c.alias] for c in crops)
        return Crops(np.array([json.dumps(row) for row in fields], np.bytes_))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Crop | None:
        if not (row := json.loads(self.rows[index])):
            return None
        source, box, *others = row
        return Crop(Path(source), box and tuple(box), *others)

    def __iter__(self) -> Iterator[Crop | None]:
        return (self[index] for index in range(len(self)))


def parse_margin(margin: MarginLike) -> float:
    """Read a share of the box, or `whole`.

    >>> parse_margin("0.1"), parse_margin("whole")
    (0.1, inf)
    """
    try:
        share = WHOLE if str(margin).casefold() == "whole" else float(margin)
    except ValueError:
        share = math.nan
    if not share >= 0:
        raise UsageError(f"the margin must be a share of the box, such as 0 or 0.1, or 'whole', not {margin!r}")
    return share


def describe_margin(margin: float) -> str:
    """Finish the sentence "Photos are ..."."""
    if margin == WHOLE:
        return "whole images, not cut to their boxes"
    return "cut to their boxes" + (f" plus {100 * margin:g}% on each side" if margin else "")


def region(image: Image.Image, box: Box | None, margin: float = 0.0) -> Box:
    """The part of an image that a box and its margin cover."""
    if box is None:
        return 0, 0, image.width, image.height
    left, top, right, bottom = box
    if max(left, 0) >= min(right, image.width) or max(top, 0) >= min(bottom, image.height):
        raise StickerproofError(f"the box {box} is empty or outside the {image.width}x{image.height} image")
    across, down = round(min(margin * (right - left), image.width)), round(min(margin * (bottom - top), image.height))
    return max(left - across, 0), max(top - down, 0), min(right + across, image.width), min(bottom + down, image.height)


def cut(image: Image.Image, box: Box | None, size: Size, margin: float = 0.0) -> NDArray[np.uint8]:
    """Cut a box from a decoded RGB image, as (height, width, 3) pixels of `size`. Files are read by this too.

    >>> cut(Image.new("RGB", (90, 60), "red"), (10, 10, 40, 30), (1, 2)).tolist()
    [[[255, 0, 0], [255, 0, 0]]]
    """
    if box:
        with quietly():
            image = image.crop(region(image, box, margin))
    return np.asarray(image.resize(size[::-1], Image.Resampling.BILINEAR))
