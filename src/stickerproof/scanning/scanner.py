"""Detect, track, and decide once for each sign."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from stickerproof.data.crops import cut
from stickerproof.models.predictions import Predictor
from stickerproof.progress import track
from stickerproof.scanning.detections import Detections, cut_edges
from stickerproof.scanning.detectors import CONFIDENCE, Detector
from stickerproof.scanning.frames import Frame
from stickerproof.scanning.signs import Sighting, Sign
from stickerproof.scanning.sources import DamagedSource, Source, with_progress
from stickerproof.scanning.tracking import Track, Tracker
from stickerproof.scanning.views import View, Views

RATE = 8.0
FAINT = 0.4  # of the threshold. Such boxes keep a track going, but do not make it a sign
FLICKER = 0.5  # a box that a video shows only once, and cut or with less confidence than this, is noise


@dataclass
class _Evidence:
    """All that is kept of a sign while it is in sight."""

    start: float
    end: float = 0.0
    confidence: float = 0.0
    boxes: list[Sighting] = field(default_factory=list)
    classes: Counter[int] = field(default_factory=Counter)
    views: Views = field(default_factory=Views)


@dataclass(frozen=True)
class Scanner[Model: Predictor]:
    """The detector sees about `rate` frames a second, and must have `threshold` confidence in a sign once."""

    model: Model
    detector: Detector
    margin: float = 0.0  # the share of a box that is added on each side
    threshold: float = CONFIDENCE
    rate: float = RATE

    @property
    def has_trust(self) -> bool:
        """Whether the model ever says not to believe it."""
        return "trust" in self.model.predict_pixels(np.full((1, *self.model.size, 3), 128, np.uint8)).fields

    def signs(self, frames: Iterable[Frame], source: str) -> Iterator[Sign]:
        """Yield each sign once it is out of sight. If the frames end in an error, it follows the signs before it."""
        numbers = itertools.count(1)
        for evidence in self._settled(frames):
            yield self._decide(evidence, source, next(numbers))

    def _settled(self, frames: Iterable[Frame]) -> Iterator[_Evidence]:
        tracker, looks, damage = Tracker(), 0, None
        following: dict[Track, _Evidence] = {}
        try:
            for frame in _paced(frames, self.rate):
                looks += 1
                (found,) = self.detector.detect([frame.pixels], FAINT * self.threshold)
                owners, ended = tracker.update(found, frame.pixels, frame.time)
                self._note([following.setdefault(one, _Evidence(frame.time)) for one in owners], found, frame)
                yield from (evidence for evidence in map(following.pop, ended) if self._is_sign(evidence, looks))
        except DamagedSource as error:
            damage = error
        yield from (evidence for evidence in following.values() if self._is_sign(evidence, looks))
        if damage:
            raise damage

    def _note(self, owners: list[_Evidence], found: Detections, frame: Frame) -> None:
        if not owners:
            return
        image = Image.fromarray(frame.pixels)
        for row, evidence in enumerate(owners):
            left, top, right, bottom = found.boxes[row].round().astype(int).tolist()
            box, confidence = (left, top, right, bottom), float(found.confidences[row])
            crop = cut(image, box, self.model.size, self.margin)
            view = View(
                frame.index,
                crop,
                math.sqrt((right - left) * (bottom - top)),
                confidence,
                not cut_edges(box, frame.pixels).any(),
            )
            evidence.end, evidence.confidence = frame.time, max(evidence.confidence, confidence)
            evidence.boxes.append((frame.index, *box))
            evidence.classes[int(found.classes[row])] += round(view.merit)
            evidence.views.add(view)

    def _is_sign(self, evidence: _Evidence, looks: int) -> bool:
        is_poor = evidence.confidence < FLICKER or not evidence.views.best.whole
        is_flicker = is_poor and len(evidence.boxes) == 1 and looks > 2
        return evidence.confidence >= self.threshold and not is_flicker

    def _decide(self, evidence: _Evidence, source: str, number: int) -> Sign:
        views = evidence.views.kept
        frames = self.model.predict_pixels(np.stack([view.crop for view in views]))
        return Sign(
            source=source,
            track=number,
            **next(frames.by_track([number] * len(views)).rows(self.model.classes)),
            detected_as=self.detector.name(evidence.classes.most_common(1)[0][0]),
            detector_confidence=round(evidence.confidence, 4),
            start=round(evidence.start, 3),
            end=round(evidence.end, 3),
            best_frame=evidence.views.best.frame,
            judged=[view.frame for view in views],
            boxes=evidence.boxes,
        )


def scan_each(scanner: Scanner[Predictor], sources: Sequence[Source]) -> Iterator[Sign | DamagedSource]:
    """Yield signs as they are settled. A source that is damaged ends in its error, and the next one follows."""
    for source in track(sources, "All sources", len(sources)) if len(sources) > 1 else sources:
        try:
            yield from scanner.signs(with_progress(source, "Scanning"), source.name)
        except DamagedSource as error:
            yield error


def _paced(frames: Iterable[Frame], rate: float) -> Iterator[Frame]:
    """About `rate` frames of each second, and the last, in which a sign is often nearest."""
    due, skipped = 0.0, None
    for frame in frames:
        skipped = frame if frame.is_timed and frame.time < due else None
        if not skipped:
            due = frame.time + 0.95 / rate
            yield frame
    if skipped:
        yield skipped
