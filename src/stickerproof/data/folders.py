"""What a folder holds, and what its name says."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from stickerproof.data.crops import Split
from stickerproof.data.images import find_images, is_image, is_stray
from stickerproof.errors import errors_about
from stickerproof.files import RUN_MARKER

SPLITS: dict[str, Split] = {
    **dict.fromkeys(("train", "training", "trainval", "trainset", "trainingset"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "dev", "eval", "evaluation", "valset"), "val"),
    **dict.fromkeys(("test", "testing", "testset", "holdout"), "test"),
}
# Names that say only "pictures are here".
GENERIC = frozenset("images image imgs img photos pictures pics frames crops jpegimages jpg png data dataset".split())
_GLUED = re.compile(r"s?(data|dataset|daten|images|imgs|split)$")  # as in "traindata"


class Folder:
    """A folder's entries in name order, without strays and our own output folders."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with errors_about(path, "cannot list the folder"), os.scandir(path) as found:
            entries = sorted((entry.name, entry.is_dir()) for entry in found if not is_stray(entry.name))
        self.images = [name for name, is_folder in entries if not is_folder and is_image(name)]
        self.files = {name.casefold(): name for name, is_folder in entries if not is_folder and not is_image(name)}
        folders = (path / name for name, is_folder in entries if is_folder and os.access(path / name, os.R_OK))
        self.folders = [folder for folder in folders if not os.path.exists(folder / RUN_MARKER)]

    @cached_property
    def children(self) -> list[Folder]:
        """The folders within that hold images at any depth."""
        inner = (Folder(folder) for folder in self.folders if not self._leads_back(folder))
        return [folder for folder in inner if next(folder.all_images(), None)]

    def all_images(self) -> Iterator[Path]:
        """The images at any depth, in name order."""
        return map(Path, find_images(self.path)) if self.folders else map(self.path.joinpath, self.images)

    def file(self, *names: str) -> Path | None:
        """The first of these files that is here, in any case."""
        return next((self.path / self.files[name] for name in names if name in self.files), None)

    def folder(self, *names: str) -> Path | None:
        """The first of these folders that is here, in any case."""
        return next((folder for name in names for folder in self.folders if folder.name.casefold() == name), None)

    def ending(self, *suffixes: str) -> list[Path]:
        """The files with one of these suffixes."""
        return [self.path / name for key, name in self.files.items() if key.endswith(suffixes)]

    def _leads_back(self, folder: Path) -> bool:
        return folder.is_symlink() and self.path.resolve().is_relative_to(folder.resolve())


def words_in(name: str) -> list[str]:
    """The words of a file's name, in lower case."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def split_in(name: str) -> Split | None:
    """The split that a word of a name stands for.

    >>> [split_in(name) for name in ("Final_Test", "instances_val2017", "SignsTraining", "latest", "train_test")]
    ['test', 'val', 'train', None, None]
    """
    splits = {SPLITS[word] for word in (_GLUED.sub("", word) for word in words_in(name)) if word in SPLITS}
    return splits.pop() if len(splits) == 1 else None


def home_of(names: Sequence[str], places: Iterable[Path]) -> Path:
    """Of the folders that a label file's paths may start from, the first that has the most of its images."""
    sample = names[:: len(names) // 20 + 1]
    return max(places, key=lambda place: sum(os.path.isfile(place / name) for name in sample))
