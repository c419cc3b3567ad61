"""The local search behind every rectangle attack: on a class, on one photo, and inside training."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from stickerproof.attacks.proposals import GAIN_SIDE, propose
from stickerproof.compute import Dice, chunk_size
from stickerproof.scene.stickers import Scene, draw, fit_to
from stickerproof.scene.threat import Threat

UNTARGETED = -1


def margins(scores: Tensor, sources: Tensor, targets: Tensor) -> Tensor:
    """How far each attack is from its goal, in logits; below zero it has succeeded."""
    aimed = targets != UNTARGETED
    subject = torch.where(aimed, targets, sources)[:, None]
    lead = scores.gather(1, subject)[:, 0] - scores.scatter(1, subject, -torch.inf).amax(1)
    return torch.where(aimed, -lead, lead).clamp(-1e4, 1e4)


@dataclass(frozen=True)
class Problems:
    """Independent attacks that run as one batch. Each has a face and some photos: rows of a scene."""

    sources: Tensor
    targets: Tensor
    faces: Tensor  # (problems, GRID, GRID)
    rows: Tensor  # (problems, photos)

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, index: Tensor) -> "Problems":
        return Problems(self.sources[index], self.targets[index], self.faces[index], self.rows[index])


@dataclass(frozen=True)
class Search:
    """Propose many changes, rank them by the gradient if there is one, and score the best few exactly."""

    model: Callable[[Tensor], Tensor]
    threat: Threat
    use_gradient: bool
    tries: int = 4
    pool: int = 48

    def blank(self, problems: Problems) -> Tensor:
        return torch.zeros(len(problems), self.threat.stickers, 7, device=problems.faces.device)

    def improve(
        self, layouts: Tensor, scene: Scene, problems: Problems, dice: Dice, rivals: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """One round. Return layouts that are no worse on these photos, and their losses. `rivals` are tried too."""
        losses, gains = self._losses(layouts, scene, problems, self.use_gradient)
        pool = self.pool if self.use_gradient else 12
        candidates = propose(layouts, problems.faces, self.threat, self.tries, dice, gains, pool)
        if rivals is not None:
            candidates = torch.cat([candidates, rivals[:, None]], 1)
        every = torch.arange(len(problems), device=layouts.device)
        tried = self.losses(candidates.flatten(0, 1), scene, problems[every.repeat_interleave(candidates.shape[1])])
        losses, best = torch.cat([tried.view(len(problems), -1), losses[:, None]], 1).min(1)  # a tie moves on
        return torch.cat([candidates, layouts[:, None]], 1)[every, best], losses

    def losses(self, layouts: Tensor, scene: Scene, problems: Problems) -> Tensor:
        """Each layout's mean loss on its problem's photos, which for a single photo is its margin."""
        return self._losses(layouts, scene, problems, False)[0]

    def _losses(
        self, layouts: Tensor, scene: Scene, problems: Problems, with_gains: bool
    ) -> tuple[Tensor, Tensor | None]:
        photos = problems.rows.shape[1]
        losses, gain_maps = [], []
        layouts = layouts[..., :5] if self.threat.colors == "bw" else layouts
        step = chunk_size(scene.size, layouts.device, photos)
        for chunk in torch.arange(len(problems), device=layouts.device).split(step):
            with torch.set_grad_enabled(with_gains):
                decals = draw(layouts[chunk], scene.size).requires_grad_(with_gains)
                copies = decals[:, None].expand(-1, photos, -1, -1, -1).flatten(0, 1)
                attacked = scene[problems.rows[chunk].flatten()].stick(copies)
                goals = (side[chunk].repeat_interleave(photos) for side in (problems.sources, problems.targets))
                loss = soften(margins(self.model(attacked), *goals), photos).view(-1, photos).mean(1)
                if with_gains:
                    gain_maps.append(fit_to(torch.autograd.grad(-loss.sum(), decals)[0], (GAIN_SIDE, GAIN_SIDE)))
            losses.append(loss.detach())
        return torch.cat(losses), torch.cat(gain_maps).nan_to_num() if with_gains else None


def soften(margin: Tensor, photos: int) -> Tensor:
    """Among several photos, care little for those long won or hopeless. One photo's loss is its margin."""
    return margin if photos == 1 else F.softplus(margin / 2 + 1).log1p()
