"""Read a data set at a model's size, divided into training and test photos."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from stickerproof.compute import Dice
from stickerproof.data.class_names import check_classes, find_classes, natural_order, plain
from stickerproof.data.images import Size
from stickerproof.data.layouts import list_records
from stickerproof.data.photos import TEST_SHARE, Photos, numbered, tracks_aside
from stickerproof.data.readers import read_each
from stickerproof.data.records import Record
from stickerproof.errors import StickerproofError, listing
from stickerproof.files import PathLike
from stickerproof.progress import track


@dataclass(frozen=True)
class Dataset:
    """Photos to fit on, photos to score on, and a sentence on how they were divided."""

    train: Photos
    test: Photos
    origin: str
    split: str

    def to(self, device: torch.device) -> "Dataset":
        return replace(self, train=self.train.to(device), test=self.test.to(device))


def match_labels(records: Sequence[Record], classes: Sequence[str]) -> dict[str, int]:
    """Index each record's label among `classes`, refusing any that is not there."""
    indices = find_classes((record.label for record in records), classes)
    if unknown := {record.label: record.path for record in records if record.label not in indices}:
        raise StickerproofError(
            f"{next(iter(unknown.values()))}: the model has no class {listing(unknown, 5)}; "
            f"its classes are: {listing(classes)}"
        )
    return indices


def read_photos(records: Sequence[Record], size: Size, classes: Sequence[str]) -> Photos:
    """Read every record at `size`."""
    indices = match_labels(records, classes)
    pixels = np.empty((len(records), 3, *size), np.uint8)
    reads = read_each(((record.path, record.box) for record in records), size)
    for row, read in enumerate(track(reads, "Reading photos", len(records))):
        if isinstance(read, StickerproofError):
            raise read
        pixels[row] = read[0].transpose(2, 0, 1)
    return Photos(
        torch.from_numpy(pixels),
        torch.tensor([indices[record.label] for record in records]),
        numbered(record.track or record.path for record in records),
        list(classes),
    )


def read_dataset(path: PathLike, size: Size, classes: Sequence[str] | None = None, known_only: bool = False) -> Dataset:
    """Read a data set in any supported layout. Without `classes`, its own labels are the classes.

    `known_only` passes over labels that `classes` lacks.
    """
    records, split = _with_split(list_records(Path(path)))
    if classes is None:
        spellings = {plain(label): label for label in sorted({record.label for record in records}, reverse=True)}
        names = (key if key.isdecimal() else label for key, label in spellings.items())
        classes = check_classes(natural_order(names), path)
    if known_only:
        known = find_classes((record.label for record in records), classes)
        records = [record for record in records if record.label in known] or records
    records = sorted(records, key=lambda record: record.split == "test")  # so that each side is a slice, not a copy
    photos = read_photos(records, size, classes)
    training = sum(record.split != "test" for record in records)
    if training in (0, len(records)):
        raise StickerproofError(f"{path}: too few photos for both training and testing; a class needs at least two")
    return Dataset(photos[:training], photos[training:], str(path), split)


def _with_split(records: list[Record]) -> tuple[list[Record], str]:
    """A split that has to be made depends on the data alone, so no command scores on what another was fitted on."""
    if {record.split for record in records} == {"train", "test"}:
        return records, "The data set's own train and test split was used."
    tracks_per_class = Counter(label for label, _ in {(r.label, r.track or r.path) for r in records})
    if max(tracks_per_class.values()) == 1:  # a prefix that a whole class shares is no track
        records = [replace(record, track=None) for record in records]
    labels, tracks = numbered(plain(r.label) for r in records), numbered(r.track or r.path for r in records)
    aside = tracks_aside(labels, tracks, TEST_SHARE, Dice()).tolist()
    how = "whole tracks" if any(record.track for record in records) else "single photos, as the names show no tracks"
    records = [replace(record, split="test" if test else "train") for record, test in zip(records, aside, strict=True)]
    return records, f"The data had no split: a quarter was set aside for testing, by {how}."
