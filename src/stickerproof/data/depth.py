"""Images of more than 8 bits, whose files do not say how much of their range is used."""

from collections import Counter
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, TiffImagePlugin

from stickerproof.errors import StickerproofError
from stickerproof.files import PathLike
from stickerproof.progress import tell

type Levels = NDArray[Any]  # grey, RGB or RGBA

SENSOR_WHITES = (255, 1023, 4095, 16383, 65535)
OVERSHOOT = 1.25  # of resampled floats


def white_of(levels: Levels) -> int:
    """The lowest white that holds these levels: 1 for floats, or that of 8, 10, 12, 14 or 16 bits.

    >>> [white_of(np.array([value])) for value in (0.2, 51.0, 819, 3277, 13106, 52429, 5 * 257)]
    [1, 255, 1023, 4095, 16383, 65535, 65535]
    """
    high = float(levels.max())
    if levels.dtype.kind == "f":
        if high < OVERSHOOT * 255:
            return 1 if high < 2 else 255
    elif high and not ((levels % 257).any() and (levels % 256).any()):  # 8 bits widened to 16, and perhaps dark
        return 65535
    return next((white for white in SENSOR_WHITES if high <= white), 65535)


def usual_white(images: Iterable[Levels]) -> int:
    """The white that most of these images have, or 0. They show the depth of a dark photo from the same camera."""
    whites = Counter(white_of(_colours(levels)) for levels in images)
    return next((white for white, count in whites.items() if 2 * count > whites.total()), 0)


def to_eight_bits(levels: Levels, path: PathLike, usual: int = 0) -> Image.Image:
    """Scale so that white is the image's own, or the `usual` one of its neighbours if that is higher."""
    colours = _colours(levels)
    low, high = float(colours.min()), float(colours.max())
    if not -0.1 * high <= low <= high <= 65535:
        raise StickerproofError(f"{path}: pixels from {low:g} to {high:g} have no known range; save as 8 or 16 bits")
    white = max(white_of(colours), usual)
    if levels.dtype.kind != "f" and white < 65535:
        _announce(white)
    image = _scaled(colours, white).convert("RGB")
    if colours is not levels and (alpha := levels[..., 3]).min() < (opaque := white_of(alpha)):
        image.putalpha(_scaled(alpha, opaque))
    return image


def read_levels(path: PathLike, has_alpha: bool = False) -> Levels:
    """Read 16-bit or floating-point colour, of which Pillow keeps only the top byte, or nothing."""
    import cv2  # slow to import

    flags = cv2.IMREAD_UNCHANGED if has_alpha else cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
    levels = cv2.imdecode(np.fromfile(path, np.uint8), flags)
    if levels is None:
        raise StickerproofError(f"{path}: is not an image, or is damaged")
    return levels[..., [2, 1, 0, 3][: levels.shape[2]]] if levels.ndim == 3 else levels


def pixels_in_tiff(path: PathLike) -> int:
    """How many pixels a TIFF's header promises; 0 for any other file."""
    with Path(path).open("rb") as file:
        if (magic := file.read(8))[:4] not in (b"II*\0", b"MM\0*") or len(magic) < 8:
            return 0
        tags = TiffImagePlugin.ImageFileDirectory_v2(magic)
        file.seek(tags.next)
        tags.load(file)
    return tags.get(TiffImagePlugin.IMAGEWIDTH, 0) * tags.get(TiffImagePlugin.IMAGELENGTH, 0)


def _colours(levels: Levels) -> Levels:
    return levels[..., :3] if levels.shape[2:] == (4,) else levels


def _scaled(levels: Levels, white: int) -> Image.Image:
    scaled = np.multiply(levels, 255 / white, dtype=np.float32)
    return Image.fromarray(scaled.round(out=scaled).clip(0, 255, out=scaled).astype(np.uint8))


@cache  # once, and not for every photo
def _announce(white: int) -> None:
    tell(
        f"Deep images with no level above {white:,} are read as {white.bit_length()}-bit, as their files do not say "
        "where white is. If they are dark photos of more bits, save them as 8-bit."
    )
