"""Which photos are frames of one physical sign."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from stickerproof.data.class_names import natural_key, plain
from stickerproof.data.crops import Crop


def in_frame_order(crops: Sequence[Crop]) -> list[Crop]:
    """Sort each sign's frames by name, among the places that they hold."""
    frames = defaultdict(list)
    for crop in crops:
        frames[crop.sign].append(crop)
    for own in frames.values():
        if len(own) > 1:
            own.sort(key=lambda crop: natural_key(str(crop.source)), reverse=True)
    return [frames[crop.sign].pop() for crop in crops]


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
