"""What a detector makes of stickered signs, as numbers that a search can follow."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image
from torch import Tensor

from stickerproof.data.crops import cut
from stickerproof.data.images import Box, Size
from stickerproof.data.tensors import from_pixels
from stickerproof.scanning.audit.mosaic import FAINTEST
from stickerproof.scanning.audit.sites import Site
from stickerproof.scanning.detections import Detections, Floats, Pixels

SURENESS, LEAD = 4, 5  # the columns of a reading that follow its box


@dataclass(frozen=True)
class Glimpses:
    """Close-ups of sites, and a row of `readings` for each: the detector's best box on the sign, and two logits.

    Those are its *sureness* of the box, and the *lead* of the true class among its own.
    """

    sites: Sequence[Site]
    close_ups: Sequence[Pixels]
    readings: Floats

    @staticmethod
    def of(sites: Sequence[Site], close_ups: Sequence[Pixels], found: Sequence[Detections]) -> Glimpses:
        return Glimpses(sites, close_ups, np.array(list(map(_reading, sites, found, strict=True))))

    def crops(self, size: Size, margin: float) -> Tensor:
        boxes = map(box_of, self.sites, self.readings, strict=True)
        pairs = zip(self.close_ups, boxes, strict=True)
        return from_pixels(np.stack([cut(Image.fromarray(pixels), box, size, margin) for pixels, box in pairs]))


def box_of(site: Site, reading: Floats) -> Box:
    """A reading's box in the close-up; the sign's own, where a mosaic has led it astray."""
    box = reading[:4].round()
    is_sound = (box[2:] > box[:2]).all() and len(site.target.among(box))
    return site.in_close_up(box if is_sound else site.box)


def logit(confidence: float) -> float:
    bounded = min(max(confidence, FAINTEST), 1 - FAINTEST)
    return math.log(bounded / (1 - bounded))


def _reading(site: Site, found: Detections) -> list[float]:
    best = found[site.target.among(found.boxes)[:1]]
    if not len(best):
        return [*site.box, logit(0), 0]
    confidence = float(best.confidences[0])
    runner_up = FAINTEST if best.runners_up is None else float(best.runners_up[0])
    lead = math.log(confidence / max(runner_up, FAINTEST**2))
    return [*best.boxes[0], logit(confidence), lead if best.classes[0] == site.target.own_class else -lead]
