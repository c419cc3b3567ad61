"""Panels set into a sign's field, on which the field's own colour draws a symbol."""

import cv2
import numpy as np

from stickerproof.redesign.shapes import Mask, depths, hull, lines_its_hull, pieces


def solid_panels(ink: Mask, plate_area: int) -> Mask:
    """Shapes in one `ink` whose holes are lamps or letters, filled in. An 0 or an 8 is no panel."""
    panels = np.zeros(ink.shape, np.uint8)
    contours, tree = cv2.findContours(ink.astype(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    parents = tree[0, :, 3].astype(np.int32)
    for parent in np.unique(parents[parents >= 0]).tolist():
        outer = contours[parent]
        holes = [contours[index] for index in np.flatnonzero(parents == parent).tolist()]
        holes = [hole for hole in holes if cv2.contourArea(hole) > 0.0005 * plate_area]
        size, (width, height) = cv2.contourArea(outer), cv2.minAreaRect(outer)[1]
        most_open = 0.55 * size / max(1, width * height)  # less for a round shape, which may be a slashed ring
        is_solid = sum(map(cv2.contourArea, holes)) < most_open * size
        is_drawn_on = len(holes) > 2 or any(_solidity(hole) < 0.9 for hole in holes)
        # Many holes are words, and words tell a panel even in the shape of an arrow.
        if is_solid and is_drawn_on and _solidity(outer) > (0.7 if len(holes) > 4 else 0.9):
            cv2.drawContours(panels, [outer], -1, 1, cv2.FILLED)
    return panels > 0


def split_panel(ink: Mask, plate_area: int) -> Mask:
    """A large panel that the field's colour cuts up. It may be an off-centre field, and the cut a slash."""
    whole = hull(ink)
    is_large = whole.sum() > 0.3 * plate_area and ink.sum() > 0.6 * whole.sum()
    if not is_large or len(pieces(ink, 0.02 * plate_area)) < 2 or not lines_its_hull(ink, 0.65):
        return np.zeros_like(ink)
    depth = depths(whole)
    return whole & (ink[depth > depth.max() / 2].mean() > 0.1)  # a ring has nothing near its middle


def _solidity(contour: cv2.typing.MatLike) -> float:
    return cv2.contourArea(contour) / max(1, cv2.contourArea(cv2.convexHull(contour)))
