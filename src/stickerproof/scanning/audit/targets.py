"""Which labelled signs to attack, and what the detector calls them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch

from stickerproof.data.class_names import find_classes, plain
from stickerproof.data.crops import Crop
from stickerproof.data.datasets import Dataset
from stickerproof.data.images import image_size, open_frame
from stickerproof.data.photos import Photos
from stickerproof.errors import StickerproofError
from stickerproof.evaluation.aimed import in_proportion
from stickerproof.progress import track
from stickerproof.scanning.audit.sites import Target
from stickerproof.scanning.detections import UNNAMED
from stickerproof.scanning.detectors import Detector
from stickerproof.scanning.frames import as_pixels

SMALLEST = 8  # pixels across


def choose_targets(photos: Photos, count: int, origin: str) -> tuple[list[Target], list[str]]:
    """Up to `count` signs in order of class and in proportion, each in its nearest frame; and notes on the choice."""
    crops = list(photos.crops or ())
    sides = {row: _side(crop) for row, crop in enumerate(crops) if crop and crop.box}
    if not sides:
        raise StickerproofError(
            f"{origin}: has no boxes, and a detector needs whole frames; give YOLO, COCO, Pascal VOC or GTSDB labels"
        )
    tracks = photos.tracks.tolist()
    nearest = {tracks[row]: row for row in sorted(sides, key=sides.__getitem__)}
    rows = torch.tensor(sorted(row for row in nearest.values() if sides[row] >= SMALLEST), dtype=torch.long)
    if not len(rows):
        raise StickerproofError(f"{origin}: has no sign that is wholly in its frame and {SMALLEST} pixels across")
    chosen = photos[rows]
    chosen = chosen[in_proportion(chosen, count)]
    pairs = zip(chosen.crops or (), chosen.labels.tolist(), strict=True)
    notes = [f"{len(chosen):,} of {len(nearest):,} signs were chosen, with the classes in proportion."]
    if unfit := len(nearest) - len(rows):
        notes.append(f"{unfit:,} were passed over, being cut by the frame's edge or under {SMALLEST} pixels across.")
    return [Target(crop.source, crop.box, label) for crop, label in pairs if crop and crop.box], notes


def _side(crop: Crop) -> float:
    """The box's shorter side; 0 if the frame cuts it, since then the face cannot be placed."""
    assert crop.box
    (left, top, right, bottom), (height, width) = crop.box, image_size(crop.source)
    return min(right - left, bottom - top) if min(left, top, width - right, height - bottom) > 0 else 0


def names_in(data: Dataset) -> dict[str, str]:
    """What the labels call those of the model's classes that are only numbers."""
    photos = data.train + data.test
    pairs = zip(photos.labels.tolist(), photos.crops or (), strict=False)
    names = {photos.classes[label]: str(crop.label) for label, crop in pairs if crop}
    return {own: name for own, name in names.items() if plain(own).isdecimal() and not plain(name).isdecimal()}


def with_own_classes(targets: Sequence[Target], detector: Detector, threshold: float, data: Dataset) -> list[Target]:
    """Match the detector's classes to the labels, by name or by number: whichever its answers on clean signs bear out.

    If neither is right for half of the signs that it finds, the targets stay as they are.
    """
    answers: Counter[tuple[int, int]] = Counter()
    for target in track(targets, "Finding the clean signs", len(targets)):
        (found,) = detector.detect([as_pixels(open_frame(target.file))], threshold)
        answers.update((target.label, int(own)) for own in found.classes[target.among(found.boxes)[:1]])
    if not answers:
        raise StickerproofError(
            f"{detector.file or 'the detector'}: finds none of {len(targets):,} clean signs in {data.origin}; "
            "check --keep, --min-confidence and --detector-pixels, and that the boxes are those of these frames"
        )

    def agreement(own: dict[int, int]) -> int:
        return sum(count for (label, answer), count in answers.items() if own.get(label) == answer)

    own = max(_matchings(detector, data), key=agreement)
    if agreement(own) < answers.total() / 2:
        return list(targets)
    return [replace(target, own_class=own.get(target.label, UNNAMED)) for target in targets]


def _matchings(detector: Detector, data: Dataset) -> Iterator[dict[int, int]]:
    """Ways from the model's classes to the detector's."""
    for names in (data.train.classes, data.aliases):
        named = find_classes(names, detector.names)
        yield {label: named[name] for label, name in enumerate(names) if name in named}
        yield {label: int(plain(name)) for label, name in enumerate(names) if plain(name).isdecimal()}
