"""Users' names in any script, for plots, PDFs and pictures: in a font that has their letters, or else as escapes."""

import io
import unicodedata
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.ft2font import FT2Font
from matplotlib.textpath import TextPath
from numpy.typing import NDArray
from PIL import Image

USUAL_FONT = str(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"))
FINE = 200  # points; at this size, curves are cut into lines too short to see


def legible(text: str, most: int) -> str:
    """One line of at most `most` letters, in which any that no font on this machine has is written as its escape.

    >>> legible("Стоп\\n\\x00", 20), legible("speed limit of 25", 11)
    ('Стоп \\\\x00', 'speed…of 25')
    """
    letters = unicodedata.normalize("NFC", " ".join(text.split()))
    line = "".join(letter if _font_with(letter) else letter.encode("unicode_escape").decode() for letter in letters)
    return line if len(line) <= most else f"{line[: most // 2]}…{line[len(line) - (most - 1) // 2 :]}"


def font_families(texts: Iterable[str]) -> list[str]:
    """The fonts that Matplotlib needs for these texts, in the order in which to try them."""
    files = [USUAL_FONT, *(_font_with(letter) for text in texts for letter in unicodedata.normalize("NFC", text))]
    return [_family(file) for file in dict.fromkeys(files) if file]


def outlines(line: str, points: float) -> list[NDArray[np.float64]]:
    """A legible line as polygons, from the left end of its baseline."""
    plain = "\N{LEFT-TO-RIGHT MARK}" + line.replace("$", r"\$")  # or a first name in Arabic would turn "A to B" round
    path = TextPath((0, 0), plain, FINE, FontProperties(family=font_families([line])))
    return [np.asarray(polygon) * points / FINE for polygon in path.to_polygons()]


def label(line: str, width: int, height: int) -> Image.Image:
    """A legible line in black on white, made smaller if it would not fit."""
    # Drawn large, since small letters snap to whole pixels and would not keep their measured width.
    figure, png = Figure((width / 72, height / 72), dpi=4 * 72), io.BytesIO()
    text = figure.text(0, 0.5, line, family=font_families([line]), size=0.6 * height, va="center", parse_math=False)
    text.set_fontsize(0.6 * height * min(1, 0.97 * figure.bbox.width / max(text.get_window_extent().width, 1)))
    figure.savefig(png, format="png", dpi="figure", facecolor="white")
    return Image.open(png).convert("RGBA").resize((width, height), Image.Resampling.HAMMING)


@cache
def _font_with(letter: str) -> str | None:
    if ord(letter) in _letters_of(USUAL_FONT):
        return USUAL_FONT
    if not letter.isprintable():
        return None
    return next((file for file in _system_fonts() if ord(letter) in _letters_of(file)), None)


@cache
def _system_fonts() -> list[str]:
    """Plain sans-serif ones first. A "last resort" font has every letter, as a box."""
    names = {file: Path(file).stem.casefold() for file in font_manager.findSystemFonts()}
    usable = (file for file, name in names.items() if "lastresort" not in name and "emoji" not in name)
    return sorted(usable, key=lambda file: ("sans" not in names[file], "bold" in names[file], file))


@cache
def _letters_of(file: str) -> frozenset[int]:
    try:
        font = FT2Font(file)
    except OSError, RuntimeError:  # a damaged font is not the user's concern
        return frozenset()
    return frozenset(font.get_charmap() if font.scalable else ())


@cache
def _family(file: str) -> str:
    font_manager.fontManager.addfont(file)  # Matplotlib's own list may be older than the font
    return FT2Font(file).family_name
