"""Varied batches from a few labelled photos."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from stickerproof.compute import Dice
from stickerproof.data.images import Size
from stickerproof.data.photos import Photos
from stickerproof.data.tensors import luminance
from stickerproof.scene.optics import blur, sample, smooth_noise, turned_grid

BALANCE = 0.3  # 0 draws classes as often as they occur, 1 equally often
RENDER_SHARE = 0.3
BADLY_BOXED, BOX_ERROR = 0.3, 0.16  # the share of photos whose edges move as a detector's do, and how far at most
AT_NIGHT = 0.08
DAZZLED = 0.06


@dataclass(frozen=True)
class Batch:
    """Augmented photos, which photos they are, and where in its original each pixel lies."""

    images: Tensor
    labels: Tensor
    indices: Tensor
    framing: Tensor


class Batches:
    """Draws photos with rare classes boosted. Any `renders` make up a fixed share."""

    def __init__(self, photos: Photos, renders: Photos | None = None) -> None:
        weights = photos.labels.bincount()[photos.labels].float().pow(-BALANCE)
        self.photos, self.weights = photos, weights / weights.sum()
        if renders:
            self.photos += renders
            shares = self.weights.new_full((len(renders),), RENDER_SHARE / len(renders))
            self.weights = torch.cat([self.weights * (1 - RENDER_SHARE), shares])

    def draw(self, count: int, dice: Dice) -> Batch:
        return self.augment(dice.weighted(self.weights, count), dice)

    def augment(self, indices: Tensor, dice: Dice) -> Batch:
        photos = self.photos[indices]
        framing = reframe(len(indices), photos.size, dice)
        return Batch(relight(sample(photos.images, framing, outside="border"), dice), photos.labels, indices, framing)


def reframe(count: int, size: Size, dice: Dice) -> Tensor:
    """Sampling grids that crop, turn and bend photos a little."""
    strength = dice.uniform(0, 1.3, count, 1).clamp(max=1)
    zoom = 1 + strength * (dice.uniform(-0.08, 0.14, count, 1) + dice.uniform(-0.06, 0.06, count, 2))
    shift = strength * dice.uniform(-0.1, 0.1, count, 2)
    start, end = dice.uniform(-2 * BOX_ERROR, 2 * BOX_ERROR, 2, count, 2) * dice.chance(BADLY_BOXED, count, 1)
    is_boxed_well = start == 0
    zoom, shift = zoom.where(is_boxed_well, 1 + (end - start) / 2), shift.where(is_boxed_well, (start + end) / 2)
    grid = turned_grid(size, strength[:, 0] * dice.uniform(-8, 8, count), zoom, shift)
    return grid + smooth_noise(dice, count, 2, 4, size).movedim(1, 3) * (0.025 * strength[..., None, None])


def corners(images: Tensor, dice: Dice) -> Tensor:
    """A small part near a corner of each photo, enlarged: real scenery, or at most a scrap of a sign."""
    count, size = len(images), (images.shape[2], images.shape[3])
    zoom = dice.log_uniform(0.04, 0.4, count, 2)
    shift = (1 - zoom) * dice.uniform(-1, 1, count, 2).sign()
    return sample(images, turned_grid(size, dice.uniform(-180, 180, count), zoom, shift), outside="reflection")


def turner(rows: slice, dice: Dice) -> Callable[[Tensor], Tensor]:
    """A function that lays these rows of any layers on their side. A legend so unfamiliar is still no sticker."""
    turns = 1 + 2 * int(dice.integers(2))
    return lambda layers: layers[rows].rot90(turns, (2, 3))


def relight(images: Tensor, dice: Dice) -> Tensor:
    """Change focus, light, colour and noise."""
    count, size = len(images), (images.shape[2], images.shape[3])
    softer = blur(images, dice.uniform(0.5, 1.2, count) * (max(size) / 32))
    images = images.lerp(softer, dice.uniform(-0.9, 0.9, count, 1, 1, 1))  # below zero this sharpens
    saturation = dice.uniform(0.6, 1.3, count, 1, 1, 1) * dice.chance(0.8, count, 1, 1, 1)
    images = luminance(images).lerp(images, saturation)
    light = 0.25 * dice.normal(count, 1, 1, 1) + 0.1 * smooth_noise(dice, count, 1, 3, size)
    light += dice.uniform(-1.6, -0.5, count, 1, 1, 1) * dice.chance(AT_NIGHT, count, 1, 1, 1)
    light += dice.uniform(0.3, 1.1, count, 1, 1, 1) * dice.chance(DAZZLED, count, 1, 1, 1)
    images = images.clamp(min=1e-3) ** (0.2 * dice.normal(count, 1, 1, 1)).exp()  # cameras differ in their tone curve
    balance = 0.05 * dice.normal(count, 3, 1, 1) * dice.chance(0.4, count, 1, 1, 1)
    images = images.lerp(images.mean((1, 2, 3), keepdim=True), dice.uniform(-0.3, 0.4, count, 1, 1, 1))
    grain = smooth_noise(dice, count, 1, min(*size, 32), size) * dice.uniform(-0.02, 0.02, count, 1, 1, 1).clamp(min=0)
    return (images * (light.exp() * balance.exp()) + grain).clamp(0, 1)
