"""Class names, which match by meaning and never by position."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import unquote

from stickerproof.errors import StickerproofError, errors_about

MAX_CLASSES = 25_000


def plain(name: str) -> str:
    """Drop case, spacing, leading zeros and the way that accents are encoded, but keep numbers apart.

    >>> plain("Speed Limit 25"), plain("00014"), plain("14.0"), plain("W1-11"), plain("w11_1"), plain("-1")
    ('speedlimit25', '14', '14', 'w1-11', 'w11-1', '-1')
    """
    name = unicodedata.normalize("NFC", name).casefold().strip()
    if number := re.fullmatch(r"(-?\d{1,19})(\.0*)?", name):
        return str(int(number[1]))
    return re.sub(r"(?<=\d)([\s_-]+)(?=\d)|[\s_-]+", lambda gap: "-" if gap[1] else "", name) or name


def natural_key(name: str) -> tuple[str, str]:
    """What `natural_order` sorts by."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name


def natural_order(names: Iterable[str]) -> list[str]:
    """Sort names with their numbers by value, so that 2 comes before 10."""
    return sorted(names, key=natural_key)


def find_classes(names: Iterable[str], classes: Sequence[str]) -> dict[str, int]:
    """Index each of `names` that means exactly one of `classes`. A name that two classes have means neither."""
    exact, loose = _unique(classes), _unique([plain(name) for name in classes])
    found = {name: exact.get(name, loose.get(plain(name))) for name in set(names)}
    return {name: index for name, index in found.items() if index is not None}


def find_labels(labels: Iterable[str], classes: Sequence[str]) -> dict[str, int]:
    """Like `find_classes`, for a data set's labels, which may be percent-escaped, or numbers of outputs."""
    labels = set(labels)
    unescaped = find_classes(map(unquote, labels), classes)
    found = {label: unescaped[unquote(label)] for label in labels if unquote(label) in unescaped}
    return found | find_classes(labels, classes)


def classes_of(labels: Iterable[str], origin: object) -> list[str]:
    """The classes of a data set that is read with no model: its labels, with one spelling of each."""
    spellings = {plain(label): label for label in sorted(labels, reverse=True)}
    return check_classes(natural_order(key if key.isdecimal() else name for key, name in spellings.items()), origin)


def check_classes(classes: Sequence[str], origin: object) -> list[str]:
    """Refuse a list of classes that no classifier could have."""
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise StickerproofError(f"{origin}: needs 2 to {MAX_CLASSES:,} classes, but has {len(classes):,}")
    return [str(name) for name in classes]


def read_classes(path: Path) -> list[str]:
    """Read class names, one a line, in the order of the model's outputs."""
    with errors_about(path, "cannot read the class names as UTF-8 text"):
        names = [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]
    return check_classes(names, path)


def _unique(names: Sequence[str]) -> dict[str, int]:
    counts = Counter(names)
    return {name: index for index, name in enumerate(names) if counts[name] == 1}
