"""Image files in, pixel arrays out."""

import io
import math
import os
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pillow_heif
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from stickerproof.data.depth import Levels, pixels_in_tiff, read_levels, to_eight_bits, usual_white
from stickerproof.errors import StickerproofError, errors_about
from stickerproof.files import RUN_MARKER, PathLike

type Box = tuple[int, int, int, int]  # left, top, right, bottom
type Size = tuple[int, int]  # height, width

MAX_PIXELS = 120_000_000
LARGEST_SMALL: Size = (96, 96)  # larger images are too slow to show a model by the million, or to hold by the thousand
NEIGHBOURS = 16  # files that are asked for a deep image's white
# Named so that Pillow never hands a file to an outside program, as it would an EPS.
FORMATS = ("PNG", "JPEG", "PPM", "WEBP", "BMP", "TIFF", "GIF", "HEIF", "AVIF")
SUFFIXES = frozenset(".png .jpg .jpeg .jfif .ppm .pgm .pnm .webp .bmp .tif .tiff .gif .heic .heif .avif".split())


pillow_heif.register_heif_opener()


def is_large(size: Size) -> bool:
    return math.prod(size) > math.prod(LARGEST_SMALL)


def is_stray(name: str) -> bool:
    """Tell what operating systems and archivers leave beside users' files."""
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def is_image(name: str) -> bool:
    """Tell an image file by its name."""
    return os.path.splitext(name)[1].lower() in SUFFIXES and not is_stray(name)


def find_images(folder: Path) -> Iterator[str]:
    """Yield the image files under `folder` in name order, passing over strays and our own output folders."""
    visited: set[str] = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in visited or (visited and RUN_MARKER in names):
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not is_stray(name))
        for name in sorted(names):
            if is_image(name):
                yield os.path.join(parent, name)


def quietly() -> AbstractContextManager[None]:
    """Keep Pillow from calling a large photo an attack: `MAX_PIXELS` is the limit here."""
    return warnings.catch_warnings(action="ignore")


def open_image(path: PathLike) -> Image.Image:
    """Read an image upright, as 8-bit RGB, or as RGBA if it has transparency."""
    with errors_about(path, "cannot read the image"), quietly():
        if isinstance(decoded := _decode(path), Image.Image):
            return decoded
        folder, suffix = Path(path).absolute().parent, Path(path).suffix
        return to_eight_bits(decoded, path, _white_in(folder, suffix, decoded.dtype, folder.stat().st_mtime_ns))


def image_size(path: PathLike) -> Size:
    """An image's upright size, mostly from its header alone."""
    with errors_about(path, "cannot read the image"), quietly(), _open(path) or open_image(path) as image:
        if image.format == "TIFF":  # whose header Pillow may already have turned
            return open_image(path).size[::-1]
        is_turned = "exif" in image.info and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return image.size if is_turned else image.size[::-1]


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


def _decode(path: PathLike) -> Image.Image | Levels:
    """An upright image; or its levels, if the file is deep and does not say where white is."""
    if (image := _open(path)) is None:
        levels = read_levels(path)
        return Image.fromarray(levels).convert("RGB") if levels.dtype == np.uint8 else levels
    with image:
        coding = str([tile.args for tile in image.tile[:1]])  # as in "RGB;16B", or a PPM's ("RGB", 65535)
        is_deep = image.format in ("PNG", "TIFF", "PPM") and (";16" in coding or "65535" in coding)
        if is_deep and image.mode in ("RGB", "RGBA"):
            return read_levels(path, image.has_transparency_data)
        states_white = image.format == "PPM" and image.mode == "I" and not is_deep  # and Pillow scales it to 65535
        ImageOps.exif_transpose(image, in_place=True)
        if states_white:
            return Image.fromarray((np.asarray(image) / 257).round().astype(np.uint8)).convert("RGB")
        if image.mode[0] in "IF":  # Pillow's own conversion clips
            return np.asarray(image)
        mode = "RGBA" if image.has_transparency_data else "RGB"
        image.load()
        return image if image.mode == mode else image.convert(mode)  # which would copy a whole frame


@lru_cache
def _white_in(folder: Path, suffix: str, kind: np.dtype[Any], _changed: int) -> int:
    """The usual white of a few such files, from all over a folder."""

    def neighbours() -> Iterator[Levels]:
        files = sorted(file for file in folder.iterdir() if file.suffix == suffix and is_image(file.name))
        for file in files[:: len(files) // NEIGHBOURS + 1]:
            with suppress(Exception):  # a damaged file is reported when it is itself read
                if not isinstance(levels := _decode(file), Image.Image) and levels.dtype == kind:
                    yield levels

    return usual_white(neighbours())


def _open(path: PathLike) -> ImageFile.ImageFile | None:
    """Read the header. Gives None for a TIFF whose pixels Pillow has no mode for."""
    image = None
    try:
        image = Image.open(path, formats=FORMATS)
        pixels = image.width * image.height
    except Image.DecompressionBombError:
        pixels = MAX_PIXELS + 1
    except UnidentifiedImageError:
        if not (pixels := pixels_in_tiff(path)):
            raise StickerproofError(f"{path}: is not an image, or is damaged") from None
    if pixels > MAX_PIXELS:
        if image:
            image.close()
        raise StickerproofError(f"{path}: has more than the limit of {MAX_PIXELS:,} pixels")
    return image
