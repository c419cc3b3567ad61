"""Image files in, pixel arrays out."""

import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pillow_heif
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from stickerproof.errors import StickerproofError, errors_about
from stickerproof.files import PathLike

Box: TypeAlias = tuple[int, int, int, int]  # left, top, right, bottom
Size: TypeAlias = tuple[int, int]  # height, width

MAX_PIXELS = 120_000_000
# Named so that Pillow never hands a file to an outside program, as it would an EPS.
FORMATS = ("PNG", "JPEG", "PPM", "WEBP", "BMP", "TIFF", "GIF", "HEIF", "AVIF")
SUFFIXES = frozenset(".png .jpg .jpeg .jfif .ppm .pgm .pnm .webp .bmp .tif .tiff .gif .heic .heif .avif".split())

pillow_heif.register_heif_opener()


def is_stray(name: str) -> bool:
    """Tell what operating systems and archivers leave beside users' files."""
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def find_images(folder: Path) -> Iterator[str]:
    """Yield the image files under `folder` in name order, passing over strays."""
    visited = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not is_stray(name))
        for name in sorted(names):
            if os.path.splitext(name)[1].lower() in SUFFIXES and not is_stray(name):
                yield os.path.join(parent, name)


def open_image(path: PathLike) -> Image.Image:
    """Read an image upright, as 8-bit RGB, or as RGBA if it has transparency."""
    with errors_about(path, "cannot read the image"):
        try:
            image: Image.Image = Image.open(path, formats=FORMATS)
        except UnidentifiedImageError:
            raise StickerproofError(f"{path}: is not an image, or is damaged") from None
        with image:
            if image.width * image.height > MAX_PIXELS:
                raise StickerproofError(f"{path}: has more than the limit of {MAX_PIXELS:,} pixels")
            ImageOps.exif_transpose(image, in_place=True)
            if image.mode == "F":
                raise StickerproofError(f"{path}: floating-point pixels have no known range; save as 8 or 16 bits")
            if image.mode.startswith("I"):  # Pillow's own conversion clips 16-bit grey
                image = Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
            return image.convert("RGBA" if image.has_transparency_data else "RGB")


def open_frame(path: PathLike) -> Image.Image:
    """Read an image as a model sees it: RGB, with white behind any transparency."""
    image = open_image(path)
    if image.mode == "RGBA":
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    return image


def encode_png(pixels: NDArray[np.uint8]) -> bytes:
    """Encode grey, RGB or RGBA pixels."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG")
    return buffer.getvalue()
