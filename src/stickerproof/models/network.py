"""A plain network, with its input conventions, as a `Classifier`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from stickerproof.compute import fast_math, precision
from stickerproof.data.class_names import check_classes
from stickerproof.data.images import Size
from stickerproof.data.tensors import luminance
from stickerproof.errors import StickerproofError, UsageError, errors_about
from stickerproof.models.architectures import channels_last
from stickerproof.models.classifier import Classifier
from stickerproof.models.modules import (
    are_probabilities,
    as_logits,
    checked,
    evaluating,
    in_float32,
    probe_images,
    set_to_evaluate,
    works_in_batches,
)

MAX_SIDE = 2048


@dataclass(frozen=True)
class Conventions:
    """How a network wants its input: reordered, scaled to `input_range`, then `(x - mean) / std`."""

    input_range: Sequence[float] = (0.0, 1.0)
    bgr: bool = False
    grey: bool = False
    mean: Sequence[float] = (0.0,)
    std: Sequence[float] = (1.0,)

    def __post_init__(self) -> None:
        if len(self.input_range) != 2 or not self.input_range[0] < self.input_range[1]:
            raise UsageError(f"the input range must be two rising numbers such as 0,255, not {self.input_range}")
        counts = {1} if self.grey else {1, 3}
        if not {len(self.mean), len(self.std)} <= counts or not min(self.std) > 0:
            raise UsageError("mean and std need one number, or one for each channel, and std must be above 0")

    def apply(self, images: Tensor) -> Tensor:
        images = luminance(images) if self.grey else images.flip(1) if self.bgr else images
        low, high = self.input_range
        if (low, high, *self.mean, *self.std) == (0, 1, 0, 1):
            return images
        mean, std = (images.new_tensor(values).view(-1, 1, 1) for values in (self.mean, self.std))
        return (images * (high - low) + low - mean) / std


class Network(Classifier):
    """Wraps a module that returns logits or probabilities.

    It is tried here, to learn which, and whether an image's answer depends on its batch, as under dynamic
    quantisation. Such a module is shown one image at a time: no certificate would hold otherwise.
    """

    exportable = True

    def __init__(
        self,
        net: nn.Module,
        classes: Sequence[str] | None,
        size: Size,
        conventions: Conventions | None = None,
        origin: object = "the model",
    ) -> None:
        if not all(4 <= side <= MAX_SIDE for side in size):
            raise UsageError(f"{origin}: the input size must be 4 to {MAX_SIDE} pixels each way, not {size}")
        super().__init__(classes or [], size)
        self.net, self.training = set_to_evaluate(in_float32(net)), False
        self.layers = list(self.net.modules())
        self.conventions, self.name = conventions or Conventions(), str(origin)
        self.anchor = next(net.parameters(), self.anchor).new_empty(0, dtype=torch.float32)
        self.likes_channels_last = False
        with errors_about(origin, f"cannot run on a {size[0]}x{size[1]} image"), fast_math(False):
            self._study(probe_images(size, self.device))

    def _study(self, probe: Tensor) -> None:
        with torch.enable_grad():
            first = self._run(probe[:1].clone().requires_grad_())
        if first.ndim != 2 or len(first) != 1:
            raise StickerproofError(
                f"{self.name}: must give scores (batch, classes), but gave {tuple(first.shape)} for one image"
            )
        self.classes = check_classes(self.classes or [str(index) for index in range(first.shape[1])], self.name)
        if len(self.classes) != first.shape[1]:
            raise StickerproofError(f"{self.name}: has {first.shape[1]} outputs but {len(self.classes)} class names")
        self.differentiable = first.requires_grad
        with torch.no_grad():
            alone = torch.cat([first, *map(self._run, probe[1:].split(1))])
        self.gives_probabilities = are_probabilities(alone)
        self.normalize(alone, probe)
        self.one_at_a_time = not works_in_batches(
            lambda images: self._logits(self._run(images)), probe, self._logits(alone)
        )

    @torch.no_grad()
    def try_channels_last(self, weights: Iterable[Tensor] = ()) -> None:
        """Put the input, and `weights`, in the faster memory order, unless the network then fails, as `view` does."""
        filters = [(weight, weight.data) for weight in weights if weight.ndim == 4]
        for weight, values in filters:
            weight.data = channels_last(values)
        self.likes_channels_last = True
        try:
            self._run(self.anchor.new_zeros(1, 3, *self.size))
        except Exception:
            self.likes_channels_last = False
            for weight, values in filters:
                weight.data = values

    def scores(self, images: Tensor) -> Tensor:
        if not self.one_at_a_time:
            return self.normalize(self._run(images), images)
        if torch.compiler.is_exporting():
            raise StickerproofError(
                f"{self.name}: answers rightly only one image at a time, which cannot be traced; "
                "convert it to ONNX with a batch of 1, and give that file"
            )
        return self.normalize(torch.cat([self._run(image) for image in images.split(1)]), images)

    def normalize(self, outputs: Tensor, images: Tensor) -> Tensor:
        """Turn the network's outputs for `images` into log-probabilities, or say that they are no answer."""
        return checked(self._logits(outputs).log_softmax(1), images, self.name)

    def _logits(self, outputs: Tensor) -> Tensor:
        return as_logits(outputs) if self.gives_probabilities else outputs

    def _run(self, images: Tensor) -> Tensor:
        images = self.conventions.apply(images)
        with precision(images.device), evaluating(self.layers):
            outputs = self.net(channels_last(images) if self.likes_channels_last else images.contiguous())
        logits: Tensor = getattr(outputs, "logits", outputs)
        return logits.float()[None] if logits.ndim == 1 else logits.float()  # `squeeze` drops a batch of one
