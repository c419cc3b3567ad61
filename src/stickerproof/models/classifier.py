"""The one kind of thing that attacks, defences and reports deal in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import torch
from torch import Tensor, nn

from stickerproof.compute import in_chunks, straight_through
from stickerproof.data.images import Size
from stickerproof.data.tensors import resize
from stickerproof.errors import StickerproofError


class Classifier(nn.Module):
    """Maps images of any size to log-probabilities (batch, classes). Subclasses write `scores`."""

    anchor: Tensor
    origin = "MODEL"  # how to name it on the command line
    file: str | None = None  # that it was read from, which no output may replace
    passes = 1  # how many views of an image an answer takes; a slow defence is attacked on fewer photos

    def __init__(self, classes: Sequence[str], size: Size, differentiable: bool = True) -> None:
        super().__init__()
        self.classes = list(classes)
        self.size = size
        self.differentiable = differentiable
        self.register_buffer("anchor", torch.empty(0), persistent=False)

    @property
    def device(self) -> torch.device:
        return self.anchor.device

    def scores(self, images: Tensor) -> Tensor:
        """Score images that have `self.size`."""
        raise NotImplementedError

    def forward(self, images: Tensor) -> Tensor:
        return self.scores(self.prepare(images)).to(images.device)

    def prepare(self, images: Tensor) -> Tensor:
        """Bring images to this classifier's device and size."""
        if images.ndim != 4 or images.shape[1] != 3 or not images.is_floating_point():
            raise StickerproofError(
                f"images must be float (batch, 3, height, width) in [0, 1], not {images.dtype} {tuple(images.shape)}"
            )
        return resize(images.to(self.device, torch.float32), self.size)

    @torch.no_grad()
    def predict(self, images: Tensor) -> Tensor:
        """Decide any number of images in bounded memory, (batch,)."""
        return in_chunks(self, images).argmax(1) if len(images) else images.new_zeros(0, dtype=torch.long)


class Defended(Classifier):
    """Base of a classifier that is built around another."""

    def __init__(self, model: Classifier) -> None:
        super().__init__(model.classes, model.size, model.differentiable)
        self.model = model
        self.anchor = model.anchor
        self.training = False


class Preprocessed(Defended):
    """Classifies `transform(images)`. A transform without a gradient gets the identity's."""

    def __init__(self, model: Classifier, transform: Callable[[Tensor], Tensor], has_gradient: bool = False) -> None:
        super().__init__(model)
        self.transform = transform
        self.has_gradient = has_gradient

    def scores(self, images: Tensor) -> Tensor:
        if self.has_gradient:
            return self.model.scores(self.transform(images))
        return self.model.scores(straight_through(self.transform(images.detach()), images))

    def explain(self, images: Tensor) -> "Explanation":
        images = self.prepare(images)
        repaired = self.transform(images)
        return Explanation(repaired, (repaired - images).abs().amax(1, keepdim=True))


@dataclass(frozen=True)
class Explanation:
    """What a defence did: the image it classified, where it acted (0 to 1), and a tamper score if it has one."""

    repaired: Tensor
    masks: Tensor
    tamper: Tensor | None = None


@runtime_checkable
class Explains(Protocol):
    def explain(self, images: Tensor) -> Explanation: ...
