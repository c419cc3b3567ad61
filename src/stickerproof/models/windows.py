"""A network that classifies every small window of an image in one pass."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from stickerproof.compute import precision
from stickerproof.data.images import Size
from stickerproof.models.architectures import channels_last, conv


class WindowNet(nn.Module):
    """Gives logits (batch, classes, rows, columns), each from one `window` of pixels and its position alone.

    Nothing here may look at the whole image, not even to normalise it: that would void every certificate.
    A window as long as the image makes columns or rows.
    """

    def __init__(self, classes: int, side: int = 32, window: Size = (5, 5), width: int = 96) -> None:
        super().__init__()
        self.settings = {"classes": classes, "side": side, "window": list(window), "width": width}
        self.side, self.window = side, (window[0], window[1])
        self.margins = [0 if length == side else length // 2 for length in window]
        self.filters = nn.Conv2d(3, width, self.window, bias=False)
        self.levels = nn.Conv2d(4, width, 1)
        self.places = nn.Parameter(torch.zeros(1, width, 8, 8))
        self.head = nn.Sequential(
            nn.ReLU(), conv(width, width, kernel=1), conv(width, width, kernel=1), nn.Conv2d(width, classes, 1)
        )

    def forward(self, images: Tensor, stride: int = 1, start: Size = (0, 0)) -> Tensor:
        """`stride` and `start` pick a sparse lattice of the windows, which is enough for a step of training."""
        top, left = self.margins
        light = F.pad((images + 0.05).log(), (left, left, top, top), mode="replicate")[..., start[0] :, start[1] :]
        mean = self._window_means(light, stride)
        spread = (
            (self._window_means(light.square(), stride) - mean.square()).mean(1, keepdim=True).relu() + 1e-3
        ).sqrt()
        weight = self.filters.weight - self.filters.weight.mean(
            (2, 3), keepdim=True
        )  # blind to the light's level and colour
        texture = F.conv2d(channels_last(light), weight, stride=stride)
        rows, columns = (self.side if margin else 1 for margin in self.margins)
        places = F.interpolate(self.places, (rows, columns), mode="bilinear")[
            ..., start[0] :: stride, start[1] :: stride
        ]
        grey = mean.mean(1, keepdim=True)
        levels = torch.cat([3 * (mean - grey) + 0.3 * grey, spread.log() + 2], 1)
        with precision(images.device):
            logits: Tensor = self.head((texture / spread + channels_last(places)) + self.levels(channels_last(levels)))
        return logits.float()

    def _window_means(self, values: Tensor, stride: int) -> Tensor:
        return F.conv2d(
            values,
            values.new_full((3, 1, *self.window), 1 / (self.window[0] * self.window[1])),
            stride=stride,
            groups=3,
        )
