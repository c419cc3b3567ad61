"""Read a data set at a model's size, divided into training and test photos."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch

from stickerproof.data.copies import without_copies
from stickerproof.data.crops import Crop, Crops, MarginLike, describe_margin, parse_margin
from stickerproof.data.faces import Faces, faces_of, is_gtsrb
from stickerproof.data.images import LARGEST_SMALL, Size, is_large
from stickerproof.data.labels import classes_of, find_labels, match_labels
from stickerproof.data.layouts import Survey
from stickerproof.data.photos import Photos, numbered
from stickerproof.data.readers import read_all
from stickerproof.data.splits import with_split
from stickerproof.data.tracks import in_frame_order
from stickerproof.errors import StickerproofError, listing
from stickerproof.files import PathLike
from stickerproof.progress import tell


@dataclass(frozen=True)
class Dataset:
    """Photos to fit on, photos to score on, and a sentence on how they were divided.

    `margin` was added around each box, and is None if there are no boxes; `margin_reason` is empty if nobody chose it.
    `fill` is the share of a typical photo's height and width that its box then takes.
    """

    train: Photos
    test: Photos
    origin: str
    split: str
    margin: float | None = None
    margin_reason: str = ""
    fill: tuple[float, float] = (1.0, 1.0)
    aliases: tuple[str, ...] = field(default=(), repr=False)  # each class's other name in the data

    @property
    def summary(self) -> list[str]:
        """What was understood, in a few lines."""
        classes = self.train.classes
        present = [classes[label] for label in torch.cat([self.train.labels, self.test.labels]).unique().tolist()]
        lines = [
            f"{self.origin}: {len(present):,} class{'es' * (len(present) != 1)} ({listing(present, 6)}); "
            f"{_count(self.train, 'training')}, {_count(self.test, 'test')}.",
            self.split,
        ]
        if self.margin is not None:
            lines.append(f"Photos are {describe_margin(self.margin)}{self.margin_reason}.")
        return lines

    @property
    def paths(self) -> list[Path]:
        """All that no output may touch: what was given and, as a label file can point anywhere, its photos' folders.

        Photos that lie beside the label file or above it count singly, so that an output folder can lie there too.
        """
        origin = Path(self.origin)
        files = {crop.source for photos in (self.train, self.test) for crop in photos.crops or () if crop}
        folders = {file.parent for file in files}
        folders |= {above for above, classes in Counter(folder.parent for folder in folders).items() if classes > 1}
        folders = {folder for folder in folders if not origin.resolve().is_relative_to(folder.resolve())}
        return [origin, *folders, *(file for file in files if file.parent not in folders)]

    def to(self, device: torch.device) -> Dataset:
        return replace(self, train=self.train.to(device), test=self.test.to(device))

    def at(self, size: Size) -> Dataset:
        """The same photos at another size; see `Photos.at`. Training photos that were `lightened` stay so."""
        if tuple(size) == self.test.size:
            return self
        return replace(self, train=self.train.at(size), test=self.test.at(size))

    def with_margin(self, margin: float, reason: str) -> Dataset:
        """The same photos, cut from their frames with another margin."""
        if self.margin is None:
            return self
        if margin == self.margin:
            return replace(self, margin_reason=reason)
        train, fill = _read_again(self.train, margin)
        test, _ = _read_again(self.test, margin)
        return replace(self, train=train, test=test, margin=margin, margin_reason=reason, fill=fill)

    def lightened(self) -> Dataset:
        """Hold large training photos small, where `at` can read each from its file again."""
        if not is_large(self.train.size) or not all(self.train.crops or [None]):
            return self
        test = replace(self.test, pixels=self.test.pixels.clone())  # a view would keep the training photos alive
        return replace(self, train=self.train.resized(LARGEST_SMALL), test=test)

    def faces(self, face: PathLike | None = None) -> Faces:
        """Each class's face within these photos, as `faces_of` gives it but shrunk by the margin."""
        names = self.aliases if is_gtsrb(self.aliases) else self.train.classes
        return faces_of(names, face, self.train.labels.device, self.fill)


def read_dataset(
    path: PathLike,
    size: Size,
    classes: Sequence[str] | None = None,
    known_only: bool = False,
    margin: MarginLike | None = None,
) -> Dataset:
    """Read a data set in any supported layout, and say what was understood.

    Without `classes`, its own labels are the classes; `known_only` passes over labels that `classes` lacks.
    `margin` is the share of a box to add on each side, or "whole".
    """
    data = read_silently(path, size, classes, known_only, margin)
    for line in data.summary:
        tell(line)
    return data


def read_silently(
    path: PathLike, size: Size, classes: Sequence[str] | None, known_only: bool, margin: MarginLike | None
) -> Dataset:
    """`read_dataset`, for a caller that has more to settle before it speaks."""
    share = 0.0 if margin is None else parse_margin(margin)
    survey = Survey(classes or ())
    crops, split = with_split(survey.crops_in(Path(path)), path)
    if classes is None:
        classes = classes_of(crops, path)
    matching = find_labels(crops, classes)
    notes = [split, *survey.notes, matching.note]
    if known_only and 0 < len(known := [crop for crop in crops if crop.label in matching.indices]) < len(crops):
        notes.append(f"{len(crops) - len(known):,} photos of classes that the model lacks were passed over.")
        crops = known
    train, test = (in_frame_order([crop for crop in crops if crop.split == side]) for side in ("train", "test"))
    photos, fill = _read(train + test, size, classes, share)
    if not train or not test:
        raise StickerproofError(f"{path}: too few photos for both training and testing; a class needs at least two")
    testing = photos[len(train) :]
    training, remarks = without_copies(photos[: len(train)], testing)
    notes += remarks
    numbers = {matching.indices[str(crop.label)]: crop.alias for crop in crops if crop.alias}
    aliases = tuple(numbers.get(label, name) for label, name in enumerate(classes)) if numbers else ()
    data = Dataset(training, testing, str(path), " ".join(filter(None, notes)), aliases=aliases)
    if any(crop.box for crop in crops):
        return replace(data, margin=share, margin_reason="" if margin is None else ", as asked", fill=fill)
    return data


def read_photos(crops: Sequence[Crop], size: Size, classes: Sequence[str], margin: float | None = None) -> Photos:
    """Read labelled crops at `size`, with no split."""
    return _read(in_frame_order(crops), size, classes, margin or 0.0)[0]


def _read(
    crops: Sequence[Crop], size: Size, classes: Sequence[str], margin: float
) -> tuple[Photos, tuple[float, float]]:
    labels = torch.tensor(match_labels(crops, classes))
    crops = [replace(crop, margin=margin) if crop.box and crop.margin != margin else crop for crop in crops]
    pixels, fills = map(torch.from_numpy, read_all(crops, size))
    height, width = fills.median(0).values.tolist()
    return Photos(pixels, labels, numbered(c.sign for c in crops), list(classes), Crops.of(crops)), (height, width)


def _read_again(photos: Photos, margin: float) -> tuple[Photos, tuple[float, float]]:
    crops = [replace(crop, margin=margin) for crop in photos.crops or () if crop]
    if len(crops) != len(photos):
        raise StickerproofError("these photos are not all from files, so their margin cannot change")
    pixels, fills = map(torch.from_numpy, read_all(crops, photos.size))
    height, width = fills.median(0).values.tolist()
    return replace(photos, pixels=pixels.to(photos.pixels.device), crops=Crops.of(crops)), (height, width)


def _count(photos: Photos, side: str) -> str:
    tracks = len(photos.tracks.unique())
    return f"{len(photos):,} {side} photos" + f" in {tracks:,} track{'s' * (tracks != 1)}" * (tracks < len(photos))
