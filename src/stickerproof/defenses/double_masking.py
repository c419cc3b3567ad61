"""Double masking on a map of votes (batch, classes, rows, columns). A mask is a run of rows and a run of columns."""

from collections.abc import Sequence

import torch
from torch import Tensor

from stickerproof.data.images import Size
from stickerproof.defenses.certificates import most_common, spans, two_round_answer

MOST_MASKS_ACROSS = 16
SAMPLING_STRIDE = 5


def masks_for(shape: Sequence[int], reach: Size, device: torch.device) -> tuple[Tensor, Tensor]:
    """The rows and the columns of the masks; every pairing of the two is one mask."""
    rows, columns = (
        spans(side, extent, max(1, -(-(side - extent + 1) // MOST_MASKS_ACROSS)), device).float()
        for side, extent in zip(shape, reach, strict=True)
    )
    return rows, columns


def answer_from_every_pair(votes: Tensor, reach: Size) -> Tensor:
    """The rule as it is defined, with every pair of masks tried."""
    masks = masks_for(votes.shape[2:], reach, votes.device)
    first, majority = _first_round(votes, *masks)
    return two_round_answer(first, _is_unanimous(_winners(_two_mask_totals(votes, *masks)), first), majority)


def answer(votes: Tensor, reach: Size) -> Tensor:
    """The same answers, with the second round only for an image whose first has a dissent that may stand."""
    masks = masks_for(votes.shape[2:], reach, votes.device)
    first, majority = _first_round(votes, *masks)
    dissents = first != majority[:, None]
    if not len(disputed := dissents.any(1).nonzero()[:, 0]):
        return majority
    # A few second masks change most dissenting answers, which spares the rest.
    sampled = _winners(_two_mask_totals(votes[disputed], *masks, SAMPLING_STRIDE))
    may_stand = (dissents[disputed] & _is_unanimous(sampled, first[disputed])).any(1)
    is_unanimous = torch.zeros_like(dissents)
    for image in disputed[may_stand].split(1) if may_stand.any() else ():
        is_unanimous[image] = _is_unanimous(two_mask_answers(votes[image], reach), first[image])
    return two_round_answer(first, is_unanimous, majority)


def two_mask_answers(votes: Tensor, reach: Size) -> Tensor:
    """The winner with each pair of masks removed, (batch, masks, masks)."""
    rows, columns = masks_for(votes.shape[2:], reach, votes.device)
    # A class that never reaches the leader's worst total cannot win.
    leader = votes.take_along_dim(votes.sum((2, 3), keepdim=True).argmax(1, keepdim=True), 1)
    worst = _two_mask_totals(leader, rows, columns).flatten(1).amin(1, keepdim=True)
    contenders = (_one_mask_totals(votes, rows, columns).amax((2, 3)) >= worst).any(0).nonzero()[:, 0]
    if len(contenders) == 1:
        return contenders.expand(len(votes), *[len(rows) * len(columns)] * 2)
    return contenders[_winners(_two_mask_totals(votes[:, contenders], rows, columns))]


def _first_round(votes: Tensor, rows: Tensor, columns: Tensor) -> tuple[Tensor, Tensor]:
    """Each single mask's answer, (batch, masks), and the commonest of them."""
    first = _one_mask_totals(votes, rows, columns).flatten(2).argmax(1)
    return first, most_common(first, votes.shape[1])


def _is_unanimous(second: Tensor, first: Tensor) -> Tensor:
    return (second == first[..., None]).all(2)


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
