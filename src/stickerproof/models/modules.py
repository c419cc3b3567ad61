"""Make a user's module answer steadily: in float32, in evaluation mode, and whatever else is in its batch."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain

import torch
from torch import Tensor, nn

from stickerproof.compute import Dice
from stickerproof.data.images import Size
from stickerproof.errors import StickerproofError
from stickerproof.models.predictions import NEVER

ROUNDING = 2e-5  # of the outputs' range; float32 stays well below it, and 8-bit quantisation well above


def in_float32(net: nn.Module) -> nn.Module:
    """The module itself or, if it has weights of another float type, a float32 copy."""
    types = {tensor.dtype for tensor in chain(net.parameters(), net.buffers()) if tensor.is_floating_point()}
    return net if types <= {torch.float32} else copy.deepcopy(net).float()


def set_to_evaluate(net: nn.Module) -> nn.Module:
    with suppress(NotImplementedError):  # a program from `torch.export` has one mode only
        net.eval()
    return net


@contextmanager
def evaluating(layers: Sequence[nn.Module]) -> Iterator[None]:
    """Take layers out of training mode for a block, so that batch norms learn nothing and dropout rests."""
    training = [layer for layer in layers if layer.training]
    for layer in training:
        layer.training = False
    try:
        yield
    finally:
        for layer in training:
            layer.training = True


def probe_images(size: Size, device: torch.device | str = "cpu") -> Tensor:
    """Three images of noise, so unlike in brightness and contrast that anything they share in a batch shows."""
    dice = Dice(0, device)
    return torch.cat([dice.uniform(low, high, 1, 3, *size) for low, high in ((0, 1), (0.03, 0.3), (0.5, 0.85))])


@torch.no_grad()
def works_in_batches(run: Callable[[Tensor], Tensor], images: Tensor, alone: Tensor) -> bool:
    """Whether `run` gives a batch of `images` the outputs that each got `alone`."""
    try:
        together = run(images)
    except Exception:  # its batch size is built in
        return False
    rounding = ROUNDING * float(alone.nan_to_num(0, 0, 0).abs().max())
    return together.shape == alone.shape and torch.allclose(together, alone, rtol=0, atol=rounding)


def are_probabilities(outputs: Tensor) -> bool:
    return bool(outputs.min() >= 0 and (outputs.sum(1) - 1).abs().max() < 0.02)


def as_logits(probabilities: Tensor) -> Tensor:
    return probabilities.clamp(min=torch.finfo(torch.float32).tiny).log()


def checked(values: Tensor, images: Tensor, name: str) -> Tensor:
    """Refuse what model `name` gave for `images` if it holds NaN or +inf. A class ruled out by -inf gets `NEVER`."""
    if torch.compiler.is_exporting() or math.isfinite(values.detach().sum()):
        return values
    if not images.isfinite().all():
        raise StickerproofError(f"{name}: was given images that hold NaN or infinity")
    if not (values < math.inf).all():
        raise StickerproofError(f"{name}: gave NaN or infinity for an image, which is no answer; check the model")
    return values.nan_to_num(neginf=NEVER)
