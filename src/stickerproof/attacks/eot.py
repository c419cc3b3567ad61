"""Expectation over transformation, EOT (Athalye et al. 2018): optimise a decal over random views of the sign."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from stickerproof.attacks.request import Request
from stickerproof.attacks.search import soften
from stickerproof.compute import fast_math
from stickerproof.errors import StickerproofError

VIEWS = 6


@dataclass(frozen=True)
class Paint:
    """Values to optimise, one row a problem. `to_decals` gets one copy of them for each view."""

    start: Tensor
    to_decals: Callable[[Tensor], Tensor]
    penalty: Callable[[Tensor], Tensor] | None = None
    project: Callable[[Tensor], Tensor] = lambda values: values.clamp(0, 1)


def descend(request: Request, paint: Paint, steps: int) -> Tensor:
    """Minimise the expected loss with Adam, and return the values."""
    if not request.model.differentiable:
        raise StickerproofError("this attack needs gradients, and the model has none")
    values = paint.start.clone().requires_grad_()
    optimizer = torch.optim.Adam([values], betas=(0.8, 0.99), eps=1e-12)
    steps = max(1, round(steps * request.effort))
    chunks = torch.arange(len(values), device=values.device).split(request.scene.chunk_size(VIEWS))
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = 0.15 * (1 - step / steps)
        for chunk in chunks:
            problems = request.problems[chunk]
            drawn = request.dice.integers(problems.rows.shape[1], len(chunk), VIEWS)
            views = replace(problems, rows=problems.rows.gather(1, drawn))
            with fast_math():
                decals = paint.to_decals(values.index_select(0, chunk.repeat_interleave(VIEWS)))
                decision = request.model.judge(request.scene[views.rows.flatten()].stick(decals))
            loss = soften(views.margins(decision)).mean(1).sum()
            (loss + (paint.penalty(values[chunk]).sum() if paint.penalty else 0)).backward(inputs=[values])
        optimizer.step()
        optimizer.zero_grad()
        with torch.no_grad():
            values.copy_(paint.project(values))
    return values.detach()
