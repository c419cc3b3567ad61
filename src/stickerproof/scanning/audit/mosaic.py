"""Many questions to a detector in one pass: signs' neighbourhoods, side by side in its input at their true scale.

A detector sees less of the scene this way and answers a little differently, so a mosaic only steers a search.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np

from stickerproof.data.images import Size
from stickerproof.scanning.audit.sites import Site
from stickerproof.scanning.detections import Detections, Pixels
from stickerproof.scanning.detectors import Detector
from stickerproof.scanning.letterbox import blank

STRIDE = 32  # tiles move by whole cells of the detector's coarsest grid, or a sign would fall on other anchors
MOST_COPIES = 8
FAINTEST = 1e-4


class Tile:
    """The part of the detector's input that shows a site, with at least `context` pixels around the sign."""

    def __init__(self, site: Site, detector: Detector, context: int) -> None:
        self.letterbox = letterbox = detector.letterbox(site.frame.shape[:2])
        start, end = letterbox.to_input(np.array(site.box)).reshape(2, 2)
        cells = np.hstack([np.floor((start - context) / STRIDE), np.ceil((end + context) / STRIDE)])
        window = (STRIDE * cells).clip(0, letterbox.room[::-1] * 2).astype(int)
        left, top, right, bottom = window
        self.corner, self.clean = window[:2], letterbox.fill(site.frame)[top:bottom, left:right].copy()
        # The very samples that resizing the whole frame takes, since a detector's input is not smoothed first.
        first = letterbox.to_frame(window + 0.5)[:2] - 0.5 - site.around[:2]
        self.sampling = np.column_stack([np.diag(1 / letterbox.scale), first])

    @property
    def size(self) -> Size:
        return self.clean.shape[:2]

    def showing(self, close_up: Pixels) -> Pixels:
        pixels, flags = self.clean.copy(), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        cv2.warpAffine(close_up, self.sampling, self.size[::-1], pixels, flags, cv2.BORDER_TRANSPARENT)
        return pixels


class Mosaic:
    """Each tile keeps its place from pass to pass, so that what changes in its answer is due to its stickers.

    Spare room is filled: `tiles` holds each of those that were given `copies` times in a row.
    """

    def __init__(self, detector: Detector, tiles: Sequence[Tile]) -> None:
        self.detector, passes = detector, len(list(_packed(tiles)))
        for copies in range(MOST_COPIES, 0, -1):
            self.copies, self.tiles = copies, [tile for tile in tiles for _ in range(copies)]
            self.inputs = list(_packed(self.tiles))
            if len(self.inputs) <= passes:
                break

    def detect(self, close_ups: Sequence[Pixels]) -> list[Detections]:
        """For each tile, all the boxes of its input, as they would lie in its own frame."""
        results = {}
        for room, corners in self.inputs:
            canvas = blank(room)
            for number, (left, top) in corners.items():
                height, width = self.tiles[number].size
                canvas[top : top + height, left : left + width] = self.tiles[number].showing(close_ups[number])
            (found,) = self.detector.detect([canvas], FAINTEST)
            for number, corner in corners.items():
                tile = self.tiles[number]
                boxes = tile.letterbox.to_frame(found.boxes + np.tile(tile.corner - corner, 2))
                results[number] = replace(found, boxes=boxes)
        return [results[number] for number in range(len(self.tiles))]


def _packed(tiles: Sequence[Tile]) -> Iterator[tuple[Size, dict[int, tuple[int, int]]]]:
    """The size of each input, and its tiles' corners by their numbers. Tiles go on shelves, the tallest first."""
    waiting = defaultdict(list)
    for number in sorted(range(len(tiles)), key=lambda number: tiles[number].size, reverse=True):
        waiting[tiles[number].letterbox.room].append(number)
    for room, numbers in waiting.items():
        while numbers:
            corners, top = {}, 0
            while fitting := [number for number in numbers if top + tiles[number].size[0] <= room[0]]:
                left = 0
                for number in fitting:
                    if left + tiles[number].size[1] <= room[1]:
                        corners[number] = left, top
                        numbers.remove(number)
                        left += _in_whole_cells(tiles[number].size[1])
                top += _in_whole_cells(tiles[fitting[0]].size[0])
            yield room, corners


def _in_whole_cells(length: int) -> int:
    return -(-length // STRIDE) * STRIDE
