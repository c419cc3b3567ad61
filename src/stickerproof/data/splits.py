"""Divide a data set so that nothing of a test photo is in training."""

from collections import Counter
from dataclasses import replace

from stickerproof.compute import Dice
from stickerproof.data.class_names import plain
from stickerproof.data.crops import Crop
from stickerproof.data.photos import TEST_SHARE, numbered, tracks_aside


def with_split(crops: list[Crop], origin: object) -> tuple[list[Crop], str]:
    """A split that has to be made depends on the data alone, so no command scores on what another was fitted on."""
    if {crop.split for crop in crops} == {"train", "test"}:
        return crops, "The data set's own train and test split was used."
    tracks_per_class = Counter(label for label, _ in {(r.label, r.track or r.source) for r in crops})
    if max(tracks_per_class.values()) == 1:  # a prefix that a whole class shares is no track
        crops = [replace(crop, track=None) for crop in crops]
    labels, tracks = numbered(plain(str(r.label)) for r in crops), numbered(r.track or r.source for r in crops)
    aside = tracks_aside(labels, tracks, TEST_SHARE, Dice()).tolist()
    how = "whole tracks" if any(crop.track for crop in crops) else "single photos, as the names show no tracks"
    crops = [replace(crop, split="test" if test else "train") for crop, test in zip(crops, aside, strict=True)]
    return crops, f"The data had no split: a quarter was set aside for testing, by {how}."
