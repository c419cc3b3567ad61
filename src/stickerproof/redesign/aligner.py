"""Find where the sign lies in a crop, and straighten it.

A *pose* is 12 numbers: a quadratic map from the sign to the crop, as good as perspective at a road's distances.
The distance between two poses is the root mean square of how far apart they put the sign's points.
"""

import torch
from torch import Tensor, nn

from stickerproof.compute import constant
from stickerproof.models.architectures import SignNet
from stickerproof.scene.camera import mapped_pixels
from stickerproof.scene.optics import pixel_grid, sample

SIDE = 32  # of the crop that is compared, and of the straightened sign
POSE_NUMBERS = 12
WIDTH = 24
SHIFT = 0.1  # a typical number of a pose


class Aligner(nn.Module):
    """Maps crops to poses."""

    def __init__(self) -> None:
        super().__init__()
        self.net = SignNet(POSE_NUMBERS, SIDE, WIDTH)

    def forward(self, images: Tensor) -> Tensor:
        return SHIFT * self.net(images)


def poses_of(homographies: Tensor) -> Tensor:
    """The poses of signs at which a camera has this `aim`."""
    moved = mapped_pixels(homographies.inverse(), SIDE) - pixel_grid((SIDE, SIDE), homographies.device).movedim(2, 0)
    return (moved.flatten(2) @ _basis(homographies.device).T).flatten(1) / SIDE**2


def straighten(layers: Tensor, poses: Tensor) -> Tensor:
    """Read (batch, channels, SIDE, SIDE) layers of crops at each point of their signs. Beyond the crop is 0."""
    moved = (poses.view(-1, 2, POSE_NUMBERS // 2) @ _basis(poses.device)).view(-1, 2, SIDE, SIDE)
    points = moved.movedim(1, 3) + pixel_grid((SIDE, SIDE), poses.device)
    return _sample_by_products(layers, points) if torch.compiler.is_exporting() else sample(layers, points)


def _sample_by_products(layers: Tensor, points: Tensor) -> Tensor:
    """`sample`, for the runtimes that lack ONNX's GridSample."""
    offsets = points.flatten(1, 2).mT[:, :, None] - pixel_grid((SIDE, SIDE), points.device)[0, :, :1]
    across, down = (1 - offsets.abs() * (SIDE / 2)).relu().unbind(1)
    rows = (layers.flatten(1, 2) @ across).unflatten(1, (-1, SIDE))
    return (rows * down[:, None]).sum(2).unflatten(2, (SIDE, SIDE))


@constant
def _basis(device: torch.device) -> Tensor:
    """Legendre's polynomials up to the second degree at the sign's points, orthonormal: (6, SIDE * SIDE)."""
    x, y = pixel_grid((SIDE, SIDE), device).flatten(0, 1).T
    terms = torch.stack([torch.ones_like(x), x, y, x * y, x * x - (x * x).mean(), y * y - (y * y).mean()])
    return terms / terms.square().mean(1, keepdim=True).sqrt()
