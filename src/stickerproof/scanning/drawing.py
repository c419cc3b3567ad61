"""Boxes and labels on a frame."""

import bisect
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from stickerproof.scanning.detections import Floats, Pixels, overlaps
from stickerproof.scanning.signs import Sign

COLOURS = {"untrusted": "#d21f30", "tampered": "#b86200", "trusted": "#12833f", "unchecked": "#2563c9"}


def annotate(pixels: Pixels, signs: Iterable[Sign], frame: int) -> Pixels:
    """Mark each sign that is in sight in this frame with its final answer."""
    shown = [sign for sign in signs if sign.boxes[0][0] <= frame <= sign.boxes[-1][0]]
    if not shown:
        return pixels
    image = Image.fromarray(pixels)
    pen, unit = ImageDraw.Draw(image), max(2, round(max(image.size) / 450))
    font, boxes = _font(4 + 5 * unit), [_box_at(sign, frame) + np.array([-2, -2, 2, 2]) * unit for sign in shown]
    for sign, box in zip(shown, boxes, strict=True):
        outline(pen, box, sign, unit)
    taken = list(boxes)
    for sign, box in sorted(zip(shown, boxes, strict=True), key=lambda pair: pair[1][1] - pair[1][3]):
        words = " ".join(sign.label.split())[:40] + ("" if sign.status == "unchecked" else f" · {sign.status}")
        tag = _free_place(box, (font.getlength(words) + 4 * unit, font.size + 3 * unit), taken, image.size)
        taken.append(tag)
        pen.rectangle(tag.tolist(), fill=COLOURS[sign.status])
        pen.text((tag[0] + 2 * unit, (tag[1] + tag[3]) / 2), words, "white", font, anchor="lm")
    return np.asarray(image)


def outline(pen: ImageDraw.ImageDraw, box: Floats, sign: Sign, width: int) -> None:
    """With a white line inside it, since green would be lost among trees."""
    pen.rectangle(box.tolist(), outline="white", width=width + (width + 1) // 2)
    pen.rectangle(box.tolist(), outline=COLOURS[sign.status], width=width)


def _box_at(sign: Sign, frame: int) -> Floats:
    """Between the frames in which the detector found it, a sign moves in a straight line."""
    after = bisect.bisect_left(sign.boxes, (frame,))
    frames, *edges = np.array(sign.boxes[max(after - 1, 0) : after + 1]).T
    return np.array([np.interp(frame, frames, edge) for edge in edges]).round()


def _free_place(box: Floats, sides: tuple[float, float], taken: list[Floats], room: tuple[int, int]) -> Floats:
    """Where a tag touches its box and covers least of the other boxes and tags."""
    (left, top, right, bottom), (width, height) = box, sides
    corners = [(x, y) for y in (top - height, bottom) for x in (left, right - width)] + [
        (left - width, top),
        (right, top),
    ]
    inside = np.clip(corners, 0, np.maximum(np.subtract(room, sides), 0))
    places = np.hstack([inside, inside + sides])
    return places[overlaps(places, np.array(taken)).sum(1).argmin()]


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib brings a font with most alphabets; Pillow's own has only Latin."""
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans-Bold.ttf"), size)
