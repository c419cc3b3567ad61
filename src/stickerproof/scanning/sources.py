"""Where frames come from: videos, stills, sequences of stills, and frames in memory."""

import glob
import os
from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from stickerproof.data import images
from stickerproof.data.class_names import natural_key
from stickerproof.errors import StickerproofError, UsageError
from stickerproof.files import RUN_MARKER, PathLike
from stickerproof.progress import track
from stickerproof.scanning import video
from stickerproof.scanning.frames import Frame, as_pixels

SUFFIXES = images.SUFFIXES | video.SUFFIXES
ASSUMED_FPS = 15


@dataclass(frozen=True)
class Video:
    name: str
    path: Path

    @property
    def files(self) -> Sequence[Path]:
        return [self.path]

    def length(self) -> int:
        return video.count_frames(self.path)

    def frames(self) -> Iterator[Frame]:
        return video.read_video(self.path)


@dataclass(frozen=True)
class Stills:
    """Image files that follow one another. A lone still is a sequence of one."""

    name: str
    files: Sequence[Path]
    fps: float | None

    def length(self) -> int:
        return len(self.files)

    def frames(self) -> Iterator[Frame]:
        """A file that cannot be read spoils no other, so its error waits until the end."""
        errors = []
        for index, file in enumerate(self.files):
            try:
                image = images.open_frame(file)
            except StickerproofError as error:
                errors.append(error)
            else:
                yield Frame(index, index / (self.fps or ASSUMED_FPS), partial(np.array, image), bool(self.fps))
        if errors:
            raise StickerproofError(f"{errors[0]}" + f" (and {len(errors) - 1} more frames)" * (len(errors) > 1))


@dataclass(frozen=True)
class Feed:
    """Frames from Python, each alone or as a pair of its time in seconds and the frame."""

    items: Iterable[Any]
    fps: float | None
    name: str = "frames"
    files: Sequence[Path] = ()

    def length(self) -> int:
        return len(self.items) if isinstance(self.items, Sized) else 0

    def frames(self) -> Iterator[Frame]:
        start, latest = None, -np.inf
        for index, item in enumerate(self.items):
            is_pair = isinstance(item, tuple) and len(item) == 2
            time, frame = item if is_pair else (index / (self.fps or ASSUMED_FPS), item)
            if isinstance(time, bool) or not isinstance(time, Real) or not float(time) >= latest:
                raise StickerproofError(f"frame {index}: its time must be seconds that never go back, not {time!r:.40}")
            start, latest = float(time) if start is None else start, float(time)
            yield Frame(index, latest - start, partial(as_pixels, frame), is_pair or bool(self.fps))


type Source = Video | Stills | Feed


class DamagedSource(StickerproofError):
    """A source could not be read to its end. Unlike a fault of the detector, that says nothing of the next one."""


def is_still(source: Source) -> bool:
    return isinstance(source, Stills) and len(source.files) == 1


def with_progress(source: Source, doing: str) -> Iterator[Frame]:
    """The frames of a source, counted on any display of progress."""
    try:
        frames = source.frames()
        yield from frames if is_still(source) else track(frames, f"{doing} {Path(source.name).name}", source.length())
    except StickerproofError as error:
        raise DamagedSource(str(error)) from None


def find_sources(paths: Iterable[PathLike], sequence: bool, fps: float | None) -> list[Source]:
    """List the videos and images at and under `paths`. With `sequence`, the images of each folder are one source."""
    files = {file.resolve(): file for path in paths for file in _files_at(path)}
    if not files:
        raise UsageError("there is nothing to scan: give a video, an image or a folder")
    groups: dict[Path, list[Path]] = {}
    for file in files.values():
        groups.setdefault(file.parent if sequence and not _is_video(file) else file, []).append(file)
    return [
        Video(str(name), name.absolute())
        if _is_video(group[0])
        else Stills(
            str(name), [file.absolute() for file in sorted(group, key=lambda file: natural_key(file.name))], fps
        )
        for name, group in groups.items()
    ]


def _is_video(file: Path) -> bool:
    return file.suffix.lower() in video.SUFFIXES or file.suffix.lower() not in images.SUFFIXES


def _files_at(given: PathLike) -> list[Path]:
    path = Path(given)
    if os.path.isfile(path):
        return [path]
    if not os.path.isdir(path):
        raise StickerproofError(f"{given}: is not a file or a folder on this machine")
    files = [
        path / file for file in map(Path, glob.iglob("**/*.*", root_dir=path, recursive=True)) if _is_wanted(path, file)
    ]
    if not files:
        raise StickerproofError(f"{given}: has no videos or images")
    return sorted(files, key=lambda file: natural_key(str(file)))


def _is_wanted(folder: Path, file: Path) -> bool:
    """A video or an image that is neither a stray nor among our own outputs."""
    if file.suffix.lower() not in SUFFIXES or any(map(images.is_stray, file.parts)) or not (folder / file).is_file():
        return False
    return not any((folder / parent / RUN_MARKER).exists() for parent in file.parents[:-1])
