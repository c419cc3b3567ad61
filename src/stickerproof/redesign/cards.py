"""Pictures of artwork for the design report."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps

from stickerproof.data.images import encode_png
from stickerproof.redesign.regions import Artwork
from stickerproof.report.lettering import label, legible

PAINT_COLOURS = np.array([(150, 150, 150), (130, 195, 255), (255, 190, 90), (130, 215, 130), (240, 150, 220)], np.uint8)
THUMBNAIL = 160
COLUMNS = 6


@dataclass(frozen=True)
class Card:
    """One sign as PNG files: before, as it was taken apart, after, and after at 32 px."""

    name: str
    before: bytes
    found: bytes
    after: bytes
    small: bytes


def _found(artwork: Artwork) -> Image.Image:
    """The legend in black, and each paint that carries the pattern in a colour of its own."""
    colours = PAINT_COLOURS[artwork.paints] * ~artwork.legend[..., None]
    return Image.fromarray(np.dstack([colours, np.asarray(artwork.picture)[..., 3]]))


def _thumbnail(artwork: Artwork, picture: Image.Image, side: int = THUMBNAIL) -> Image.Image:
    return ImageOps.pad(picture.crop(artwork.box), (side, side), Image.Resampling.HAMMING)


def card(artwork: Artwork, after: Image.Image) -> Card:
    large = [_thumbnail(artwork, picture) for picture in (artwork.picture, _found(artwork), after)]
    return Card(
        artwork.name, *(encode_png(np.asarray(picture)) for picture in (*large, _thumbnail(artwork, after, 32)))
    )


def found_sheet(artworks: list[Artwork]) -> bytes:
    """Every sign as it was taken apart, to check before training ends."""
    step = THUMBNAIL + 24
    sheet = Image.new("RGBA", (COLUMNS * step, math.ceil(len(artworks) / COLUMNS) * step), "white")
    for index, artwork in enumerate(artworks):
        left, top = index % COLUMNS * step + 12, index // COLUMNS * step + 4
        sheet.alpha_composite(_thumbnail(artwork, _found(artwork)), (left, top))
        sheet.paste(label(legible(artwork.name, 28), THUMBNAIL, 18), (left, top + THUMBNAIL + 1))
    return encode_png(np.asarray(sheet))
