"""Labels from CSV files: GTSRB's, LISA's and a user's own, as spreadsheets save them."""

import csv
import io
import itertools
from pathlib import Path

from stickerproof.data.crops import Crop, Split
from stickerproof.data.images import Box
from stickerproof.data.tracks import track_in_name
from stickerproof.errors import StickerproofError, errors_about

# Headings without case, spaces or punctuation; the first that a file has is used.
HEADINGS = {
    "path": ("path", "filepath", "imagepath", "filename", "file", "image"),
    "label": ("label", "classid", "annotationtag", "class", "classname"),
    "track": ("track", "trackid", "origintrack"),
    "split": ("split",),
    "left": ("x1", "left", "xmin", "roix1", "upperleftcornerx"),
    "top": ("y1", "top", "ymin", "roiy1", "upperleftcornery"),
    "right": ("x2", "right", "xmax", "roix2", "lowerrightcornerx"),
    "bottom": ("y2", "bottom", "ymax", "roiy2", "lowerrightcornery"),
}
EDGES = ("left", "top", "right", "bottom")
SPLITS: dict[str, Split] = {
    **dict.fromkeys(("train", "training", "val", "valid", "validation"), "train"),
    **dict.fromkeys(("test", "testing"), "test"),
}
TITLE_ROWS = 20


def read_table(path: Path, split: Split | None = None, images: Path | None = None) -> list[Crop]:
    """Read one record a row. Paths are relative to `images`, by default the file's own folder."""
    with errors_about(path, "cannot read as a UTF-8 CSV file"):
        text = path.read_text(encoding="utf-8-sig")
        delimiter, header_line, columns = _find_header(text, path)
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = [(reader.line_num, row) for row in reader if reader.line_num > header_line and "".join(row).strip()]
    records = []
    for line, row in rows:
        cells = {field: row[column].strip() if column < len(row) else "" for field, column in columns.items()}
        records.append(_record(cells, images or path.parent, split, f"{path}, line {line}"))
    if not records:
        raise StickerproofError(f"{path}: has headings but no rows")
    return records


def _find_header(text: str, path: Path) -> tuple[str, int, dict[str, int]]:
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        for row in itertools.islice(reader, TITLE_ROWS):
            names = ["".join(filter(str.isalnum, cell.casefold())) for cell in row]
            present = {field: [name for name in known if name in names] for field, known in HEADINGS.items()}
            columns = {field: names.index(found[0]) for field, found in present.items() if found}
            if {"path", "label"} <= columns.keys():
                if 0 < len(columns.keys() & EDGES) < 4 or ({"x", "y"} <= set(names) and "left" not in columns):
                    raise StickerproofError(f"{path}: a box needs the four columns x1, y1, x2 and y2")
                return delimiter, reader.line_num, columns
    raise StickerproofError(f"{path}: has no row of headings with both 'path' and 'label'")


def _record(cells: dict[str, str], folder: Path, split: Split | None, where: str) -> Crop:
    for field in ("path", "label"):
        if not cells[field]:
            raise StickerproofError(f"{where}: the {field} is empty")
    if "split" in cells and not (split := SPLITS.get(cells["split"].casefold())):
        raise StickerproofError(f"{where}: the split is {cells['split']!r}; use train or test")
    path = folder / cells["path"].replace("\\", "/")
    track = cells.get("track") or track_in_name(path, cells["label"])
    return Crop(path, _box([cells.get(edge, "") for edge in EDGES], where), track, cells["label"], split)


def _box(cells: list[str], where: str) -> Box | None:
    if not any(cells):
        return None
    try:
        left, top, right, bottom = (round(float(cell.replace(",", "."))) for cell in cells)
    except (ValueError, OverflowError):
        raise StickerproofError(f"{where}: the box {cells} is not four numbers") from None
    if right - left < 2 or bottom - top < 2:
        raise StickerproofError(f"{where}: the box {cells} must be x1, y1, x2, y2 in pixels")
    return left, top, right, bottom
