"""The default attack: one layout of rectangles that works on every photo of a class."""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from stickerproof.attacks.proposals import Proposer
from stickerproof.attacks.request import Problems, Request
from stickerproof.attacks.search import Search
from stickerproof.compute import Dice, fast_math


class Stage(NamedTuple):
    """One stage of a successive halving: the starts that are kept, their rounds, and the photos in each round."""

    starts: int
    rounds: int
    photos: int


QUICK = [Stage(2, 10, 3), Stage(1, 20, 8)]
THOROUGH = [Stage(8, 12, 3), Stage(3, 25, 6), Stage(1, 50, 16)]
JUDGING_PHOTOS = 48
SOLVED_LOSS = 0.12  # nearly every photo is won by a wide margin


def rectangles(request: Request) -> Tensor:
    """Try every target quickly, then spend `effort` on those that are not yet solved.

    Effort under 1/2 stops at quick. Run it on a large model's stand-in: the few photos that the model itself could
    be shown make a layout worse on the others.
    """
    search = Search(request.model.judge, request.scene, Proposer(request.threat), request.model.differentiable)
    judged = _on_some_photos(request.problems, JUDGING_PHOTOS, request.dice)
    patience = 1 if search.use_gradient else 2
    with fast_math():
        layouts = _attempt(search, request.problems, QUICK, patience * min(1, 4 * request.effort), request.dice)
        if request.effort < 0.5:
            return layouts
        losses = search.losses(layouts, judged)
        unsolved = (losses > SOLVED_LOSS).nonzero()[:, 0]
        if len(unsolved):
            retried = _attempt(search, request.problems[unsolved], THOROUGH, request.effort, request.dice)
            is_better = search.losses(retried, judged[unsolved]) < losses[unsolved]
            layouts[unsolved[is_better]] = retried[is_better]
    return layouts


def _attempt(search: Search, problems: Problems, stages: list[Stage], effort: float, dice: Dice) -> Tensor:
    def copies(count: int) -> Problems:
        return problems[torch.arange(len(problems), device=dice.device).repeat_interleave(count)]

    layouts = search.blank(copies(stages[0].starts))
    for starts, rounds, photos in stages:
        if (running := len(layouts) // len(problems)) > starts:
            losses = search.losses(layouts, _on_some_photos(copies(running), 2 * photos, dice)).view(-1, running)
            best = losses.argsort(1)[:, :starts, None, None]
            layouts = layouts.unflatten(0, (-1, running)).take_along_dim(best, 1).flatten(0, 1)
        kept = copies(starts)
        for _ in range(max(1, round(rounds * effort))):
            layouts, _ = search.improve(layouts, _on_some_photos(kept, photos, dice), dice)
    return layouts


def _on_some_photos(problems: Problems, count: int, dice: Dice) -> Problems:
    """A fresh sample of views for each round is expectation over transformation (EOT). A sign needs all its frames."""
    if problems.are_signs:
        return problems
    return replace(problems, rows=problems.rows[:, dice.permutation(problems.rows.shape[1])[:count]])
