"""Tell <archive>/<class>/ from <class>/<clip>/."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from stickerproof.data.class_names import plain
from stickerproof.data.folders import GENERIC, SPLITS, Folder, words_in
from stickerproof.data.label_files import boxes_in
from stickerproof.data.labels import find_names
from stickerproof.data.tracks import CLIP_NAME
from stickerproof.errors import StickerproofError, listing

ARCHIVE_WORDS = {"archive", "batch", "part", "set", "data", "dataset", "fold", "images", "download", "export"}
CONDITIONS = frozenset(
    "day daytime night nighttime dawn dusk morning evening sun sunny clear cloudy overcast rain rainy fog foggy snow "
    "snowy summer winter spring autumn dark bright near far cam camera front rear real synthetic".split()
)
SIGN_WORDS = frozenset("stop yield give speed limit keep entry ahead merge pedestrian".split())  # and never a place
MOST_ARCHIVES_A_CLASS = 4  # far more folders above than within are <class>/<kind of photo>
YEAR = re.compile(r"(19|20)\d\d")


def are_archives(folder: Folder, nested: list[Folder], classes: Sequence[str]) -> bool:
    """Whether `nested`, the children of `folder` that hold folders, lie above the classes."""
    within = [inner for child in nested for inner in child.children]
    if all(inner.path.name.casefold() in {*SPLITS, *GENERIC} for inner in within):
        if any(CLIP_NAME.fullmatch(deeper.path.name) for inner in within for deeper in inner.children):
            return False
        return all(any(inner.children for inner in child.children) or boxes_in(child) for child in nested)
    if len(nested) < len(folder.children) or any(child.images for child in nested):
        return False
    outer = [child.path.name for child in nested]
    if len({inner.path.name for inner in within}) == 1 and all(inner.children for inner in within):
        nested = within  # the parts of one download each wrap the classes in the same folder
    names = Counter(grandchild.path.name for child in nested for grandchild in child.children)
    if any(map(CLIP_NAME.fullmatch, names)):
        return False
    if all(map(str.isdecimal, outer)):
        return share_names(nested) and all(map(YEAR.fullmatch, outer))
    if all(ARCHIVE_WORDS.intersection(words_in(name)) for name in outer) or find_names(names, classes):
        return True
    return _are_classes(names, outer, folder)


def share_names(folders: list[Folder]) -> bool:
    """Whether all these folders hold several of the same names."""
    names = [{plain(child.path.name) for child in folder.children} for folder in folders]
    return len(set.intersection(*names)) > 1


def _are_classes(inner: Counter[str], outer: list[str], folder: Folder) -> bool:
    """Judge the inner names by their words, and by how many of the outer folders hold them."""
    lead = _likeness_to_classes(inner) - _likeness_to_classes(outer)
    if len(inner) == 1 or 2 * max(inner.values()) <= max(len(outer), 2):  # each has folders of its own
        return lead == 2
    if lead:
        return lead > 0
    are_counted = len({re.sub(r"\d+|^[a-z]$", "", name) for name in inner}) == 1  # as clips are
    are_class_numbers = all(map(str.isdecimal, inner)) and len(inner) > len(outer) == min(inner.values())
    if (are_counted and not are_class_numbers) or len(outer) > MOST_ARCHIVES_A_CLASS * len(inner):
        return False
    raise StickerproofError(
        f"{folder.path}: cannot tell whether the classes are {listing(outer, 3)} or {listing(inner, 3)}; "
        "give one of those folders, or a CSV file with the columns path and label"
    )


def _likeness_to_classes(names: Iterable[str]) -> int:
    """1 if a level of folders names signs, -1 if it names how the photos were taken, and else 0."""
    words = [set(words_in(name)) for name in names]
    return any(own & SIGN_WORDS for own in words) - all(own & CONDITIONS for own in words)
