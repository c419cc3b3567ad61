"""A network that reads a sign, and asks of each class: is this an untouched one?"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from stickerproof.compute import precision
from stickerproof.models.architectures import Residual, channels_last, conv, standardize

SIDE = 48  # a track's nearest frames fill this, and show what far ones hide
PLACES = 8  # across the map on which each part of a sign is checked


@dataclass(frozen=True)
class Reading:
    """Logits, all of them: of the label and of being an untouched sign, (batch, classes); of each place looking
    as it does on such a sign, (batch, classes, PLACES, PLACES); and of a mark at each place, (batch, 1, ...).

    The marks serve training alone: a network that must also say where the stickers are is harder to forge.
    """

    labels: Tensor
    whole: Tensor
    places: Tensor
    marks: Tensor

    @property
    def trust(self) -> Tensor:
        """The soft minimum of the whole and every place: a forgery has only to be wrong somewhere."""
        return -torch.cat([-self.whole[..., None], -self.places.flatten(2)], 2).logsumexp(2)


class VerifierNet(nn.Module):
    """Takes images of `side` pixels, a multiple of 16. It sees their contrast too, to know how much a crop can show."""

    def __init__(self, classes: int, side: int = SIDE, width: int = 32) -> None:
        super().__init__()
        self.settings = {"classes": classes, "side": side, "width": width}
        self.classes, self.size, stride = classes, (side, side), side // (2 * PLACES)
        self.local = nn.Sequential(
            nn.Conv2d(4, width, stride + 2, stride, 1, bias=False),
            nn.BatchNorm2d(width),
            nn.ReLU(inplace=True),
            conv(width, width),
            conv(width, 2 * width, stride=2),
            Residual(conv(2 * width, 2 * width)),
        )
        self.whole = nn.Sequential(
            conv(2 * width, 4 * width, stride=2),
            Residual(conv(4 * width, 4 * width)),
            nn.Flatten(),
            nn.Linear(16 * 4 * width, 2 * classes),
        )
        self.place_codes = nn.Parameter(torch.zeros(1, 2 * width, PLACES, PLACES))
        self.places = nn.Sequential(conv(2 * width, 3 * width, kernel=1), nn.Conv2d(3 * width, classes + 1, 1))

    def forward(self, images: Tensor) -> Reading:
        seen, _, spread = standardize(images)
        # Spread over a channel by adding, since OpenCV 4 cannot expand to the size of a batch.
        seen = torch.cat([seen, spread.log() + 2 + 0 * seen[:, :1]], 1)
        with precision(images.device):
            features = self.local(channels_last(seen))
            whole = self.whole(features).float() / 4  # small logits keep early steps calm
            places = self.places(features + self.place_codes.to(features.dtype)).float()
        # Places start out content, or the minimum of so many would begin far below zero.
        return Reading(whole[:, : self.classes], whole[:, self.classes :], places[:, :-1] + 5, places[:, -1:] - 5)
