"""Attacks on a design's trust: repaint a sign until it passes for another class, and then win the vote as well."""

from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from stickerproof.attacks.goals import Forge, Goal, SilentError
from stickerproof.attacks.request import Method, Request
from stickerproof.models.decision import Decision
from stickerproof.redesign.comparison import CHECKS, Comparison
from stickerproof.redesign.paint_attacks import Brush, nearest_rivals, paint_method
from stickerproof.scene.stickers import fit_to

WITHIN_REACH = 0.5  # of trust; the vote is dear to attack, and is no use to a forgery that is farther off


def forging_method(comparison: Comparison, artwork: Tensor, kind: str, area: float, check: str | None = None) -> Method:
    """Paint of one of `KINDS`, which starts as a rival's own sign in (classes, 4, GRID, GRID) `artwork`.

    It is aimed at the trust of each of the three nearest classes, or at one `check` of it alone. The best of those
    goes on against all the checks, and last against trust and vote together. The gradient includes the aligner's.
    """
    return paint_method(f"{kind}, {check or 'trust'}", partial(_forge, comparison, artwork, kind, check), area)


def _forge(comparison: Comparison, artwork: Tensor, kind: str, check: str | None, request: Request) -> Tensor:
    scout, forger = (Brush(partial(_trust_margins, comparison, part), kind) for part in (check, None))
    problems, paints = request.problems, fit_to(artwork[:, :3], request.scene.size)
    with torch.no_grad():
        rivals = nearest_rivals(comparison(request.scene.images[problems.rows[:, 0]]), problems.goal.sources)
    tries, margins = [], []
    for rival in rivals:
        aimed = _towards(request, Forge, rival)
        tries.append(scout.improve(aimed, scout.start(aimed, paints[rival]), 0.5))
        margins.append(forger.margins(aimed, tries[-1]))
    best = torch.stack(margins).argmin(0), torch.arange(len(problems), device=rivals.device)
    aimed = _towards(request, Forge, rivals[best])
    layers = forger.improve(aimed, torch.stack(tries)[best])
    if (close := forger.margins(aimed, layers) < WITHIN_REACH).any():
        finisher = Brush(lambda images, goal: goal.margins(request.model.judge_core(images)), kind)
        layers[close] = finisher.improve(_towards(request, SilentError, rivals[best])[close], layers[close], 1.5)
    return forger.decals(request, layers)


def _towards(request: Request, goal: type[Goal], rivals: Tensor) -> Request:
    return replace(request, problems=replace(request.problems, goal=goal(request.problems.goal.sources, rivals)))


def _trust_margins(comparison: Comparison, check: str | None, images: Tensor, goal: Goal) -> Tensor:
    trust = comparison.margins(images)[:, CHECKS.index(check)] if check else comparison(images)
    return goal.margins(Decision(trust, trust))
