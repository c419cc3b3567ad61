"""Boxes as label files give them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from stickerproof.data.images import Box, Size, image_size
from stickerproof.errors import StickerproofError

# Two corners; the top left corner, width and height; the centre, width and height. The names are globox's.
type Form = Literal["LTRB", "LTWH", "XYWH"]
FORMS = {"LTRB": "x1, y1, x2, y2", "LTWH": "left, top, width, height", "XYWH": "centre x, centre y, width, height"}
SMALLEST = 0.25  # pixels
MOST_SHARE = 1.5  # a box in shares of its image may stick out a little
_TYPESET = str.maketrans(",−", ".-", "\xa0\u202f'")


def numbers_in(cells: Sequence[object], where: str) -> list[float]:
    """Read a box's numbers, which may have decimal commas."""
    try:
        numbers = [float(str(cell).translate(_TYPESET)) for cell in cells]
    except ValueError:
        numbers = []
    if len(numbers) < 4 or not all(abs(number) < 1e9 for number in numbers):
        raise StickerproofError(f"{where}: the box {str(list(cells))[:100]} is not four numbers")
    return numbers


def to_box(numbers: Sequence[float], form: Form, where: str, scale: tuple[float, float] = (1, 1)) -> Box:
    """Turn four numbers into whole pixels, after multiplying by `scale` (down, across).

    >>> to_box([0.5, 0.5, 0.2, 0.4], "XYWH", "", (50, 100))
    (40, 15, 60, 35)
    """
    width, height = numbers[2:] if form != "LTRB" else (numbers[2] - numbers[0], numbers[3] - numbers[1])
    if min(width * scale[1], height * scale[0]) < SMALLEST:
        raise StickerproofError(
            f"{where}: the box {list(numbers)} is empty; it must be {FORMS[form]}, with no marks for thousands"
        )
    if form != "LTRB":
        import globox  # type: ignore[import-untyped, unused-ignore]  # slow to import

        numbers = globox.BoundingBox.create(label="", coords=numbers, box_format=globox.BoxFormat[form]).ltrb
    left, top, right, bottom = (round(number * scale[1 - place % 2]) for place, number in enumerate(numbers))
    return left, top, max(right, left + 1), max(bottom, top + 1)


def rescaling(image: Path, width: object, height: object) -> tuple[float, float]:
    """The scale from the size that a label file states to the image's own, if that is a resized copy."""
    if not (str(width).isdecimal() and str(height).isdecimal() and image.is_file()):
        return 1, 1
    stated: Size = int(str(height)), int(str(width))
    if 0 in stated or (size := image_size(image)) in (stated, stated[::-1]):
        return 1, 1
    return size[0] / stated[0], size[1] / stated[1]


def track_id(value: object, video: object = None) -> str | None:
    """A tracker's id, which counts within its video. Below 0 it means none."""
    text = "" if value is None else str(value).strip().removesuffix(".0")
    if text.casefold() in ("", "-1", "nan", "none", "null", "na", "n/a", "-"):
        return None if video in (None, "") else f"{video}/"
    return text if video in (None, "") else f"{video}/{text}"
