"""Devices, precision, chunking and seeded random numbers."""

import ctypes
import hashlib
import math
import platform
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from functools import cache, lru_cache, wraps
from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from stickerproof.cores import CHUNK_PIXELS
from stickerproof.errors import UsageError

GPU_CHUNK_FACTOR = 16

_fast = ContextVar("fast_math", default=False)

# Once it has freed a block this large, glibc keeps a network's activations for the next pass. Otherwise it hands them
# back to the kernel every time, which can triple the cost of a pass. The block itself is never touched.
torch.empty(31 * 2**20, dtype=torch.uint8, device="cpu")


@cache
def _has_glibc() -> bool:
    """Asked once: where the answer is no, it takes a read of the whole interpreter."""
    return platform.libc_ver()[0] == "glibc"


def release_memory() -> None:
    """Hand back what glibc keeps. Batches of many sizes leave gaps in it, which add up to hundreds of megabytes."""
    if _has_glibc():
        ctypes.CDLL(None).malloc_trim(0)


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
def fast_math(enabled: bool = True) -> Iterator[None]:
    """Let networks compute in bfloat16 where the hardware has it. For searching and training, never for answers."""
    token = _fast.set(enabled)
    try:
        yield
    finally:
        _fast.reset(token)


def precision(device: torch.device) -> AbstractContextManager[object]:
    """The context for a network's own layers; geometry and light always stay in float32."""
    if torch.compiler.is_exporting():
        return nullcontext()
    if not _fast.get():
        return _without_tf32() if device.type == "cuda" else nullcontext()
    is_native = torch.cuda.is_bf16_supported() if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16) if is_native and device.type != "mps" else nullcontext()


@contextmanager
def _without_tf32() -> Iterator[None]:
    """CUDA may round a float32 layer's inputs to 10 bits, and cuDNN does so by default."""
    backends: Any = torch.backends
    kinds = backends.cudnn.conv, backends.cudnn.rnn, backends.cuda.matmul
    rounding = [kind for kind in kinds if kind.fp32_precision == "tf32"]
    for kind in rounding:
        kind.fp32_precision = "ieee"
    try:
        yield
    finally:
        for kind in rounding:
            kind.fp32_precision = "tf32"


def chunk_size(size: tuple[int, ...], device: torch.device, copies: int = 1) -> int:
    """How many images of this size to process at once, if each is copied `copies` times."""
    pixels = CHUNK_PIXELS * (1 if device.type == "cpu" else GPU_CHUNK_FACTOR)
    return max(1, pixels // (size[-2] * size[-1] * copies))


def in_chunks(
    function: Callable[..., Tensor], *rows: Tensor, copies: int = 1, size: tuple[int, int] | None = None
) -> Tensor:
    """Map `rows` one to one with `function`, in slices that bound memory. The first are images, or stand for `size`."""
    step = chunk_size(size or rows[0].shape, rows[0].device, copies)
    if len(rows[0]) <= step:
        return function(*rows)
    first, *others = zip(*(tensor.split(step) for tensor in rows), strict=True)
    result = function(*first)
    if not result.requires_grad:
        # Kept in a list, small results would strand the memory of the activations between them.
        results = torch.empty_like(result[:1].expand(len(rows[0]), *result.shape[1:]))  # in the same memory order
        results[:step] = result
        for place, chunk in zip(results[step:].split(step), others, strict=True):
            place.copy_(function(*chunk))
        return results
    context = copy_context()

    def repeatable(*chunk: Tensor) -> Tensor:
        return context.copy().run(function, *chunk)  # in the same precision

    # The backward pass runs each chunk again, rather than keep the activations of all.
    return torch.cat([result, *(checkpoint(repeatable, *chunk, use_reentrant=False) for chunk in others)])


def gradient_for(images: Tensor) -> AbstractContextManager[object]:
    """Keep no activations unless `images` want a gradient. Unfrozen weights would keep those of every view."""
    return nullcontext() if images.requires_grad else torch.no_grad()


def constant[**Arguments](build: Callable[Arguments, Tensor]) -> Callable[Arguments, Tensor]:
    """Build a tensor once for each set of arguments. Callers must not write to it."""
    # A tensor made under a user's inference mode could never take part in a gradient again.
    cached: Any = lru_cache(maxsize=64)(torch.inference_mode(False)(build))

    @wraps(build)
    def fetch(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Tensor:
        return (build if torch.compiler.is_exporting() else cached)(*arguments, **keywords)

    return fetch


def straight_through(value: Tensor, surrogate: Tensor) -> Tensor:
    """Return exactly `value`, with the gradient of `surrogate`."""
    return value.detach() + (surrogate - surrogate.detach()) if surrogate.requires_grad else value


class Dice:
    """A seeded source of random tensors. Draws are made on the CPU, so every device gets the same."""

    def __init__(self, seed: int = 0, device: torch.device | str = "cpu") -> None:
        self.seed = seed % 2**63
        self.device = torch.device(device)
        self._generator = torch.Generator().manual_seed(self.seed)

    def __reduce__(self) -> tuple[type[Dice], tuple[int, torch.device]]:
        return Dice, (self.seed, self.device)

    def fork(self, *purpose: object) -> Dice:
        """Independent dice that depend on the seed and `purpose`, not on what was drawn so far."""
        digest = hashlib.sha256(repr((self.seed, purpose)).encode()).digest()
        return Dice(int.from_bytes(digest[:8]), self.device)

    def uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return self._delivered(torch.empty(shape).uniform_(low, high, generator=self._generator))

    def log_uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return self.uniform(math.log(low), math.log(high), *shape).exp()

    def normal(self, *shape: int) -> Tensor:
        return self._delivered(torch.randn(shape, generator=self._generator))

    def integers(self, below: int, *shape: int) -> Tensor:
        return self._delivered(torch.randint(below, shape, generator=self._generator))

    def chance(self, probability: float, *shape: int) -> Tensor:
        return self.uniform(0, 1, *shape) < probability

    def permutation(self, count: int) -> Tensor:
        return self._delivered(torch.randperm(count, generator=self._generator))

    def weighted(self, weights: Tensor, count: int) -> Tensor:
        """Draw `count` indices along the last axis of `weights`, with replacement."""
        running = weights.float().cumsum(-1)
        return torch.searchsorted(running, running[..., -1:] * (1 - self.uniform(0, 1, *running.shape[:-1], count)))

    def _delivered(self, draws: Tensor) -> Tensor:
        """A blocking copy would wait for all the GPU's queued work, hundreds of times in a training step."""
        return draws.to(self.device, non_blocking=self.device.type == "cuda")

    @contextmanager
    def as_global(self) -> Iterator[None]:
        """Seed PyTorch's own generator for a block, such as one that initialises a network."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.seed)
            yield
