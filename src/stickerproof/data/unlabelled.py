"""List what `classify` answers for, which needs no labels."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from stickerproof.data.crops import Crop
from stickerproof.data.folders import Folder, split_in
from stickerproof.data.images import find_images
from stickerproof.data.label_files import boxes_in, is_label_file, read_label_file
from stickerproof.data.labels import find_names
from stickerproof.data.tracks import CLIP_NAME, with_tracks


def listed_in(path: Path) -> list[Crop]:
    """The rows of a label file, or the boxes of a detector's data set; nothing for plain images."""
    if is_label_file(path):
        return with_tracks(read_label_file(path, guesses=False))
    if not os.access(path, os.R_OK | os.X_OK) or not path.is_dir():
        return []
    folder = Folder(path)
    splits = (inner for inner in folder.folders if split_in(inner.name))
    crops = boxes_in(folder) or [crop for inner in splits for crop in boxes_in(Folder(inner))]
    return with_tracks(crops)


def images_in(path: Path) -> Iterator[Crop]:
    """An image, or those under a folder, one at a time."""
    return map(Crop, map(Path, find_images(path)) if path.is_dir() else [path])


def as_tracks(crops: Sequence[Crop], classes: Sequence[str]) -> list[Crop]:
    """Find the tracks among plain images as in a data set, where each class has its folder."""
    folders = {crop.source.parent for crop in crops}
    known = find_names((name for folder in folders for name in folder.parts[-3:]), classes)
    labels = {folder: _class_folder(folder, known) for folder in folders}
    tracked = with_tracks([replace(crop, label=labels[crop.source.parent]) for crop in crops])
    # Two folders can each have a clip1_frame1.png.
    return [replace(crop, label=str(crop.source.parent)) for crop in tracked]


def _class_folder(folder: Path, known: dict[str, int]) -> str:
    """The nearest folder that names a class; else its own, unless that is a clip's."""
    guess = folder.parent.name if CLIP_NAME.fullmatch(folder.name) else folder.name
    return next((name for name in folder.parts[:-4:-1] if name in known and not name.isdecimal()), guess)
