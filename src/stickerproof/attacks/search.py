"""The local search behind every rectangle attack: on a class, on one sign or photo, and inside training."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from stickerproof.attacks.proposals import GAIN_SIDE, Proposer
from stickerproof.attacks.request import Problems
from stickerproof.compute import Dice
from stickerproof.models.decision import Decision
from stickerproof.scene.stickers import Scene, draw, fit_to

type Victim = Callable[[Tensor], Decision]

UNRANKED_POOL = 12  # without a gradient, a pool only has to hold one change that keeps to the threat


@dataclass
class Allowance:
    """How many more images a victim may be shown. A search finishes the round in which they run out."""

    images: float = math.inf

    @property
    def is_spent(self) -> bool:
        return self.images <= 0


@dataclass(frozen=True)
class Search:
    """Propose many changes, rank them by the gradient if there is one, and score the best few exactly."""

    victim: Victim
    scene: Scene
    proposer: Proposer
    use_gradient: bool
    allowance: Allowance = field(default_factory=Allowance)

    def blank(self, problems: Problems) -> Tensor:
        return torch.zeros(len(problems), self.proposer.threat.stickers, 7, device=problems.faces.device)

    def improve(
        self, layouts: Tensor, problems: Problems, dice: Dice, rivals: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """One round. Return layouts that are no worse on these photos, and their losses.

        `rivals`, (problems, any, stickers, 7), are tried too.
        """
        losses, gains = self._losses(layouts, problems, self.use_gradient)
        proposer = self.proposer if self.use_gradient else replace(self.proposer, pool=UNRANKED_POOL)
        candidates = proposer.propose(layouts, problems.faces, dice, gains)
        if rivals is not None:
            candidates = torch.cat([candidates, rivals], 1)
        tried = self.losses_of_all(candidates, problems)
        losses, best = torch.cat([tried, losses[:, None]], 1).min(1)  # a tie moves on
        return pick(torch.cat([candidates, layouts[:, None]], 1), best), losses

    def losses(self, layouts: Tensor, problems: Problems) -> Tensor:
        """Each layout's mean loss on its problem's photos, which for a single answer is its margin."""
        return self._losses(layouts, problems, False)[0]

    def losses_of_all(self, candidates: Tensor, problems: Problems) -> Tensor:
        """The same for several layouts a problem, (problems, any, stickers, 7)."""
        owners = torch.arange(len(problems), device=candidates.device).repeat_interleave(candidates.shape[1])
        return self.losses(candidates.flatten(0, 1), problems[owners]).view(candidates.shape[:2])

    def in_colours(self, layouts: Tensor) -> Tensor:
        """Layouts with as many colour channels as the threat needs."""
        return layouts[..., :5] if self.proposer.threat.colors == "bw" else layouts

    def _losses(self, layouts: Tensor, problems: Problems, with_gains: bool) -> tuple[Tensor, Tensor | None]:
        layouts = self.in_colours(layouts)
        photos = problems.rows.shape[1]
        self.allowance.images -= problems.rows.numel()
        losses = layouts.new_zeros(len(problems))
        gains = layouts.new_zeros(len(problems), layouts.shape[2] - 3, GAIN_SIDE, GAIN_SIDE) if with_gains else None
        for chunk in problems.chunks(self.scene):
            for some in self._in_memory(problems[chunk]):
                with torch.set_grad_enabled(with_gains):
                    decals = draw(layouts[chunk], self.scene.size).requires_grad_(with_gains)
                    margins = some.margins(self.victim(some.stick(self.scene, decals)))
                    loss = margins[:, 0] if problems.are_signs or photos == 1 else soften(margins).sum(1) / photos
                    if gains is not None:
                        gains[chunk] += fit_to(torch.autograd.grad(-loss.sum(), decals)[0], (GAIN_SIDE, GAIN_SIDE))
                losses[chunk] += loss.detach()
        return losses, None if gains is None else gains.nan_to_num()

    def _in_memory(self, problems: Problems) -> list[Problems]:
        """Large photos are scored a few at a time, unless they make one answer together."""
        if problems.are_signs:
            return [problems]
        return [replace(problems, rows=rows) for rows in problems.rows.split(self.scene.chunk_size(), 1)]


def pick(candidates: Tensor, chosen: Tensor) -> Tensor:
    """One of each problem's (problems, any, stickers, 7) layouts."""
    return candidates.take_along_dim(chosen.view(-1, 1, 1, 1), 1)[:, 0]


def soften(margins: Tensor) -> Tensor:
    """Among the margins of several photos, care little for those long won or hopeless."""
    return F.softplus(margins / 2 + 1).log1p()
