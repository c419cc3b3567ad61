"""Random changes to sticker layouts, and a cheap guess at which of them help.

Here *boxes* are (problems, 4, ...): top, left, bottom and right come early, so that sums run along long rows.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from stickerproof.compute import Dice
from stickerproof.scene.faces import GRID
from stickerproof.scene.threat import Threat

FRESH_SHARE = 0.4  # of proposals, those that move a sticker somewhere new
MOST_ELONGATED = 8
LARGEST_FRESH = GRID**2 / 6  # a larger one seldom fits; a sticker can grow from here
GAIN_SIDE = GRID // 2


def box_sums(maps: Tensor, boxes: Tensor) -> Tensor:
    """Sum (problems, channels, any, any) maps of the grid over each problem's boxes: (problems, channels, ...)."""
    summed_area = F.pad(maps, (1, 0, 1, 0)).cumsum_(2).cumsum_(3)
    top, left, bottom, right = (boxes.flatten(2) * (2 / GRID) - 1).unbind(1)
    corners = torch.stack([right, bottom, left, top, left, bottom, right, top], 1).unflatten(1, (4, 2)).mT
    first, second, third, fourth = F.grid_sample(summed_area, corners, align_corners=True).unbind(2)
    return (first + second - third - fourth).unflatten(2, boxes.shape[2:])


def areas(boxes: Tensor) -> Tensor:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def propose(
    layouts: Tensor, faces: Tensor, threat: Threat, tries: int, dice: Dice, gains: Tensor | None, pool: int
) -> Tensor:
    """Make `tries` variations of each (problems, stickers, 7) layout that keep to the threat.

    Each is the best of `pool` random ones of one kind and stride, judged by `gains`: the first-order gain of
    each decal cell, (problems, channels, GAIN_SIDE, GAIN_SIDE). Without `gains`, it is any of them.
    """
    problems, stickers, _ = layouts.shape
    each, every = (problems, 1, 1, tries, pool), (problems, 1, stickers, tries, pool)
    faces = faces[:, None].float()
    budget = (threat.area * faces.sum((1, 2, 3))).floor().view(-1, 1, 1, 1, 1)
    current = layouts.mT.contiguous()[..., None, None]
    sizes = areas(current)[:, None]

    slot = _one_of(stickers, each, dice)
    is_fresh = (dice.chance(FRESH_SHARE, problems, 1, 1, tries, 1) | (sizes == 0)).float()
    others = sizes.sum(2, keepdim=True) - (sizes * slot).sum(2, keepdim=True)
    room = torch.maximum(budget - others, budget / stickers).clamp(max=LARGEST_FRESH)
    nudged = (1 - is_fresh) * torch.maximum(slot, dice.chance(0.2, *every))
    candidates = current.lerp(_fresh(faces, room, threat, dice, gains), slot * is_fresh)
    boxes, colours = candidates.split([4, 3], 1)
    boxes.copy_(_trim(_tidy(boxes.addcmul(nudged, _nudges(every, dice))), budget, dice))

    merit = torch.zeros(problems, tries, pool, device=dice.device)
    if gains is not None:
        sums = box_sums(gains, boxes)
        merit = sums[:, -1].sum(1) + (sums[:, :-1] * colours[:, : gains.shape[1] - 1]).sum((1, 2))
    allowed = _is_allowed(boxes, faces, budget) & ((candidates - current).abs().sum((1, 2)) > 0)
    merit, best = merit.masked_fill(~allowed, -torch.inf).max(2)
    chosen = candidates.take_along_dim(best[:, None, None, :, None], 4)[..., 0].transpose(1, 3)
    return torch.where(merit[..., None, None] > -torch.inf, chosen, layouts[:, None])


def _one_of(count: int, shape: tuple[int, ...], dice: Dice) -> Tensor:
    """Random choices, one-hot along axis 2."""
    return (dice.integers(count, *shape) == torch.arange(count, device=dice.device).view(-1, 1, 1)).float()


def _fresh(faces: Tensor, room: Tensor, threat: Threat, dice: Dice, gains: Tensor | None) -> Tensor:
    """One new sticker for each proposal, no larger than its `room`, likeliest where the gains is strong."""
    problems, *shape = len(room), *room.shape[2:]
    stride = GRID // GAIN_SIDE
    where = faces[..., ::stride, ::stride].flatten(1) + 1e-9
    if gains is not None:
        promise = (gains[:, -1] + gains[:, :-1].clamp(min=0).sum(1)).clamp(min=0).flatten(1)
        where = where * (promise + 0.1 * promise.mean(1, keepdim=True) + 1e-12)
    cell = dice.weighted(where, room[0].numel()).view_as(room)
    centre = stride * (torch.cat([cell // GAIN_SIDE, cell % GAIN_SIDE], 1) + dice.uniform(0, 1, problems, 2, *shape))
    stretch = dice.log_uniform(1 / MOST_ELONGATED, MOST_ELONGATED, *room.shape)
    half = (room * dice.uniform(0.15, 1, *room.shape) * torch.cat([stretch, 1 / stretch], 1)).sqrt() / 2
    colours = dice.uniform(0, 1, problems, 1 if threat.colors == "bw" else 3, *shape).expand(-1, 3, *shape)
    return torch.cat([centre - half, centre + half, colours], 1).round()


def _nudges(shape: tuple[int, ...], dice: Dice) -> Tensor:
    problems, _, stickers, tries, pool = shape
    stride = dice.log_uniform(1, 7, problems, 1, 1, tries, 1)
    start, end = (dice.uniform(-1.3, 1.3, 2, problems, 2, stickers, tries, pool) * stride).int().float()
    return torch.cat([start, end.lerp(start, dice.chance(0.3, *shape).float())], 1)  # some slide whole


def _tidy(boxes: Tensor) -> Tensor:
    start, end = boxes.clamp(0, GRID).split(2, 1)
    return torch.cat([start, torch.maximum(start, end)], 1)


def _trim(boxes: Tensor, budget: Tensor, dice: Dice) -> Tensor:
    """Pay for any excess area with one side of one sticker."""
    sizes = areas(boxes)[:, None]
    excess = (sizes.sum(2, keepdim=True) - budget).clamp(min=0)
    bids = sizes * dice.uniform(0, 1, *sizes.shape)
    owed = excess * (bids == bids.amax(2, keepdim=True))
    cut = (owed / (boxes[:, 2:] - boxes[:, :2]).flip(1).clamp(min=1)).ceil()
    return _tidy(boxes.addcmul(_one_of(4, excess.shape, dice).transpose(1, 2), torch.cat([cut, -cut], 1)))


def _is_allowed(boxes: Tensor, faces: Tensor, budget: Tensor) -> Tensor:
    used = areas(boxes).sum(1)
    first, second = torch.triu_indices(boxes.shape[2], boxes.shape[2], 1, device=boxes.device)
    one, other = boxes.index_select(2, first), boxes.index_select(2, second)
    shared = (torch.minimum(one[:, 2:], other[:, 2:]) - torch.maximum(one[:, :2], other[:, :2])).clamp(min=0)
    overlap = (shared[:, 0] * shared[:, 1]).sum(1)
    return (box_sums(faces, boxes).sum((1, 2)) - overlap > used - 0.5) & (used <= budget[:, 0, 0])
