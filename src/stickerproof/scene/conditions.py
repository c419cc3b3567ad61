"""What happens to a photo with no attacker: night, blur, and a detector's boxes. The same dice suit any size."""

from collections.abc import Callable

import torch
from torch import Tensor

from stickerproof.compute import Dice
from stickerproof.data.tensors import quantize
from stickerproof.scene.optics import blur, sample, smooth_noise, turned_grid


def reboxed(images: Tensor, edges: Tensor) -> Tensor:
    """Move the left, top, right and bottom by (batch, 4) shares of the side. Beyond the crop, its edge repeats."""
    start, end = (2 * edges).split(2, 1)
    grid = turned_grid(
        (images.shape[2], images.shape[3]), edges.new_zeros(len(edges)), 1 + (end - start) / 2, (start + end) / 2
    )
    return quantize(sample(images, grid, outside="border"))


def _night(images: Tensor, dice: Dice) -> Tensor:
    return quantize(0.3 * images + 0.015 * smooth_noise(dice, len(images), 1, 32, (images.shape[2], images.shape[3])))


def _blurred(images: Tensor, dice: Dice) -> Tensor:
    return quantize(blur(images, images.new_full((len(images),), max(images.shape[2:]) / 32)))


def _widened(share: float) -> Callable[[Tensor, Dice], Tensor]:
    return lambda images, _: reboxed(images, share / 2 * torch.tensor([-1, -1, 1, 1]).to(images).expand(len(images), 4))


CONDITIONS: dict[str, Callable[[Tensor, Dice], Tensor]] = {
    "night": _night,
    "blur": _blurred,
    "box a fifth too loose": _widened(0.2),
    "box cut by a fifth": _widened(-0.2),
    "each edge off by up to 15%": lambda images, dice: reboxed(images, dice.uniform(-0.15, 0.15, len(images), 4)),
}
