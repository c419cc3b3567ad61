"""Expectation over transformation, EOT (Athalye et al. 2018): optimise a decal over random views of the sign."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from stickerproof.attacks.request import Request
from stickerproof.attacks.search import soften
from stickerproof.compute import fast_math
from stickerproof.errors import StickerproofError
from stickerproof.scene.stickers import Scene, fit_to

VIEWS = 6
RATE, BETAS = 0.15, (0.8, 0.99)  # of Adam


@dataclass(frozen=True)
class Paint:
    """Values to optimise, one row a problem. `roam` gives each view's decal a new place on its sign."""

    start: Tensor
    to_decals: Callable[[Tensor], Tensor]
    penalty: Callable[[Tensor], Tensor] | None = None
    project: Callable[[Tensor], Tensor] = lambda values: values.clamp(0, 1)
    roam: Callable[[Scene], Scene] = lambda scene: scene


def descend(request: Request, paint: Paint, steps: int) -> Tensor:
    """Minimise the expected loss with Adam, and return the values."""
    if not request.model.differentiable:
        raise StickerproofError("this attack needs gradients, and the model has none")
    values, steps = paint.start.clone(), max(1, round(steps * request.effort))
    mean, square = torch.zeros_like(values), torch.zeros_like(values)
    chunks = torch.arange(len(values), device=values.device).split(request.scene.chunk_size(VIEWS))
    for step in range(1, steps + 1):  # the first use of `torch.optim` takes as long as a tenth of this attack
        gradient = torch.cat([_gradient(request[rows], paint, values[rows]) for rows in chunks])
        mean, square = gradient.lerp(mean, BETAS[0]), gradient.square().lerp(square, BETAS[1])
        direction = mean / (1 - BETAS[0] ** step) / ((square / (1 - BETAS[1] ** step)).sqrt() + 1e-12)
        values = paint.project(values - RATE * (1 - (step - 1) / steps) * direction)
    return values


@torch.enable_grad()
def _gradient(request: Request, paint: Paint, values: Tensor) -> Tensor:
    """Of each problem's loss on a few fresh views."""
    problems = request.problems
    drawn = request.dice.integers(problems.rows.shape[1], len(problems), VIEWS)
    views = replace(problems, rows=problems.rows.gather(1, drawn))
    scene = paint.roam(request.scene[views.rows.flatten()])
    with fast_math():
        decals = fit_to(paint.to_decals(values.requires_grad_()), scene.size)
        decision = request.model.judge(scene.stick(decals.repeat_interleave(VIEWS, 0)))
    loss = soften(views.margins(decision)).mean(1).sum()
    return torch.autograd.grad(loss + (paint.penalty(values).sum() if paint.penalty else 0), values)[0]
