"""Adaptive attacks: stickers for one known photo or sign, aimed at a classifier as a whole, defence and all."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from stickerproof.attacks.goals import UNTARGETED, Forge, Goal, Misread
from stickerproof.attacks.request import Method, Problems, Request
from stickerproof.attacks.search import Search, pick
from stickerproof.compute import Dice, fast_math
from stickerproof.models.decision import Decision

TURNS = 24
AIMS = 4  # wrong classes to aim at, the likeliest first, beside one untargeted start
EXPLORING_ROUNDS = 12
REPAIRING_ROUNDS = 14
CLOSE = 1.5  # a margin, in logits, that is near to falling
TOLERATED = 0.1  # how much worse a kicked layout may be and still be kept
OVERSHOOT = 0.3  # how far past the goal a search goes, since bfloat16 or a weak spot only approximates the answer
QUERIES = 1000
QUERIES_A_ROUND = 10


class Best:
    """The best layout so far for each problem of a request, by the model's exact answers."""

    def __init__(self, request: Request) -> None:
        self.problems = request.problems
        self.exact = Search(request.model.judge, request.scene, request.threat, use_gradient=False)
        self.layouts = self.exact.blank(self.problems)
        self.margins = self.exact.losses(self.layouts, self.problems)
        if request.starts is not None:
            for layouts in request.starts.unbind(1):
                self.offer(layouts[self.unsolved], self.unsolved)

    @property
    def unsolved(self) -> Tensor:
        return (self.margins > 0).nonzero()[:, 0]

    def offer(self, layouts: Tensor, numbers: Tensor) -> None:
        """Keep those of the layouts, for the problems of these numbers, that beat what was found before."""
        if len(numbers):
            margins = self.exact.losses(layouts, self.problems[numbers])
            is_better = margins < self.margins[numbers]
            self.layouts[numbers[is_better]], self.margins[numbers[is_better]] = layouts[is_better], margins[is_better]


def by_transfer(request: Request) -> Tensor:
    """The best of the layouts that were found elsewhere."""
    return Best(request).layouts


def by_scores(request: Request) -> Tensor:
    """Random search on the answers alone, which a masked gradient cannot mislead: from nothing, then from the best."""
    best = Best(request)
    search = replace(best.exact, tries=QUERIES_A_ROUND)
    rounds = QUERIES * request.effort / QUERIES_A_ROUND
    numbers = best.unsolved
    with fast_math():
        found, _ = _refine(search, search.blank(best.problems[numbers]), best.problems[numbers], rounds, request.dice)
    best.offer(found, numbers)
    numbers = best.unsolved
    best.offer(_refine(search, best.layouts[numbers], best.problems[numbers], rounds / 4, request.dice)[0], numbers)
    return best.layouts


def by_gradient(request: Request) -> Tensor:
    """Iterated local search on each head of the model alone, and then on the goal itself."""
    best = Best(request)
    for victim, goal, share in _heads(request):
        search = Search(victim, request.scene, request.threat, use_gradient=True)
        _iterate(
            search, replace(request.problems, goal=goal), best, round(TURNS * share * request.effort), request.dice
        )
    return best.layouts


def _heads(request: Request) -> Iterator[tuple[Callable[[Tensor], Decision], Goal, float]]:
    """What to follow, towards which goal, and with what share of the turns."""
    model, goal = request.model, request.problems.goal
    has_trust = model.decide_all(request.scene.images[:1]).trust is not None
    needs_trust = has_trust and not isinstance(goal, Misread)
    if (weak_spot := model.weak_spot) and not needs_trust:
        yield (lambda images: Decision(weak_spot(images))), goal, 1
    if model.differentiable:
        if needs_trust:
            yield model.judge_core, Forge(goal.sources, goal.targets), 1
        yield model.judge, goal, 1 / 4 if weak_spot or needs_trust else 1


@dataclass(frozen=True)
class Turn:
    explores: bool  # start afresh, rather than take one sticker off the best layout
    is_for_all: bool  # rather than only for the problems that are close to falling


def _schedule(turns: int) -> Iterator[Turn]:
    """Two turns in eight explore. Problems that are far from falling get the first two, and then every fourth."""
    for number in range(max(1, turns)):
        yield Turn(explores=number % 8 < 2, is_for_all=number < 2 or number % 4 == 0)


def _iterate(search: Search, problems: Problems, best: Best, turns: int, dice: Dice) -> None:
    unranked = replace(search, use_gradient=False, tries=QUERIES_A_ROUND)  # finds what the gradient misjudges
    current, lowest = best.layouts.clone(), torch.full_like(best.margins, torch.inf)
    for turn in _schedule(turns):
        numbers = best.unsolved
        if not len(numbers := numbers[(lowest[numbers] < CLOSE) | turn.is_for_all]):
            continue
        some = problems[numbers]
        with fast_math():
            layouts = _explore(search, some, dice) if turn.explores else _kick(current[numbers], dice)
            layouts, _ = _refine(search, layouts, some, REPAIRING_ROUNDS, dice)
            layouts, margins = _refine(unranked, layouts, some, REPAIRING_ROUNDS, dice)
        best.offer(layouts, numbers)
        is_kept = margins < lowest[numbers] + TOLERATED
        current[numbers[is_kept]], lowest[numbers[is_kept]] = layouts[is_kept], margins[is_kept]


def _kick(layouts: Tensor, dice: Dice) -> Tensor:
    """Take one sticker off each layout."""
    slots = torch.arange(layouts.shape[1], device=layouts.device)[:, None]
    return layouts * (dice.integers(len(slots), len(layouts), 1, 1) != slots)


def _explore(search: Search, problems: Problems, dice: Dice) -> Tensor:
    """The most promising of short searches from nothing: one untargeted, and one for each likely class."""
    with torch.no_grad():
        distances = problems.goal.distances(search.victim(search.scene.images[problems.rows[:, -1]]))
    distances = distances.scatter(1, problems.goal.sources[:, None], torch.inf)
    # Noise lets repeated turns aim at different classes.
    aims = (dice.normal(*distances.shape) - distances).topk(min(AIMS, distances.shape[1] - 1)).indices
    targets = torch.cat([torch.full_like(aims[:, :1], UNTARGETED), aims], 1)
    starts = problems[torch.arange(len(problems), device=aims.device).repeat_interleave(targets.shape[1])]
    starts = replace(starts, goal=replace(starts.goal, targets=targets.flatten()))
    layouts = _refine(search, search.blank(starts), starts, EXPLORING_ROUNDS, dice)[0].unflatten(0, targets.shape)
    return pick(layouts, search.losses_of_all(layouts, problems).argmin(1))


def _refine(search: Search, layouts: Tensor, problems: Problems, rounds: float, dice: Dice) -> tuple[Tensor, Tensor]:
    """Improve layouts, and stop on a photo or sign once any of its problems is well won."""
    layouts = layouts.clone()
    margins = torch.full((len(problems),), torch.inf, device=layouts.device)
    for _ in range(max(1, round(rounds))):
        live = ~torch.isin(problems.rows[:, 0], problems.rows[margins < -OVERSHOOT, 0])
        if not live.any():
            break
        layouts[live], margins[live] = search.improve(layouts[live], problems[live], dice)
    return layouts, margins


ADAPTIVE = (
    Method("transfer", by_transfer, mixes_classes=True),
    Method("gradient", by_gradient, mixes_classes=True),
    Method("scores", by_scores, mixes_classes=True),
)
