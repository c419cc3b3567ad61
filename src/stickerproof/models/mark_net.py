"""A network that finds stickers and graffiti, however small, whether or not they threaten the label."""

from torch import Tensor, nn

from stickerproof.compute import precision
from stickerproof.models.architectures import Residual, channels_last, conv, standardize

WIDTH = 24


class MarkNet(nn.Module):
    """Maps images to the logit of a mark at each place, (batch, 1, height / 4, width / 4)."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            conv(3, WIDTH, stride=2, kernel=4),
            conv(WIDTH, WIDTH),
            conv(WIDTH, 2 * WIDTH, stride=2),
            Residual(conv(2 * WIDTH, 2 * WIDTH)),
            Residual(conv(2 * WIDTH, 2 * WIDTH)),
            nn.Conv2d(2 * WIDTH, 1, 1),
        )

    def forward(self, images: Tensor) -> Tensor:
        seen = channels_last(standardize(images)[0])
        with precision(images.device):
            marks: Tensor = self.layers(seen)
        return marks.float() - 5  # few places are marked


def anywhere(marks: Tensor, discount: float = 1) -> Tensor:
    """The logit of a mark at any place, (batch,). Many clean places add up to something, hence the `discount`."""
    return marks.flatten(1).logsumexp(1) - discount
