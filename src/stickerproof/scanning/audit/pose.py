"""A sign's perspective, from how its outline lies in its box.

A sign is small against its distance, so its perspective is taken to be affine. A *pose* is such a map, (3, 3), from
sign coordinates to those of the box. Both run from -1 to 1.
"""

import cv2
import torch
import torch.nn.functional as F
from torch import Tensor

from stickerproof.data.faces import GRID
from stickerproof.scene.optics import blur, pixel_grid, sample

SHEARS = torch.linspace(-0.3, 0.3, 13)
RINGS = torch.linspace(0.75, 1.05, 5)  # a rim has several edges, and a label's box is a pixel or two off
SMALLEST = 20  # pixels; in a smaller box the edges' directions are the pixels' own
CLEAR_EDGES = 0.5  # the least agreement between the outline and the edges on it, from -1 to 1
COST = 0.6  # in agreement, of a slant of 1. It settles what a circle leaves open


def estimate_pose(image: Tensor, face: Tensor) -> Tensor | None:
    """The pose whose outline runs best along the edges in a box's (1, 3, height, width) image.

    The box itself gives the foreshortening, so this finds the roll and the slope. It is None where the
    edges do not show the outline of `face`, which is boolean (GRID, GRID).
    """
    if min(image.shape[2:]) < SMALLEST or face.all():
        return None
    points, tangents = _outline(face)
    slants = torch.cartesian_prod(SHEARS, SHEARS)
    poses = _filling_the_box(slants, points)
    rings = (RINGS[:, None, None] * points).flatten(0, 1)
    places = project(poses, rings)
    along = F.normalize(project(poses, rings + 0.01 * tangents.repeat(len(RINGS), 1)) - places, dim=2)
    across, down = (sample(slopes, places[None], "border")[0] for slopes in _slopes(image))
    strength = torch.hypot(across, down) + 1e-9
    crossing = (across * along[..., 0] + down * along[..., 1]).square() / strength
    agreement = 1 - 2 * crossing.sum((0, 2)) / strength.sum((0, 2))
    best = (agreement - COST * slants.square().sum(1) - 0.1 * COST * slants.abs().sum(1)).argmax()
    return poses[best] if agreement[best] > CLEAR_EDGES else None


def project(poses: Tensor, points: Tensor) -> Tensor:
    """Map (points, 2) by each of (..., 3, 3) poses.

    >>> project(torch.tensor([[2.0, 0, 1], [0, 2, 0], [0, 0, 1]]), torch.tensor([[1.0, 1]]))
    tensor([[3., 2.]])
    """
    return F.pad(points, (0, 1), value=1) @ poses[..., :2, :].mT


def _outline(face: Tensor) -> tuple[Tensor, Tensor]:
    """Points around the face, and the direction of the outline at each."""
    contours = cv2.findContours(face.byte().numpy(), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    columns, rows = torch.from_numpy(max(contours, key=len))[:, 0].long().T
    points = pixel_grid((GRID, GRID), face.device)[rows, columns]
    return points[::2], (points.roll(-4, 0) - points.roll(4, 0))[::2]


def _filling_the_box(slants: Tensor, outline: Tensor) -> Tensor:
    """A pose for each row of two shears, scaled so that the outline keeps its bounding box."""
    poses = torch.eye(3).repeat(len(slants), 1, 1)
    poses[:, 0, 1], poses[:, 1, 0] = slants.T
    (low, high), (wanted_low, wanted_high) = project(poses, outline).aminmax(dim=1), outline.aminmax(dim=0)
    scale = (wanted_high - wanted_low) / (high - low).clamp(min=1e-6)
    fitting = F.pad(scale, (0, 1), value=1).diag_embed()
    fitting[:, :2, 2] = wanted_low - scale * low
    return fitting @ poses


def _slopes(image: Tensor) -> tuple[Tensor, Tensor]:
    """Each channel's slope across and down, in the box's coordinates."""
    height, width = image.shape[2:]
    smooth = blur(image, image.new_full((1,), max(0.7, min(height, width) / 64)))
    down, across = torch.gradient(smooth, spacing=(2 / height, 2 / width), dim=(2, 3))
    return across, down
