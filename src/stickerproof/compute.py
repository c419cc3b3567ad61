"""Devices, precision, chunking and seeded random numbers."""

import hashlib
import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

import torch
from torch import Tensor

from stickerproof.errors import UsageError

CHUNK_PIXELS = 256 * 32 * 32  # keeps a small network's activations in a processor's cache
GPU_CHUNK_FACTOR = 16

_fast = ContextVar("fast_math", default=False)


def pick_device(name: str | torch.device = "auto") -> torch.device:
    """Resolve `auto` (CUDA when present), `cpu`, `cuda`, `cuda:N` or `mps`."""
    present = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    present += ["mps"] * torch.backends.mps.is_available()
    aliases = {"auto": "cuda:0" if "cuda:0" in present else "cpu", "cuda": "cuda:0", "mps:0": "mps"}
    chosen = aliases.get(str(name), str(name))
    if chosen not in present:
        raise UsageError(f"device {name} is not available; choose from: auto, {', '.join(present)}")
    return torch.device(chosen)


@contextmanager
def fast_math() -> Iterator[None]:
    """Let networks compute in bfloat16 where the hardware has it. For searching and training, never for answers."""
    token = _fast.set(True)
    try:
        yield
    finally:
        _fast.reset(token)


def precision(device: torch.device) -> AbstractContextManager[object]:
    """The context for a network's own layers; geometry and light always stay in float32."""
    if torch.compiler.is_exporting() or not _fast.get():
        return nullcontext()
    is_native = torch.cuda.is_bf16_supported() if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16) if is_native and device.type != "mps" else nullcontext()


def chunk_size(size: tuple[int, ...], device: torch.device, copies: int = 1) -> int:
    """How many images of this size to process at once, if each is copied `copies` times."""
    pixels = CHUNK_PIXELS * (1 if device.type == "cpu" else GPU_CHUNK_FACTOR)
    return max(1, pixels // (size[-2] * size[-1] * copies))


def in_chunks(function: Callable[..., Tensor], images: Tensor, *others: Tensor, copies: int = 1) -> Tensor:
    """Apply `function` to slices of `images` and `others`, so that memory is bounded."""
    step = chunk_size(images.shape, images.device, copies)
    slices = zip(*(tensor.split(step) for tensor in (images, *others)), strict=True)
    return torch.cat([function(*chunk) for chunk in slices])


def straight_through(value: Tensor, stand_in: Tensor) -> Tensor:
    """Return exactly `value`, with the gradient of `stand_in`."""
    return value.detach() + (stand_in - stand_in.detach()) if stand_in.requires_grad else value


class Dice:
    """A seeded source of random tensors. Draws are made on the CPU, so every device gets the same."""

    def __init__(self, seed: int = 0, device: torch.device | str = "cpu") -> None:
        self.seed = seed % 2**63
        self.device = torch.device(device)
        self._generator = torch.Generator().manual_seed(self.seed)

    def __reduce__(self) -> tuple[type["Dice"], tuple[int, torch.device]]:
        return Dice, (self.seed, self.device)

    def fork(self, *purpose: object) -> "Dice":
        """Independent dice that depend on the seed and `purpose`, not on what was drawn so far."""
        digest = hashlib.sha256(repr((self.seed, purpose)).encode()).digest()
        return Dice(int.from_bytes(digest[:8]), self.device)

    def uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return torch.empty(shape).uniform_(low, high, generator=self._generator).to(self.device)

    def log_uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return self.uniform(math.log(low), math.log(high), *shape).exp()

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self._generator).to(self.device)

    def integers(self, below: int, *shape: int) -> Tensor:
        return torch.randint(below, shape, generator=self._generator).to(self.device)

    def chance(self, probability: float, *shape: int) -> Tensor:
        return self.uniform(0, 1, *shape) < probability

    def permutation(self, count: int) -> Tensor:
        return torch.randperm(count, generator=self._generator).to(self.device)

    def weighted(self, weights: Tensor, count: int) -> Tensor:
        """Draw `count` indices along the last axis of `weights`, with replacement."""
        drawn = torch.multinomial(weights.float().cpu(), count, replacement=True, generator=self._generator)
        return drawn.to(self.device)

    @contextmanager
    def as_global(self) -> Iterator[None]:
        """Seed PyTorch's own generator for a block, such as one that initialises a network."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.seed)
            yield
