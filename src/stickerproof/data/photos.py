"""Labelled photos in memory, at a model's size, and their division by track."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from stickerproof.compute import Dice
from stickerproof.data.images import Size, read_pixels
from stickerproof.data.layouts import list_records
from stickerproof.data.names import check_classes, find_classes, natural_order, plain
from stickerproof.data.records import Record
from stickerproof.errors import StickerproofError, listing
from stickerproof.files import PathLike
from stickerproof.progress import track

TEST_SHARE = 0.25


@dataclass(frozen=True)
class Photos:
    """Photos as bytes (count, 3, height, width), with indices into `classes` and numbered tracks."""

    pixels: Tensor
    labels: Tensor
    tracks: Tensor
    classes: list[str]

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: Tensor | slice) -> "Photos":
        return Photos(self.pixels[index], self.labels[index], self.tracks[index], self.classes)

    def __add__(self, other: "Photos") -> "Photos":
        tracks = torch.cat([self.tracks, other.tracks + self.tracks.max() + 1])
        return Photos(
            torch.cat([self.pixels, other.pixels]), torch.cat([self.labels, other.labels]), tracks, self.classes
        )

    @property
    def images(self) -> Tensor:
        return self.pixels / 255

    @property
    def size(self) -> Size:
        return self.pixels.shape[2], self.pixels.shape[3]

    def to(self, device: torch.device) -> "Photos":
        return Photos(self.pixels.to(device), self.labels.to(device), self.tracks.to(device), self.classes)

    def spread(self, count: int, dice: Dice) -> "Photos":
        """Pick up to `count` photos, taking classes in turn and, within a class, tracks in turn."""
        groups: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        labels, tracks = self.labels.tolist(), self.tracks.tolist()
        for index in dice.permutation(len(self)).tolist():
            groups[labels[index]][tracks[index]].append(index)
        order = _in_turn([_in_turn(list(by_track.values())) for by_track in groups.values()])
        return self[torch.tensor(order[:count], dtype=torch.long)]

    def divide(self, share: float, dice: Dice) -> tuple["Photos", "Photos"]:
        """Set aside about `share` of each class's tracks, never its last; return the rest and those."""
        aside: dict[int, bool] = {}
        present, counts = self.labels.unique(return_counts=True)
        for label in present[counts.argsort(stable=True)]:  # rare classes choose first: tracks can be shared
            tracks = self.tracks[self.labels == label].unique()
            wanted = min(round(share * len(tracks)) or int(share >= TEST_SHARE), len(tracks) - 1)
            wanted -= sum(aside.get(number, False) for number in tracks.tolist())
            undecided = [n for n in tracks[dice.permutation(len(tracks)).to(tracks.device)].tolist() if n not in aside]
            aside |= {number: rank < wanted for rank, number in enumerate(undecided)}
        chosen = torch.tensor([aside[number] for number in self.tracks.tolist()], device=self.labels.device)
        return self[~chosen], self[chosen]


def _in_turn(groups: list[list[int]]) -> list[int]:
    return [index for turn in zip_longest(*groups) for index in turn if index is not None]


@dataclass(frozen=True)
class Dataset:
    """Photos to fit on, photos to score on, and a sentence on how they were divided."""

    train: Photos
    test: Photos
    origin: str
    split: str

    def to(self, device: torch.device) -> "Dataset":
        return replace(self, train=self.train.to(device), test=self.test.to(device))


def read_photos(records: Sequence[Record], size: Size, classes: Sequence[str]) -> Photos:
    """Read every record at `size`. Each label must name one of `classes`."""
    indices = find_classes((record.label for record in records), classes)
    if unknown := {record.label: record.path for record in records if record.label not in indices}:
        raise StickerproofError(
            f"{next(iter(unknown.values()))}: the model has no class {listing(unknown, 5)}; "
            f"its classes are: {listing(classes)}"
        )
    pixels = [read_pixels(r.path, size, r.box)[0] for r in track(records, "Reading photos", len(records))]
    numbers: dict[object, int] = {}
    tracks = [numbers.setdefault(record.track or record.path, len(numbers)) for record in records]
    return Photos(
        torch.from_numpy(np.stack(pixels)).permute(0, 3, 1, 2).contiguous(),
        torch.tensor([indices[record.label] for record in records]),
        torch.tensor(tracks),
        list(classes),
    )


def read_dataset(path: PathLike, size: Size, classes: Sequence[str] | None = None, known_only: bool = False) -> Dataset:
    """Read a data set in any supported layout. Without `classes`, its own labels are the classes.

    A split that has to be made depends on the data alone, so that no command ever scores on
    photos that another was fitted on. `known_only` passes over labels that `classes` lacks.
    """
    records = list_records(Path(path))
    if classes is None:
        spellings = {plain(label): label for label in sorted({record.label for record in records}, reverse=True)}
        names = (key if key.isdecimal() else label for key, label in spellings.items())
        classes = check_classes(natural_order(names), path)
    if known_only:
        known = find_classes((record.label for record in records), classes)
        records = [record for record in records if record.label in known] or records
    tracks_per_class = Counter(label for label, _ in {(r.label, r.track or r.path) for r in records})
    if max(tracks_per_class.values()) == 1:  # a prefix that a whole class shares is no track
        records = [replace(record, track=None) for record in records]
    photos = read_photos(records, size, classes)
    tracked = any(record.track for record in records)
    if {record.split for record in records} == {"train", "test"}:
        is_test = torch.tensor([record.split == "test" for record in records])
        return Dataset(
            photos[~is_test], photos[is_test], str(path), "The data set's own train and test split was used."
        )
    train, test = photos.divide(TEST_SHARE, Dice())
    if not len(test):
        raise StickerproofError(f"{path}: too few photos to set any aside for testing; a class needs at least two")
    how = "whole tracks" if tracked else "single photos, as the names show no tracks"
    return Dataset(train, test, str(path), f"The data had no split: a quarter was set aside for testing, by {how}.")
