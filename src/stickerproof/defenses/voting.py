"""Decide by the votes of small parts of an image, and certify the decision.

Votes are whole numbers, so their sums are exact in float32 and do not depend on the order of adding.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from stickerproof.compute import chunk_size, gradient_for, in_chunks, straight_through
from stickerproof.data.images import Size
from stickerproof.defenses.certificates import (
    RESIZE_ALLOWANCE,
    Guarantee,
    most_common,
    spans,
    two_round_answer,
    with_answer_on_top,
)
from stickerproof.errors import UsageError
from stickerproof.models.classifier import Classifier

RULES = ("double-masking", "majority")
VOTE_PARTS = 64  # under double masking a window may divide its vote this finely
MOST_MASKS_ACROSS = 16
SAMPLING_STRIDE = 5


class Ablations(nn.Module):
    """Shows any classifier one `window` at a time, the rest grey (Levine and Feizi 2020), and gives a map of scores."""

    def __init__(self, model: Classifier, window: Size) -> None:
        super().__init__()
        self.model, self.window = model, window

    def forward(self, images: Tensor) -> Tensor:
        rows, columns = (
            spans(side, length, 1, images.device) for side, length in zip(self.model.size, self.window, strict=True)
        )

        def score(owner: Tensor, row: Tensor, column: Tensor) -> Tensor:
            kept = rows[row, None, :, None] & columns[column, None, None]
            return self.model.scores(images.index_select(0, owner).where(kept, 0.5))

        places = images.new_ones(len(images), len(rows), len(columns))
        with gradient_for(images):
            scores = in_chunks(score, *places.nonzero().T, size=self.model.size)
        return scores.unflatten(0, places.shape).movedim(3, 1)


class Voting(Classifier):
    """`voters` maps images to log-probabilities (batch, classes, rows, columns), each from one `window` of pixels."""

    def __init__(
        self, voters: nn.Module, window: Size, classes: Sequence[str], size: Size, guarantee: Guarantee
    ) -> None:
        super().__init__(classes, size)
        if guarantee.rule not in RULES:
            raise UsageError(f"unknown rule {guarantee.rule!r}; choose from: {', '.join(RULES)}")
        if guarantee.rule == "double-masking" and guarantee.boxes != 1:
            raise UsageError("double masking certifies one box; use the majority rule for several")
        if min(*guarantee.box, guarantee.boxes) < 1:
            raise UsageError("a guarantee needs at least one box of at least one pixel")
        self.voters, self.guarantee = voters, guarantee
        self.reach = guarantee.box[0] + window[0] - 1, guarantee.box[1] + window[1] - 1  # windows that a box touches
        self.face_shares: list[float] = []  # of its crop, for each class, if known
        self.eval()

    @property
    def box_shares(self) -> dict[str, float]:
        """One box as a share of each class's face, in a photo large enough to lose the whole allowance for resizing."""
        height, width = (
            (length - RESIZE_ALLOWANCE) / side for length, side in zip(self.guarantee.box, self.size, strict=True)
        )
        return {
            name: round(height * width / face, 3) for name, face in zip(self.classes, self.face_shares, strict=False)
        }

    def weak_spot(self, images: Tensor) -> Tensor:
        """Log shares of the windows' beliefs: smooth, and much cheaper for an attack to follow than the rule."""
        return _soft_shares(self.voters(images).exp()).log_softmax(1)

    def scores(self, images: Tensor) -> Tensor:
        if torch.compiler.is_exporting():
            return self._scores(self.voters(images).exp())
        return in_chunks(lambda chunk: self._scores(self.voters(chunk).exp()), images, copies=16)

    def _scores(self, beliefs: Tensor) -> Tensor:
        votes = self._votes(beliefs.detach())
        totals = votes.sum((2, 3))
        answers = totals.argmax(1) if self.guarantee.rule == "majority" else double_masking_answer(votes, self.reach)
        shares = straight_through((totals + 0.5).log(), _soft_shares(beliefs))
        return with_answer_on_top(shares.log_softmax(1), answers)

    def _votes(self, beliefs: Tensor) -> Tensor:
        if self.guarantee.rule == "majority":
            return (beliefs > vote_threshold(beliefs.shape[1])).float()
        return (beliefs * VOTE_PARTS).round()

    def certify(self, images: Tensor) -> Tensor:
        return self.scores_and_proofs(images)[1]

    @torch.no_grad()
    def scores_and_proofs(self, images: Tensor) -> tuple[Tensor, Tensor]:
        scores, proofs = [], []
        for chunk in images.split(chunk_size(self.size, self.device, 16)):
            beliefs = self.voters(self.prepare(chunk)).exp()
            scores.append(self._scores(beliefs))
            if self.guarantee.rule == "majority":
                proofs.append(margin_holds(self._votes(beliefs), self.reach, self.guarantee.boxes))
            else:
                proofs.append(double_masking_holds(self._votes(beliefs), self.reach))
        return torch.cat(scores), torch.cat(proofs)


def vote_threshold(classes: int) -> float:
    """Under the majority rule a window votes for each class that it believes in this much, as Levine and Feizi's do.

    So a window on the background abstains.
    """
    return 0.12 + 1 / classes


def _soft_shares(beliefs: Tensor) -> Tensor:
    return (beliefs.sum((2, 3)) + 0.01).log()


def margin_holds(votes: Tensor, reach: Size, boxes: int) -> Tensor:
    """Whether the majority of 0 or 1 (batch, classes, rows, columns) votes survives `boxes` boxes.

    Each window that a box reaches may drop its vote for the winner and add one for a rival.
    Several boxes gain at most that many times the best one.
    """
    totals = votes.sum((2, 3))
    winner = totals.argmax(1, keepdim=True)
    rows, columns = (
        spans(side, extent, 1, votes.device).float() for side, extent in zip(votes.shape[2:], reach, strict=True)
    )
    inside = (rows @ votes @ columns.T).flatten(2)
    gain = (inside.take_along_dim(winner[..., None], 1) - inside).amax(2) + rows[0].sum() * columns[0].sum()
    lead = totals.gather(1, winner) - totals - boxes * gain
    rivals = torch.arange(votes.shape[1], device=votes.device)
    return ((lead > 0) | ((lead == 0) & (winner < rivals)) | (winner == rivals)).all(1)


def vote_masks(shape: Sequence[int], reach: Size, device: torch.device) -> tuple[Tensor, Tensor]:
    """The rows and the columns of the masks; every pairing of the two is one mask."""
    rows, columns = (
        spans(side, extent, max(1, -(-(side - extent + 1) // MOST_MASKS_ACROSS)), device).float()
        for side, extent in zip(shape, reach, strict=True)
    )
    return rows, columns


def _one_mask_totals(votes: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    return votes.sum((2, 3), keepdim=True) - rows @ votes @ columns.T


def _two_mask_totals(votes: Tensor, rows: Tensor, columns: Tensor, stride: int = 1) -> Tensor:
    """The votes left by each mask with every `stride`-th, (batch, across, across, down, down, classes)."""
    left = _one_mask_totals(votes, rows, columns).transpose(1, 3).contiguous()
    # Removing two masks takes their overlap out twice, so it is added back.
    row_pairs, column_pairs = (side[:, None] * side[::stride] for side in (rows, columns))
    overlap = column_pairs.flatten(0, 1) @ (row_pairs.flatten(0, 1) @ votes.transpose(1, 3)).flatten(2)
    totals = overlap.view(-1, *column_pairs.shape[:2], *row_pairs.shape[:2], votes.shape[1])
    totals += left[:, :, None, :, None]
    totals += left[:, None, ::stride, None, ::stride] - votes.sum((2, 3))[:, None, None, None, None]
    return totals


def _winners(totals: Tensor) -> Tensor:
    return totals.max(5).indices.permute(0, 3, 1, 4, 2).flatten(3).flatten(1, 2)


def two_mask_answers(votes: Tensor, reach: Size) -> Tensor:
    """The winner with each pair of masks removed, (batch, masks, masks)."""
    rows, columns = vote_masks(votes.shape[2:], reach, votes.device)
    contenders = torch.arange(votes.shape[1], device=votes.device)
    if not torch.compiler.is_exporting():  # a class that never reaches the leader's worst total cannot win
        leader = votes.take_along_dim(votes.sum((2, 3), keepdim=True).argmax(1, keepdim=True), 1)
        worst = _two_mask_totals(leader, rows, columns).flatten(1).amin(1, keepdim=True)
        contenders = contenders[(_one_mask_totals(votes, rows, columns).amax((2, 3)) >= worst).any(0)]
        if len(contenders) == 1:
            return contenders.expand(len(votes), *[len(rows) * len(columns)] * 2)
    return contenders[_winners(_two_mask_totals(votes[:, contenders], rows, columns))]


def double_masking_answer(votes: Tensor, reach: Size) -> Tensor:
    masks = vote_masks(votes.shape[2:], reach, votes.device)
    first = _one_mask_totals(votes, *masks).flatten(2).argmax(1)
    majority = most_common(first, votes.shape[1])

    def unanimous(index: slice) -> Tensor:
        return (two_mask_answers(votes[index], reach) == first[index, :, None]).all(2)

    if torch.compiler.is_exporting():  # a graph cannot skip the second round
        return two_round_answer(first, unanimous(slice(None)), majority)
    dissents = first != majority[:, None]
    if not len(disputed := dissents.any(1).nonzero()[:, 0]):
        return majority
    # A few second masks change most dissenting answers, which spares the rest.
    sampled = _winners(_two_mask_totals(votes[disputed], *masks, SAMPLING_STRIDE))
    remains = (dissents[disputed] & (sampled == first[disputed, :, None]).all(2)).any(1)
    is_unanimous = torch.zeros_like(dissents)
    for image in disputed[remains].tolist():
        is_unanimous[image] = unanimous(slice(image, image + 1))[0]
    return two_round_answer(first, is_unanimous, majority)


def double_masking_holds(votes: Tensor, reach: Size) -> Tensor:
    """Whether every pair of masks leaves the same winner."""
    tables = (two_mask_answers(one, reach) for one in votes.split(1))
    return torch.stack([(table == table[0, 0, 0]).all() for table in tables])
