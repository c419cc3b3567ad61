"""Labelled photos in memory, and ways to pick among them by class and track."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import zip_longest

import numpy as np
import torch
from torch import Tensor

from stickerproof.compute import Dice, in_chunks
from stickerproof.data.crops import Crops
from stickerproof.data.images import Size
from stickerproof.data.readers import read_all
from stickerproof.data.tensors import resize, to_bytes

TEST_SHARE = 0.25


@dataclass(frozen=True)
class Photos:
    """Photos as bytes (count, 3, height, width), with indices into `classes` and numbered tracks.

    A track is one sign, and as read its photos are in frame order. `crops` says where each came from; renders have
    none, and whoever paints on `pixels` must drop them.
    """

    pixels: Tensor
    labels: Tensor
    tracks: Tensor
    classes: list[str]
    crops: Crops | None = field(default=None, repr=False)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: Tensor | slice) -> Photos:
        rows = index.cpu().numpy() if isinstance(index, Tensor) else index
        crops = None if self.crops is None else Crops(self.crops.rows[rows])
        return Photos(self.pixels[index], self.labels[index], self.tracks[index], self.classes, crops)

    def __add__(self, other: Photos) -> Photos:
        tracks = torch.cat([self.tracks, other.tracks + self.tracks.max() + 1])
        crops = None
        if self.crops or other.crops:
            crops = Crops(np.concatenate([(part.crops or Crops.of([None] * len(part))).rows for part in (self, other)]))
        return Photos(
            torch.cat([self.pixels, other.pixels]), torch.cat([self.labels, other.labels]), tracks, self.classes, crops
        )

    @property
    def images(self) -> Tensor:
        return self.pixels / 255

    @property
    def size(self) -> Size:
        return self.pixels.shape[2], self.pixels.shape[3]

    def to(self, device: torch.device) -> Photos:
        return Photos(self.pixels.to(device), self.labels.to(device), self.tracks.to(device), self.classes, self.crops)

    def at(self, size: Size) -> Photos:
        """The same photos at another size: read again from their files, so that no detail is lost, or else resized."""
        if tuple(size) == self.size:
            return self
        filed = {row: crop for row, crop in enumerate(self.crops or ()) if crop}
        if not filed:
            return self.resized(size)
        pixels = torch.from_numpy(read_all(list(filed.values()), size)[0]).to(self.pixels.device)
        if len(filed) == len(self):
            return replace(self, pixels=pixels)
        mixed = self.resized(size)
        mixed.pixels[list(filed)] = pixels
        return mixed

    def resized(self, size: Size) -> Photos:
        return replace(self, pixels=in_chunks(lambda pixels: to_bytes(resize(pixels / 255, size)), self.pixels))

    def through(self, function: Callable[[Tensor], Tensor]) -> Tensor:
        """`function(self.images)`, without ever holding them all as floats."""
        return in_chunks(lambda pixels: function(pixels / 255), self.pixels)

    def spread(self, count: int, dice: Dice) -> Photos:
        """Pick up to `count` photos, taking classes in turn and, within a class, tracks in turn."""
        groups: dict[int, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        labels, tracks = self.labels.tolist(), self.tracks.tolist()
        for index in dice.permutation(len(self)).tolist():
            groups[labels[index]][tracks[index]].append(index)
        order = _in_turn([_in_turn(list(by_track.values())) for by_track in groups.values()])
        return self[torch.tensor(order[:count], dtype=torch.long)]

    def divide(self, share: float, dice: Dice) -> tuple[Photos, Photos]:
        """Set aside about `share` of each class's tracks, never its last; return the rest and those."""
        aside = tracks_aside(self.labels.cpu(), self.tracks.cpu(), share, dice).to(self.labels.device)
        return self[~aside], self[aside]


def tracks_aside(labels: Tensor, tracks: Tensor, share: float, dice: Dice) -> Tensor:
    """Mark the photos of about `share` of each class's tracks. Classes round up or down so that the total is right."""
    aside: dict[int, bool] = {}
    owed = 0.0
    counts = labels.unique(return_counts=True)[1]
    by_class = tracks[labels.argsort(stable=True)].split(counts.tolist())
    for place in counts.argsort(stable=True).tolist():  # rare classes choose first: tracks can be shared
        own = by_class[place].unique()
        shuffled = own[dice.permutation(len(own)).cpu()].tolist()
        due = share * len(own)
        wanted = min(max(round(due + owed), int(due), int(share >= TEST_SHARE)), math.ceil(due), len(own) - 1)
        owed += due - wanted
        wanted -= sum(aside.get(number, False) for number in shuffled)
        aside |= {number: rank < wanted for rank, number in enumerate(n for n in shuffled if n not in aside)}
    return torch.tensor([aside[number] for number in tracks.tolist()])


def numbered(keys: Iterable[object]) -> Tensor:
    """Number the distinct keys in order of first appearance."""
    numbers: dict[object, int] = {}
    return torch.tensor([numbers.setdefault(key, len(numbers)) for key in keys], dtype=torch.long)


def _in_turn(groups: list[list[int]]) -> list[int]:
    return [index for turn in zip_longest(*groups) for index in turn if index is not None]
