"""Muon for convolutions: in runs of minutes it gets much further than Adam or SGD alone.

PyTorch's own Muon takes only matrices, one at a time, and always computes in bfloat16, which is slow on
processors without it.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor


class Muon(torch.optim.Optimizer):
    """Momentum whose update is orthogonalised, filter bank by filter bank (Jordan et al. 2024)."""

    def __init__(self, groups: list[dict[str, Any]], weight_decay: float) -> None:
        super().__init__(groups, {"lr": 0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            alike = defaultdict(list)
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 0.1)
                alike[len(weight)].append((weight, weight.grad.lerp(momentum, 0.9).movedim(1, 3).flatten(1)))
            for members in alike.values():
                weights, updates = zip(*members, strict=True)
                for weight, update in zip(weights, orthogonalize(*updates), strict=True):
                    filters = weight.mul_(1 - group["lr"] * group["weight_decay"]).movedim(1, 3)
                    filters.sub_(update.view(filters.shape), alpha=group["lr"])


def orthogonalize(*matrices: Tensor) -> list[Tensor]:
    """Push the singular values of matrices with equally many rows towards 1, by Newton-Schulz iteration.

    It iterates on their small Gram matrices, all at once, and multiplies each wide matrix only at the end.
    """
    gram = torch.stack([matrix @ matrix.T for matrix in matrices])
    identity = torch.eye(gram.shape[1], device=gram.device)
    energy = gram.diagonal(dim1=1, dim2=2).sum(1).view(-1, 1, 1) + 1e-24
    gram, product = gram / energy, identity
    for turn in range(4):
        factor = gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315).add_(identity, alpha=3.4445)
        product = factor @ product if turn else factor
        gram = factor @ gram @ factor if turn < 3 else gram
    return [left @ matrix for left, matrix in zip(product * energy.rsqrt(), matrices, strict=True)]
