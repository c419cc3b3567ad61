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
REPAIRING_ROUNDS = 14
TURNS = 24
CLOSE = 1.5  # a margin, in logits, that is near to falling
TOLERATED = 0.1  # how much worse a kicked layout may be and still be kept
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
        self.slots = torch.arange(threat.stickers, device=labels.device)[:, None]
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
        if weak_spot:
            self._by_gradient(weak_spot, effort)
        if self.model.differentiable:
            self._by_gradient(self.model, effort / 4 if weak_spot else effort)
        history.append(self.standing)

        blind = replace(self.exact, use_gradient=False, tries=QUERIES_A_ROUND)
        rounds = QUERIES * effort / QUERIES_A_ROUND
        with fast_math():
            photos = self.photos[self.standing]
            found, _ = self._refine(blind, blind.blank(photos), photos, rounds)
        self._judge(found, photos)
        photos = self.photos[self.standing]
        polished, _ = self._refine(blind, self.layouts[self.standing], photos, rounds / 4)
        self._judge(polished, photos)
        return torch.stack([*history, self.standing], 1)

    def _by_gradient(self, victim: Callable[[Tensor], Tensor], effort: float) -> None:
        """Iterated local search: start towards several classes, then keep kicking the best layout and repairing it."""
        search = Search(victim, self.threat, use_gradient=True)
        unranked = replace(search, use_gradient=False, tries=QUERIES_A_ROUND)  # finds what the gradient misjudges
        best, lowest = self.layouts.clone(), torch.full_like(self.margins, torch.inf)
        for turn in range(max(1, round(TURNS * effort))):
            # Those far from falling get every fourth turn.
            photos = self.photos[self.standing & ((lowest < CLOSE) | (turn % 4 == 0) | (turn < 2))]
            if not len(photos):
                continue
            rows = photos.rows[:, 0]
            with fast_math():
                if turn % 8 < 2:
                    layouts = self._explore(search, photos)
                else:
                    layouts = best[rows] * (self.dice.integers(best.shape[1], len(rows), 1, 1) != self.slots)
                layouts, _ = self._refine(search, layouts, photos, REPAIRING_ROUNDS, beyond=0.3)
                layouts, margins = self._refine(unranked, layouts, photos, REPAIRING_ROUNDS, beyond=0.3)
            self._judge(layouts, photos)
            is_kept = margins < lowest[rows] + TOLERATED
            best[rows[is_kept]], lowest[rows[is_kept]] = layouts[is_kept], margins[is_kept]

    def _explore(self, search: Search, photos: Problems) -> Tensor:
        """The most promising of short searches from nothing: one untargeted, and one for each likely class."""
        with torch.no_grad():
            scores = search.model(self.scene.images[photos.rows[:, 0]]).scatter(1, photos.sources[:, None], -torch.inf)
        # Noise lets repeated runs aim at different classes.
        aims = (scores + self.dice.normal(*scores.shape)).topk(min(AIMS, scores.shape[1] - 1)).indices
        targets = torch.cat([photos.targets[:, None], aims], 1)
        starts = photos[torch.arange(len(photos), device=aims.device).repeat_interleave(targets.shape[1])]
        layouts, _ = self._refine(
            search, search.blank(starts), replace(starts, targets=targets.flatten()), EXPLORING_ROUNDS
        )
        best = search.losses(layouts, self.scene, starts).view_as(targets).argmin(1)
        return layouts.unflatten(0, targets.shape).take_along_dim(best.view(-1, 1, 1, 1), 1)[:, 0]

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
