"""Muon for convolutions: in runs of minutes it gets much further than Adam or SGD alone.

PyTorch's own Muon takes only matrices, and always computes in bfloat16, which is slow on
processors without it.
"""

from typing import Any

import torch
from torch import Tensor

from stickerproof.compute import fast_math, precision


class Muon(torch.optim.Optimizer):
    """Momentum whose update is orthogonalised, filter bank by filter bank (Jordan et al. 2024)."""

    def __init__(self, groups: list[dict[str, Any]], weight_decay: float) -> None:
        super().__init__(groups, {"lr": 0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 0.1)
                update = orthogonalize(weight.grad.lerp(momentum, 0.9).flatten(1)).view(weight.shape)
                weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update, alpha=group["lr"])


def orthogonalize(matrix: Tensor) -> Tensor:
    """Push all singular values towards 1 by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalize(matrix.T).T.contiguous()
    matrix = matrix / (matrix.norm() + 1e-12)
    with fast_math(), precision(matrix.device):
        for _ in range(4):
            gram = matrix @ matrix.T
            matrix = matrix.addmm(gram.addmm(gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix.float()
