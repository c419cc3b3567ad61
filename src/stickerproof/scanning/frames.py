"""One frame, wherever it came from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

from stickerproof.errors import StickerproofError
from stickerproof.scanning.detections import Pixels


@dataclass(frozen=True)
class Frame:
    """`index` counts from 0, and `time` is in seconds from the first. A frame that is skipped is never `read`."""

    index: int
    time: float
    read: Callable[[], Pixels]
    is_timed: bool = True  # a frame whose time is only assumed is never skipped

    @cached_property
    def pixels(self) -> Pixels:
        return self.read()


def is_array(thing: object) -> bool:
    """Of NumPy or of PyTorch, which is not imported just to ask."""
    return isinstance(thing, np.ndarray) or hasattr(thing, "movedim")


def as_pixels(frame: Any) -> Pixels:
    """Take RGB or grey bytes with the channels last, a Pillow image, or a float (3, height, width) image."""
    if isinstance(frame, Image.Image):
        return np.array(frame.convert("RGB"))
    if is_array(frame) and not isinstance(frame, np.ndarray) and frame.ndim == 3 and len(frame) == 3:
        if not frame.is_floating_point():
            frame = frame.movedim(0, 2).cpu().numpy()
        elif frame.max() < 1.01:
            from stickerproof.data.tensors import to_pixels  # which imports PyTorch

            frame = to_pixels(frame)
    if isinstance(frame, np.ndarray) and frame.dtype == np.uint8 and frame.size:
        if frame.ndim == 2:
            return np.dstack([frame] * 3)
        if frame.shape[2:] == (3,):
            return np.ascontiguousarray(frame)
    kind = f"{frame.dtype} {tuple(frame.shape)}" if is_array(frame) else type(frame).__name__
    raise StickerproofError(
        "a frame must be RGB bytes (height, width, 3), a Pillow image, "
        f"or a tensor (3, height, width) in [0, 1], not {kind}"
    )
