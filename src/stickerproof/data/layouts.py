"""Recognise how a data set is laid out, and list its crops."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from stickerproof.data.archives import are_archives, share_names
from stickerproof.data.class_names import plain
from stickerproof.data.crops import Crop, Split
from stickerproof.data.folders import GENERIC, SPLITS, Folder, split_in, words_in
from stickerproof.data.label_files import (
    boxes_in,
    gtsrb_test,
    photos_in,
    read_label_file,
    table_beside,
    tables_in,
    with_names,
)
from stickerproof.data.labels import find_names
from stickerproof.data.tables import read_table
from stickerproof.data.tracks import with_tracks
from stickerproof.errors import StickerproofError, listing

UNLABELLED = {"unlabelled", "unlabeled", "unsorted"}


def list_crops(path: Path, classes: Sequence[str] = ()) -> list[Crop]:
    """List the labelled crops of a label file or a folder, with their tracks and the data set's own split."""
    return Survey(classes).crops_in(path)


@dataclass
class Survey:
    """A walk down a data set. A model's `classes` help to tell which folders are classes; `notes` say what is left."""

    classes: Sequence[str] = ()
    notes: list[str] = field(default_factory=list)

    def crops_in(self, path: Path) -> list[Crop]:
        if not path.exists():
            raise StickerproofError(f"{path}: no such folder or file")
        crops = self._folder(Folder(path)) if path.is_dir() else read_label_file(path)
        labelled = [crop for crop in crops if crop.label is not None]
        if crops and not labelled:
            raise StickerproofError(f"{path}: has no labels; add a column with the heading 'label'")
        if not crops:
            found = (file for pattern in ("*.csv", "*.json", "*/*.json", "*/*.xml") for file in path.glob(pattern))
            files = listing(sorted(file.relative_to(path).as_posix() for file in found))
            hint = f"; to use {files}, or to see what is wrong with it, give that file's path" if files else ""
            raise StickerproofError(f"{path}: has no images in folders named by class, such as stop/1.png{hint}")
        if len(labelled) < len(crops):
            self.notes.append(f"{len(crops) - len(labelled):,} rows without labels were passed over.")
        return with_tracks(_train_or_test(labelled))

    def _folder(self, folder: Folder) -> list[Crop]:
        if crops := boxes_in(folder) or tables_in(folder):
            return crops
        if parts := self._parts(folder):
            crops = []
            for child in (child for child in folder.children if child not in dict(parts)):
                if _is_class_beside(child, parts):
                    crops += [replace(crop, split="train") for crop in _class_folder(child)]
                else:
                    self.notes.append(f"{child.path} was passed over.")
            for part, split in parts:
                if not (own := self._folder(part) or table_beside(part, folder)):
                    self.notes.append(f"{part.path} has no labels, and was passed over.")
                crops += [crop if crop.split or not split else replace(crop, split=split) for crop in own]
        elif folder.children and not self._are_unsorted(folder):
            crops = [crop for child in self._class_folders(folder) for crop in _class_folder(child)]
        else:
            return _loose(folder)
        return with_names(crops, folder, rename=True)

    def _parts(self, folder: Folder) -> list[tuple[Folder, Split | None]]:
        """The splits or archives that a folder holds, if it does not hold classes."""
        children, splits = folder.children, _splits_among(folder.children)
        parts: list[tuple[Folder, Split | None]] = list(splits.items())
        if any(_is_class_beside(child, parts) for child in children if child not in splits):
            return parts
        if find_names((child.path.name for child in children if child not in splits), self.classes):
            return []
        if len(set(splits.values())) > 1:
            return parts
        nested = [child for child in children if child.children]
        if splits and len(nested) == len(children) == 2 and share_names(nested):  # DATA/<class> and TEST/<class>
            other: Split = "test" if "train" in splits.values() else "train"
            return [(child, splits.get(child, other)) for child in children]
        children = [child for child in children if not _are_masks(child, children)]
        nested = [child for child in nested if child in children]
        if len(children) == 1:
            is_wrapper = bool(nested or splits or boxes_in(children[0]) or tables_in(children[0]))
        elif len(nested) == 1:  # the others are loose images, unless all are classes and one has clips
            is_wrapper = bool(splits) or any(plain(child.path.name) in GENERIC for child in children)
        else:
            is_wrapper = bool(nested) and are_archives(folder, nested, self.classes)
        return [(child, splits.get(child)) for child in children] if is_wrapper else []

    def _are_unsorted(self, folder: Folder) -> bool:
        """Whether the only folders are such as `images/`, `train/` and `unlabelled/`."""
        names = [child.path.name for child in folder.children]
        return all(plain(name) in {*GENERIC, *SPLITS, *UNLABELLED} for name in names) and not find_names(
            names, self.classes
        )

    def _class_folders(self, folder: Folder) -> list[Folder]:
        """All but a `test/` or `unlabelled/` among the classes. A `train/` there may be of trains."""
        others = {*SPLITS, *UNLABELLED} - {"train"}
        known = find_names((child.path.name for child in folder.children), self.classes)
        left = [child for child in folder.children if plain(child.path.name) in others and child.path.name not in known]
        self.notes += [f"{child.path} has no labels, and was passed over." for child in left]
        return [child for child in folder.children if child not in left]


def _splits_among(children: list[Folder]) -> dict[Folder, Split]:
    """The folders that are named for a split. "Train station" and "test track" among other classes are not."""
    named = {child: split for child in children if (split := split_in(child.path.name))}
    others = {tuple(word for word in words_in(child.path.name) if word not in SPLITS) for child in named}
    is_all = len(named) == len(children) and all(child.children for child in named)
    if is_all or (len(others) == 1 and len(set(named.values())) > 1):
        return named
    return {child: split for child, split in named.items() if re.sub(r"\d", "", plain(child.path.name)) in SPLITS}


def _is_class_beside(child: Folder, parts: list[tuple[Folder, Split | None]]) -> bool:
    """Whether this is `stop/` beside `test/stop/`, with no folder for training."""
    names = {plain(inner.path.name) for part, split in parts if split for inner in part.children}
    return plain(child.path.name) in names - GENERIC and all(split != "train" for _, split in parts)


def _are_masks(child: Folder, siblings: list[Folder]) -> bool:
    """Whether this is `masks/` beside `photos/`, as `attack` and segmentation data sets have it."""
    return plain(child.path.name) == "masks" and any(plain(other.path.name) in GENERIC for other in siblings)


def _class_folder(folder: Folder) -> list[Crop]:
    """A class's images at any depth, with the boxes that GTSRB keeps beside them."""
    label = folder.path.name
    table = folder.file(f"gt-{label}.csv".casefold())
    rows = read_table(table, images=folder.path) if table else []
    listed = {crop.source: crop if crop.label else replace(crop, label=label) for crop in rows}
    splits = {inner.name: SPLITS.get(inner.name.casefold()) for inner in folder.folders}  # as in stop/train/1.png
    depth = len(folder.path.parts)
    sources = folder.all_images()
    return [listed.get(file) or Crop(file, None, None, label, splits.get(file.parts[depth])) for file in sources]


def _loose(folder: Folder) -> list[Crop]:
    """Images that no folder sorts by class, if a table labels them."""
    inner = folder.children[0] if folder.children else folder
    if any(name.endswith(".ppm") for name in inner.images[:1]) and (crops := gtsrb_test(inner.path)):
        return crops
    tables = folder.ending(".csv")
    return photos_in(tables[0], must=True) if len(tables) == 1 else []


def _train_or_test(crops: list[Crop]) -> list[Crop]:
    """Validation photos are for testing where no others are, and else for training, as are those of no split."""
    present = {crop.split for crop in crops}
    tested = "test" if "test" in present else "val"
    if len(present) == 1 or tested not in present:
        return crops
    sides: dict[Split | None, Split] = {split: "test" if split == tested else "train" for split in present}
    return [crop if crop.split == sides[crop.split] else replace(crop, split=sides[crop.split]) for crop in crops]
