"""The default attack: one layout of rectangles that works on every photo of a class."""

import torch
from torch import Tensor

from stickerproof.attacks.request import Request
from stickerproof.attacks.search import Problems, Search
from stickerproof.compute import fast_math

# Each attempt is a successive halving, in stages of (starts kept, rounds, photos a round).
QUICK = [(2, 10, 3), (1, 20, 8)]
THOROUGH = [(8, 12, 3), (3, 25, 6), (1, 50, 16)]
JUDGING_PHOTOS = 48
SOLVED_LOSS = 0.12  # nearly every photo is won by a wide margin


def rectangles(request: Request) -> Tensor:
    """Try every target quickly, then spend `effort` on those that are not yet solved.

    Effort under 1/2 stops at quick.
    """
    search = Search(request.model, request.threat, request.model.differentiable)
    judges = request.dice.permutation(len(request.scene))[:JUDGING_PHOTOS]
    patience = 1 if search.use_gradient else 2
    with fast_math():
        layouts = _attempt(search, request, request.targets, QUICK, patience * min(1, 4 * request.effort))
        if request.effort < 0.5:
            return layouts
        losses = search.losses(layouts, request.scene, _problems(request, request.targets, judges))
        unsolved = (losses > SOLVED_LOSS).nonzero()[:, 0]
        if len(unsolved):
            targets = request.targets[unsolved]
            retried = _attempt(search, request, targets, THOROUGH, request.effort)
            is_better = search.losses(retried, request.scene, _problems(request, targets, judges)) < losses[unsolved]
            layouts[unsolved[is_better]] = retried[is_better]
    return layouts


def _attempt(
    search: Search, request: Request, targets: Tensor, stages: list[tuple[int, int, int]], effort: float
) -> Tensor:
    def problems(starts: int, photos: int) -> Problems:
        return _problems(
            request, targets.repeat_interleave(starts), request.dice.permutation(len(request.scene))[:photos]
        )

    layouts = search.blank(problems(stages[0][0], 1))
    for starts, rounds, photos in stages:
        if (running := len(layouts) // len(targets)) > starts:
            losses = search.losses(layouts, request.scene, problems(running, 2 * photos)).view(-1, running)
            best = losses.argsort(1)[:, :starts, None, None]
            layouts = layouts.unflatten(0, (-1, running)).take_along_dim(best, 1).flatten(0, 1)
        for _ in range(max(1, round(rounds * effort))):
            layouts, _ = search.improve(layouts, request.scene, problems(starts, photos), request.dice)
    return layouts


def _problems(request: Request, targets: Tensor, rows: Tensor) -> Problems:
    count = len(targets)
    return Problems(
        torch.full_like(targets, request.source), targets, request.face.expand(count, -1, -1), rows.expand(count, -1)
    )
