"""Prove that no change to some number of pixels, wherever they are, gets another class trusted.

A class is trusted only if it passes the steps check, at one of the aligner's listed poses. At each pose, that score is
a weighted sum of the crop's steps. A step lies between -1 and 1 and depends on two pixels, so changing a pixel can
raise the score by no more than what its four steps lack of their best. The proof adds up the largest such gains, for
every rival at every listed pose. It assumes nothing of the aligner, the vote or the other checks.
"""

import torch
from torch import Tensor

from stickerproof.redesign.aligner import SIDE, straighten
from stickerproof.redesign.comparison import Comparison, central_differences, shrink, steps_of

ROUNDING = 1e-4  # far more than float32 can lose in a score, whose weights add up to 1
TEMPLATES_AT_ONCE = 2048
PAIRS_AT_ONCE = 1024


@torch.no_grad()
def certify_area(comparison: Comparison, images: Tensor, labels: Tensor, pixels: Tensor) -> Tensor:
    """Whether only its label can be trusted after any change to so many `pixels` of each crop at SIDE × SIDE.

    `pixels` is (batch, areas), and so is the answer: several areas cost little more than one.
    """
    steps, classes = steps_of(shrink(images)).flatten(1), len(comparison.steps)
    pixels, holds = pixels.clamp(max=SIDE**2), torch.ones_like(pixels, dtype=torch.bool)
    for poses in comparison.aligner.listed.split(max(1, TEMPLATES_AT_ONCE // classes)):
        templates = _on_the_crop(comparison.steps, poses)
        owners = torch.arange(classes, device=steps.device).repeat(len(poses))
        room = comparison.thresholds[0, owners] - ROUNDING - steps @ templates.T
        room = room.masked_fill(owners == labels[:, None], torch.inf)
        # No photo can offer more than every step turned right round, which settles most cases cheaply.
        at_most = _largest_gains(2 * templates.abs()).T[pixels]
        doubtful = ((at_most > room[:, None]) & holds[..., None]).any(1).nonzero()
        for pairs in doubtful[room[*doubtful.T].argsort()].split(PAIRS_AT_ONCE):
            rows, tried = pairs.T
            still = ((at_most[rows, :, tried] > room[rows, tried, None]) & holds[rows]).any(1)
            rows, tried = rows[still], tried[still]
            gains = _largest_gains(templates[tried].abs() - templates[tried] * steps[rows]).gather(1, pixels[rows])
            holds &= torch.zeros_like(pixels).index_add(0, rows, (gains > room[rows, tried, None]).long()) == 0
        if not holds.any():
            break
    return holds


def _on_the_crop(weights: Tensor, poses: Tensor) -> Tensor:
    """What each class's weights give each step of the crop, at each pose: (poses * classes, steps).

    Straightening is linear, so its gradient is its transpose.
    """
    with torch.inference_mode(False), torch.enable_grad():
        steps = torch.zeros(len(poses), 2 * len(weights), SIDE, SIDE, device=poses.device, requires_grad=True)
        spread = weights.reshape(-1, SIDE, SIDE).expand_as(steps)
        (templates,) = torch.autograd.grad(straighten(steps, poses.clone()), steps, spread)
    return templates.reshape(-1, 2 * SIDE**2)


def _largest_gains(by_step: Tensor) -> Tensor:
    """From what each step can gain, the most that 0, 1, 2 and up to all the pixels can: (rows, pixels + 1)."""
    across, down = by_step.view(-1, 2, SIDE, SIDE).unbind(1)
    touches = central_differences(by_step.device).abs()
    by_pixel = (across @ touches + touches.T @ down).flatten(1)
    return torch.nn.functional.pad(by_pixel.sort(descending=True).values.cumsum(1), (1, 0))
