"""A small network distilled from a model's scores: gradients for one that has none, and a stand-in for a large one."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch.nn.functional as F
from torch import Tensor

from stickerproof.compute import Dice, straight_through
from stickerproof.data.photos import Photos
from stickerproof.data.tensors import quantize
from stickerproof.models.architectures import SignNet
from stickerproof.models.classifier import Classifier, Defended
from stickerproof.models.decision import Decision
from stickerproof.scene.optics import smooth_noise
from stickerproof.scene.threat import Threat
from stickerproof.training.adversary import Adversary
from stickerproof.training.batches import Batches
from stickerproof.training.loop import Budget, Task, fit
from stickerproof.training.random_stickers import random_decals
from stickerproof.training.renders import drawn_renders

BATCH, STICKERED = 128, 96
STEPS = 800
SCALE = 4  # users' models give far larger logits than a fresh SignNet
LARGE_MODELS_BATCHES, LARGE_MODELS_STEPS = 160, 1200  # it scores few batches, and each is studied several times

Lesson = tuple[Tensor, Tensor]  # images, and the model's scores for them


class Surrogate(Classifier):
    def __init__(self, net: SignNet, classes: list[str]) -> None:
        super().__init__(classes, net.size)
        self.net = net

    def scores(self, images: Tensor) -> Tensor:
        return (SCALE * self.net(images)).log_softmax(1)


class WithSurrogate(Defended):
    """Gives exactly the model's answers. A gradient that it lacks is the surrogate's, which is a learned BPDA."""

    def __init__(self, model: Classifier, surrogate: Surrogate) -> None:
        super().__init__(model)
        self.surrogate = surrogate
        self.differentiable, self.guarantee, self.box_shares = True, model.guarantee, model.box_shares

    @property
    def stand_in(self) -> Classifier | None:
        """The surrogate has learned only scores, so it cannot stand in for trust."""
        return self.surrogate if self.is_large and not self.inner_warns else None

    def scores(self, images: Tensor) -> Tensor:
        return self._with_gradient(self.model.scores(images), images)

    def judge(self, images: Tensor) -> Decision:
        decision = self.model.decide(images)
        return replace(decision, scores=self._with_gradient(decision.scores, images))

    def _with_gradient(self, scores: Tensor, images: Tensor) -> Tensor:
        is_lacking = images.requires_grad and not self.model.differentiable
        return straight_through(scores, self.surrogate(images)) if is_lacking else scores


class Distilling(Task):
    description = "Distilling a surrogate"

    def __init__(self, student: SignNet, lesson: Callable[[Dice], Lesson]) -> None:
        super().__init__()
        self.student, self.lesson = student, lesson

    def loss(self, dice: Dice, done: float) -> Tensor:
        images, wanted = self.lesson(dice)
        error = SCALE * self.student(images) - wanted
        return F.smooth_l1_loss(error, error.mean(1, keepdim=True).expand_as(error))


def with_gradient(
    model: Classifier, photos: Photos, faces: Tensor, threat: Threat, budget: Budget, dice: Dice
) -> Classifier:
    """Return the model itself if it has gradients, else the model with a surrogate's."""
    return model if model.differentiable else with_surrogate(model, photos, faces, threat, budget, dice)


def with_surrogate(
    model: Classifier, photos: Photos, faces: Tensor, threat: Threat, budget: Budget, dice: Dice
) -> WithSurrogate:
    dice = dice.fork("surrogate")
    with dice.as_global():
        student = SignNet(len(model.classes), SignNet.side_for(model.size), standardized=False)
    photos = photos.resized(student.size)
    examples = partial(_examples, Batches(photos, drawn_renders(photos, dice)), faces, threat)
    lesson: Callable[[Dice], Lesson] = partial(_fresh_lesson, model, examples)
    if model.is_large:
        count = max(1, round(LARGE_MODELS_BATCHES * budget.effort))
        lesson = _replayed(model, examples, count, dice.fork("lessons"))
    fit(Distilling(student, lesson), LARGE_MODELS_STEPS if model.is_large else STEPS, budget, dice)
    return WithSurrogate(model, Surrogate(student, model.classes).to(dice.device))


def _examples(batches: Batches, faces: Tensor, threat: Threat, dice: Dice) -> Tensor:
    decals = random_decals(STICKERED, batches.photos.size[0], threat, 0, dice)
    adversary = Adversary(batches.photos, faces, threat, (), decals)
    images = adversary.visit(batches.draw(BATCH, dice), None, STICKERED, dice).images
    # Noise makes the student learn the teacher's slopes as well as its values.
    noise = smooth_noise(dice, BATCH, 3, 16, (images.shape[2], images.shape[3]))
    return quantize(images + noise * dice.uniform(0, 0.1, BATCH, 1, 1, 1))


def _fresh_lesson(teacher: Classifier, examples: Callable[[Dice], Tensor], dice: Dice) -> Lesson:
    images = examples(dice)
    return images, teacher.decide_all(images).scores.clamp(min=-80)


def _replayed(
    teacher: Classifier, examples: Callable[[Dice], Tensor], count: int, dice: Dice
) -> Callable[[Dice], Lesson]:
    """Draw again and again from `count` lessons. Each is scored when first needed, so a resumed run may need none.

    Only the scores are kept. The images would take 250 MB, and the same dice make them again.
    """
    scores: dict[int, Tensor] = {}

    def drawn(step: Dice) -> Lesson:
        if (number := int(step.integers(count))) in scores:
            return examples(dice.fork(number)), scores[number]
        images, scores[number] = _fresh_lesson(teacher, examples, dice.fork(number))
        return images, scores[number]

    return drawn
