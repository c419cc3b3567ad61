"""Divide a data set so that nothing of a test photo is in training."""

import hashlib
import os
from collections import Counter
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace

from stickerproof.compute import Dice
from stickerproof.data.class_names import plain
from stickerproof.data.crops import Crop, Split
from stickerproof.data.photos import TEST_SHARE, numbered, tracks_aside
from stickerproof.data.tracks import original_of
from stickerproof.errors import StickerproofError, errors_about

MOST_LEFT_OUT = 0.5  # of the training photos; a split that leaks more is made again


def with_split(crops: list[Crop], origin: object) -> tuple[list[Crop], str]:
    """Mark each crop as train or test, and say how.

    The result depends on the data alone, so no command scores on what another was fitted on.
    """
    groups = related(crops)
    if {crop.split for crop in crops} != {"train", "test"}:
        if divided := _made(crops, groups):
            return divided, f"The data had no split: a quarter was set aside for testing, by {_unit(crops, groups)}."
        if len(set(groups)) == len(crops):
            raise StickerproofError(
                f"{origin}: too few photos for both training and testing; a class needs at least two"
            )
        raise StickerproofError(
            f"{origin}: each class has only one track, or copies of one photo, so testing would be on what was "
            "trained on; add other signs, or divide the photos yourself with train/ and test/ or a split column"
        )
    tested = {group for crop, group in zip(crops, groups, strict=True) if crop.split == "test"}
    kept = [crop for crop, group in zip(crops, groups, strict=True) if crop.split == "test" or group not in tested]
    if not (leaks := len(crops) - len(kept)):
        return crops, "The data set's own train and test split was used."
    before, after = (Counter(crop.label for crop in side if crop.split == "train") for side in (crops, kept))
    shared = f"{leaks:,} training photos share a track, a frame or their content with test photos"
    if leaks <= MOST_LEFT_OUT * before.total() and len(after) == len(before):
        return kept, f"The data set's own split was used, but {shared}, and were left out."
    if divided := _made(crops, groups):
        return divided, f"The data set's own split was not used, as {shared}: a quarter was set aside by whole tracks."
    return crops, f"The data set's own split was used, as no other is possible, but {shared}: scores will be too high."


def related(crops: Sequence[Crop]) -> list[int]:
    """Number the groups that must stay on one side: crops that are linked by a track, a frame or a copied file."""
    contents = _contents({str(crop.source) for crop in crops})
    leaders = list(range(len(crops)))

    def leader(row: int) -> int:
        while leaders[row] != row:
            leaders[row] = leaders[leaders[row]]
            row = leaders[row]
        return row

    first: dict[Hashable, int] = {}
    for row, crop in enumerate(crops):
        # Roboflow alters copies within a split; across splits, equal names are chance.
        original = (name := original_of(crop.source)) and (name, crop.label, crop.split)
        links = [contents[str(crop.source)], crop.track and ("track", crop.track), original]
        for link in filter(None, links):
            leaders[leader(row)] = leader(first.setdefault(link, row))
    return numbered(map(leader, range(len(crops)))).tolist()


def _contents(files: set[str]) -> dict[str, Hashable]:
    """A key that copies share. Only files of equal length are read."""
    lengths = dict.fromkeys(files, 0)
    for file in files:
        with suppress(OSError, ValueError):  # reading the photo will say what is wrong
            lengths[file] = os.path.getsize(file)
    counts = Counter(lengths.values())
    return {file: _digest(file) if length and counts[length] > 1 else file for file, length in lengths.items()}


def _digest(file: str) -> bytes:
    with errors_about(file, "cannot read the image"), open(file, "rb", buffering=0) as stream:
        return hashlib.sha256(stream.read()).digest()


def _made(crops: list[Crop], groups: list[int]) -> list[Crop]:
    """A split by whole groups, or nothing if no class has two."""
    spellings = {label: plain(str(label)) for label in {crop.label for crop in crops}}
    labels = numbered(spellings[crop.label] for crop in crops)
    aside = tracks_aside(labels, numbered(groups), TEST_SHARE, Dice()).tolist()
    sides: list[Split] = ["test" if is_test else "train" for is_test in aside]
    return [replace(crop, split=side) for crop, side in zip(crops, sides, strict=True)] if any(aside) else []


def _unit(crops: list[Crop], groups: list[int]) -> str:
    if any(crop.track for crop in crops):
        return "whole tracks"
    frames = len({crop.source for crop in crops})
    copies = ", with copies kept together" * (len(set(groups)) < frames)
    return ("whole frames" if frames < len(crops) else "single photos") + f"{copies}, as the names show no tracks"
