"""Recognise how a data set is laid out, and list its records."""

from collections.abc import Iterator
from pathlib import Path

from stickerproof.data.crops import Crop, Split
from stickerproof.data.images import find_images, is_stray
from stickerproof.data.tables import SPLITS, read_table
from stickerproof.data.tracks import track_in_name
from stickerproof.errors import StickerproofError, listing


def list_crops(path: Path) -> list[Crop]:
    """List a CSV file, LISA, GTSRB (official or Kaggle), or folders named by class."""
    if path.is_file():
        return read_table(path)
    if not path.is_dir():
        raise StickerproofError(f"{path}: no such folder or file")
    entries = {entry.name.casefold(): entry for entry in sorted(path.iterdir()) if not is_stray(entry.name)}
    if "allannotations.csv" in entries:
        return read_table(entries["allannotations.csv"])
    if "final_training" in entries:
        return _official_gtsrb(path, entries["final_training"])
    if "train.csv" in entries and "test.csv" in entries:
        return read_table(entries["train.csv"], "train") + read_table(entries["test.csv"], "test")
    if "labels.csv" in entries:
        return read_table(entries["labels.csv"])
    parts = {folder: SPLITS[name] for name, folder in entries.items() if name in SPLITS and folder.is_dir()}
    # `train` beside `bus` and `car` is a class: a split holds folders of its own.
    if not parts or not all(any(child.is_dir() for child in folder.iterdir()) for folder in parts):
        return _class_folders(path, None)
    if "test" not in parts.values():
        parts = {folder: "test" if folder.name.casefold().startswith("val") else "train" for folder in parts}
    return [record for folder, split in parts.items() for record in _class_folders(folder, split)]


list_records = list_crops


def list_inputs(path: Path, with_tracks: bool = False) -> list[Crop] | Iterator[Crop]:
    """List what `classify` answers for: the rows of a label file, or else images, one at a time."""
    if path.suffix.lower() == ".csv":
        return read_table(path)
    files = map(Path, find_images(path)) if path.is_dir() else iter([path])
    if with_tracks:
        return [Crop(file, None, track_in_name(file, file.parent.name), file.parent.name) for file in files]
    return map(Crop, files)


def is_labelled(path: Path) -> bool:
    """Tell a data set from one image, or a folder of loose ones."""
    if not path.is_dir():
        return path.suffix.lower() == ".csv"
    first = next(find_images(path), None)
    return (path / "labels.csv").is_file() or (first is not None and Path(first).parent != path)


def _official_gtsrb(root: Path, training: Path) -> list[Crop]:
    tables = sorted(training.glob("Images/*/GT-*.csv"))
    if not tables:
        raise StickerproofError(f"{training}: has no Images/<class>/GT-<class>.csv files")
    records = [record for table in tables for record in read_table(table, "train")]
    if (labels := root / "GT-final_test.csv").is_file():
        records += read_table(labels, "test", root / "Final_Test" / "Images")
    return records


def _class_folders(root: Path, split: Split | None) -> list[Crop]:
    folders = [entry for entry in sorted(root.iterdir()) if entry.is_dir() and not is_stray(entry.name)]
    records = [
        Crop(path, None, track_in_name(path, folder.name), folder.name, split)
        for folder in folders
        for path in map(Path, find_images(folder))
    ]
    if not records:
        tables = listing(table.name for table in sorted(root.glob("*.[cC][sS][vV]")))
        hint = f"; to use {tables}, give that file's path" if tables else ""
        raise StickerproofError(f"{root}: has no images in folders named by class, such as stop/1.png{hint}")
    return records
