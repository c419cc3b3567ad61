"""Adaptive attacks: stickers for one known photo or sign, aimed at a classifier as a whole, defence and all."""

import math
from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor

from stickerproof.attacks.descent import Descent
from stickerproof.attacks.goals import Forge, Goal, Misread
from stickerproof.attacks.proposals import Proposer
from stickerproof.attacks.request import Method, Problems, Request
from stickerproof.attacks.search import Allowance, Search, Victim, pick
from stickerproof.compute import Dice, fast_math, release_memory
from stickerproof.models.decision import Decision

TURNS = 72
ROUNDS, THINNING_STEPS, POLISHING_STEPS = 5, 24, 20  # in a turn
LENDERS = 6  # other photos or signs whose layouts are tried in a turn that borrows
CLOSEST = 1 / 3  # the share of the problems that most turns are for
TOLERATED = 0.1  # how much worse a new layout may be and still be kept
OVERSHOOT = 0.3  # how far past the goal a search goes, since bfloat16 or a weak spot only approximates the answer
STAND_IN_OVERSHOOT = 3.0  # since it only resembles the model
WORTH_CONFIRMING = 1.0  # the margin on a stand-in under which the large model is asked
LARGE_MODELS_IMAGES, AND_FOR_EACH_FRAME = 800, 8  # that one search may show it
QUERIES = 1000
QUERIES_A_ROUND = 10


class Best:
    """The best layout so far for each problem of a request, by the model's exact answers."""

    def __init__(self, request: Request) -> None:
        self.problems, self.exact = request.problems, _exact_search(request)
        self.layouts = self.exact.blank(self.problems)
        self.margins = self.exact.losses(self.layouts, self.problems)
        if request.starts is not None:
            for layouts in request.starts.unbind(1):
                numbers = self.unsolved[layouts[self.unsolved].any((1, 2))]  # a blank one was just scored
                self.offer(layouts[numbers], numbers)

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
    """The best of the layouts that were found elsewhere. A large model tries first those that fool its stand-in."""
    small, starts = request.on_stand_in(), request.starts
    if small is not request and starts is not None:
        order = _exact_search(small).losses_of_all(starts, request.problems).argsort(1)
        request = replace(request, starts=starts.take_along_dim(order[..., None, None], 1))
    return Best(request).layouts


def by_scores(request: Request) -> Tensor:
    """Random search on the answers alone, which a masked gradient cannot mislead: from nothing, then from the best."""
    best, rounds = Best(request), QUERIES * request.effort / QUERIES_A_ROUND
    small, numbers = request.on_stand_in(), best.unsolved
    victim, goal = _trust_alone(small) or (small.model.judge, request.problems.goal)
    afresh = _search(small, victim, best.exact.proposer, use_gradient=False)
    exact = _search(request, request.model.judge, best.exact.proposer, use_gradient=False)
    with fast_math():
        standing = replace(best.problems, goal=goal)[numbers]
        found = _refine(afresh, afresh.blank(standing), standing, rounds, request.dice)
    best.offer(found, numbers)
    numbers = best.unsolved
    best.offer(_refine(exact, best.layouts[numbers], best.problems[numbers], rounds / 4, request.dice), numbers)
    return best.layouts


def by_gradient(request: Request) -> Tensor:
    """Iterated local search on each head of the model alone, and then on the goal itself.

    With a stand-in, all that is done on it, and the large model itself gets a short last search.
    """
    best, small = Best(request), request.on_stand_in()
    walks = [(small, *head) for head in _heads(small)]
    if small is not request and request.model.differentiable:
        walks.append((request, request.model.judge, request.problems.goal, 1))
    # The gradient ranks changes only roughly, so many tries from small pools beat few from large ones.
    proposer = Proposer(request.threat, tries=8, pool=12, fresh_share=0.25, one_edge_share=0.6)
    for asked, victim, goal, share in walks:
        if not len(best.unsolved):
            break
        search = _search(asked, victim, proposer, use_gradient=True)
        walk = Walk(search, goal, best, request.dice, on_stand_in=asked is not request)
        for number in range(max(1, round(TURNS * share * request.effort))):
            walk.take_turn(number)
            if request.model.is_large:
                release_memory()
    return best.layouts


def _exact_search(request: Request) -> Search:
    return Search(request.model.judge, request.scene, Proposer(request.threat, QUERIES_A_ROUND), use_gradient=False)


def _search(request: Request, victim: Victim, proposer: Proposer, use_gradient: bool) -> Search:
    """A model that has a stand-in gets only a short search."""
    views = (LARGE_MODELS_IMAGES + AND_FOR_EACH_FRAME * request.problems.rows.numel()) * request.effort
    allowance = Allowance(views / request.model.passes if request.model.stand_in else math.inf)
    return Search(victim, request.scene, proposer, use_gradient, allowance)


def _trust_alone(request: Request) -> tuple[Victim, Goal] | None:
    """The head that a silent error turns on, if the model has it. It is cheaper to ask, too."""
    model, goal = request.model, request.problems.goal
    if isinstance(goal, Misread) or model.decide_all(request.scene.images[:1]).trust is None:
        return None
    return model.judge_core, Forge(goal.sources, goal.targets)


def _heads(request: Request) -> Iterator[tuple[Victim, Goal, float]]:
    """What to follow, towards which goal, and with what share of the turns."""
    model, goal, trust = request.model, request.problems.goal, _trust_alone(request)
    if trust and model.differentiable:
        yield *trust, 1
    elif weak_spot := model.weak_spot:
        yield (lambda images: Decision(weak_spot(images))), goal, 1
    if model.differentiable:
        yield model.judge, goal, 1 / 6 if model.weak_spot or trust else 1


class Walk:
    """Keeps a current layout for each problem. A turn jumps to a new start, and polishes that."""

    def __init__(self, search: Search, goal: Goal, best: Best, dice: Dice, on_stand_in: bool) -> None:
        self.search, self.problems, self.best, self.dice = search, replace(best.problems, goal=goal), best, dice
        self.overshoot, self.worth = (STAND_IN_OVERSHOOT, WORTH_CONFIRMING) if on_stand_in else (OVERSHOOT, math.inf)
        self.descent, self.unlimited = Descent(search), replace(search, allowance=Allowance())
        self.current = best.layouts.clone()
        self.lowest = self.unlimited.losses(self.current, self.problems)

    def take_turn(self, number: int) -> None:
        """Most turns are for the problems closest to falling; the first three and every third are for all.

        A short search can afford only to nudge the closest.
        """
        jumps = (
            *(self._nudge, self._afresh, self._aim_afresh, self._borrow_and_shake, self._borrow),
            *(self._shake, self._borrow_and_shake, self._shake, self._borrow, self._borrow_and_shake),
        )
        numbers, allowance = self.best.unsolved, self.search.allowance
        is_short = allowance.images < math.inf
        if is_short or (number >= 3 and number % 3):
            numbers = numbers[self.lowest[numbers].argsort()[: math.ceil(CLOSEST * len(numbers))]]
        if not len(numbers) or allowance.is_spent:
            return
        with fast_math():
            starts, some = jumps[0 if is_short else number % len(jumps)](numbers), self.problems[numbers]
            layouts = self.descent.polish(starts, some, POLISHING_STEPS, -self.overshoot)
            margins = self.unlimited.losses(layouts, some)
        self.best.offer(layouts[margins <= self.worth], numbers[margins <= self.worth])
        is_kept = margins < self.lowest[numbers] + TOLERATED
        self.current[numbers[is_kept]], self.lowest[numbers[is_kept]] = layouts[is_kept], margins[is_kept]

    def _nudge(self, numbers: Tensor) -> Tensor:
        """Try changes one by one: quickest on a weak model, and the gradient need only be roughly right."""
        return _refine(self.search, self.current[numbers], self.problems[numbers], ROUNDS, self.dice, self.overshoot)

    def _shake(self, numbers: Tensor) -> Tensor:
        return self._thin_out(self.current[numbers], self.problems[numbers])

    def _borrow(self, numbers: Tensor) -> Tensor:
        """What works on one sign tends to work on others of its class, and of its outline: take the best of some."""
        sources, faces = self.problems.goal.sources, self.problems.faces.flatten(1)
        same_face = faces.unique(dim=0, return_inverse=True)[1]
        kinship = (same_face[numbers, None] == same_face) * (1.0 + 4 * (sources[numbers, None] == sources))
        lent = self.current[self.dice.weighted(kinship.scatter(1, numbers[:, None], 1e-6), LENDERS)]
        return pick(lent, self.search.losses_of_all(lent, self.problems[numbers]).argmin(1))

    def _borrow_and_shake(self, numbers: Tensor) -> Tensor:
        return self._thin_out(self._borrow(numbers), self.problems[numbers])

    def _afresh(self, numbers: Tensor) -> Tensor:
        some = self.problems[numbers]
        return self._thin_out(self.search.blank(some), some)

    def _aim_afresh(self, numbers: Tensor) -> Tensor:
        """Search from nothing towards one class, more likely a near one."""
        some, search = self.problems[numbers], self.search
        with torch.no_grad():
            distances = some.goal.distances(search.victim(search.scene.images[some.rows[:, -1]]))
        nearness = distances.scatter(1, some.goal.sources[:, None], torch.inf).argsort(1).argsort(1)
        odds = (1 / (1.0 + nearness)).scatter(1, some.goal.sources[:, None], 0)
        aimed = replace(some, goal=replace(some.goal, targets=self.dice.weighted(odds, 1)[:, 0]))
        return self._thin_out(search.blank(aimed), aimed)

    def _thin_out(self, layouts: Tensor, problems: Problems) -> Tensor:
        return self.descent.thin_out(layouts, problems, THINNING_STEPS, self.dice)


def _refine(
    search: Search, layouts: Tensor, problems: Problems, rounds: float, dice: Dice, overshoot: float = OVERSHOOT
) -> Tensor:
    """Improve layouts, each until it is well won."""
    layouts = layouts.clone()
    margins = torch.full((len(problems),), torch.inf, device=layouts.device)
    for _ in range(max(1, round(rounds))):
        live = margins > -overshoot
        if not live.any() or search.allowance.is_spent:
            break
        layouts[live], margins[live] = search.improve(layouts[live], problems[live], dice)
    return layouts


ADAPTIVE = (
    Method("transfer", by_transfer, mixes_classes=True),
    Method("gradient", by_gradient, mixes_classes=True),
    Method("scores", by_scores, mixes_classes=True),
)
