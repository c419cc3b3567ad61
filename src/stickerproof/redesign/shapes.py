"""Geometry of boolean masks."""

import cv2
import numpy as np
from numpy.typing import NDArray

type Mask = NDArray[np.bool_]


def pieces(mask: Mask, least: float) -> list[Mask]:
    """The connected pieces of at least `least` pixels."""
    _, parts, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    return [parts == number for number in np.flatnonzero(stats[:, cv2.CC_STAT_AREA] >= least) if number]


def pieces_touching(mask: Mask, seeds: Mask) -> Mask:
    count, numbered = cv2.connectedComponents(mask.astype(np.uint8), connectivity=4)
    parts = np.asarray(numbered, np.int32)
    is_touched = np.zeros(count, bool)
    is_touched[parts[mask & seeds]] = True
    return is_touched[parts]


def depths(shape: Mask) -> NDArray[np.float32]:
    """How many pixels each is from the outline."""
    return cv2.distanceTransform(np.pad(shape, 1).astype(np.uint8), cv2.DIST_L2, 5)[1:-1, 1:-1].astype(np.float32)


def filled(mask: Mask) -> Mask:
    """The mask without its holes."""
    return cv2.drawContours(np.zeros(mask.shape, np.uint8), _outlines(mask), -1, 1, cv2.FILLED) > 0


def hull(mask: Mask) -> Mask:
    """One convex hull around all of the mask."""
    if not mask.any():
        return mask
    return cv2.fillConvexPoly(np.zeros(mask.shape, np.uint8), cv2.convexHull(np.vstack(_outlines(mask))), 1) > 0


def lines_its_hull(mask: Mask, share: float) -> bool:
    """Whether the mask runs along more than `share` of its convex hull's edge."""
    whole, step = hull(mask).astype(np.uint8), np.ones((3, 3), np.uint8)
    edge = whole > cv2.erode(whole, step, iterations=3, borderValue=0)
    near = cv2.dilate(mask.astype(np.uint8), step, iterations=2) > 0
    return bool((edge & near).sum() > share * edge.sum())


def _outlines(mask: Mask) -> list[cv2.typing.MatLike]:
    return list(cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])
