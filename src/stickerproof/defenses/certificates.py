"""The geometry and the rules that every certificate shares."""

import math

import torch
from torch import Tensor

from stickerproof.compute import constant
from stickerproof.data.images import Size

RESIZE_ALLOWANCE = 2  # bilinear shrinking spreads a patch by up to one output pixel on each side


def box_for(share: float, face_share: float, size: Size) -> Size:
    """The box, in model pixels, that holds a square on `share` of a face after any shrinking to `size`."""
    height, width = (math.ceil(math.sqrt(share * face_share) * side - 1e-6) + RESIZE_ALLOWANCE for side in size)
    return height, width


def box_in_file(box: Size, size: Size, file_size: Size) -> Size:
    """The largest patch in a file that cannot touch more than `box` pixels once the file is resized to `size`.

    >>> box_in_file((14, 14), (32, 32), (32, 320))
    (14, 121)
    """

    def longest(limit: int, side: int, file_side: int) -> int:
        # n source pixels reach the outputs whose centres lie in an open span of n - 1 + twice the filter's support.
        spare = (limit * file_side - 2 * max(file_side, side)) // side + 1
        return limit if side == file_side else max(0, min(spare, file_side))

    height, width = map(longest, box, size, file_size, strict=True)
    return height, width


@constant
def spans(length: int, extent: int, stride: int, device: torch.device) -> Tensor:
    """Intervals such that any run of `extent` positions lies within one, as boolean (intervals, length)."""
    width = min(extent + stride - 1, length)
    starts = torch.tensor([*range(0, length - width, stride), length - width], device=device)
    offsets = torch.arange(length, device=device) - starts[:, None]
    return (offsets >= 0) & (offsets < width)


def two_round_answer(first: Tensor, is_unanimous: Tensor, majority: Tensor) -> Tensor:
    """PatchCleanser's rule (Xiang et al. 2022): trust a dissenting mask only if no second mask changes its answer.

    `first` holds each single mask's answer, (batch, masks). `is_unanimous` matters only for dissenters.
    """
    is_trusted = is_unanimous & (first != majority[:, None])
    dissent = first.gather(1, is_trusted.int().argmax(1, keepdim=True))[:, 0]
    return torch.where(is_trusted.any(1), dissent, majority)


def most_common(answers: Tensor, classes: int) -> Tensor:
    """The commonest of (batch, any) answers; the lowest class wins a tie."""
    return (answers[..., None] == torch.arange(classes, device=answers.device)).sum(1).argmax(1)


def with_answer_on_top(scores: Tensor, answers: Tensor) -> Tensor:
    """Lift the rule's answer just above the other log-probabilities, if it is not there already."""
    is_answer = torch.arange(scores.shape[1], device=scores.device) == answers[:, None]
    rival = scores.masked_fill(is_answer, -1e9).amax(1, keepdim=True)
    return (scores + is_answer * (rival + 0.01 - scores).relu().detach()).log_softmax(1)
