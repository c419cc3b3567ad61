"""The networks that Stickerproof can build by name."""

import torch
from torch import Tensor, nn

from stickerproof.compute import precision
from stickerproof.data.tensors import resize


class LisaCNN(nn.Module):
    """The 32 px classifier of Eykholt et al. (2018)."""

    def __init__(self, classes: int = 18) -> None:
        super().__init__()
        self.settings = {"classes": classes}
        self.conv1 = nn.Conv2d(3, 64, 8, stride=2, padding=3)
        self.conv2 = nn.Conv2d(64, 128, 6, stride=2)
        self.conv3 = nn.Conv2d(128, 128, 5)
        self.dense = nn.Linear(512, classes)

    def forward(self, images: Tensor) -> Tensor:
        features = self.conv1(channels_last(images)).relu_()
        features = self.conv3(self.conv2(features).relu_()).relu_()
        logits: Tensor = self.dense(features.flatten(1))
        return logits


class SignNet(nn.Module):
    """A small classifier. `side` is a multiple of 32; `standardized` makes it blind to exposure and contrast."""

    def __init__(self, classes: int, side: int = 32, width: int = 32, standardized: bool = True) -> None:
        super().__init__()
        self.settings = {"classes": classes, "side": side, "width": width, "standardized": standardized}
        self.standardized = standardized
        self.size = side, side
        self.features = nn.Sequential(
            conv(3, width, stride=2, kernel=4),
            conv(width, width),
            conv(width, 2 * width, stride=2),
            Residual(conv(2 * width, 2 * width)),
            conv(2 * width, 4 * width, stride=2),
            Residual(conv(4 * width, 4 * width)),
            nn.AvgPool2d(side // 32) if side > 32 else nn.Identity(),
        )
        self.head = nn.Sequential(nn.Flatten(), nn.Linear(16 * 4 * width, classes))

    @staticmethod
    def side_for(size: tuple[int, int]) -> int:
        """The resolution at which to look at photos of this size."""
        return 32 if min(size) < 64 else 64

    def forward(self, images: Tensor) -> Tensor:
        images = resize(images, self.size)
        images = standardize(images)[0] if self.standardized else 4 * images - 2
        with precision(images.device):
            logits: Tensor = self.head(self.features(channels_last(images)))
        return logits.float() / 4  # small logits keep early steps calm


class Residual(nn.Sequential):
    def forward(self, input: Tensor) -> Tensor:
        return input + self[0](input)


def conv(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def standardize(images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Give each image zero mean and about unit spread; also return its mean and spread."""
    mean = images.mean((1, 2, 3), keepdim=True)
    centred = images - mean
    spread = (centred.square().mean((1, 2, 3), keepdim=True) + 4e-4).sqrt()
    return centred / spread, mean, spread


def channels_last(images: Tensor) -> Tensor:
    """The memory order in which convolutions are fastest."""
    return images if torch.compiler.is_exporting() else images.contiguous(memory_format=torch.channels_last)
