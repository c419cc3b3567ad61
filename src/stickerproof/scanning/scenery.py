"""The road and the roadside of a rendered drive. Lengths are metres: x to the right, y down from the eye, and ahead."""

from dataclasses import dataclass

import cv2
import numpy as np

from stickerproof.compute import Dice
from stickerproof.data.images import Size
from stickerproof.scanning.detections import Floats, Pixels
from stickerproof.scene.optics import smooth_noise

EYE_HEIGHT = 1.3
HORIZON = 0.56  # of the frame's height
ROAD = (-5.4, 1.9)  # its left and right edges
HAZE = np.array([0.80, 0.87, 0.93])


@dataclass(frozen=True)
class Lens:
    """A pinhole camera that has `driven` some way down the road."""

    size: Size
    driven: float = 0.0

    def project(self, x: float, y: float, ahead: float) -> Floats:
        height, width = self.size
        return np.array([0.45 * width, HORIZON * height]) + np.array([x, y]) * 0.85 * width / (ahead - self.driven)

    def sees(self, sprite: Sprite) -> bool:
        return 2 < sprite.ahead - self.driven < 110

    def box(self, sprite: Sprite) -> Floats:
        halves = ((side * sprite.width / 2, side * sprite.height / 2) for side in (-1, 1))
        return np.concatenate([self.project(sprite.x + x, sprite.y + y, sprite.ahead) for x, y in halves])


@dataclass(frozen=True)
class Sprite:
    """A flat picture that faces the camera, as premultiplied RGBA from 0 to 1, and where its centre stands."""

    rgba: Floats
    x: float
    y: float
    ahead: float
    width: float
    height: float

    def draw(self, canvas: Pixels, lens: Lens) -> None:
        if not lens.sees(self):
            return
        box = lens.box(self)
        left, top, right, bottom = (box + np.array([-1, -1, 2, 2])).clip(0, lens.size[::-1] * 2).astype(int)
        if left == right or top == bottom:
            return
        sides = box[2:] - box[:2]
        small = cv2.resize(
            self.rgba, sides.clip(1, self.rgba.shape[1::-1]).astype(int).tolist(), interpolation=cv2.INTER_AREA
        )
        scale = sides / small.shape[1::-1]
        placing = np.column_stack([np.diag(scale), box[:2] - (left, top) + scale / 2 - 0.5])
        paint, cover = np.dsplit(cv2.warpAffine(small, placing, (right - left, bottom - top)), [3])
        distance = self.ahead - lens.driven
        fog, fade = min(distance / 260, 1), min((110 - distance) / 20, 1)
        paint = (paint * (1 - fog) + cover * (fog * HAZE).astype(np.float32)) * (255 * fade)
        behind = canvas[top:bottom, left:right]
        behind[:] = (behind * (1 - fade * cover) + paint).clip(0, 255)


def backdrop(size: Size, dice: Dice) -> Pixels:
    """All that looks the same from every point of a straight road: sky, hills, verges and the edge lines."""
    height, width = size
    rows, columns = np.indices(size)
    across, down = columns - 0.45 * width, rows - HORIZON * height
    picture = _blend(np.array([0.33, 0.56, 0.87]), HAZE, rows / (HORIZON * height))
    wisps = np.sum([_noise(dice, cells, (height, width // 3)) / cells**0.8 for cells in (6, 14, 40)], 0)
    picture = _blend(picture, np.ones(3), cv2.resize(wisps, (width, height)) * 2.2 * (-down / height * 4).clip(0, 1))
    for rise, colour in ((0.10, (0.60, 0.70, 0.78)), (0.045, (0.47, 0.61, 0.56))):
        ridge = 1 + sum(_noise(dice, cells, (1, width)) / cells**0.9 for cells in (5, 12, 40))
        picture = _blend(picture, np.array(colour), down + rise * height * ridge)
    pixel = EYE_HEIGHT / down.clip(min=0.5)  # how wide one is on the ground
    x = across * pixel
    ground: Floats = np.array([0.42, 0.56, 0.27]) * (1 + 0.04 * _noise(dice, 60, size)[..., None])
    bands = [(ROAD[0] - 0.6, ROAD[1] + 0.6, (0.62, 0.59, 0.50)), (ROAD[0] - 0.3, ROAD[1] + 0.3, (0.33, 0.34, 0.37))]
    for left, right, paint in [*bands, *((edge - 0.06, edge + 0.06, (0.9, 0.9, 0.88)) for edge in ROAD)]:
        ground = _blend(ground, np.array(paint), np.minimum(x - left, right - x) / (2 * pixel) + 0.5)
    picture = _blend(picture, _blend(ground, HAZE, (pixel * width / 260).clip(max=0.4)), down)
    return (picture * 255).clip(0, 255).astype(np.uint8)


def draw_lane_marks(canvas: Pixels, lens: Lens) -> None:
    centre, nearest = sum(ROAD) / 2, lens.driven + 1.5
    for start in np.arange(lens.driven // 7 * 7, lens.driven + 70, 7):
        near, far = max(start, nearest), start + 3
        if near < far:
            corners = [(-0.07, near), (0.07, near), (0.07, far), (-0.07, far)]
            points = np.array([lens.project(centre + x, EYE_HEIGHT, ahead) for x, ahead in corners])
            cv2.fillConvexPoly(canvas, (points * 16).astype(np.int32), (232, 196, 70), cv2.LINE_AA, shift=4)


def pole(sign: Sprite) -> Sprite:
    steel = np.array([[[grey, grey, grey * 1.04, 1] for grey in (0.62, 0.52, 0.36)]] * 64, np.float32)
    return Sprite(steel, sign.x, (sign.y + EYE_HEIGHT) / 2, sign.ahead + 0.02, 0.08, EYE_HEIGHT - sign.y)


def tree(side: int, ahead: float, dice: Dice) -> Sprite:
    """A trunk under many small clumps of leaves, lit from the upper left."""
    picture = np.zeros((256, 192, 4), np.uint8)
    cv2.ellipse(picture, (100, 250), (60, 4), 0, 0, 360, (0, 0, 0, 70), -1, cv2.LINE_AA)
    cv2.rectangle(picture, (91, 120), (100, 250), (78, 62, 48, 255), -1)
    setback, height, yellow = dice.uniform(0, 1, 3).tolist()
    for turn, reach, light in dice.uniform(0, 1, 420, 3).tolist():
        x, y = reach**0.5 * np.cos(2 * np.pi * turn), reach**0.5 * np.sin(2 * np.pi * turn)
        colour = np.array([52 + 40 * yellow, 100 + 14 * yellow, 48]) * (0.8 + 0.35 * light - 0.18 * x - 0.25 * y)
        centre = round(96 + 80 * x * (1 + 0.2 * y)), round(104 + 92 * y)
        cv2.circle(picture, centre, round(10 - 5 * reach), (*colour.tolist(), 255), -1, cv2.LINE_AA)
    height = 4 + 3 * height
    x = ROAD[side > 0] + side * (5.5 + 12 * setback)
    return Sprite((picture / 255).astype(np.float32), x, EYE_HEIGHT - 0.48 * height, ahead, 0.75 * height, height)


def _noise(dice: Dice, cells: int, size: Size) -> Floats:
    return smooth_noise(dice, 1, 1, cells, size)[0, 0].numpy()


def _blend(under: Floats, over: Floats, share: Floats) -> Floats:
    return under + (over - under) * share.clip(0, 1)[..., None]
