"""Class names, which match by meaning and never by position."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

from stickerproof.data.class_lists import read_names
from stickerproof.errors import StickerproofError

MAX_CLASSES = 25_000


@lru_cache(2**16)  # every photo asks for its label's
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


def number_repeats(names: Sequence[str]) -> list[str]:
    """Tell equal names apart by their outputs. ImageNet has two cranes: a bird and a machine.

    >>> number_repeats(["crane", "stop", "crane"])
    ['crane (0)', 'stop', 'crane (2)']
    """
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} ({index})" for index, name in enumerate(names)]


def find_classes(names: Iterable[str], classes: Sequence[str]) -> dict[str, int]:
    """Index each of `names` that means exactly one of `classes`. A repeated name needs its output's number."""
    exact, loose = _unique(number_repeats(classes)), _unique([plain(name) for name in classes])
    found = {name: exact.get(name, loose.get(plain(name))) for name in set(names)}
    return {name: index for name, index in found.items() if index is not None}


def check_classes(classes: Sequence[str], origin: object) -> list[str]:
    """Refuse a list of classes that no classifier could have."""
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise StickerproofError(f"{origin}: needs 2 to {MAX_CLASSES:,} classes, but has {len(classes):,}")
    return [str(name) for name in classes]


def read_classes(path: Path) -> list[str]:
    """A classifier's classes."""
    return check_classes(names_of_outputs(path), path)


def names_of_outputs(path: Path) -> list[str]:
    """Read class names in the order of a model's outputs. A name may repeat."""
    names = read_names(path)
    first = min(names, default=0)
    if missing := [number for number in range(min(first, 1), min(first, 1) + len(names)) if number not in names]:
        raise StickerproofError(f"{path}: has no class numbered {missing[0]}; name every output of the model")
    return [names[number] for number in sorted(names)]


def _unique(names: Sequence[str]) -> dict[str, int]:
    counts = Counter(names)
    return {name: index for index, name in enumerate(names) if counts[name] == 1}
