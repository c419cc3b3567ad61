"""Which photos are frames of one physical sign."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise, takewhile
from pathlib import Path
from statistics import median
from typing import NamedTuple

from stickerproof.data.class_names import natural_key, plain
from stickerproof.data.crops import Crop
from stickerproof.data.folders import GENERIC, split_in

LONGEST_GAP = 10  # labelled frames for which a sign may be hidden
CLIP_NAME = re.compile(r"(?i).*(clip|track|video|vid|seq|sequence|drive|run|take|scene|shot)[\W_]*(\d+|[a-z]$).*")
_FRAME_NAME = re.compile(r"(.+?)[_ -](image|frame|img|f)?[_-]?\d+(?:_[a-z])?", re.IGNORECASE)
_FRAME_NUMBER = re.compile(r"frame[_-]?(\d{1,12})", re.IGNORECASE)
_CLASS_NUMBER = re.compile(r"(class|label|cat|c)?[_-]?\d{1,3}", re.IGNORECASE)
_GTSRB_NAME = re.compile(r"\d{5}_\d{5}(_\d{5})?")
_DATE_AND_TIME = re.compile(r"(19|20)\d{6}[_-]\d{6,9}$")
_ROBOFLOW = re.compile(r"(.+?)(?:_(?:jpe?g|png|bmp|ppm|webp))?\.rf\.\w+", re.IGNORECASE)


class Guess(NamedTuple):
    """A track that a path suggests. One that is not `sure` may be a mere prefix, such as the class's number."""

    track: str
    sure: bool


def with_tracks(crops: Sequence[Crop]) -> list[Crop]:
    """Give crops the tracks that their folders and names show, where the label file gives none."""
    folders = [os.path.dirname(crop.source) for crop in crops]
    levels = zip(*(Path(folder).parts for folder in set(folders)), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))  # the folders above the data set
    clip_of = cache(lambda folder, label: _clip_folder(Path(folder).parts[shared:], label))
    clips = [clip_of(folder, crop.label) for crop, folder in zip(crops, folders, strict=True)]
    guesses = [_guess(crop, clip) for crop, clip in zip(crops, clips, strict=True)]
    if _are_class_prefixes(crops, guesses):
        guesses = [guess if guess and guess.sure else None for guess in guesses]
    tracks = [_track(crop, guess) for crop, guess in zip(crops, guesses, strict=True)]
    if len(set(tracks)) == 1:
        tracks = _runs(crops) or tracks
    tracks = _apart_if_numbered_afresh(crops, tracks)
    return [
        crop if crop.track == track else replace(crop, track=track) for crop, track in zip(crops, tracks, strict=True)
    ]


def in_frame_order(crops: Sequence[Crop]) -> list[Crop]:
    """Sort each sign's frames by name, among the places that they hold."""
    frames = defaultdict(list)
    for crop in crops:
        frames[crop.sign].append(crop)
    for own in frames.values():
        if len(own) > 1:
            own.sort(key=lambda crop: natural_key(str(crop.source)), reverse=True)
    return [frames[crop.sign].pop() for crop in crops]


def original_of(source: Path) -> str | None:
    """The photo that Roboflow made this file from; it exports several altered copies of each."""
    match = _ROBOFLOW.fullmatch(source.stem) if ".rf." in source.name else None
    return match and match[1]


def track_in_name(stem: str, label: str) -> Guess | None:
    """Find the track that a file name shows: a numbered or named clip, then a frame number.

    >>> track_in_name("stop_1330545910.avi_image12", "stop"), track_in_name("IMG_0042", "stop")
    (Guess(track='stop_1330545910.avi', sure=True), None)
    >>> track_in_name("00003_00029", "14"), track_in_name("0_17", "stop")
    (Guess(track='14/00003', sure=True), Guess(track='stop/0', sure=False))
    """
    if not (match := _FRAME_NAME.fullmatch(stem)) or _DATE_AND_TIME.search(stem):
        return None
    clip, word = match[1], (match[2] or "").casefold()
    is_numbered = bool(re.search(r"\d", clip)) and plain(clip) != plain(label)
    is_clip = (word and is_numbered and not _CLASS_NUMBER.fullmatch(clip)) or CLIP_NAME.fullmatch(clip)
    sure = bool(word == "frame" or is_clip or _GTSRB_NAME.fullmatch(stem))
    if clip.isdecimal():  # numbered within its class
        return Guess(f"{plain(label)}/{clip}", sure)
    return Guess(clip, sure) if is_numbered or word else None


def _clip_folder(parts: tuple[str, ...], label: str | None) -> Guess | None:
    """The folders that are not the class's, a split's or just for images. Numbered ones in the class's are clips."""
    own = [depth for depth, part in enumerate(parts) if label and plain(part) == plain(label)]
    inner = parts[own[0] + 1 :] if own else parts
    if not (names := [name for name in inner if name.casefold() not in GENERIC and not split_in(name)]):
        return None
    sure = bool(CLIP_NAME.fullmatch(names[-1]) or (own and re.search(r"\d", names[-1])))
    return Guess("/".join([parts[own[0]], *names] if own else names), sure)


def _guess(crop: Crop, folder: Guess | None) -> Guess | None:
    if crop.track and not crop.track.isdecimal():
        return None
    stem = original_of(crop.source) or crop.source.stem
    name = track_in_name(stem, "" if crop.track else crop.label or "")
    if folder and stem.casefold().startswith("frame"):
        folder = folder._replace(sure=True)
    if not name or not name.sure:
        return folder or name
    return Guess(f"{folder.track}/{name.track}", True) if folder and folder.sure else name


def _track(crop: Crop, guess: Guess | None) -> str | None:
    if crop.track:  # a tracker numbers each clip's signs afresh
        return f"{guess.track.lstrip('/')}/{crop.track}" if crop.box and guess and guess.sure else crop.track
    return guess.track if guess and (crop.label or not crop.box) else None  # a clip has many signs


def _runs(crops: Sequence[Crop]) -> list[str | None]:
    """In the labelled frames of one video, take each run of frames that show a class for a sign."""
    if not all(crop.box and crop.label and not crop.track for crop in crops):
        return []
    found = [_FRAME_NUMBER.search(crop.source.name) for crop in crops]
    numbers = [int(match[1]) for match in found if match]
    if len(numbers) < len(crops):
        return []
    shown = sorted({(number, str(crop.label)) for crop, number in zip(crops, numbers, strict=True)})
    frames = sorted(set(numbers))
    gap = LONGEST_GAP * median([later - earlier for earlier, later in pairwise(frames)] or [1])
    last: dict[str, int] = {}
    starts: dict[tuple[int, str], int] = {}
    for number, label in shown:
        is_same = label in last and number - last[label] <= gap
        starts[number, label], last[label] = starts[last[label], label] if is_same else number, number
    return [f"{c.label} from frame {starts[number, str(c.label)]}" for c, number in zip(crops, numbers, strict=True)]


def _are_class_prefixes(crops: Sequence[Crop], guesses: list[Guess | None]) -> bool:
    """Whether the doubtful tracks of most classes come to one each, as with 0_17.png and 0_1_17.png."""
    doubtful = defaultdict(set)
    for crop, guess in zip(crops, guesses, strict=True):
        if guess and not guess.sure:
            doubtful[crop.label].add(re.sub(r"^.*/(?=\d+$)", "", guess.track) + "_")
    alone = sum(max(own).startswith(min(own)) for own in doubtful.values())
    return 2 * alone > len(doubtful)


def _apart_if_numbered_afresh(crops: Sequence[Crop], tracks: list[str | None]) -> list[str | None]:
    """Where two splits have different files of the same track and name, each split counts its tracks from the start."""
    seen: dict[tuple[str, str], Crop] = {}
    for crop, track in zip(crops, tracks, strict=True):
        if track and crop.split and not crop.track:
            twin = seen.setdefault((track, crop.source.name), crop)
            if twin.split != crop.split and _content(twin) != _content(crop):
                return [own and (own if c.track else f"{c.split}/{own}") for c, own in zip(crops, tracks, strict=True)]
    return tracks


def _content(crop: Crop) -> bytes:
    return crop.source.read_bytes() if crop.source.is_file() else b""
