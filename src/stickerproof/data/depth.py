"""Images of more than 8 bits, whose files do not say how much of their range is used."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, TiffImagePlugin

from stickerproof.errors import StickerproofError
from stickerproof.files import PathLike


def to_eight_bits(values: NDArray[np.generic], path: PathLike) -> Image.Image:
    """Scale by the likeliest white: 1 or 255 for floats, or that of a 12-bit sensor or of 16 bits.

    >>> [to_eight_bits(np.array([[value]]), "").getpixel((0, 0)) for value in (0.2, 51.0, 819, 51 * 257, 5 * 257)]
    [51, 51, 51, 51, 5]
    """
    levels = values.astype(np.float32)
    low, high = float(levels.min()), float(levels.max())
    if not -0.1 * high <= low <= high <= 65535:
        raise StickerproofError(f"{path}: pixels from {low:g} to {high:g} have no known range; save as 8 or 16 bits")
    if values.dtype.kind == "f" and high < 256:
        white = 1 if high < 2 else 255  # resampling overshoots
    elif not (levels % 257).any() or not (levels % 16).any():  # widened or shifted to 16 bits, and perhaps dark
        white = 65535
    elif high in (255, 1023, 16383):  # clipped at the white of 8, 10 or 14 bits
        white = int(high)
    else:
        white = 4095 if high <= 4095 else 65535
    levels *= 255 / white
    return Image.fromarray(levels.round().clip(0, 255).astype(np.uint8))


def read_deep_colour(path: PathLike) -> Image.Image:
    """Read 16-bit or floating-point colour, of which Pillow keeps only the top byte, or nothing."""
    import cv2  # slow to import

    values = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    if values is None:
        raise StickerproofError(f"{path}: is not an image, or is damaged")
    values = values[..., 2::-1] if values.ndim == 3 else values
    return (Image.fromarray(values) if values.dtype == np.uint8 else to_eight_bits(values, path)).convert("RGB")


def pixels_in_tiff(path: PathLike) -> int:
    """How many pixels a TIFF's header promises; 0 for any other file."""
    with Path(path).open("rb") as file:
        if (magic := file.read(8))[:4] not in (b"II*\0", b"MM\0*") or len(magic) < 8:
            return 0
        tags = TiffImagePlugin.ImageFileDirectory_v2(magic)
        file.seek(tags.next)
        tags.load(file)
    return tags.get(TiffImagePlugin.IMAGEWIDTH, 0) * tags.get(TiffImagePlugin.IMAGELENGTH, 0)
