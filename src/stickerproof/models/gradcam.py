"""Grad-CAM (Selvaraju et al. 2017)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from stickerproof.models.classifier import Classifier

COARSEST = 4  # a smaller map shows nothing


def grad_cam(model: Classifier, images: Tensor) -> Tensor | None:
    """Where the evidence for the model's answer lies, (batch, 1, height, width) in [0, 1].

    Uses the last convolution with a map of at least 4x4. None for a model without one, or without gradients.
    """
    maps: list[Tensor] = []
    layers = [module for module in model.modules() if isinstance(module, nn.Conv2d)]
    hooks = [layer.register_forward_hook(lambda _, __, output: maps.append(output)) for layer in layers]
    try:
        with torch.enable_grad():
            scores = model(images.detach().requires_grad_())
            answer = (scores.amax(1) - scores.mean(1)).sum()  # the logit: a log-probability saturates
    finally:
        for hook in hooks:
            hook.remove()
    usable = [found for found in maps if min(found.shape[2:]) >= COARSEST and found.requires_grad]
    if not usable or len(usable[-1]) != len(images):
        return None
    (gradient,) = torch.autograd.grad(answer, usable[-1])
    heat = (gradient.mean((2, 3), keepdim=True) * usable[-1].detach()).sum(1, keepdim=True).relu()
    heat = F.interpolate(heat, images.shape[2:], mode="bilinear")
    return heat / heat.amax((2, 3), keepdim=True).clamp(min=1e-12)
