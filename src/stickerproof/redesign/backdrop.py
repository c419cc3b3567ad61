"""Cut a sign out of a picture that has no transparency, such as a JPEG."""

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from stickerproof.redesign.shapes import Mask, filled, hull, lines_its_hull, pieces

NOISE = 32  # in any 8-bit channel
DARK = 90


def without_backdrop(picture: Image.Image) -> Image.Image:
    """Clear the white, grey or black around a sign. A rectangular sign that fills its picture is left whole."""
    pixels = np.array(picture)
    rgb = pixels[..., :3]
    corners = rgb[[0, 0, -1, -1], [0, -1, 0, -1]].astype(float)
    backdrop = np.median(corners, 0)
    if pixels[..., 3].min() < 128 or np.abs(corners - backdrop).max() > NOISE:
        return picture
    ink = cv2.inRange(rgb, backdrop - NOISE, backdrop + NOISE) == 0
    face = _plates(ink)
    # A colour is more likely the field of a rectangular sign, unless it only fills the corners.
    is_backdrop = np.ptp(backdrop) <= NOISE or _is_cropped_close(face)
    if not is_backdrop or not _is_a_sign(rgb, face):
        return picture
    pixels[..., 3] = face * 255
    return Image.fromarray(pixels)


def _plates(ink: Mask) -> Mask:
    """What the ink encloses, without specks and hairlines."""
    solid = cv2.morphologyEx(filled(ink).astype(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)) > 0
    face = np.zeros_like(ink)
    for piece in pieces(solid, max(1, 0.0005 * solid.sum())):
        face |= piece
    # A white bar or arrow that reaches the edge is part of the sign, not a gap in it.
    return hull(face) if lines_its_hull(face, 0.84) else face


def _is_cropped_close(face: Mask) -> bool:
    return bool(min(face.any(0).mean(), face.any(1).mean()) > 0.97 and face.mean() > 0.45)


def _is_a_sign(rgb: NDArray[np.uint8], face: Mask) -> bool:
    """Tell a sign on a backdrop from a symbol on a field, which is scattered, mostly black, or of one colour."""
    if not face.any() or not pieces(face, 0.4 * face.sum()):
        return False
    inner = rgb[cv2.erode(face.astype(np.uint8), np.ones((5, 5), np.uint8)) > 0].astype(np.int16)
    if not len(inner):
        return False
    varied = (np.abs(inner - np.median(inner, 0)).max(1) > 2 * NOISE).mean()
    return bool(varied > 0.02 and (inner.max(1) < DARK).mean() < 0.5)
