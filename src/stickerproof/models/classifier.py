"""The one kind of thing that attacks, defences and reports deal in."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from stickerproof.compute import chunk_size, in_chunks, straight_through
from stickerproof.data.images import Size, is_large
from stickerproof.data.tensors import resize
from stickerproof.errors import StickerproofError
from stickerproof.models.decision import Decision
from stickerproof.models.guarantee import Guarantee
from stickerproof.models.modules import checked, probe_images
from stickerproof.models.predictions import Predictions


@dataclass(frozen=True)
class Explanation:
    """What a defence did: the image it classified, where it acted (0 to 1), and a tamper score if it has one."""

    repaired: Tensor
    masks: Tensor
    tamper: Tensor | None = None


class Classifier(nn.Module):
    """Maps images of any size to log-probabilities (batch, classes), or to a whole `Decision`.

    A subclass writes `scores`; or `judge`, if it has more to say than scores.
    """

    anchor: Tensor
    origin = "MODEL"  # how to name it on the command line
    file: str | None = None  # that it was read from, which no output may replace
    passes = 1  # how many views of an image an answer takes; a slow defence is attacked on fewer photos
    exportable = False  # whether `judge` can be traced into an ONNX graph
    margin: float | None = None  # the framing of the crops that it was fitted on, if that is known
    guarantee: Guarantee | None = None  # what its decisions are certified against
    unfitted: Sequence[str] = ()  # classes that its trust never had photos of, and so never vouches for
    box_shares: Mapping[str, float] = {}  # the guarantee's box as a share of each class's face, if that is known
    # Scores whose gradient leads an attack better than that of the answer does, from images of `size`.
    weak_spot: Callable[[Tensor], Tensor] | None = None

    def __init__(self, classes: Sequence[str], size: Size, differentiable: bool = True) -> None:
        super().__init__()
        self.classes = list(classes)
        self.size = size
        self.differentiable = differentiable
        self.register_buffer("anchor", torch.empty(0), persistent=False)

    @property
    def device(self) -> torch.device:
        return self.anchor.device

    @property
    def is_large(self) -> bool:
        return is_large(self.size)

    @property
    def stand_in(self) -> Classifier | None:
        """For a large classifier, a small one that answers much alike, on which an attack can do its searching."""
        return None

    def warns(self) -> bool:
        """Whether its decisions have trust or a tamper score."""
        probe = self.decide_all(probe_images(self.size, self.device)[:1])
        return probe.trust is not None or probe.tamper is not None

    def train(self, mode: bool = True) -> Self:
        """Stay in evaluation mode, in which answering changes no weight."""
        return super().train(False)

    def scores(self, images: Tensor) -> Tensor:
        """Score images that have `self.size`."""
        if type(self).judge in (Classifier.judge, Defended.judge):
            raise NotImplementedError(f"{type(self).__name__} must define scores or judge")
        return self.judge(images).scores

    def judge(self, images: Tensor) -> Decision:
        """Decide for each of images that have `self.size`."""
        return Decision(self.scores(images), tamper=self.explain(images).tamper)

    def judge_core(self, images: Tensor) -> Decision:
        """The same trust as `judge` gives, as cheaply as it can be had, for an attack to follow."""
        return self.judge(images)

    def explain(self, images: Tensor) -> Explanation:
        """Show what a defence did to the images. A plain classifier does nothing."""
        images = self.prepare(images)
        return Explanation(images, torch.zeros_like(images[:, :1]))

    def forward(self, images: Tensor) -> Tensor:
        if self._are_none(images):
            return self.decide(images).scores
        return checked(self.scores(self.prepare(images)), images, type(self).__name__).to(images.device)

    def decide(self, images: Tensor, tracks: Tensor | None = None) -> Decision:
        """Decide for each image or, given (batch,) integer `tracks`, for each track in order of first appearance."""
        if self._are_none(images):  # few defences can take an empty batch, but one blank image shows the fields
            decision = self.judge(self.prepare(images.new_zeros(1, 3, *self.size))).map(lambda values: values[:0])
        else:
            decision = self.judge(self.prepare(images))
        sound = {name: checked(values, images, type(self).__name__) for name, values in decision.tensors().items()}
        decision = replace(decision, **sound)  # type: ignore[arg-type]
        if decision.scores.device != images.device:
            decision = decision.map(lambda values: values.to(images.device))
        return decision if tracks is None else decision.by_track(tracks)

    @torch.no_grad()
    def decide_all(self, images: Tensor) -> Decision:
        """Decide any number of images, which may be bytes, in bounded memory and without a gradient."""
        chunks = images.split(chunk_size(max(self.size, images.shape[2:]), self.device))
        parts = (self.decide(chunk if chunk.is_floating_point() else chunk / 255) for chunk in chunks)
        return Decision.gather(parts, len(images))

    @property
    def images_at_once(self) -> int:
        return chunk_size(self.size, self.device)

    def predict_pixels(self, pixels: NDArray[np.uint8]) -> Predictions:
        """`decide_all`, from and to NumPy. Images are bytes (batch, height, width, 3)."""
        return self.decide_all(torch.from_numpy(pixels).movedim(3, 1)).as_predictions()

    @torch.no_grad()
    def predict(self, images: Tensor) -> Tensor:
        """The labels of any number of images, in bounded memory, (batch,)."""
        return in_chunks(self, images).argmax(1) if len(images) else images.new_zeros(0, dtype=torch.long)

    def certify(self, images: Tensor) -> Tensor:
        """Whether `guarantee` holds for each image's answer, boolean (batch,). Without one, none does."""
        certified = self.decide_all(images).certified
        return images.new_zeros(len(images), dtype=torch.bool) if certified is None else certified

    def _are_none(self, images: Tensor) -> bool:
        return not torch.compiler.is_exporting() and images.shape[:2] == (0, 3)

    def prepare(self, images: Tensor) -> Tensor:
        """Bring images to this classifier's device and size."""
        return resize(self.accept(images), self.size)

    def accept(self, images: Tensor) -> Tensor:
        """Check that these are images, and bring them to this classifier's device."""
        if images.ndim != 4 or images.shape[1] != 3 or not images.is_floating_point():
            raise StickerproofError(
                f"images must be float (batch, 3, height, width) in [0, 1], not {images.dtype} {tuple(images.shape)}"
            )
        return images.to(self.device, torch.float32)


class Defended(Classifier):
    """Base of a classifier that is built around another.

    It passes on all that the inner model offers but its certificate and stand-in, which are about other answers.
    """

    def __init__(self, model: Classifier) -> None:
        super().__init__(model.classes, model.size, model.differentiable)
        self.model = model
        self.anchor, self.passes, self.margin = model.anchor, model.passes, model.margin
        self.unfitted, self.training = model.unfitted, False
        if model.weak_spot and not self.weak_spot:
            self.weak_spot = self._inner_weak_spot
        self.inner_warns = model.warns()

    def judge(self, images: Tensor) -> Decision:
        return self.with_warnings(super().judge(images), images)

    def with_warnings(self, own: Decision, images: Tensor) -> Decision:
        """Add the inner model's trust and tamper score for these images to a decision that lacks them."""
        if not self.inner_warns:
            return own
        inner = self.model.decide(images)
        return replace(inner, **own.tensors(), prove=own.prove)  # type: ignore[arg-type]

    def explain(self, images: Tensor) -> Explanation:
        return self.model.explain(images)

    def _inner_weak_spot(self, images: Tensor) -> Tensor:
        assert self.model.weak_spot
        return self.model.weak_spot(self.model.prepare(images))


class Preprocessed(Defended):
    """Classifies `transform(images)`. A transform without a gradient gets the identity's, which is BPDA."""

    def __init__(self, model: Classifier, transform: Callable[[Tensor], Tensor], has_gradient: bool = False) -> None:
        super().__init__(model)
        self.transform = transform
        self.has_gradient = has_gradient

    def scores(self, images: Tensor) -> Tensor:
        return self.model.scores(self._transformed(images))

    def judge(self, images: Tensor) -> Decision:
        return replace(self.model.decide(self._transformed(images)), prove=None)

    def explain(self, images: Tensor) -> Explanation:
        images = self.prepare(images)
        transformed = self.transform(images)
        inner = self.model.explain(transformed)
        return replace(inner, masks=inner.masks.maximum((transformed - images).abs().amax(1, keepdim=True)))

    def _inner_weak_spot(self, images: Tensor) -> Tensor:
        return super()._inner_weak_spot(self._transformed(images))

    def _transformed(self, images: Tensor) -> Tensor:
        if self.has_gradient:
            return self.transform(images)
        return straight_through(self.transform(images.detach()), images)
