"""The settings of `scan`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Annotated, Any

from cyclopts import Parameter

from stickerproof.errors import UsageError
from stickerproof.settings.shared import SHARE, Bank, Scheduler, Seed, word, words

DETECTOR = Parameter(group="Detector")


@dataclass(frozen=True, kw_only=True)
class Detecting:
    """How to use a detector, and how to read it where its file does not say."""

    keep: Annotated[Sequence[str | int] | str | int, words("CLASS"), DETECTOR] = ()
    """A class of the detector that is a sign, by name or index. Repeatable. [default: all; of COCO's, stop sign]"""
    min_confidence: Annotated[float, SHARE, DETECTOR] = 0.25
    """The detector must be this sure of a sign at least once."""
    layout: Annotated[str | None, word("NAME"), DETECTOR] = None
    """The detector's output: yolov5, yolov8, yolox, nms, yolov7-nms, or its columns, as in x1,y1,x2,y2,score,class."""
    detector_pixels: Annotated[str | None, word("KIND"), DETECTOR] = None
    """The detector's channel order and value of white: rgb-1, rgb-255, bgr-1 or bgr-255."""
    detector_size: Annotated[int | tuple[int, int] | str | None, word("N|HxW"), DETECTOR] = None
    """The size that the detector was trained at, if it takes any."""

    def __post_init__(self) -> None:
        if not 0 < self.min_confidence <= 1:
            raise UsageError(f"the least confidence must be above 0 and at most 1, not {self.min_confidence}")

    def detector_options(self) -> Iterator[str]:
        """These settings as they would be typed.

        >>> list(Detecting(keep=["stop", 3], detector_size=(384, 640)).detector_options())
        ['--keep=stop', '--keep=3', '--detector-size=384x640']
        """
        for part in fields(Detecting):
            if (given := getattr(self, part.name)) != part.default:
                values = list(map(str, given if isinstance(given, list | tuple) else [given]))
                for value in values if part.name == "keep" else ["x".join(values)]:
                    yield f"--{part.name.replace('_', '-')}={value}"


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class ScanSettings(Detecting):
    detector: Annotated[Any, word("FILE.onnx"), DETECTOR]
    """A YOLO detector that finds the signs."""
    defense: Annotated[Any, word("D")] = None
    """A name, a file from harden, or my.module:callable."""
    bank: Bank = None
    sequence: bool = False
    """The images of each folder are the frames of one drive, in name order."""
    fps: float | None = None
    """Frames a second in a sequence. Without it, the detector sees them all."""
    rate: float = 8
    """Frames a second that the detector sees."""
    margin: Annotated[float | None, SHARE] = None
    """How much of a box to add on each side when cutting it out. [default: as the model expects]"""
    crops: bool = False
    """Also save each sign's crops, in folders named by its label."""
    scheduler: Scheduler = None
    seed: Seed = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, value in (("fps", self.fps), ("rate", self.rate)):
            if value is not None and not value > 0:
                raise UsageError(f"{name} must be above 0, not {value}")
        if not 0 <= (self.margin or 0) <= 1:
            raise UsageError(f"the margin must be a share of the box from 0 to 1, not {self.margin}")
