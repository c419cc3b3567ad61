"""A network that classifies every small window of an image in one pass."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from stickerproof.compute import precision
from stickerproof.data.images import Size
from stickerproof.models.architectures import channels_last, conv

FAINT = 0.12  # a typical step of the pattern, in log brightness


class WindowNet(nn.Module):
    """Gives log-probabilities (batch, classes, rows, columns), each from one `window` of pixels and its place alone.

    Nothing here may look at the whole image, not even to normalise it: that would void every certificate.
    A window as long as the image makes columns or rows.
    """

    def __init__(self, classes: int, side: int = 32, window: Size = (5, 5), width: int = 96) -> None:
        super().__init__()
        self.settings = {"classes": classes, "side": side, "window": list(window), "width": width}
        self.side, self.window = side, (window[0], window[1])
        self.margins = [0 if length == side else length // 2 for length in window]
        self.filters = nn.Conv2d(8, width, (window[0] - 1, window[1] - 1), bias=False)
        self.places = nn.Parameter(torch.zeros(1, width, 8, 8))
        self.head = nn.Sequential(
            nn.ReLU(), conv(width, width, kernel=1), conv(width, width, kernel=1), nn.Conv2d(width, classes, 1)
        )

    def forward(self, images: Tensor, stride: int = 1, start: Size = (0, 0)) -> Tensor:
        """`stride` and `start` pick a sparse lattice of the windows, which is enough for a step of training."""
        top, left = self.margins
        light = F.pad((images + 0.05).log(), (left, left, top, top), mode="replicate")[..., start[0] :, start[1] :]
        grey = light.mean(1, keepdim=True)
        tint = light[:, :2] - grey
        both = torch.cat([grey, tint], 1)
        corner = both[..., :-1, :-1]
        # Steps between neighbours saturate, so that neither a legend's edge nor a sticker drowns out the faint pattern.
        steps = torch.cat([both[..., 1:, :-1] - corner, both[..., :-1, 1:] - corner], 1)
        features = torch.cat([(steps / FAINT).tanh(), (3 * tint[..., :-1, :-1]).tanh()], 1)
        # Bilinear, but as two products: older exporters take minutes to fold a resize of all the channels.
        knots = torch.eye(self.places.shape[2], device=images.device)[None]
        down, across = (F.interpolate(knots, self.side if margin else 1, mode="linear")[0] for margin in self.margins)
        places = down.T @ self.places @ across
        with precision(images.device):
            seen = F.conv2d(channels_last(features), self.filters.weight, stride=stride)
            logits: Tensor = self.head(
                seen + channels_last(places[..., start[0] :: stride, start[1] :: stride]).to(seen.dtype)
            )
        return logits.float().log_softmax(1)
