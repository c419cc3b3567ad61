"""Find the legend of a sign that nobody has marked.

Walking in from a plate's outline, a border is a colour that ends at one depth for most of its length. The first
colour that does not is the field. Everything else is legend, including a border's colour where it crosses the field.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import convolve1d

from stickerproof.redesign.panels import solid_panels, split_panel
from stickerproof.redesign.shapes import Mask, depths, filled, hull, pieces, pieces_touching

RINGS = 100  # depths are in hundredths of the way from the outline to the middle
RIM = 10  # a band no wider than this is a line, not a broad border
USUAL_BORDER, FIELD_BEGINS_BY = 42, 60
NARROW_RING = 25
RING_ENDS_BY = 68  # a slash or cross fills the rings only nearer the middle than this
SMALLEST_PLATE = 0.03  # of the face; smaller pieces are loose lettering
TIE = 0.15
BLACK, WHITE = 70, 215  # every 8-bit channel is below, or above


@dataclass(frozen=True)
class Band:
    """A colour, by its label, and the depths between which it is border or field."""

    colour: int
    start: int
    end: int = RINGS

    @property
    def width(self) -> int:
        return self.end - self.start

    @property
    def is_broad(self) -> bool:
        return self.width > RIM

    @property
    def slack(self) -> int:
        """How far a drawn edge may wander from one depth."""
        return 1 + round(self.end / 10)


def find_legend(labels: NDArray[np.uint8], face: Mask, colours: NDArray[np.int64]) -> Mask:
    """`labels` numbers each pixel's colour among `colours` from 1, and is 0 on edges and off the face."""
    plates = filled(face)
    # Artwork often leaves a white field undrawn, so a hole counts as one more white.
    labels = np.where(plates & ~face, len(colours) + 1, labels).astype(np.uint8)
    colours = np.vstack([(0, 0, 0), colours, (255, 255, 255)])
    background, outlines = np.zeros_like(face), np.zeros_like(face)
    for plate in pieces(plates, SMALLEST_PLATE * plates.sum()):
        depth = depths(plate)
        background |= _background(labels * plate, depth, colours)
        outlines |= plate & (depth <= 3)
    seams = cv2.morphologyEx((background | ~face).astype(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    legend = face & ((seams == 0) | ((labels > 0) & ~background))
    return pieces_touching(legend, ~outlines)  # a hairline around a plate is no symbol


def _background(labels: NDArray[np.uint8], pixels_deep: NDArray[np.float32], colours: NDArray[np.int64]) -> Mask:
    """The borders and the field of one plate."""
    ring_pixels = float(pixels_deep.max()) / (RINGS - 0.5)
    plate, depth = pixels_deep > 0, pixels_deep / np.float32(ring_pixels)
    cells = depth[plate].astype(np.int64) * len(colours) + labels[plate]
    counts = np.bincount(cells, minlength=RINGS * len(colours)).reshape(RINGS, -1)
    counts = convolve1d(counts, np.ones(math.ceil(1 / ring_pixels) | 1), axis=0)  # a ring spans a pixel at least
    area = int(plate.sum())
    *borders, field = _bands(counts, colours, area > 0.7 * int(hull(plate).sum()))

    background = pieces_touching(labels == field.colour, depth > field.start + 1)
    rest = labels * ((depth > field.start) & ~background)
    for colour in np.unique(rest[rest > 0]):
        background &= ~solid_panels(rest == colour, area)
        if colours[colour].max() >= BLACK:
            background &= ~split_panel((rest == colour) & (depth > field.start + 3), area)
    for band in borders:
        own = labels == band.colour
        border = pieces_touching(own, (depth >= band.start) & (depth < band.end))
        background |= border & ~_crossing(border, (labels > 0) & ~own, depth, band, ring_pixels)
    return background & (labels > 0)


def _bands(counts: NDArray[np.int64], colours: NDArray[np.int64], is_compact: bool) -> list[Band]:
    """The borders from the outside in, then the field, given the (rings, colours) counts of pixels."""
    # A ring that lies on the blurred edge between two colours takes after the next one in.
    used = np.flatnonzero(counts[:, 0] < 0.7 * counts.sum(1))
    counts = counts * (np.arange(len(colours)) > 0)
    if not len(used):
        return [Band(0, 0)]
    rows = counts[used[np.searchsorted(used, np.arange(RINGS)).clip(max=len(used) - 1)]]
    shares = rows / rows.sum(1, keepdims=True)
    bands: list[Band] = []
    start = 0
    while band := _border(shares, start, bands, colours):
        is_framed = any(outer.is_broad and colours[outer.colour].min() < WHITE for outer in bands)
        if (is_framed and band.is_broad) or _is_field_around_a_ring(shares[:, band.colour], band, colours):
            return [*bands, Band(band.colour, start)]
        bands.append(band)
        start = band.end
        within = colours[shares[start + band.slack :][:RIM].mean(0).argmax()]
        if band.is_broad and (within.max() < BLACK or _gap(shares[:, band.colour], band) < 1.5 * band.width):
            return [*bands, Band(0, start)]  # field and symbol could be either way round, so both stay
    # The tips of a thin plate have more than their share of its edge, so there only area counts.
    edge = shares[start : start + RIM].mean(0) * is_compact
    return [*bands, Band(_field(edge, counts[start:], colours), start)]


def _border(shares: NDArray[np.float64], start: int, outer: list[Band], colours: NDArray[np.int64]) -> Band | None:
    """The band that begins at depth `start`, if its colour ends abruptly."""
    leading = [int(row.argmax()) for row in shares[start : start + 4] if row.max() > 0.7]
    colour = next((colour for colour in leading if not outer or colour != outer[-1].colour), None)
    if colour is None:
        return None
    share = shares[:, colour]
    peak = np.maximum.accumulate(share[start:])
    band = Band(colour, start, start + int(((peak > 0.7) & (share[start:] < 0.65 * peak)).argmax()))
    if not start < band.end < FIELD_BEGINS_BY:
        return None
    before = share[max(start, band.end - band.slack - 1) : band.end].max()
    after = share[band.end : band.end + band.slack + 1].min()
    return band if after < _most_crossed(band, colours[colour]) * before else None


def _most_crossed(band: Band, colour: NDArray[np.int64]) -> float:
    """How much of a border's inner edge may run on inwards. With more, it is a field around a large symbol."""
    red, green, blue = colour
    if band.end <= RIM:
        return 0.7  # symbols often run into a rim
    if band.end > USUAL_BORDER or (band.is_broad and max(green, blue) > red + 40):
        return 0.08  # blue and green are fields far more often than borders
    return 0.35 if band.start <= RIM else 0.2  # room for a slash or cross


def _gap(share: NDArray[np.float64], band: Band) -> float:
    """How far past its band a colour fills the rings again."""
    returns = np.flatnonzero(share[band.end : RING_ENDS_BY] > 0.85)
    return int(returns[0]) if len(returns) else math.inf


def _is_field_around_a_ring(share: NDArray[np.float64], band: Band, colours: NDArray[np.int64]) -> bool:
    """Whether a band only seems to end: its colour goes on inside a narrow ring, or one with arrowheads or breaks."""
    gap = _gap(share, band)
    is_rim = not band.is_broad and (gap <= RIM or colours[band.colour].min() > WHITE)
    if gap == math.inf or is_rim:
        return False
    has_heads = share[band.start + 1 : band.end - band.slack].min(initial=1) < 0.96
    has_breaks = share[band.end : band.end + int(gap) + 1].min() > 0.03
    return bool(has_heads or has_breaks or gap < NARROW_RING)


def _field(edge: NDArray[np.float64], counts: NDArray[np.int64], colours: NDArray[np.int64]) -> int:
    """The colour with most of the field's edge and area; between near equals, the lightest; 0 if it is unclear."""
    area, is_black = counts.sum(0) / max(1, int(counts.sum())), colours.max(1) < BLACK
    if edge.max() > 0.7:
        colour = int(edge.argmax())
        return 0 if is_black[colour] and area[colour] < 0.6 else colour  # black is more often the symbol
    score = (edge + area) * ~is_black
    return int(np.where((score > 0) & (score > score.max() - TIE), colours.sum(1), -1).argmax())


def _crossing(own: Mask, others: Mask, depth: NDArray[np.float32], band: Band, ring_pixels: float) -> Mask:
    """Where a border's colour runs on inside it, as a slash does. A rounded corner's filling does not count."""
    deep = depth > band.end + band.slack
    inside = cv2.erode(hull(others & deep).astype(np.uint8), np.ones((5, 5), np.uint8)) > 0
    symbol = pieces_touching(own & deep, inside)
    if not symbol.any():
        return symbol
    reach = 2 * (band.slack + 1) * ring_pixels
    return (cv2.distanceTransform((~symbol).astype(np.uint8), cv2.DIST_L2, 3) <= reach) & (depth > band.end - 0.5)
