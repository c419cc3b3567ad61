"""Gradient descent on the stickers themselves, for problems that each have one answer: a photo, or a sign.

A step moves every edge at once, by any fraction of a cell. The threat is only a penalty on the way, since stickers
that are held to it get stuck on one another; in the end they are shrunk to keep it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from stickerproof.attacks.boxes import areas, box_sums, overlaps, shrunk_to_fit, widened
from stickerproof.attacks.request import Problems
from stickerproof.attacks.search import Search
from stickerproof.compute import Dice
from stickerproof.data.faces import GRID
from stickerproof.data.images import Size
from stickerproof.scene.stickers import draw, painted

STRIDE, CROWD_STRIDE, OPACITY_STRIDE = 1.5, 1.2, 0.4  # of a first step: in cells, and of 1
MOMENTA = (0.5, 0.8)  # Adam's. They are short, since a descent is
THINNEST = 1  # cell: a sticker that vanishes has no gradient to bring it back
FINE = 0.03  # logits, for each cell that breaks the threat. It rises fivefold during a descent
CROWD = 60  # stickers that are added
RENT = 1.4  # logits, for an opaque sticker of a usual size. It rises from nothing to this
GRACE = 0.4  # the share of the steps before any of a crowd is dropped


@dataclass(frozen=True)
class Descent:
    search: Search

    @torch.enable_grad()
    def polish(self, layouts: Tensor, problems: Problems, steps: int, enough: float = -torch.inf) -> Tensor:
        """Move the edges of layouts, each until its margin is under `enough`. The answer keeps to the threat."""
        faces, budget = self._limits(problems)
        boxes, colours = layouts.mT[:, :4].clone().requires_grad_(), self.search.in_colours(layouts)[..., 4:]
        best, lowest = boxes.detach().clone(), torch.full_like(budget, torch.inf)
        adam = torch.optim.Adam([boxes], STRIDE, MOMENTA)

        def paint(rows: Tensor) -> Tensor:
            return draw(torch.cat([boxes[rows].mT, colours[rows]], 2), self.search.scene.size)

        for done in self._schedule(steps):
            if not len(live := (lowest > enough).nonzero()[:, 0]):
                break
            used = areas(boxes).sum(1)
            faults = (used - budget).relu() + overlaps(boxes) + used - box_sums(faces, boxes).sum((1, 2))
            margins = self._backward(paint, problems, live, FINE * (1 + 4 * done) * faults, [boxes])
            merits = margins + 3 * FINE * faults.detach()
            best, lowest = boxes.detach().where((merits < lowest).view(-1, 1, 1), best), merits.minimum(lowest)
            adam.param_groups[0]["lr"] = STRIDE * (1 - 0.9 * done)
            _step(adam, boxes)
        return torch.cat([shrunk_to_fit(best, faces, budget).mT, layouts[..., 4:]], 2)

    @torch.enable_grad()
    def thin_out(self, layouts: Tensor, problems: Problems, steps: int, dice: Dice) -> Tensor:
        """Lay a crowd of clear stickers over half-faded layouts, let all move and fade, and drop the faintest in turn.

        A few stickers get stuck where they start; a crowd first draws the forgery, and then finds the few strokes
        that matter. A sticker's opacity is signed: below zero, it is black. The answer still has to be polished.
        """
        faces, budget = self._limits(problems)
        count, usual = layouts.shape[1], budget[:, None] / (3 * layouts.shape[1]) + 1
        boxes = torch.cat([layouts.mT[:, :4], _scattered(faces, usual, dice)], 2).requires_grad_()
        faded = (self.search.in_colours(layouts)[..., 4:] - 0.5) * (areas(layouts.mT) > 0)[..., None]
        opacity = torch.cat([faded, 0.02 * dice.normal(len(faded), CROWD, faded.shape[2])], 1).requires_grad_()
        is_kept, everyone = torch.ones_like(opacity[..., :1]), torch.arange(len(problems), device=dice.device)
        adam = torch.optim.Adam([boxes], CROWD_STRIDE, MOMENTA)
        adam.add_param_group({"params": [opacity], "lr": OPACITY_STRIDE})

        def paint(rows: Tensor) -> Tensor:
            return _translucent(boxes[rows], opacity[rows] * is_kept[rows], self.search.scene.size)

        def weights() -> Tensor:
            return (opacity.abs() * is_kept).amax(2) * (areas(boxes) / usual + 1e-6).sqrt()

        for done in self._schedule(steps):
            sizes = areas(boxes) * is_kept[..., 0]
            off_face = (sizes - box_sums(faces, boxes)[:, 0] * is_kept[..., 0]).sum(1)
            faults = ((sizes * opacity.abs().amax(2)).sum(1) - budget).relu() + off_face
            self._backward(paint, problems, everyone, FINE * faults + RENT * done * weights().sum(1), [boxes, opacity])
            _step(adam, boxes)
            with torch.no_grad():
                opacity.clamp_(-1, 1)
                thinned = max(0, done + 1 / steps - GRACE) / (1 - GRACE)
                left = round(count * (1 + CROWD / count) ** (1 - thinned))
                is_kept = torch.zeros_like(is_kept).scatter(1, weights().topk(left).indices[..., None], 1)
        crowd = torch.cat([boxes.detach().mT, (opacity > 0).float().expand(-1, -1, 3)], 2)
        return crowd.take_along_dim(weights().topk(count).indices[..., None], 1)

    def _limits(self, problems: Problems) -> tuple[Tensor, Tensor]:
        faces = problems.faces[:, None].float()
        return faces, self.search.proposer.budget(faces)

    def _schedule(self, steps: int) -> Iterator[float]:
        """The share that is done before each step, for as long as the allowance lasts."""
        return (step / steps for step in range(steps) if not self.search.allowance.is_spent)

    def _backward(
        self,
        paint: Callable[[Tensor], Tensor],
        problems: Problems,
        numbers: Tensor,
        fines: Tensor,
        wanted: list[Tensor],
    ) -> Tensor:
        """Leave in `wanted` the gradient of the fines and of these problems' margins. The others' are infinite."""
        search, margins = self.search, torch.full_like(fines, torch.inf)
        fines.sum().backward(inputs=wanted)
        for chunk in problems[numbers].chunks(search.scene):
            some = problems[rows := numbers[chunk]]
            search.allowance.images -= some.rows.numel()
            found = some.margins(search.victim(some.stick(search.scene, paint(rows))))[:, 0]
            found.sum().backward(inputs=wanted)
            margins[rows] = found.detach()
        for values in wanted:
            assert values.grad is not None
            values.grad.nan_to_num_()
        return margins


@torch.no_grad()
def _step(adam: torch.optim.Adam, boxes: Tensor) -> None:
    adam.step()
    adam.zero_grad()
    boxes.copy_(widened(boxes, THINNEST))


def _scattered(faces: Tensor, usual: Tensor, dice: Dice) -> Tensor:
    """A crowd of boxes of about the `usual` area, likeliest in the middle of the face, where legends are."""
    near_middle = (-(torch.linspace(-1.6, 1.6, GRID, device=dice.device) ** 2)).exp()
    cells = dice.weighted((faces * near_middle * near_middle[:, None]).flatten(1), CROWD)
    middles = torch.stack([cells // GRID, cells % GRID], 1) + 0.5
    half = usual[..., None].sqrt() / 2 * dice.log_uniform(0.5, 2, *middles.shape)
    return torch.cat([middles - half, middles + half], 1)


def _translucent(boxes: Tensor, opacity: Tensor, size: Size) -> Tensor:
    """The decals of boxes with a signed opacity for each colour, (problems, stickers, colours). Opposites cancel."""
    ink = painted(boxes.mT, opacity, size).clamp(-1, 1)
    cover = ink.abs().amax(1, keepdim=True)
    return torch.cat([(ink + cover) / 2, cover], 1)
