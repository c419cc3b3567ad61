"""Train a network to find marks, from photos of which some carry real ones that nobody pointed out."""

import torch
import torch.nn.functional as F
from torch import Tensor

from stickerproof.compute import Dice
from stickerproof.data.photos import Photos
from stickerproof.models.architectures import standardize
from stickerproof.models.mark_net import MarkNet, anywhere
from stickerproof.training.adversary import Adversary, Stickered
from stickerproof.training.batches import Batches, relight, turner
from stickerproof.training.loop import Budget, Task, fit

STEPS = 3000
FIRST_LOOK = 0.25  # the share of the steps after which the suspects are left out
SUSPECTS = 0.15  # the share of the tracks
LONE = 0.75  # the share of decals that are one small sticker, as most on real signs are
BATCH, TOUCHED, TURNED, STRANGERS = 64, 40, 4, 2
FULL_CONTRAST = 1.5
PLAIN = 0.6  # how surely the best place must be marked for the whole photo to count as marked


class Marking(Task):
    description = "Learning to find marks"

    def __init__(self, net: MarkNet, batches: Batches, adversary: Adversary, strangers: Tensor) -> None:
        super().__init__()
        self.net, self.batches, self.adversary, self.strangers = net, batches, adversary, strangers

    def loss(self, dice: Dice, done: float) -> Tensor:
        batch = self.batches.draw(BATCH, dice)
        signs = self.adversary.visit(batch, None, TOUCHED, dice)
        foreign = relight(self.strangers[dice.integers(len(self.strangers), STRANGERS)] / 255, dice)
        turned = turner(slice(TOUCHED - TURNED // 2, TOUCHED + TURNED // 2), dice)
        images, contrast = (
            torch.cat([layers, turned(layers), others])
            for layers, others in ((signs.images, foreign), (_contrast(signs, batch.images), 0 * foreign[:, :1]))
        )
        marks = self.net.train()(images)
        wanted = (3 * F.adaptive_avg_pool2d(contrast, marks.shape[2:]) - 0.15).clamp(0, 1)
        by_place = F.binary_cross_entropy_with_logits(marks, wanted, pos_weight=marks.new_full((), 2))
        is_marked, is_clean = wanted.amax((1, 2, 3)) > PLAIN, contrast.amax((1, 2, 3)) == 0
        whole = F.binary_cross_entropy_with_logits(anywhere(marks), is_marked.float(), (is_marked | is_clean).float())
        return 10 * by_place + 0.5 * whole


def _contrast(signs: Stickered, originals: Tensor) -> Tensor:
    """How much a sticker changed each pixel, in spreads of the photo. White paper on white paint cannot be found."""
    change = (signs.images - originals).abs().amax(1, keepdim=True) / standardize(originals)[2]
    return change.clamp(max=FULL_CONTRAST) * (signs.cover > 0.1)


def train_marks(
    photos: Photos, renders: Photos | None, adversary: Adversary, strangers: Tensor, budget: Budget, dice: Dice
) -> MarkNet:
    """A short training takes real stickers for marks, and a long one would learn them as clean; so it drops them."""
    with dice.as_global():
        net = MarkNet()
    for stage, share in enumerate((FIRST_LOOK, 1 - FIRST_LOOK)):
        if stage:
            photos = photos[~suspects(photos.through(lambda images: anywhere(net(images))), photos)]
        task = Marking(net.requires_grad_(), Batches(photos, renders), adversary, strangers)
        fit(task, STEPS, budget.part(share, share), dice.fork(stage))
    return net


def suspects(scores: Tensor, photos: Photos) -> Tensor:
    """Which photos are of the tracks with the highest mean scores. Every class keeps at least half of its own."""
    tracks = photos.tracks.unique(return_inverse=True)[1]
    means = (scores.new_zeros(len(scores)).index_add(0, tracks, scores))[tracks] / tracks.bincount()[tracks]
    medians = torch.zeros_like(means)
    for label in photos.labels.unique():
        medians[photos.labels == label] = means[photos.labels == label].median()
    return means > medians.clamp(min=means.quantile(1 - SUSPECTS))
