"""Simulated photos of a design's signs, to learn from and to test on."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from stickerproof.compute import Dice
from stickerproof.data.photos import Photos
from stickerproof.data.tensors import luminance, quantize
from stickerproof.scene.artwork import Signs
from stickerproof.scene.camera import Camera, render
from stickerproof.scene.optics import blur
from stickerproof.scene.stickers import fit_to

SIGN_WIDTHS = (32, 48, 64, 96, 128)
ARTWORK_SIDE = 192
# Training goes a little beyond the usual poses, or the most extreme of those would be too rare to learn.
WIDE_CAMERA = Camera(yaw=(-53, 53), roll=10, margin=(-0.04, 0.09))


@dataclass(frozen=True)
class Views:
    """Photos at a model's size, and how wide the sign was in each."""

    photos: Photos
    widths: Tensor


def take_views(signs: Signs, side: int, count: int, monochrome: bool, dice: Dice) -> Views:
    """Photograph at each width from `side` (or 64) up, in 8 bits, then resize to `side` as a file would be."""
    widths = [width for width in SIGN_WIDTHS if width >= min(side, 64)]
    each = math.ceil(count / len(widths) / len(signs.names)) * len(signs.names)
    parts = []
    for width in widths:
        seen = replace(signs, rgba=fit_to(signs.rgba, (min(2 * width, ARTWORK_SIDE),) * 2))
        camera = Camera(pixels=(width, width), monochrome=monochrome)
        taken = render(seen, signs.names, each, width, camera, dice.fork("views", width, monochrome))
        parts.append(taken.resized((side, side)))
    return Views(sum(parts[1:], parts[0]), torch.tensor(widths, device=dice.device).repeat_interleave(each))


def develop(images: Tensor, dice: Dice) -> Tensor:
    """Give half of the photos what a real camera's processor does: smeared colour, sharpening and a tone curve."""
    amount, grey = dice.chance(0.5, len(images), 1, 1, 1).float(), luminance(images)
    smooth = blur(images, dice.uniform(0.5, 1.3, len(images)))
    detail = grey - luminance(smooth)
    images = images.lerp(smooth + detail, amount * dice.uniform(0, 1, len(images), 1, 1, 1))
    sharpened = images + amount * dice.uniform(-0.4, 0.8, len(images), 1, 1, 1) * detail
    return quantize(sharpened.clamp(min=1e-3) ** (amount * dice.uniform(-0.3, 0.3, len(images), 1, 1, 1)).exp())
