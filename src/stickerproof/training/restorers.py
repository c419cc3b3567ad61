"""Fit a restorer to a classifier that stays as it is."""

import torch
import torch.nn.functional as F
from torch import Tensor

from stickerproof.compute import Dice, chunk_size
from stickerproof.data.photos import Photos
from stickerproof.models.architectures import SignNet
from stickerproof.models.classifier import Classifier
from stickerproof.models.restorer import Restorer
from stickerproof.scene.threat import Threat
from stickerproof.training.adversary import Adversary
from stickerproof.training.batches import Batches
from stickerproof.training.classifiers import train_robust
from stickerproof.training.loop import Budget, Task, fit
from stickerproof.training.surrogate import with_gradient

STEPS = 1400
BATCH = 64
READER_EFFORT = 0.7
FEW_CLASSES = 24  # a narrower, faster painter is enough for these
HELD_OUT = 0.1
FALSE_ALARMS = 0.01
FIDELITY = 50  # the weight of looking like the clean photo, against being classified right


class Repainting(Task):
    description = "Training the restorer"

    def __init__(self, restorer: Restorer, model: Classifier, batches: Batches, adversary: Adversary) -> None:
        super().__init__()
        self.restorer, self.batches, self.adversary = restorer, batches, adversary
        self.classify = model.scores  # not a submodule: the user's model is neither trained nor checkpointed

    def loss(self, dice: Dice, done: float) -> Tensor:
        batch = BATCH if max(self.restorer.size) <= 64 else BATCH // 4
        clean = self.batches.draw(batch, dice)
        self.restorer.eval()
        aimed, random = batch // 4, batch * 3 // 8
        spoiled = self.adversary.visit(clean, lambda x: self.classify(self.restorer(x)), aimed, random, dice)
        with torch.no_grad():
            belief = self.restorer.reader(spoiled.images).softmax(1)
        self.restorer.train()
        painting = self.restorer.paint(spoiled.images, belief)

        # The painter learns to carry the reader's answer through; second-guessing it would only add a weak spot.
        wrong = F.cross_entropy(self.classify(painting.images), belief.argmax(1))
        unlike = F.mse_loss(painting.images, clean.images)
        missed = F.binary_cross_entropy_with_logits(painting.masks, spoiled.cover.clamp(0, 1))
        is_tampered = spoiled.cover.mean((1, 2, 3)) > 0.005
        unnoticed = F.binary_cross_entropy_with_logits(painting.tamper, is_tampered.float())
        return wrong + FIDELITY * unlike + 3 * missed + 0.5 * unnoticed


def train_restorer(
    model: Classifier, photos: Photos, faces: Tensor, threat: Threat, budget: Budget, dice: Dice
) -> Restorer:
    """Train the reader, then the painter, and set both thresholds on tracks that neither saw."""
    fitting, held_out = photos.divide(HELD_OUT, dice.fork("held out"))
    if not len(held_out):
        fitting, held_out = photos.divide(0.25, dice.fork("held out"))
    model = with_gradient(model, photos, faces, threat, budget.part(0.1), dice)
    side = SignNet.side_for(model.size)
    small = fitting.resized((side, side))
    reader = train_robust(small, faces, threat, budget.part(0.6, READER_EFFORT), dice).net
    assert isinstance(reader, SignNet)
    with dice.fork("painter").as_global():
        restorer = Restorer(reader, model.classes, model.size, 16 if len(model.classes) <= FEW_CLASSES else 24)
    batches = Batches(fitting, dice)
    adversary = Adversary(batches.photos, faces, threat, dice.fork("vandal"))
    fit(Repainting(restorer, model, batches, adversary), STEPS, budget.part(0.3), dice.fork("painter"))
    calibrate(restorer, model, held_out if len(held_out) else fitting)
    return restorer


@torch.no_grad()
def calibrate(restorer: Restorer, model: Classifier, clean: Photos) -> None:
    """Set the alarm. If restoring costs these photos any accuracy, restore only those that raise it."""
    paintings = [restorer.restore(chunk) for chunk in clean.images.split(chunk_size(clean.size, model.device))]
    restorer.alarm.copy_(torch.cat([painting.tamper for painting in paintings]).quantile(1 - FALSE_ALARMS))
    bare = model.predict(clean.images) == clean.labels
    restored = torch.cat([model.predict(painting.images) for painting in paintings]) == clean.labels
    if restored.sum() < bare.sum():
        restorer.gate.copy_(restorer.alarm)
