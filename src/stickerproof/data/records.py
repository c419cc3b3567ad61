"""What is known of a labelled photo before it is read."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from stickerproof.data.class_names import plain
from stickerproof.data.images import Box

Split = Literal["train", "test"]


@dataclass(frozen=True)
class Record:
    """A photo, or a box in one. Frames of one physical sign share a `track`."""

    path: Path
    label: str
    track: str | None = None
    box: Box | None = None
    split: Split | None = None


def track_in_name(path: Path, label: str) -> str | None:
    """Find the track that a file name shows: a numbered or named clip, then a frame number.

    >>> track_in_name(Path("stop_1330545910.avi_image12.png"), "stop")
    'stop_1330545910.avi'
    >>> track_in_name(Path("00003_00029.ppm"), "14"), track_in_name(Path("IMG_0042.JPG"), "stop")
    ('14/00003', None)
    """
    match = re.fullmatch(r"(.+?)[_ -](image|frame|img|f)?[_-]?\d+(?:_[a-z])?", path.stem, re.IGNORECASE)
    if not match:
        return None
    clip, frame_word = match.groups()
    if clip.isdecimal():  # numbered within its class
        return f"{label}/{clip}"
    numbered = re.search(r"\d", clip) and plain(clip) != plain(label)
    return clip if numbered or frame_word else None
