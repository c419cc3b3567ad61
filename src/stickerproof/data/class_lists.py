"""Files that name classes: one a line, numbered, as a table, or as YAML or JSON."""

import csv
import re
from pathlib import Path

from stickerproof.data.text_files import heading, read_text, read_yaml
from stickerproof.errors import StickerproofError, errors_about

NUMBER_HEADINGS = "classid id index idx classindex labelid categoryid signid number no class label".split()
NAME_HEADINGS = "name classname signname labelname categoryname displayname label class category sign".split()
NAME_HEADINGS += ["description", "meaning"]
TITLE_ROWS = 20
_NUMBER = re.compile(r"(\d{1,9})(?:[.,]0+)?")
_NUMBERED = re.compile(r"""["'\[]?(\d{1,9})(?:\.0+)?["']?(\s*[,;:|\t=]\s*|\s+[-–]\s+|[.)\]]?\s+)(.+)""")
_NUMBER_LAST = re.compile(r"(.+?)\s*[,;:|\t=]\s*(\d{1,9})")
_STRUCTURED = re.compile(r"""\s*(\{|\[\s*["']|names:)""")  # YAML, JSON or a printed Python dict, under any suffix


def read_names(path: Path, only_numbered: bool = False) -> dict[int, str]:
    """Each class's name by its number, which is its place where the file gives none."""
    text = read_text(path)
    if path.suffix.lower() in (".yaml", ".yml", ".json") or _STRUCTURED.match(text):
        return names_in(read_yaml(path), path)
    lines = [line.strip(" ") for line in text.split("\n") if re.search(r'[^\s,;"|]', line)]
    lines = [line for line in lines if not line.startswith("```")]
    with errors_about(path, "cannot read the class names"):
        numbered = _table(lines, path) or _numbered(lines, path) or _numbered_last(lines, path)
        return numbered or ({} if only_numbered else _plain(lines, path))


def names_in(content: object, origin: Path) -> dict[int, str]:
    """The names in a parsed list or mapping, which may lie under `names` or `id2label`."""
    if isinstance(content, dict):
        content = content.get("names", content.get("id2label", content))
    pairs = list(content.items() if isinstance(content, dict) else enumerate(content) if type(content) is list else ())
    pairs = [(key, name[-1] if name and type(name) is list else name) for key, name in pairs]  # Keras's [synset, name]
    if pairs and all(isinstance(name, str) for _, name in pairs):
        for numbered in ([(str(key), value) for key, value in pairs], [(value, str(key)) for key, value in pairs]):
            if all(_NUMBER.fullmatch(number) for number, _ in numbered):
                return _once_each(numbered, origin)
    raise StickerproofError(f"{origin}: has no class names; give them as in 'names: [stop, yield]'")


def _table(lines: list[str], path: Path) -> dict[int, str]:
    for delimiter in ",;\t|":
        for top, line in enumerate(lines[:TITLE_ROWS]):
            cells = [heading(cell) for cell in line.split(delimiter)]
            number = next((cells.index(known) for known in NUMBER_HEADINGS if known in cells), None)
            if cells == ["", "0"]:  # as pandas writes a list
                return _numbered(lines[top + 1 :], path)
            name = next((cells.index(k) for k in NAME_HEADINGS if k in cells and cells.index(k) != number), None)
            if number is None or name is None:
                continue
            pairs = []
            for text in lines[top + 1 :]:
                row = [cell.strip() for cell in next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))]
                if [heading(cell) for cell in row] == cells or text.startswith("#"):
                    continue
                if len(row) <= max(number, name) or not _NUMBER.fullmatch(row[number]) or not row[name]:
                    raise StickerproofError(f"{path}: the row {text[:60]!r} needs a class's number and its name")
                pairs.append((row[number], row[name]))
            return _once_each(pairs, path)
    return {}


def _numbered(lines: list[str], path: Path) -> dict[int, str]:
    lines = [line.strip() for line in lines if not line.startswith("#")]
    rows = [row for line in lines if (row := _NUMBERED.fullmatch(line))]
    is_delimited = bool(rows) and all(row[2].strip(" .)") and not row[3].isdecimal() for row in rows)
    numbers = sorted(int(row[1]) for row in rows)
    is_counted = len(rows) > 1 and numbers[0] < 2 and numbers == list(range(numbers[0], numbers[0] + len(rows)))
    if len(rows) == len(lines) and (is_delimited or is_counted):  # "30 zone" and "50 zone" are only names
        return _once_each([(row[1], _unquoted(row[3].rstrip(",;\t "))) for row in rows], path)
    if is_counted and len(rows) >= 0.75 * len(lines):
        if all(map(_NUMBERED.fullmatch, lines[-len(rows) :])):  # under a title or unknown headings
            return _numbered(lines[-len(rows) :], path)
        odd = next(line for line in lines if not _NUMBERED.fullmatch(line))
        raise StickerproofError(f"{path}: the line {odd[:60]!r} has no number, as the others have")
    return {}


def _numbered_last(lines: list[str], path: Path) -> dict[int, str]:
    rows = [row for line in lines if (row := _NUMBER_LAST.fullmatch(line.strip()))]
    if 1 < len(rows) == len(lines) and sorted(int(row[2]) for row in rows) == list(range(len(rows))):
        return _once_each([(row[2], _unquoted(row[1])) for row in rows], path)
    return {}


def _plain(lines: list[str], path: Path) -> dict[int, str]:
    names = [_unquoted(line.strip()) for line in lines if not line.startswith("# ")]
    has_heading = path.suffix.lower() == ".csv" and names and heading(names[0]) in (*NAME_HEADINGS, *NUMBER_HEADINGS)
    return dict(enumerate(names[1:] if has_heading else names))


def _unquoted(name: str) -> str:
    is_quoted = len(name) > 2 and name[0] == name[-1] and name[0] in "'\""
    return name[1:-1].replace(2 * name[0], name[0]) if is_quoted else name


def _once_each(pairs: list[tuple[str, str]], origin: Path) -> dict[int, str]:
    names: dict[int, str] = {}
    for digits, name in pairs:
        if not name.strip():
            raise StickerproofError(f"{origin}: class {digits} has an empty name")
        if names.setdefault(number := int(re.split("[.,]", digits)[0]), name) != name:
            raise StickerproofError(f"{origin}: class {number} is both {names[number]!r} and {name!r}")
    return names
