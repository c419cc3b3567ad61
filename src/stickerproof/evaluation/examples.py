"""Example images for reports."""

import torch
from torch import Tensor

from stickerproof.evaluation.aimed import Attacked, shrunk
from stickerproof.evaluation.results import Strip
from stickerproof.evaluation.scoring import Subject
from stickerproof.evaluation.trials import Trials
from stickerproof.models.classifier import Classifier, Explanation
from stickerproof.models.gradcam import grad_cam

EXAMPLES = 6


def spaced(count: int) -> Tensor:
    """Evenly spaced rows, so that examples are not picked for how they look."""
    shown = min(count, EXAMPLES)
    return ((torch.arange(shown) + 0.5) * (count / shown)).long()


def answered(model: Classifier, images: Tensor) -> list[str]:
    decision = model.decide_all(images)
    answers = zip(decision.labels.tolist(), decision.vouched.tolist(), strict=True)
    return [model.classes[label] + ("" if vouched else " (not trusted)") for label, vouched in answers]


def _before(model: Classifier, trials: Trials) -> list[tuple[str, Tensor, list[str]]]:
    attacked = ("attacked", trials.images, [model.classes[index] for index in trials.answers])
    if not trials.placed:  # a user's own photos have no clean twin
        return [attacked]
    return [("clean", trials.originals, answered(model, trials.originals)), attacked]


@torch.no_grad()
def repair_strip(subject: Subject, model: Classifier, trials: Trials) -> Strip | None:
    """Clean, attacked, mask and answer, for a defence that can show its work."""
    defense, defended = subject.defense, subject.classifier
    if defense.told and not defense.oracle:
        return None
    masks, repaired, answers = [], [], []
    for one in trials.at(defended.size).split(1):
        images = one.images
        if defense.oracle:
            images = defense.oracle(images, one.masks)
        explanation = Explanation(images, one.masks.float()) if defense.oracle else defended.explain(images)
        masks.append(shrunk(explanation.masks))
        repaired.append(shrunk(explanation.repaired))
        answers += answered(defended, images)
    if not torch.cat(masks).any():
        return None
    before = [(label, shrunk(images), captions) for label, images, captions in _before(model, trials)]
    return Strip(defense.title, [*before, ("mask", torch.cat(masks), []), ("defended", torch.cat(repaired), answers)])


def attention_strip(model: Classifier, trials: Trials) -> Strip | None:
    """Grad-CAM before and after the attack (Zhao and Stamm, Figure 1)."""
    rows = []
    for label, images, answers in _before(model, trials) if model.differentiable else ():
        maps = [found for image in images.split(1) if (found := grad_cam(model, image)) is not None]
        if not maps:
            return None
        images, heat = shrunk(images), shrunk(torch.cat(maps))
        glow = torch.cat([(3 * heat).clamp(max=1), (3 * heat - 1).clamp(0, 1), (3 * heat - 2).clamp(0, 1)], 1)
        rows += [(label, images, answers), ("Grad-CAM", images.lerp(glow, 0.6), [])]
    return Strip("Where the model looks", rows) if rows else None


def silent_strip(title: str, attacked: Attacked) -> Strip | None:
    """The silent errors with the widest margins, of different pairs of classes as far as there are any."""
    order = [row for row in attacked.margins.argsort().tolist() if attacked.fallen[row, -1]]
    firsts = {(int(attacked.photos.labels[row]), int(attacked.labels[row])): row for row in reversed(order)}
    rows = sorted(order, key=lambda row: row not in firsts.values())[:EXAMPLES]
    if not rows:
        return None
    photos, pictures = attacked.photos[torch.tensor(rows)], attacked.pictures[rows] / 255
    truth, answers = ([photos.classes[label] for label in labels] for labels in (photos.labels, attacked.labels[rows]))
    return Strip(
        title,
        [("clean", photos.at((pictures.shape[2], pictures.shape[3])).images, truth), ("attacked", pictures, answers)],
    )
