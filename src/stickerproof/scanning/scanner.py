"""Detect, track, and decide once for each sign."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import torch
from PIL import Image

from stickerproof.data.crops import cut
from stickerproof.data.tensors import from_pixels
from stickerproof.models.classifier import Classifier
from stickerproof.scanning.detections import Detections, cut_edges
from stickerproof.scanning.detectors import CONFIDENCE, Detector
from stickerproof.scanning.frames import Frame
from stickerproof.scanning.signs import Sighting, Sign
from stickerproof.scanning.sources import DamagedSource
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
class Scanner:
    """The detector sees about `rate` frames a second, and must have `threshold` confidence in a sign once."""

    model: Classifier
    detector: Detector
    margin: float = 0.0  # the share of a box that is added on each side
    threshold: float = CONFIDENCE
    rate: float = RATE

    @property
    def has_trust(self) -> bool:
        """Whether the model ever says not to believe it."""
        return self.model.decide_all(self.model.anchor.new_full((1, 3, *self.model.size), 0.5)).trust is not None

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
                self._note([following.setdefault(track, _Evidence(frame.time)) for track in owners], found, frame)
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

    @torch.no_grad()
    def _decide(self, evidence: _Evidence, source: str, number: int) -> Sign:
        views = evidence.views.kept
        images = from_pixels(np.stack([view.crop for view in views]))
        decision = self.model.decide(images, tracks=torch.zeros(len(views), dtype=torch.long))
        return Sign(
            source=source,
            track=number,
            label=self.model.classes[int(decision.labels)],
            confidence=round(decision.scores.softmax(1).max().item(), 4),
            trusted=None if decision.trusted is None else bool(decision.trusted),
            tamper=None if decision.tamper is None else round(decision.tamper.item(), 4),
            detected_as=self.detector.name(evidence.classes.most_common(1)[0][0]),
            detector_confidence=round(evidence.confidence, 4),
            start=round(evidence.start, 3),
            end=round(evidence.end, 3),
            best_frame=evidence.views.best.frame,
            judged=[view.frame for view in views],
            boxes=evidence.boxes,
        )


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
