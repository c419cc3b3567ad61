"""Give more of a design's training to the classes whose legends leave little room for a pattern."""

import math

import torch
from torch import Tensor, nn

from stickerproof.compute import Dice
from stickerproof.models.decision import lead_of

SAFE_LEAD = 0.3  # of all the votes; a view that wins by less is a close call
FORGETTING = 0.02  # at each step


class HardClasses(nn.Module):
    close_calls: Tensor  # their share of each class's recent views

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.register_buffer("close_calls", torch.ones(classes))

    def draw(self, count: int, dice: Dice) -> Tensor:
        """A batch's labels: half are spread evenly, and half favour the hard classes."""
        classes, half = len(self.close_calls), count // 2
        evenly = dice.permutation(classes * math.ceil(half / classes))[:half] % classes
        return torch.cat([evenly, dice.weighted((self.close_calls + 0.02).square(), count - half)])

    def note(self, beliefs: Tensor, labels: Tensor) -> None:
        """Learn from the voters' beliefs, (batch, classes, rows, columns), on views with these labels."""
        is_close = lead_of(beliefs.mean((2, 3)), labels) < SAFE_LEAD
        lately = self.close_calls.scatter_reduce(0, labels, is_close.float(), "mean", include_self=False)
        self.close_calls.lerp_(lately, FORGETTING)
