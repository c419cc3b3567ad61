"""A plain network, with its input conventions, as a `Classifier`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from stickerproof.compute import Dice, precision
from stickerproof.data.class_names import check_classes
from stickerproof.data.images import Size
from stickerproof.data.tensors import luminance
from stickerproof.errors import StickerproofError, UsageError, errors_about
from stickerproof.models.architectures import channels_last
from stickerproof.models.classifier import Classifier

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
    """Wraps a module that returns logits or probabilities. It is tried here, to learn which."""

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
        self.net = net
        self.conventions = conventions or Conventions()
        self.anchor = next(net.parameters(), self.anchor).new_empty(0, dtype=torch.float32)
        self.eval()

        probe = Dice(0, self.device).uniform(0, 1, 3, 3, *size)
        self.likes_channels_last = False
        with errors_about(origin, f"cannot run on a {size[0]}x{size[1]} image"), torch.enable_grad():
            outputs = self._outputs(probe.requires_grad_())
        if outputs.ndim != 2 or len(outputs) != len(probe) or not outputs.isfinite().all():
            raise StickerproofError(
                f"{origin}: must give finite scores (batch, classes), but gave {tuple(outputs.shape)}"
            )
        self.classes = check_classes(classes or [str(index) for index in range(outputs.shape[1])], origin)
        if len(self.classes) != outputs.shape[1]:
            raise StickerproofError(f"{origin}: has {outputs.shape[1]} outputs but {len(self.classes)} class names")
        self.differentiable = outputs.requires_grad
        self.gives_probabilities = bool(outputs.min() >= 0 and (outputs.sum(1) - 1).abs().max() < 0.02)
        self.try_channels_last()

    @torch.no_grad()
    def try_channels_last(self, weights: Iterable[Tensor] = ()) -> None:
        """Put the input, and `weights`, in the faster memory order, unless the network then fails, as `view` does."""
        filters = [(weight, weight.data) for weight in weights if weight.ndim == 4]
        for weight, values in filters:
            weight.data = channels_last(values)
        self.likes_channels_last = True
        try:
            self._outputs(self.anchor.new_zeros(1, 3, *self.size))
        except Exception:
            self.likes_channels_last = False
            for weight, values in filters:
                weight.data = values

    def scores(self, images: Tensor) -> Tensor:
        return self.normalize(self._outputs(images))

    def normalize(self, outputs: Tensor) -> Tensor:
        """Turn the network's outputs into log-probabilities."""
        if self.gives_probabilities:
            outputs = outputs.clamp(min=torch.finfo(torch.float32).tiny).log()
        return outputs.log_softmax(1)

    def _outputs(self, images: Tensor) -> Tensor:
        images = self.conventions.apply(images)
        with precision(images.device):
            outputs = self.net(channels_last(images) if self.likes_channels_last else images.contiguous())
        logits: Tensor = getattr(outputs, "logits", outputs)
        return logits.float()
