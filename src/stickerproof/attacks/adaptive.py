"""Attacks on single photos, aimed at a classifier as a whole, defence and all."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from stickerproof.attacks.search import UNTARGETED, Problems, Search
from stickerproof.compute import Dice, fast_math
from stickerproof.models.classifier import Classifier
from stickerproof.scene.stickers import Scene
from stickerproof.scene.threat import Threat

STAGES = ("clean", "transfer", "gradient", "scores")
AIMS = 4  # wrong classes to aim at, the likeliest first, beside one untargeted start
EXPLORING_ROUNDS = 12
FINISHING_ROUNDS = 30
QUERIES = 1000
QUERIES_A_ROUND = 10


class Siege:
    """Attacks each photo until it falls, and keeps the best layout found for it. Only exact answers count."""

    def __init__(
        self, model: Classifier, scene: Scene, labels: Tensor, faces: Tensor, threat: Threat, dice: Dice
    ) -> None:
        self.model, self.scene, self.threat, self.dice = model, scene, threat, dice
        rows = torch.arange(len(labels), device=labels.device)[:, None]
        self.photos = Problems(labels, torch.full_like(labels, UNTARGETED), faces, rows)
        self.exact = Search(model, threat, model.differentiable)
        self.layouts = self.exact.blank(self.photos)
        self.margins = self.exact.losses(self.layouts, scene, self.photos)

    @property
    def standing(self) -> Tensor:
        return self.margins > 0

    def run(self, borrowed: Tensor, effort: float) -> Tensor:
        """Attack in every way; `borrowed` (photos, any, stickers, 7) were found on other models.

        Return which photos still stand after each of `STAGES`, (photos, stages).
        """
        history = [self.standing]
        for layouts in borrowed.unbind(1):
            self._judge(layouts[self.standing], self.photos[self.standing])
        history.append(self.standing)

        weak_spot = getattr(self.model, "weak_spot", None)
        for _ in range(max(1, round(2 * effort))):
            if weak_spot or self.model.differentiable:
                self._by_gradient(weak_spot or self.model, min(1, 2 * effort))
        if weak_spot and self.model.differentiable:
            self._descend(self.exact, self.exact.blank(self.photos), FINISHING_ROUNDS * effort)
        self._descend(self.exact, self.layouts, FINISHING_ROUNDS * effort)
        history.append(self.standing)

        blind = replace(self.exact, use_gradient=False, tries=QUERIES_A_ROUND)
        rounds = QUERIES * effort / QUERIES_A_ROUND
        with fast_math():
            photos = self.photos[self.standing]
            found, _ = self._refine(blind, blind.blank(photos), photos, rounds)
        self._judge(found, photos)
        self._descend(blind, self.layouts, rounds / 4)
        return torch.stack([*history, self.standing], 1)

    def _by_gradient(self, victim: Callable[[Tensor], Tensor], effort: float) -> None:
        photos = self.photos[self.standing]
        if not len(photos):
            return
        search = Search(victim, self.threat, use_gradient=True)
        with torch.no_grad():
            scores = victim(self.scene.images[photos.rows[:, 0]]).scatter(1, photos.sources[:, None], -torch.inf)
        # Noise lets repeated runs aim at different classes.
        aims = (scores + self.dice.normal(*scores.shape)).topk(min(AIMS, scores.shape[1] - 1)).indices
        targets = torch.cat([photos.targets[:, None], aims], 1)
        starts = photos[torch.arange(len(photos), device=aims.device).repeat_interleave(targets.shape[1])]
        with fast_math():
            aimed = replace(starts, targets=targets.flatten())
            layouts, _ = self._refine(search, search.blank(starts), aimed, EXPLORING_ROUNDS * effort)
            best = search.losses(layouts, self.scene, starts).view_as(targets).argmin(1)
            layouts = layouts.unflatten(0, targets.shape).take_along_dim(best.view(-1, 1, 1, 1), 1)[:, 0]
            layouts, _ = self._refine(search, layouts, photos, FINISHING_ROUNDS * effort, beyond=0.5)
        self._judge(layouts, photos)

    def _descend(self, search: Search, layouts: Tensor, rounds: float) -> None:
        photos = self.photos[self.standing]
        self._judge(self._refine(search, layouts[self.standing], photos, rounds)[0], photos)

    def _refine(
        self, search: Search, layouts: Tensor, problems: Problems, rounds: float, beyond: float = 0
    ) -> tuple[Tensor, Tensor]:
        """Improve layouts, dropping a photo once any of its problems is won by more than `beyond`."""
        layouts = layouts.clone()
        margins = torch.full((len(problems),), torch.inf, device=layouts.device)
        for _ in range(max(1, round(rounds))):
            live = ~torch.isin(problems.rows[:, 0], problems.rows[margins < -beyond, 0])
            if not live.any():
                break
            layouts[live], margins[live] = search.improve(layouts[live], self.scene, problems[live], self.dice)
        return layouts, margins

    def _judge(self, layouts: Tensor, photos: Problems) -> None:
        if len(photos):
            margins, rows = self.exact.losses(layouts, self.scene, photos), photos.rows[:, 0]
            is_better = margins < self.margins[rows]
            self.layouts[rows[is_better]], self.margins[rows[is_better]] = layouts[is_better], margins[is_better]
