"""What an attacker wants of a `Decision`."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from stickerproof.models.decision import Decision, lead_of
from stickerproof.models.predictions import NEVER

UNTARGETED = -1


@dataclass(frozen=True)
class Goal:
    """For each row, have a sign of class `sources` taken for `targets`, or for any other class if `UNTARGETED`."""

    sources: Tensor
    targets: Tensor

    @classmethod
    def untargeted(cls, sources: Tensor) -> Self:
        return cls(sources, torch.full_like(sources, UNTARGETED))

    def __getitem__(self, index: Tensor) -> Self:
        return replace(self, sources=self.sources[index], targets=self.targets[index])

    def distances(self, decision: Decision) -> Tensor:
        """How far each row is from being taken for each class, (rows, classes), in logits."""
        raise NotImplementedError

    def margins(self, decision: Decision) -> Tensor:
        """How far each row is from its goal, (rows,). Below zero, the attack has succeeded."""
        distances = self.distances(decision)
        nearest = distances.scatter(1, self.sources[:, None], torch.inf).amin(1)
        aimed_at = distances.gather(1, self.targets.clamp(min=0)[:, None])[:, 0]
        return torch.where(self.targets == UNTARGETED, nearest, aimed_at).clamp(NEVER, -NEVER)


class Misread(Goal):
    """A wrong label, trusted or not."""

    def distances(self, decision: Decision) -> Tensor:
        top = decision.scores.topk(2)
        is_label = torch.arange(decision.scores.shape[1], device=top.indices.device) == top.indices[:, :1]
        return torch.where(is_label, top.values[:, 1:], top.values[:, :1]) - decision.scores

    def margins(self, decision: Decision) -> Tensor:
        """Untargeted, the true class should fall as far as it can, whichever rivals are ahead of it."""
        is_aimed = self.targets != UNTARGETED
        lead = lead_of(decision.scores, torch.where(is_aimed, self.targets, self.sources))
        return torch.where(is_aimed, -lead, lead).clamp(NEVER, -NEVER)


class Forge(Goal):
    """A wrong class's trust above 0, whatever the label. Alone, this head gives way sooner than with the other."""

    def distances(self, decision: Decision) -> Tensor:
        assert decision.trust is not None
        return -decision.trust


class SilentError(Goal):
    """A wrong label that is trusted. For a model without trust, that is any wrong label."""

    def distances(self, decision: Decision) -> Tensor:
        misread = Misread(self.sources, self.targets).distances(decision)
        if decision.trust is None:
            return misread
        # While both are still to be won, progress on either counts.
        return torch.maximum(misread, -decision.trust) + torch.minimum(misread, -decision.trust).relu()
