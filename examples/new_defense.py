"""A new defence: clip the brightest and darkest pixels, where black and white stickers live.

stickerproof audit bundled photos -o out --defense new_defense:clip_extremes
"""

from torch import Tensor

import stickerproof as sp


def clip(images: Tensor) -> Tensor:
    low, high = images.flatten(1).quantile(images.new_tensor([0.1, 0.9]), dim=1).view(2, -1, 1, 1, 1)
    return images.clamp(low, high)


def clip_extremes(model: sp.Classifier) -> sp.Classifier:
    return sp.Preprocessed(model, clip, has_gradient=True)
