"""Things that are none of a model's signs: invented signs, and scenery."""

import string

import cv2
import numpy as np
import torch
from PIL import Image
from torch import Tensor

from stickerproof.compute import Dice
from stickerproof.data.faces import SHAPES
from stickerproof.data.tensors import to_bytes
from stickerproof.scene.artwork import Signs
from stickerproof.scene.camera import Camera, clutter, render

SIDE = 96
VIEWS_A_SIGN = 4
PAINTS = ((245, 245, 245), (20, 20, 20), (200, 25, 35), (250, 205, 20), (20, 75, 165), (10, 115, 70), (240, 130, 20))


def strangers(count: int, side: int, dice: Dice) -> Tensor:
    """Photos as bytes (count, 3, side, side): three quarters of invented signs, and the rest of scenery."""
    signs = _invented_signs(max(1, 3 * count // 4 // VIEWS_A_SIGN), dice.fork("signs")).to(dice.device)
    photos = render(signs, signs.names, 3 * count // 4, side, Camera(yaw=(-35, 35)), dice).pixels
    scenery = clutter(count - len(photos), side, dice).sqrt()
    blankness = dice.uniform(-1, 1.5, len(scenery), 1, 1, 1).clamp(0, 1)  # of sky, a wall or the road
    return torch.cat([photos, to_bytes(scenery.lerp(scenery[..., :1, :1], blankness))])


def _invented_signs(count: int, dice: Dice) -> Signs:
    """Each has a field, a border and a legend of letters and strokes. Digits could spell a real speed limit."""
    draws, pictures = np.random.default_rng(dice.seed), []
    for _ in range(count):
        field, border, ink = (
            (*PAINTS[index], 255) for index in draws.choice(len(PAINTS), 3, replace=False, p=_favouring_white())
        )
        corners = np.array(SHAPES[draws.choice(list(SHAPES))])
        pixels = np.zeros((SIDE, SIDE, 4), np.uint8)
        for scale, paint in ((1, border if draws.random() < 0.6 else ink), (draws.uniform(0.7, 0.95), field)):
            cv2.fillPoly(pixels, [((1 + scale * corners) * SIDE / 2).astype(np.int32)], paint, cv2.LINE_AA)
        legend = pixels.copy()
        letters = "".join(draws.choice(list(string.ascii_letters), draws.integers(0, 4)))
        cv2.putText(legend, letters, (48 - 10 * len(letters), int(draws.integers(45, 70))), 0, 1.1, ink, 3, cv2.LINE_AA)
        stroke = draws.integers(26, 70, (draws.integers(2, 5), 2)).astype(np.int32)
        if not letters or draws.random() < 0.3:
            cv2.polylines(legend, [stroke], False, ink, int(draws.integers(4, 11)), cv2.LINE_AA)
        pictures.append(Image.fromarray(np.dstack([legend[..., :3], pixels[..., 3]])))
    return Signs.of([str(number) for number in range(count)], pictures, [(0, 0, SIDE, SIDE)] * count, SIDE)


def _favouring_white() -> list[float]:
    weights = [3, 2, *[1] * (len(PAINTS) - 2)]
    return [weight / sum(weights) for weight in weights]
