"""A user's own defence, in whichever form it comes."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from stickerproof.models.classifier import Classifier, Defended, Explanation
from stickerproof.models.modules import are_probabilities, as_logits, checked


def adopt(model: Classifier, made: Any, probe: Tensor) -> Classifier:
    """Return `made` if it keeps the contract of a `Classifier`, and otherwise adapt it."""
    if isinstance(made, nn.Module):
        made.eval()
    with torch.no_grad():
        outputs = made(probe)
        if outputs.shape != (len(probe), len(model.classes)):
            raise ValueError(f"it gave {tuple(outputs.shape)} for {len(probe)} images and {len(model.classes)} classes")
        if not isinstance(made, Classifier):
            return Adapted(model, made, are_probabilities(outputs))
        hides_tamper = made.explain(probe).tamper is not None and made.decide(probe).tamper is None
        if hides_tamper or outputs.logsumexp(1).abs().max() > 1e-3:
            return Adapted(made, made, are_probabilities(outputs))
    return made


class Adapted(Defended):
    """Any callable from images to logits or probabilities. It may have `explain` and `weak_spot` too."""

    def __init__(self, model: Classifier, score: Callable[[Tensor], Tensor], gives_probabilities: bool) -> None:
        super().__init__(model)
        self.score, self.gives_probabilities = score, gives_probabilities
        self.weak_spot = getattr(score, "weak_spot", self.weak_spot)

    def scores(self, images: Tensor) -> Tensor:
        outputs = checked(self.score(images), images, "the defence")
        return (as_logits(outputs) if self.gives_probabilities else outputs).log_softmax(1)

    def explain(self, images: Tensor) -> Explanation:
        explanation: Explanation = getattr(self.score, "explain", self.model.explain)(self.prepare(images))
        return explanation
