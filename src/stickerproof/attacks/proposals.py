"""Random changes to sticker layouts, and a cheap guess at which of them help.

All changes are made at once, so every tensor here has the same five axes, some of length 1:

    (problems, values, stickers, tries, pool)

The values are a sticker's top, left, bottom, right, red, green and blue, or some of those.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from stickerproof.attacks.boxes import areas, box_sums, lie_on, overlaps, within_grid
from stickerproof.compute import Dice
from stickerproof.data.faces import GRID
from stickerproof.scene.threat import Threat

VALUES, STICKERS = 1, 2  # axes
NUDGED_TOO = 0.2  # the chance that another sticker is nudged in the same try
SLIDES = 0.3  # the chance that a nudge moves a sticker whole
MOST_ELONGATED = 8
LARGEST_FRESH = GRID**2 / 6  # a larger one seldom fits; a sticker can grow from here
GAIN_SIDE = GRID // 2
SLACK = 5e-4  # cells, for rounding


@dataclass(frozen=True)
class Proposer:
    """Makes `tries` variations of a layout. Each is the best of a `pool` of random ones of one kind and stride.

    `fresh_share` of the tries move a sticker somewhere new, and the others nudge its edges: all four or, for
    `one_edge_share` of them, just one, which suits a layout that is already good.
    """

    threat: Threat
    tries: int = 4
    pool: int = 48
    fresh_share: float = 0.4
    one_edge_share: float = 0

    def propose(self, layouts: Tensor, faces: Tensor, dice: Dice, gains: Tensor | None = None) -> Tensor:
        """Vary (problems, stickers, 7) layouts within the threat: (problems, tries, stickers, 7).

        `gains`, (problems, channels, GAIN_SIDE, GAIN_SIDE), is what paper in each decal cell would gain, to first
        order. Without it, any of the pool will do.
        """
        faces = faces[:, None].float()
        budget = self.budget(faces).view(-1, 1, 1, 1, 1)
        current = layouts.mT.contiguous()[..., None, None]
        candidates = self._vary(current, faces, budget, dice, gains)

        boxes, colours = candidates.split([4, 3], VALUES)
        merit = torch.zeros_like(boxes[:, 0, 0]) if gains is None else _predicted_gain(gains, boxes, colours)
        is_new = (candidates - current).abs().sum((VALUES, STICKERS)) > 0
        merit, best = merit.masked_fill(~(is_new & _keeps_threat(boxes, faces, budget)), -torch.inf).max(2)
        chosen = candidates.take_along_dim(best[:, None, None, :, None], 4)[..., 0].transpose(1, 3)
        return torch.where(merit[..., None, None] > -torch.inf, chosen, layouts[:, None])

    def budget(self, faces: Tensor) -> Tensor:
        """How many cells of each of (problems, 1, GRID, GRID) faces may be covered."""
        return (self.threat.area * faces.sum((1, 2, 3))).floor()

    def _vary(self, current: Tensor, faces: Tensor, budget: Tensor, dice: Dice, gains: Tensor | None) -> Tensor:
        """Pick a sticker, then put a fresh one in its place or nudge it. An empty one is always replaced."""
        problems, _, stickers, _, _ = current.shape
        one_each, all_each = ((problems, 1, count, self.tries, self.pool) for count in (1, stickers))
        sizes = areas(current)[:, None]
        is_picked = _one_hot(stickers, one_each, dice)
        is_fresh = (dice.chance(self.fresh_share, problems, 1, 1, self.tries, 1) | (sizes == 0)).float()
        is_nudged = (1 - is_fresh) * torch.maximum(is_picked, dice.chance(NUDGED_TOO, *all_each))

        used_by_others = sizes.sum(STICKERS, keepdim=True) - (sizes * is_picked).sum(STICKERS, keepdim=True)
        room = torch.maximum(budget - used_by_others, budget / stickers).clamp(max=LARGEST_FRESH)
        candidates = current.lerp(self._fresh(faces, room, dice, gains), is_picked * is_fresh)
        boxes = candidates[:, :4]
        nudges = _nudges(all_each, dice)
        if self.one_edge_share:
            is_gentle = dice.chance(self.one_edge_share, problems, 1, 1, self.tries, 1)
            nudges = _one_edge_nudges(all_each, dice).where(is_gentle, nudges)
        boxes.copy_(_trimmed(within_grid(boxes.addcmul(is_nudged, nudges)), budget, dice))
        return candidates

    def _fresh(self, faces: Tensor, room: Tensor, dice: Dice, gains: Tensor | None) -> Tensor:
        """One new sticker for each proposal, no larger than its `room`, and likeliest where the gain is high."""
        problems, *shape = len(room), *room.shape[2:]
        stride = GRID // GAIN_SIDE
        where = faces[..., ::stride, ::stride].flatten(1) + 1e-9
        if gains is not None:
            best_paper = (gains[:, -1] + gains[:, :-1].clamp(min=0).sum(1)).clamp(min=0).flatten(1)
            where = where * (best_paper + 0.1 * best_paper.mean(1, keepdim=True) + 1e-12)
        cell = dice.weighted(where, room[0].numel()).view_as(room)
        corner = torch.cat([cell // GAIN_SIDE, cell % GAIN_SIDE], VALUES)
        centre = stride * (corner + dice.uniform(0, 1, problems, 2, *shape))
        stretch = dice.log_uniform(1 / MOST_ELONGATED, MOST_ELONGATED, *room.shape)
        half = (room * dice.uniform(0.15, 1, *room.shape) * torch.cat([stretch, 1 / stretch], VALUES)).sqrt() / 2
        colours = dice.uniform(0, 1, problems, 1 if self.threat.colors == "bw" else 3, *shape).expand(-1, 3, *shape)
        return torch.cat([centre - half, centre + half, colours], VALUES).round()


def _one_hot(count: int, shape: tuple[int, ...], dice: Dice) -> Tensor:
    """Random choices among `count`, one-hot along the stickers' axis."""
    return (dice.integers(count, *shape) == torch.arange(count, device=dice.device).view(-1, 1, 1)).float()


def _nudges(shape: tuple[int, ...], dice: Dice) -> Tensor:
    """Whole steps for all four edges. The pool of one try shares a stride, so that its ranking is fair."""
    problems, _, stickers, tries, pool = shape
    stride = dice.log_uniform(1, 7, problems, 1, 1, tries, 1)
    start, end = (dice.uniform(-1.3, 1.3, 2, problems, 2, stickers, tries, pool) * stride).int().float()
    return torch.cat([start, end.lerp(start, dice.chance(SLIDES, *shape).float())], VALUES)


def _one_edge_nudges(shape: tuple[int, ...], dice: Dice) -> Tensor:
    problems, _, _, tries, _ = shape
    is_moved = dice.integers(4, *shape) == torch.arange(4, device=dice.device).view(4, 1, 1, 1)
    stride = dice.log_uniform(1, 6, problems, 1, 1, tries, 1).floor()
    return is_moved * stride.where(dice.chance(0.5, *shape), -stride)


def _trimmed(boxes: Tensor, budget: Tensor, dice: Dice) -> Tensor:
    """Pay for any excess area by moving in one edge of one sticker, more likely a large one."""
    sizes = areas(boxes)[:, None]
    excess = (sizes.sum(STICKERS, keepdim=True) - budget).clamp(min=0)
    bids = sizes * dice.uniform(0, 1, *sizes.shape)
    owed = excess * (bids == bids.amax(STICKERS, keepdim=True))
    lengths = boxes[:, 2:] - boxes[:, :2]
    steps = (owed / lengths.flip(VALUES).clamp(min=1)).ceil()
    edge = _one_hot(4, excess.shape, dice).transpose(VALUES, STICKERS)
    return within_grid(boxes.addcmul(edge, torch.cat([steps, -steps], VALUES)))


def _predicted_gain(gains: Tensor, boxes: Tensor, colours: Tensor) -> Tensor:
    sums = box_sums(gains, boxes)
    from_cover, from_paint = sums[:, -1], sums[:, :-1] * colours[:, : gains.shape[1] - 1]
    return from_cover.sum(1) + from_paint.sum((VALUES, STICKERS))


def _keeps_threat(boxes: Tensor, faces: Tensor, budget: Tensor) -> Tensor:
    is_within_budget = areas(boxes).sum(1) <= budget[:, 0, 0] + SLACK
    return lie_on(faces, boxes).all(1) & (overlaps(boxes) <= SLACK) & is_within_budget
