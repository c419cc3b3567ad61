"""Class names, which match by meaning and never by position."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from stickerproof.errors import StickerproofError, errors_about, listing

MAX_CLASSES = 25_000


def plain(name: str) -> str:
    """Drop case, spacing and leading zeros.

    >>> plain("Speed Limit 25"), plain("00014")
    ('speedlimit25', '14')
    """
    letters = re.sub(r"[\s_-]+", "", name.casefold())
    return str(int(letters)) if letters.isdecimal() and len(letters) < 20 else letters


def natural_order(names: Iterable[str]) -> list[str]:
    """Sort names with their numbers by value, so that 2 comes before 10."""
    return sorted(names, key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name))


def find_classes(names: Iterable[str], classes: Sequence[str]) -> dict[str, int]:
    """Index each of `names` that means exactly one of `classes`."""
    spellings = Counter(map(plain, classes))
    loose = {plain(name): index for index, name in enumerate(classes) if spellings[plain(name)] == 1}
    exact = {name: index for index, name in enumerate(classes)}
    found = {name: exact.get(name, loose.get(plain(name))) for name in set(names)}
    return {name: index for name, index in found.items() if index is not None}


def check_classes(classes: Sequence[str], origin: object) -> list[str]:
    """Refuse a list of classes that no classifier could have."""
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise StickerproofError(f"{origin}: needs 2 to {MAX_CLASSES:,} classes, but has {len(classes):,}")
    return [str(name) for name in classes]


def read_classes(path: Path) -> list[str]:
    """Read class names, one a line, in the order of the model's outputs."""
    with errors_about(path, "cannot read the class names as UTF-8 text"):
        names = [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise StickerproofError(f"{path}: names a class twice: {listing(repeated)}")
    return check_classes(names, path)
