"""The restorer of format version 1: Zhao and Stamm's mask-then-reconstruct, learned. Such files still open."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from stickerproof.compute import precision
from stickerproof.data.images import Size
from stickerproof.data.tensors import resize
from stickerproof.models.architectures import Residual, SignNet, channels_last, conv, standardize


@dataclass(frozen=True)
class Painting:
    """A restored batch. `masks` (batch, 1, height, width) and `tamper` (batch,) are logits."""

    images: Tensor
    masks: Tensor
    tamper: Tensor


class Painter(nn.Module):
    """A *reader*, trained against stickers, says which sign it sees. A small U-Net then finds the stickers,
    paints what that sign has under them, and lightly touches up the rest towards it.

    `alarm` is the tamper logit that 1% of clean photos reach. Below the logit `gate` a photo is left untouched.
    """

    alarm: Tensor
    gate: Tensor

    def __init__(self, reader: SignNet, classes: Sequence[str], size: Size, width: int = 24) -> None:
        super().__init__()
        self.reader, self.classes, self.size, self.width = reader, list(classes), size, width
        self.fine = nn.Sequential(conv(4, width, stride=2, kernel=4), conv(width, width))
        self.down = conv(width, 2 * width, stride=2)
        self.memory = nn.Parameter(torch.zeros(len(classes), 8 * 8 * 2 * width))  # what each sign looks like
        self.coarse = nn.Sequential(Residual(conv(2 * width, 2 * width)), Residual(conv(2 * width, 2 * width)))
        self.up = nn.Sequential(nn.Conv2d(2 * width, 4 * width, 1), nn.PixelShuffle(2))
        self.brush = nn.Sequential(conv(width, width), nn.Conv2d(width, 4 * 7, 3, padding=1), nn.PixelShuffle(2))
        self.detector = nn.Sequential(nn.Linear(4 * width, 2 * width), nn.ReLU(), nn.Linear(2 * width, 1))
        self.register_buffer("alarm", torch.tensor(0.0))
        self.register_buffer("gate", torch.tensor(-1e9))

    def forward(self, images: Tensor) -> Tensor:
        return self.restore(images).images

    def restore(self, images: Tensor) -> Painting:
        """Paint the images, and keep the result for those whose tamper logit passes the gate."""
        painting = self.paint(images, self.reader(images).softmax(1))
        restored = torch.where((painting.tamper >= self.gate).view(-1, 1, 1, 1), painting.images, images)
        return Painting(restored, painting.masks, painting.tamper)

    def paint(self, images: Tensor, belief: Tensor) -> Painting:
        """Restore images as the signs that the (batch, classes) probabilities `belief` say they are."""
        seen, mean, spread = standardize(resize(images, self.reader.size))
        with precision(images.device):
            fine = self.fine(channels_last(torch.cat([seen, seen[:, :1] * spread * 4 + mean * 4 - 2], 1)))
            coarse = self.down(fine)
            recalled = (belief @ (8 * self.memory)).view(-1, 8, 8, 2 * self.width).permute(0, 3, 1, 2)
            recalled = recalled if coarse.shape[2] == 8 else F.interpolate(recalled, coarse.shape[2:])
            coarse = self.coarse(coarse + recalled)
            layers = self.brush(fine + self.up(coarse))
            tamper = self.detector(torch.cat([coarse.amax((2, 3)), coarse.mean((2, 3))], 1))
        layers = layers.float().contiguous()
        if layers.shape[2:] != images.shape[2:]:
            layers = F.interpolate(layers, images.shape[2:], mode="bilinear")
        masks, paint, touch = layers.split([1, 3, 3], dim=1)
        restored = images + masks.sigmoid() * (mean + spread * paint - images) + 0.05 * touch
        return Painting(restored.clamp(0, 1), masks, tamper.float()[:, 0])
