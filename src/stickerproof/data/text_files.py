"""Text files as editors and spreadsheets save them."""

import re
from pathlib import Path
from typing import Any

from stickerproof.errors import StickerproofError, errors_about

ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # the first that fits: a guess by language misreads short files
_OTHER_SCRIPT = re.compile(r"[À-ÿ][^\0-\x7f]{3}")  # no Western word has such a run, but Cyrillic or Chinese bytes do


def read_text(path: Path) -> str:
    """Read a text file, with every line ending as a newline."""
    from charset_normalizer import from_bytes

    with errors_about(path, "cannot read the file"):
        fits = from_bytes(path.read_bytes(), cp_isolation=ENCODINGS, threshold=10, preemptive_behaviour=False)
    best = min(fits, key=lambda fit: ENCODINGS.index(fit.encoding), default=None)
    if best is None or "\0" in (text := str(best)) or (best.encoding == "cp1252" and _OTHER_SCRIPT.search(text)):
        raise StickerproofError(
            f"{path}: is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8, and a spreadsheet as CSV"
        )
    return text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def read_yaml(path: Path) -> Any:
    """Read YAML or JSON with every value as text, so that the class `no` or `010` stays what it is."""
    import yaml  # type: ignore[import-untyped, unused-ignore]

    text = read_text(path).expandtabs(2)
    with errors_about(path, "cannot read as YAML"):
        return yaml.load(text, yaml.BaseLoader)  # which builds only strings, lists and mappings


def heading(cell: str) -> str:
    """A column's heading without case, spaces or punctuation."""
    return "".join(filter(str.isalnum, cell.casefold()))
