"""The comparison's part of a design's training: the aligner, and each class's weights for the steps."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from stickerproof.compute import Dice
from stickerproof.redesign.aligner import POSE_NUMBERS, SIDE, straighten
from stickerproof.redesign.comparison import Comparison, shrink, steps_of
from stickerproof.scene.artwork import Signs
from stickerproof.scene.stickers import fit_to

RIVAL_POSES = 8  # drawn at each step
COVERED_STEPS = 200  # about what stickers on a tenth of a face can turn
POSE_ERROR = 0.003  # of a trained aligner, in each number
SHARPNESS = 20
WEIGHT = 6  # beside the vote's loss


class Matching(nn.Module):
    """Each class has a bar. Its own photos should pass it, and no other's should at any pose, even with stickers on.

    The gradient reaches the patterns too, which makes any two of them differ over much of the face, in grey.
    """

    faces: Tensor

    def __init__(self, comparison: Comparison, signs: Signs, dice: Dice) -> None:
        super().__init__()
        self.aligner, classes = comparison.aligner, len(signs.names)
        self.register_buffer("faces", (fit_to(signs.rgba[:, 3:], (SIDE, SIDE)) > 0.9).repeat(1, 2, 1, 1).flatten(1))
        self.leanings = nn.Parameter(0.01 * dice.normal(*comparison.steps.shape))
        self.bars = nn.Parameter(torch.full((classes,), 0.5, device=dice.device))

    def weights(self) -> Tensor:
        """No step may weigh much more than the others, or a few stickers could win the comparison."""
        return F.normalize(self.leanings.tanh() * self.faces, p=1)

    def loss(self, images: Tensor, labels: Tensor, poses: Tensor, dice: Dice) -> Tensor:
        images, weights = shrink(images), self.weights()
        misses = (self.aligner.train()(images.detach()) - poses).norm(dim=1) * (SIDE / 2)
        steps = steps_of(images)
        found = poses + POSE_ERROR * dice.normal(len(poses), POSE_NUMBERS)
        own = (straighten(steps, found).flatten(1) * weights[labels]).sum(1)

        anywhere = poses[dice.integers(len(poses), RIVAL_POSES)]
        seen = straighten(steps.flatten(0, 1).expand(RIVAL_POSES, -1, -1, -1), anywhere)
        gains = 1.5 * weights.abs().topk(COVERED_STEPS).values.sum(1)
        rivals = seen.view(RIVAL_POSES, len(labels), -1) @ weights.T + gains - self.bars
        nearest = (SHARPNESS * rivals.masked_fill(F.one_hot(labels, len(weights)).bool(), -1)).logsumexp((0, 2))
        shortfall = 8 * F.softplus(SHARPNESS * (self.bars[labels] - own)) + F.softplus(nearest + 2)
        return (misses + misses.square()).mean() + WEIGHT * shortfall.mean() / SHARPNESS
