"""Random changes to sticker layouts, and a cheap guess at which of them help."""

import torch
import torch.nn.functional as F
from torch import Tensor

from stickerproof.compute import Dice
from stickerproof.scene.faces import GRID
from stickerproof.scene.threat import Threat

FRESH_SHARE = 0.4  # of proposals, those that move a sticker somewhere new
MOST_ELONGATED = 8
LARGEST_FRESH = GRID**2 / 6  # a larger one seldom fits; a sticker can grow from here


def summed_area(maps: Tensor) -> Tensor:
    """Integral images of (problems, channels, GRID, GRID) maps, for `box_sums`."""
    return F.pad(maps.cumsum(2).cumsum(3), (1, 0, 1, 0)).flatten(2)


def box_sums(table: Tensor, boxes: Tensor) -> Tensor:
    """Sum each map over its problem's (problems, ..., 4) boxes: (problems, channels, ...)."""
    top, left, bottom, right = boxes.flatten(1, -2).long().unbind(2)
    corners = torch.stack([bottom * (GRID + 1) + right, top * (GRID + 1) + left], 1)
    corners = torch.cat([corners, corners + torch.stack([left - right, right - left], 1)], 1).flatten(1)
    first, second, third, fourth = table.gather(2, corners[:, None].expand(-1, table.shape[1], -1)).chunk(4, 2)
    return (first + second - third - fourth).unflatten(2, boxes.shape[1:-1])


def areas(boxes: Tensor) -> Tensor:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def propose(
    layouts: Tensor, faces: Tensor, threat: Threat, tries: int, dice: Dice, pull: Tensor | None, pool: int
) -> Tensor:
    """Make `tries` variations of each (problems, stickers, 7) layout that keep to the threat.

    Each is the best of `pool` random ones of one kind and stride, judged by `pull`: the
    (problems, 4, GRID, GRID) first-order gain of each decal cell. Without `pull`, it is any of them.
    """
    problems, stickers, _ = layouts.shape
    shape = problems, tries, pool
    budget = (threat.area * faces.sum((1, 2))).floor().view(-1, 1, 1)
    boxes, colours = layouts[:, None, None].expand(*shape, stickers, 7).split([4, 3], dim=-1)
    sizes = areas(layouts).view(problems, 1, 1, stickers)

    slot = dice.integers(stickers, *shape, 1) == torch.arange(stickers, device=dice.device)
    is_fresh = dice.chance(FRESH_SHARE, problems, tries, 1, 1) | (sizes == 0)
    room = torch.maximum(budget - (sizes * ~slot).sum(-1), budget / stickers).clamp(max=LARGEST_FRESH)
    fresh_boxes, fresh_colours = _fresh(faces, room, threat, dice, pull)
    replaced = (slot & is_fresh)[..., None]
    nudged = (~is_fresh & (slot | dice.chance(0.2, *shape, stickers)))[..., None]
    boxes = torch.where(replaced, fresh_boxes[..., None, :], boxes + nudged * _nudges(shape, stickers, dice))
    colours = torch.where(replaced, fresh_colours[..., None, :], colours)
    boxes = _trim(_tidy(boxes), budget, dice)

    merit = torch.zeros(shape, device=dice.device)
    if pull is not None:
        sums = box_sums(summed_area(pull), boxes)
        merit = (sums[:, 3] + (sums[:, :3] * colours.movedim(-1, 1)).sum(1)).sum(-1)
    candidates = torch.cat([boxes, colours], -1)
    allowed = _is_allowed(boxes, faces, budget) & (candidates != layouts[:, None, None]).flatten(-2).any(-1)
    best = merit.masked_fill(~allowed, -torch.inf).argmax(2)
    chosen = candidates.take_along_dim(best[..., None, None, None], 2)[:, :, 0]
    return torch.where(allowed.any(2)[..., None, None], chosen, layouts[:, None])


def _fresh(faces: Tensor, room: Tensor, threat: Threat, dice: Dice, pull: Tensor | None) -> tuple[Tensor, Tensor]:
    shape = room.shape
    where = faces.flatten(1).float()
    if pull is not None:
        promise = (pull[:, 3] + pull[:, :3].clamp(min=0).sum(1)).clamp(min=0).flatten(1)
        where = where * (promise + 0.1 * promise.mean(1, keepdim=True) + 1e-12)
    cell = dice.weighted(where, shape[1] * shape[2])
    centre = torch.stack([cell // GRID, cell % GRID], -1).view(*shape, 2) + 0.5
    stretch = dice.log_uniform(1 / MOST_ELONGATED, MOST_ELONGATED, *shape)
    half = (room * dice.uniform(0.15, 1, *shape))[..., None].mul(torch.stack([stretch, 1 / stretch], -1)).sqrt() / 2
    colours = dice.chance(0.5, *shape, 1 if threat.colors == "bw" else 3).expand(*shape, 3).float()
    return torch.cat([centre - half, centre + half], -1).round(), colours


def _nudges(shape: tuple[int, int, int], stickers: int, dice: Dice) -> Tensor:
    stride = dice.log_uniform(1, 7, *shape[:2], 1, 1, 1)
    steps = (dice.uniform(-1.3, 1.3, *shape, stickers, 4) * stride).trunc()
    return torch.where(dice.chance(0.3, *shape, stickers, 1), steps[..., :2].tile(2), steps)  # some slide whole


def _tidy(boxes: Tensor) -> Tensor:
    start, end = boxes.clamp(0, GRID).split(2, -1)
    return torch.cat([start, torch.maximum(start, end)], -1)


def _trim(boxes: Tensor, budget: Tensor, dice: Dice) -> Tensor:
    """Pay for any excess area with one side of one sticker."""
    sizes = areas(boxes)
    excess = (sizes.sum(-1) - budget).clamp(min=0)[..., None, None]
    donor = (sizes * dice.uniform(0, 1, *sizes.shape)).argmax(-1, keepdim=True)
    edge = donor * 4 + dice.integers(4, *donor.shape) == torch.arange(4 * sizes.shape[-1], device=dice.device)
    lengths = (boxes[..., 2:] - boxes[..., :2]).flip(-1).clamp(min=1)
    cut = (excess / lengths).ceil()
    return _tidy(boxes + edge.view_as(boxes) * torch.cat([cut, -cut], -1))


def _is_allowed(boxes: Tensor, faces: Tensor, budget: Tensor) -> Tensor:
    sizes = areas(boxes)
    on_face = box_sums(summed_area(faces[:, None].float()), boxes)[:, 0] == sizes
    first, second = torch.triu_indices(sizes.shape[-1], sizes.shape[-1], 1, device=boxes.device)
    one, other = boxes.index_select(-2, first), boxes.index_select(-2, second)
    apart = torch.minimum(one[..., 2:], other[..., 2:]) <= torch.maximum(one[..., :2], other[..., :2])
    return on_face.all(-1) & (apart[..., 0] | apart[..., 1]).all(-1) & (sizes.sum(-1) <= budget)
