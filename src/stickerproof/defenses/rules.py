"""Voting rules: how a map of beliefs becomes votes, an answer, a proof and a training loss.

Beliefs and votes are (batch, classes, rows, columns), one voter at each place. `reach` is how many voters, down and
across, one box can touch. Votes are whole numbers, so their sums are exact in float32 in any order of adding.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from stickerproof.compute import Dice
from stickerproof.data.images import Size
from stickerproof.defenses import double_masking
from stickerproof.defenses.certificates import spans
from stickerproof.errors import UsageError
from stickerproof.models.decision import lead_of


@dataclass(frozen=True)
class Lattice:
    """The voters that a step of training looks at: every `stride`-th of a map of `shape`, from `start`."""

    shape: Size
    stride: int
    start: Size


@dataclass(frozen=True)
class Rule(ABC):
    """Decides by votes, with a proof against `boxes` boxes."""

    reach: Size
    boxes: int = 1

    monochrome_share = 0.5  # of the views that a design for this rule is trained on

    @abstractmethod
    def vote(self, beliefs: Tensor) -> Tensor:
        """Turn probabilities into whole votes."""

    @abstractmethod
    def decide(self, votes: Tensor) -> Tensor:
        """The answers, (batch,)."""

    def decide_in_graph(self, votes: Tensor) -> Tensor:
        """The same answers with no branch on the votes, which an exported graph cannot take."""
        return self.decide(votes)

    @abstractmethod
    def certify(self, votes: Tensor) -> Tensor:
        """Whether no boxes can change each answer, (batch,)."""

    @abstractmethod
    def loss(self, scores: Tensor, labels: Tensor, lattice: Lattice, dice: Dice) -> Tensor:
        """What training lowers, from the log-beliefs of the lattice's voters, so that the proof comes to hold."""


def ablation_loss(scores: Tensor, labels: Tensor) -> Tensor:
    """RED's own loss: the cross-entropy of each voter alone."""
    return -scores.take_along_dim(labels.view(-1, 1, 1, 1), 1).mean()


class Majority(Rule):
    """Levine and Feizi's vote. A voter backs each class that it believes in enough, so it may abstain."""

    monochrome_share = 0.3  # a margin needs colour to be wide enough

    def vote(self, beliefs: Tensor) -> Tensor:
        return (beliefs > self._threshold(beliefs.shape[1])).float()

    def decide(self, votes: Tensor) -> Tensor:
        return votes.sum((2, 3)).argmax(1)

    def certify(self, votes: Tensor) -> Tensor:
        """Each voter that a box reaches may drop its vote for the winner and add one for a rival.

        Several boxes gain at most that many times the best one.
        """
        totals = votes.sum((2, 3))
        winner = totals.argmax(1, keepdim=True)
        rows, columns = (
            spans(side, extent, 1, votes.device).float()
            for side, extent in zip(votes.shape[2:], self.reach, strict=True)
        )
        inside = (rows @ votes @ columns.T).flatten(2)
        gain = (inside.take_along_dim(winner[..., None], 1) - inside).amax(2) + rows[0].sum() * columns[0].sum()
        lead = totals.gather(1, winner) - totals - self.boxes * gain
        rivals = torch.arange(votes.shape[1], device=votes.device)
        return ((lead > 0) | ((lead == 0) & (winner < rivals)) | (winner == rivals)).all(1)

    def loss(self, scores: Tensor, labels: Tensor, lattice: Lattice, dice: Dice) -> Tensor:
        """The boxes both take votes and cast them, so the lead must be twice their reach."""
        reached = math.prod(min(extent / side, 1) for extent, side in zip(self.reach, lattice.shape, strict=True))
        shares = (3 * (scores - math.log(self._threshold(scores.shape[1])))).sigmoid().mean((2, 3))
        shortfall = F.softplus(20 * (2 * self.boxes * reached - lead_of(shares, labels))).mean()
        return 0.5 * ablation_loss(scores, labels) + 0.5 * shortfall

    @staticmethod
    def _threshold(classes: int) -> float:
        return 0.12 + 1 / classes


class DoubleMasking(Rule):
    """PatchCleanser's two rounds (Xiang et al. 2022), on the map of votes in place of pixels."""

    monochrome_share = 0.7
    VOTE_PARTS = 64  # a voter may divide its vote this finely
    MASK_PAIRS = 48  # drawn at each step of training

    def __init__(self, reach: Size, boxes: int = 1) -> None:
        if boxes != 1:
            raise UsageError("double masking certifies one box; use the majority rule for several")
        super().__init__(reach)

    def vote(self, beliefs: Tensor) -> Tensor:
        return (beliefs * self.VOTE_PARTS).round()

    def decide(self, votes: Tensor) -> Tensor:
        return double_masking.answer(votes, self.reach)

    def decide_in_graph(self, votes: Tensor) -> Tensor:
        return double_masking.answer_from_every_pair(votes, self.reach)

    def certify(self, votes: Tensor) -> Tensor:
        """Whether every pair of masks leaves the same winner."""
        tables = (double_masking.two_mask_answers(one, self.reach) for one in votes.split(1))
        return torch.stack([(table == table[0, 0, 0]).all() for table in tables])

    def loss(self, scores: Tensor, labels: Tensor, lattice: Lattice, dice: Dice) -> Tensor:
        """Mostly the cross-entropy of what the worst of some pairs of masks leave."""
        rows, columns = (
            self._mostly_outer(intervals[:, start :: lattice.stride], dice)
            for intervals, start in zip(
                double_masking.masks_for(lattice.shape, self.reach, dice.device), lattice.start, strict=True
            )
        )
        kept = (1 - rows[..., None] * columns[..., None, :]).prod(0).flatten(1)
        totals = scores.exp().flatten(2) @ kept.T
        truth = labels[:, None].expand(-1, self.MASK_PAIRS)
        losses = F.cross_entropy(3 * (totals + 0.05).log(), truth, reduction="none")
        return 0.4 * ablation_loss(scores, labels) + 1.5 * losses.topk(self.MASK_PAIRS // 8).values.mean()

    def _mostly_outer(self, intervals: Tensor, dice: Dice) -> Tensor:
        """Draw pairs of intervals, favouring the first and the last: masks far apart hide the most."""
        places = dice.uniform(-0.4, 1.4, 2, self.MASK_PAIRS).clamp(0, 1)
        return intervals[(places * (len(intervals) - 1)).round().long()]


RULES: dict[str, type[Rule]] = {"double-masking": DoubleMasking, "majority": Majority}


def find_rule(name: str) -> type[Rule]:
    if name not in RULES:
        raise UsageError(f"unknown rule {name!r}; choose from: {', '.join(RULES)}")
    return RULES[name]
