"""Whatever finds signs in a frame: an ONNX file, or a function."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from stickerproof.data.class_names import plain
from stickerproof.data.images import Size
from stickerproof.errors import UsageError, errors_about, listing
from stickerproof.files import PathLike
from stickerproof.progress import tell
from stickerproof.scanning.coco import STOP_SIGN, is_coco
from stickerproof.scanning.detections import Detections, Pixels
from stickerproof.scanning.frames import as_pixels
from stickerproof.scanning.letterbox import Letterbox, as_it_is
from stickerproof.settings.scan import Detecting

CONFIDENCE = 0.25


@dataclass(frozen=True)
class Detector:
    """`find(frame, threshold)` gives a frame's candidate boxes. `keep` holds the classes that are signs, or is None."""

    find: Callable[[Pixels, float], Detections]
    names: Sequence[str] = ()
    keep: tuple[int, ...] | None = None
    file: Path | None = None
    letterbox: Callable[[Size], Letterbox] = as_it_is

    def detect(self, frames: Iterable[object], threshold: float = CONFIDENCE) -> list[Detections]:
        """One box for each sign in each of the frames, which may be a batch of images; the most confident first."""
        results = []
        for frame in map(as_pixels, frames):
            found = self.find(frame, threshold)
            wanted = np.isin(found.classes, self.keep) if self.keep else True
            results.append(found[(found.confidences >= threshold) & wanted].within(frame.shape[:2]).suppressed())
        return results

    def name(self, index: int) -> str | None:
        """What the detector calls a class; its number, if it has no names."""
        return None if index < 0 else self.names[index] if index < len(self.names) else str(index)


type DetectorLike = PathLike | Callable[[Pixels], Any] | Detector


def open_detector(
    detector: DetectorLike,
    keep: str | int | Iterable[str | int] = (),
    *,
    layout: str | None = None,
    pixels: str | None = None,
    size: int | Size | str | None = None,
) -> Detector:
    """Open an ONNX file, or wrap a function from a frame to `Detections` or to rows that `Detections.of` reads."""
    wanted = [str(word) for word in ([keep] if isinstance(keep, str | int) else keep)]
    if isinstance(detector, str | os.PathLike):
        from stickerproof.scanning.yolo import Yolo  # slow to import

        yolo = Yolo(Path(detector), layout, pixels, _as_size(size))
        tell(str(yolo))
        if not wanted and is_coco(yolo.names):
            wanted = [str(STOP_SIGN)]
            tell("Of COCO's classes only 'stop sign' is kept; choose others with --keep")
        return Detector(yolo, yolo.names, _kept(wanted, yolo.names, yolo.head.class_count), yolo.path, yolo.letterbox)
    if layout or pixels or size:
        raise UsageError("a detector's layout, pixels and size go with an ONNX file only")
    if isinstance(detector, Detector):
        return replace(detector, keep=_kept(wanted, detector.names) or detector.keep)
    if not callable(detector):
        raise UsageError(f"the detector must be an .onnx file or a function from a frame to boxes, not {detector!r}")
    return Detector(_Function(detector, needs_classes=bool(wanted)), keep=_kept(wanted, ()))


def detector_of(detector: DetectorLike, settings: Detecting) -> Detector:
    """The same, with a command's settings."""
    reading = {"layout": settings.layout, "pixels": settings.detector_pixels}
    return open_detector(detector, settings.keep, **reading, size=settings.detector_size)


@dataclass(frozen=True)
class _Function:
    function: Callable[[Pixels], Any]
    needs_classes: bool

    def __call__(self, frame: Pixels, threshold: float) -> Detections:
        with errors_about(f"the detector {getattr(self.function, '__name__', '')}".strip(), "cannot find boxes"):
            found = self.function(frame)
            found = found if isinstance(found, Detections) else Detections.of([] if found is None else found)
        if self.needs_classes and (found.classes < 0).any():
            raise UsageError("keep chooses among the detector's classes, but its boxes have none")
        return found


def _as_size(size: int | Size | str | None) -> Size | None:
    if size is None:
        return None
    text = str(size) if isinstance(size, int | str) else "x".join(map(str, size))
    if not (sides := re.fullmatch(r"(\d{1,9})(?:[x,](\d{1,9}))?", text.lower())):
        raise UsageError(f"the detector's size must be whole pixels, such as 640 or 384x640, not {size!r}")
    return int(sides[1]), int(sides[2] or sides[1])


def _kept(wanted: list[str], names: Sequence[str], count: int | None = None) -> tuple[int, ...] | None:
    kept = []
    for word in wanted:
        named = [index for index, name in enumerate(names) if plain(name) == plain(word)]
        is_index = word.isdecimal() and int(word) < (len(names) or count or np.inf)
        if not named and not is_index:
            known = (
                f"its classes are: {listing(names, 80)}" if names else "give an index, or name them in NAME.classes.txt"
            )
            raise UsageError(f"the detector has no class {word!r}; {known}")
        kept += named or [int(word)]
    return tuple(kept) or None
