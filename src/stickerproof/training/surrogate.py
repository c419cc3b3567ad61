"""Gradients for a model that has none, from a network distilled from its scores."""

from dataclasses import replace

import torch.nn.functional as F
from torch import Tensor

from stickerproof.compute import Dice, straight_through
from stickerproof.data.photos import Photos
from stickerproof.models.architectures import SignNet
from stickerproof.models.classifier import Classifier, Defended
from stickerproof.models.decision import Decision
from stickerproof.scene.optics import smooth_noise
from stickerproof.scene.threat import Threat
from stickerproof.training.adversary import Adversary
from stickerproof.training.batches import Batches
from stickerproof.training.loop import Budget, Task, fit
from stickerproof.training.random_stickers import decal_pool

BATCH = 128
STEPS = 800
SCALE = 4  # users' models give far larger logits than a fresh SignNet


class WithSurrogate(Defended):
    """Gives exactly the model's scores, and the surrogate's gradient: BPDA, with a learned approximation."""

    def __init__(self, model: Classifier, surrogate: SignNet) -> None:
        super().__init__(model)
        self.surrogate = surrogate
        self.differentiable, self.guarantee, self.box_shares = True, model.guarantee, model.box_shares

    def scores(self, images: Tensor) -> Tensor:
        return self._with_gradient(self.model.scores(images.detach()), images)

    def judge(self, images: Tensor) -> Decision:
        decision = self.model.decide(images.detach())
        return replace(decision, scores=self._with_gradient(decision.scores, images))

    def _with_gradient(self, scores: Tensor, images: Tensor) -> Tensor:
        return straight_through(scores, SCALE * self.surrogate(images)) if images.requires_grad else scores


class Distilling(Task):
    description = "Distilling a surrogate"

    def __init__(self, student: SignNet, teacher: Classifier, batches: Batches, adversary: Adversary) -> None:
        super().__init__()
        self.student, self.teach, self.batches, self.adversary = student, teacher.decide_all, batches, adversary

    def loss(self, dice: Dice, done: float) -> Tensor:
        images = self.adversary.visit(self.batches.draw(BATCH, dice), None, BATCH * 3 // 4, dice).images
        # Noise makes the student learn the teacher's slopes as well as its values.
        noise = smooth_noise(dice, BATCH, 3, 16, (images.shape[2], images.shape[3]))
        images = (images + noise * dice.uniform(0, 0.1, BATCH, 1, 1, 1)).clamp(0, 1)
        wanted = self.teach(images).scores.clamp(min=-80)
        error = SCALE * self.student(images) - wanted
        return F.smooth_l1_loss(error, error.mean(1, keepdim=True).expand_as(error))


def with_gradient(
    model: Classifier, photos: Photos, faces: Tensor, threat: Threat, budget: Budget, dice: Dice
) -> Classifier:
    """Return the model itself if it has gradients, else the model with a surrogate's."""
    if model.differentiable:
        return model
    dice = dice.fork("surrogate")
    with dice.as_global():
        student = SignNet(len(model.classes), SignNet.side_for(model.size), standardized=False)
    batches = Batches(photos.resized(student.size), dice)
    decals = decal_pool(student.size[0], threat, budget.effort, dice)
    task = Distilling(student, model, batches, Adversary(batches.photos, faces, threat, (), decals))
    fit(task, STEPS, budget, dice)
    return WithSurrogate(model, student)
