"""Choose which pairs of classes to attack, as (pairs, 2) sources and targets."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest

import torch
from torch import Tensor

from stickerproof.attacks.goals import UNTARGETED
from stickerproof.compute import Dice
from stickerproof.data.class_names import find_classes
from stickerproof.data.photos import Photos
from stickerproof.errors import StickerproofError, UsageError, listing
from stickerproof.models.classifier import Classifier

PAPER_SOURCES = ("pedestrianCrossing", "stop", "yield", "signalAhead", "speedLimit25", "speedLimit45")


def class_indices(names: Sequence[str], classes: list[str]) -> list[int]:
    found = find_classes(names, classes)
    if unknown := [name for name in names if name not in found]:
        raise UsageError(f"unknown class {listing(unknown)}; choose from: {listing(classes)}")
    return sorted(set(found.values()))


@dataclass(frozen=True)
class Pairs:
    """Every source with every other target. They are listed only when few, since they grow with the square."""

    sources: Tensor
    targets: Tensor

    @staticmethod
    def named(photos: Photos, sources: Sequence[str], targets: Sequence[str], untargeted: bool = False) -> Pairs:
        """Classes that are not named are those that have photos."""
        present = photos.labels.unique().tolist()
        starts, ends = class_indices(sources, photos.classes), class_indices(targets, photos.classes)
        if absent := [photos.classes[index] for index in starts if index not in present]:
            raise StickerproofError(f"there are no training photos of {listing(absent)} to fit an attack on")
        if untargeted and targets:
            raise UsageError("an untargeted attack takes no target")
        # One class alone, as in a folder of stop signs, is attacked towards all that the model knows.
        usual = present if len(present) > 1 else list(range(len(photos.classes)))
        pairs = Pairs(
            *map(photos.labels.new_tensor, (starts or present, [UNTARGETED] if untargeted else ends or usual))
        )
        if not len(pairs):
            raise UsageError("the source and the target must be different classes")
        return pairs

    def __len__(self) -> int:
        return len(self.sources) * len(self.targets) - int(torch.isin(self.sources, self.targets).sum())

    def only_from(self, sources: Tensor) -> Pairs:
        return Pairs(self.sources[torch.isin(self.sources, sources)], self.targets)

    def every(self) -> Tensor:
        pairs = torch.cartesian_prod(self.sources, self.targets)
        return pairs[pairs[:, 0] != pairs[:, 1]]

    def sample(self, most: int, dice: Dice) -> Tensor:
        """At most `most` pairs, spread evenly over the sources."""
        if len(self) <= most:
            return self.every()
        sources = self.sources[dice.permutation(len(self.sources))[: most + 1]].tolist()
        shuffled = [self.targets[dice.permutation(len(self.targets))[: most + 1]].tolist() for _ in sources]
        own = [[(source, one) for one in some if one != source] for source, some in zip(sources, shuffled, strict=True)]
        in_turn = (pair for turn in zip_longest(*own) for pair in turn if pair)
        return self.sources.new_tensor(sorted(islice(in_turn, most)))

    @torch.no_grad()
    def likeliest(self, model: Classifier, photos: Photos, most: int) -> Tensor:
        """The `most` pairs whose source the model most nearly takes for the target."""
        if len(self) <= most:
            return self.every()
        nearest = []
        for source in self.sources.tolist():
            others = self.targets[self.targets != source]
            top = photos[photos.labels == source].through(model).mean(0)[others].topk(min(most, len(others)))
            nearest += [
                (value, source, one)
                for value, one in zip(top.values.tolist(), others[top.indices].tolist(), strict=True)
            ]
            nearest = sorted(nearest, reverse=True)[:most]
        return self.sources.new_tensor(sorted(pair[1:] for pair in nearest))
