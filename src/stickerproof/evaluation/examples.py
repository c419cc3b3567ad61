"""Example images for reports."""

import torch
from torch import Tensor

from stickerproof.defenses.catalog import Defense
from stickerproof.evaluation.metrics import Trials
from stickerproof.evaluation.results import Strip
from stickerproof.models.classifier import Classifier
from stickerproof.models.gradcam import grad_cam

EXAMPLES = 6


def spaced(count: int) -> Tensor:
    """Evenly spaced rows, so that examples are not picked for how they look."""
    shown = min(count, EXAMPLES)
    return ((torch.arange(shown) + 0.5) * (count / shown)).long()


def answered(model: Classifier, images: Tensor) -> list[str]:
    return [model.classes[index] for index in model.predict(images)]


def _before(model: Classifier, trials: Trials) -> list[tuple[str, Tensor, list[str]]]:
    attacked = ("attacked", trials.images, [model.classes[index] for index in trials.answers])
    if trials.originals.equal(trials.images):  # a user's own photos have no clean twin
        return [attacked]
    return [("clean", trials.originals, answered(model, trials.originals)), attacked]


@torch.no_grad()
def repair_strip(recipe: Defense, model: Classifier, defended: Classifier, trials: Trials) -> Strip | None:
    """Clean, attacked, mask and repaired, for a defence that can show its work."""
    if recipe.oracle:
        masks, repaired = trials.masks.float(), recipe.oracle(trials.images, trials.masks)
        answers = answered(model, repaired)
    elif not recipe.is_told:
        explanation = defended.explain(trials.images)
        masks, repaired, answers = explanation.masks, explanation.repaired, answered(defended, trials.images)
    else:
        return None
    if not masks.any():
        return None
    return Strip(recipe.title, [*_before(model, trials), ("mask", masks, []), ("repaired", repaired, answers)])


def attention_strip(model: Classifier, trials: Trials) -> Strip | None:
    """Grad-CAM before and after the attack (Zhao and Stamm, Figure 1)."""
    rows = []
    for label, images, answers in _before(model, trials):
        if not model.differentiable or (heat := grad_cam(model, images)) is None:
            return None
        glow = torch.cat([(3 * heat).clamp(max=1), (3 * heat - 1).clamp(0, 1), (3 * heat - 2).clamp(0, 1)], 1)
        rows += [(label, images, answers), ("Grad-CAM", images.lerp(glow, 0.6), [])]
    return Strip("Where the model looks", rows)
