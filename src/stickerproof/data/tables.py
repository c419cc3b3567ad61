"""Labels from CSV files: GTSRB's, GTSDB's, LISA's, a detector's and a user's own, as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from stickerproof.data.box_forms import MOST_SHARE, numbers_in, to_box, track_id
from stickerproof.data.class_lists import TITLE_ROWS
from stickerproof.data.columns import Columns, find_columns
from stickerproof.data.crops import Crop, Split
from stickerproof.data.folders import SPLITS, Folder, home_of, split_in
from stickerproof.data.images import SUFFIXES, Box, image_size, is_image
from stickerproof.data.text_files import heading, read_text
from stickerproof.errors import StickerproofError

GTSDB = Columns({"path": 0, "label": 5}, (1, 2, 3, 4))  # its gt.txt has no headings
YES = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
_IMAGE_NAME = re.compile("|".join(map(re.escape, SUFFIXES)), re.IGNORECASE)
_THOUSANDS = re.compile(r"[1-9]\d?[.,]\d{3}")


class NoHeadings(StickerproofError):
    """The file is not a table of photos."""


def read_table(path: Path, split: Split | None = None, images: Path | None = None, guesses: bool = True) -> list[Crop]:
    """Read one crop a row. Without `guesses`, a table that has confidences gives no labels.

    Paths start from `images`, by default the file's own folder or the one near it that has them.
    """
    columns, rows = _read_rows(path)
    if not rows:
        raise StickerproofError(f"{path}: has headings but no rows")
    cells = {field: [row[place] for row in rows.values()] for field, place in columns.fields.items()}
    wheres = [f"{path}, line {line}" for line in rows]
    if columns.marks:
        cells["label"] = [_marked(row, columns, where) for row, where in zip(rows.values(), wheres, strict=True)]
    if not any(cells.get("label", ())) or ("score" in cells and not guesses):
        cells = {field: column for field, column in cells.items() if field not in ("label", "alias")}
    if "alias" in cells and len(set(zip(cells["label"], cells["alias"], strict=True))) > len(set(cells["label"])):
        del cells["alias"]  # a name of the photo, not of its class
    for field in ("path", "label"):
        if "" in cells.get(field, ()):
            raise StickerproofError(f"{wheres[cells[field].index('')]}: the {field} is empty")

    names, blank = [name.replace("\\", "/") for name in cells["path"]], [None] * len(rows)
    if not any(map(is_image, names)):  # mere ids, as Kaggle's tables have
        names, images = _with_suffixes(names, [images] if images else _places(path)) or (names, images)
    home = images or home_of(names, _places(path))
    sources = [home / name for name in names]
    boxes = _boxes(columns, list(rows.values()), sources, wheres)
    tracks = map(track_id, cells.get("track", blank), cells.get("video", blank), strict=True)
    splits = _splits(cells.get("split") or _split_cells(columns, list(rows.values())), wheres) or [split] * len(rows)
    fields = zip(sources, boxes, tracks, cells.get("label", blank), splits, cells.get("alias", blank), strict=True)
    return [Crop(source, box, track, label, side, alias=alias) for source, box, track, label, side, alias in fields]


def _read_rows(path: Path) -> tuple[Columns, dict[int, list[str]]]:
    """The columns, and the rows under the headings by their line numbers."""
    text = read_text(path)
    delimiter, top, headings, columns = _find_headings(text, path)
    width = max(*columns.fields.values(), *columns.box, len(headings) - 1) + 1
    rows = {}
    for line, row in _rows(text, delimiter, path):
        if line > top and any(row) and row != headings and not _is_remark(row):
            if headings and any(row[width:]) and "label" in columns.fields:
                raise StickerproofError(f"{path}, line {line}: has more cells than headings; quote any {delimiter!r}")
            rows[line] = row + [""] * (width - len(row))
    return _with_marks(columns, rows, path) if columns.marks else (columns, rows)


def _with_marks(columns: Columns, rows: dict[int, list[str]], path: Path) -> tuple[Columns, dict[int, list[str]]]:
    """Drop columns of remarks, and photos of no class, which Roboflow lists too."""
    marks = []
    for place, name in columns.marks:
        filled = {line: row[place] for line, row in rows.items() if row[place]}
        odd = [line for line, cell in filled.items() if _is_mark(cell) is None]
        if name != "Unlabeled" and len(odd) < len(filled):
            if odd:
                raise StickerproofError(f"{path}, line {odd[0]}: {name} is marked {filled[odd[0]]!r}; use 1 or 0")
            marks.append((place, name))
    rows = {line: row for line, row in rows.items() if any(_is_mark(row[place]) for place, _ in marks)}
    return replace(columns, marks=tuple(marks)), rows


def _is_remark(row: list[str]) -> bool:
    return row[0].casefold() in ("total", "sum") or (row[0].startswith(("#", "```")) and not any(row[1:]))


def _rows(text: str, delimiter: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            if reader.line_num > line and any(_IMAGE_NAME.search(cell.partition("\n")[2]) for cell in row):
                raise csv.Error
            yield line, [cell.strip() for cell in row]
            line = reader.line_num + 1
    except csv.Error:
        raise StickerproofError(f"{path}, line {line}: a quote opens and swallows the next rows; remove it") from None


def _find_headings(text: str, path: Path) -> tuple[str, int, list[str], Columns]:
    lines = [line[:100_000] for line in text.split("\n", TITLE_ROWS)[:TITLE_ROWS]]
    candidates: list[tuple[str, int, list[str], Columns]] = []
    for number, line in enumerate(lines, 1):
        for delimiter in ",;\t|":
            row = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]
            if path.stem.lower()[:2] == "gt" and not candidates and row[5:] and is_image(row[0]) and not any(row[6:]):
                return delimiter, number - 1, [], GTSDB
            if not any(map(is_image, row)) and (columns := find_columns(row, path)):
                candidates.append((delimiter, number, row, columns))
    if not candidates:
        raise NoHeadings(
            f"{path}: has no row of headings; add a first line that names the columns: 'path' and 'label', "
            "'x1', 'y1', 'x2' and 'y2' for a box, and anything for the others"
        )
    # A title can hold the word "image" too.
    return max(candidates, key=lambda found: len(found[3].fields) + len(found[3].box) + len(found[3].marks))


def _places(table: Path) -> list[Path]:
    home, split = table.parent, split_in(table.stem)
    near = sorted(Folder(home).folders[:50], key=lambda folder: split_in(folder.name) != split)
    return [home, *near, *(folder / "images" for folder in near), home / "..", home / "../images"]


def _with_suffixes(ids: list[str], places: list[Path]) -> tuple[list[str], Path] | None:
    """The images that are named by these ids, and the first folder that has any."""
    for place in filter(Path.is_dir, places):
        files = {name.rpartition(".")[0]: name for name in Folder(place).images}
        if files.keys() & ids:
            return [files.get(name, name) for name in ids], place
    return None


def _split_cells(columns: Columns, rows: list[list[str]]) -> list[str]:
    """A column that names splits under any heading, or one that says yes or no to a split."""
    for field, sides in (("is training", ("test", "train")), ("is tested", ("train", "test"))):
        answers = [YES.get(heading(row[columns.fields[field]])) for row in rows] if field in columns.fields else []
        if set(answers) == {True, False}:
            return [sides[bool(answer)] for answer in answers]
    for place, cells in enumerate(zip(*rows[:100], strict=False)):
        if place not in columns.fields.values() and 2 * sum(heading(cell) in SPLITS for cell in cells) > len(cells):
            return [row[place] for row in rows]
    return []


def _is_mark(cell: str) -> bool | None:
    """Read 1 or 0, however a spreadsheet writes them; None for anything else."""
    with suppress(ValueError):
        return {1.0: True, 0.0: False}.get(float(cell.replace(",", ".")))
    return YES.get(cell.casefold())


def _marked(row: list[str], columns: Columns, where: str) -> str:
    marked = [name for place, name in columns.marks if _is_mark(row[place])]
    if len(marked) > 1:
        raise StickerproofError(f"{where}: marks both {marked[0]} and {marked[1]}; a photo must have one class")
    return marked[0]


def _splits(cells: list[str], wheres: list[str]) -> list[Split | None]:
    known = {cell: SPLITS.get(heading(cell)) for cell in set(cells)}
    if not any(known):
        return []
    if None in known.values():
        row = next(row for row, cell in enumerate(cells) if not known[cell])
        raise StickerproofError(f"{wheres[row]}: the split is {cells[row]!r}; use train, val or test")
    return [known[cell] for cell in cells]


def _boxes(columns: Columns, rows: list[list[str]], sources: list[Path], wheres: list[str]) -> list[Box | None]:
    cells = [[row[place] for place in columns.box] for row in rows]
    marked = [cell for own in cells for cell in own if cell and not cell.isdecimal()]
    if marked and all(map(_THOUSANDS.fullmatch, marked)):  # no other number has decimals, so 1.024 has none
        cells = [[re.sub(r"\D", "", cell) for cell in own] for own in cells]
    numbers = [numbers_in(own, where) if any(own) else [] for own, where in zip(cells, wheres, strict=True)]
    are_shares = all(number <= MOST_SHARE for own in numbers for number in own)
    size_of = cache(image_size)
    return [
        to_box(own, columns.form, where, size_of(source) if are_shares else (1, 1)) if own else None
        for own, source, where in zip(numbers, sources, wheres, strict=True)
    ]
