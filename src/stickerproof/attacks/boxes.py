"""Batches of upright rectangles on the grid.

*Boxes* are (problems, 4, ...): top, left, bottom and right. That axis comes early, so that sums run along long rows.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from stickerproof.data.faces import GRID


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
