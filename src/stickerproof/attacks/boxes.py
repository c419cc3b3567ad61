"""Batches of upright rectangles on the grid.

*Boxes* are (problems, 4, ...): top, left, bottom and right. That axis comes early, so that sums run along long rows.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from stickerproof.data.faces import GRID

MOST_TRIMS = 16  # after which a box that is still off the face is dropped


def areas(boxes: Tensor) -> Tensor:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def box_sums(maps: Tensor, boxes: Tensor) -> Tensor:
    """Sum (problems, channels, any, any) maps of the grid over each problem's boxes: (problems, channels, ...).

    Each sum is four readings of a summed-area table.
    """
    summed_area = F.pad(maps, (1, 0, 1, 0)).cumsum_(2).cumsum_(3)
    top, left, bottom, right = (boxes.flatten(2) * (2 / GRID) - 1).unbind(1)
    corners = torch.stack([right, bottom, left, top, left, bottom, right, top], 1).unflatten(1, (4, 2)).mT
    whole, corner, beside, above = F.grid_sample(summed_area, corners, align_corners=True).unbind(2)
    return (whole + corner - beside - above).unflatten(2, boxes.shape[2:])


def within_grid(boxes: Tensor) -> Tensor:
    """Cut boxes to the grid, and make one that is inside out empty."""
    start, end = boxes.clamp(0, GRID).split(2, 1)
    return torch.cat([start, torch.maximum(start, end)], 1)


def overlaps(boxes: Tensor) -> Tensor:
    """The area that pairs of (problems, 4, stickers, ...) boxes share, summed over the pairs: (problems, ...)."""
    first, second = torch.triu_indices(boxes.shape[2], boxes.shape[2], 1, device=boxes.device)
    one, other = boxes.index_select(2, first), boxes.index_select(2, second)
    shared = (torch.minimum(one[:, 2:], other[:, 2:]) - torch.maximum(one[:, :2], other[:, :2])).clamp(min=0)
    return (shared[:, 0] * shared[:, 1]).sum(1)


def lie_on(faces: Tensor, boxes: Tensor) -> Tensor:
    """Whether every cell that a box touches is on its problem's (problems, 1, GRID, GRID) face: (problems, ...)."""
    return _cells_off(faces, boxes) < 0.5


def widened(boxes: Tensor, least: float) -> Tensor:
    """Grow boxes about their middles to at least this height and width, as far as the grid allows."""
    start, end = boxes.split(2, 1)
    lacking = (least - (end - start)).clamp(min=0) / 2
    return within_grid(torch.cat([start - lacking, end + lacking], 1))


def shrunk_to_fit(boxes: Tensor, faces: Tensor, budget: Tensor) -> Tensor:
    """Shrink (problems, 4, stickers) boxes until they lie apart, on the face, and within `budget` cells together."""
    boxes = _onto(faces, _apart(boxes))
    scale = (budget / areas(boxes).sum(1).clamp(min=1e-6)).clamp(max=1).sqrt()
    return ((boxes + boxes.roll(2, 1)) / 2).lerp(boxes, scale.view(-1, 1, 1))


def _apart(boxes: Tensor) -> Tensor:
    """Two boxes that overlap meet halfway, across the overlap's shallowest side."""
    reach = boxes[:, 2:, :, None] - boxes[:, :2, None]  # of each one's end past each other's start
    depths = torch.cat([reach.mT, reach], 1)
    depth, edge = depths.min(1, keepdim=True)
    edge = edge.triu() + ((edge.mT + 2) % 4).tril(-1)  # in a tie too, the two must move opposite edges
    others = 1 - torch.eye(boxes.shape[2], device=boxes.device)
    start, end = torch.zeros_like(depths).scatter(1, edge, others * depth.clamp(min=0) / 2).amax(3).split(2, 1)
    return within_grid(boxes + torch.cat([start, -end], 1))


def _onto(faces: Tensor, boxes: Tensor) -> Tensor:
    """Move in one edge at a time to the next cell: that which sheds most that is off the face, and least else."""
    is_moved = torch.eye(4, dtype=torch.bool, device=boxes.device).view(4, 1, 4)
    for _ in range(MOST_TRIMS):
        is_on = lie_on(faces, boxes)[:, None]
        if is_on.all():
            break
        inner = torch.cat([boxes[:, :2].floor() + 1, boxes[:, 2:].ceil() - 1], 1)
        trims = within_grid(inner[..., None].where(is_moved, boxes[..., None]))
        best = (GRID * _cells_off(faces, trims) - areas(trims)).argmin(2)
        boxes = boxes.where(is_on, trims.take_along_dim(best[:, None, :, None], 3)[..., 0])
    return boxes * lie_on(faces, boxes)[:, None]


def _cells_off(faces: Tensor, boxes: Tensor) -> Tensor:
    cells = torch.cat([boxes[:, :2].floor(), boxes[:, 2:].ceil()], 1)
    return areas(cells) - box_sums(faces, cells)[:, 0]
