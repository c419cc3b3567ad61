"""The signs of a scan as files: JSON, a table and a page."""

import csv
import io
import os
from collections import Counter
from collections.abc import Sequence

from stickerproof.files import write, write_json
from stickerproof.report.pages import page
from stickerproof.scanning.batch import Scanned
from stickerproof.scanning.drawing import COLOURS
from stickerproof.scanning.pictures import Pictures
from stickerproof.scanning.signs import UNVOUCHED, Sign

VERSION = 1
COLUMNS = "source track label confidence trusted tamper detected_as detector_confidence start end best_frame".split()
OUTPUTS = ("signs.json", "signs.csv", "report.html", "annotated", "best")
MOST_ON_PAGE = 300


def write_findings(scanned: Sequence[Scanned], pictures: Pictures, about: dict[str, str | None]) -> None:
    """`about` names the model, the defence and the detector."""
    signs = [sign for result in scanned for sign in result.signs]
    sources = [{"source": result.source, "name": result.stem, "error": result.error} for result in scanned]
    stored = {"format": "stickerproof-scan", "version": VERSION, **about, "sources": sources}
    write_json(pictures.folder / "signs.json", {**stored, "signs": [vars(sign) for sign in signs]})
    write(pictures.folder / "signs.csv", _table(signs))

    ranked = sorted(
        ((result.stem, sign) for result in scanned for sign in result.signs), key=lambda pair: _calm(pair[1])
    )
    cards = [(sign, *(file.read_bytes() for file in pictures.best(stem, sign))) for stem, sign in ranked[:MOST_ON_PAGE]]
    counts = Counter(sign.status for sign in signs)
    values = {"about": about, "scanned": scanned, "counts": counts, "cards": cards, "colours": COLOURS}
    write(
        pictures.folder / "report.html",
        page("scan", **values, unvouched=any(sign.trusted is None for sign in signs) and UNVOUCHED),
    )


def name_of(thing: object) -> str | None:
    """What a page calls a file, or a function or an object from Python."""
    if isinstance(thing, str | os.PathLike):
        return str(thing)
    return None if thing is None else getattr(thing, "__qualname__", type(thing).__name__)


def _calm(sign: Sign) -> tuple[int, float, float]:
    return list(COLOURS).index(sign.status), -(sign.tamper or 0), sign.confidence


def _table(signs: Sequence[Sign]) -> str:
    text = io.StringIO()
    rows = ([*(_cell(getattr(sign, name)) for name in COLUMNS), *sign.best_box] for sign in signs)
    csv.writer(text).writerows([[*COLUMNS, "x1", "y1", "x2", "y2"], *rows])
    return "\ufeff" + text.getvalue()  # without the mark, Excel does not read UTF-8


def _cell(value: object) -> object:
    """A spreadsheet would run a name that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r\n")) else value
