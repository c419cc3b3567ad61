"""The training loop, with progress, a time budget, checkpoints and resume."""

import io
import itertools
import time
import zipfile
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from stickerproof.compute import Dice, fast_math
from stickerproof.errors import StickerproofError, UsageError, errors_about
from stickerproof.files import write
from stickerproof.jobs.fingerprint import fingerprint
from stickerproof.progress import track
from stickerproof.training.optimizer import Muon

CHECKPOINT_VERSION = 1
CHECKPOINT_SECONDS = 30
WARM_UP = 0.03


class Task(nn.Module):
    """Something to learn. Its trainable parameters are fitted, and its buffers are checkpointed with them."""

    description = "Training"
    filter_rate = 0.02
    other_rate = 0.004
    boosts: Mapping[str, float] = {}  # multiples of `other_rate` for parameters, by name

    def loss(self, dice: Dice, done: float) -> Tensor:
        """The loss on one fresh batch; `done` is the share of training that has passed."""
        raise NotImplementedError


@dataclass(frozen=True)
class Budget:
    """`effort` scales a task's usual steps.

    `minutes` hurries the schedule to end in time, so it does not repeat exactly.

    A checkpoint in the folder `checkpoints` is resumed only by a run with the same data and settings.
    """

    effort: float = 1.0
    minutes: float | None = None
    checkpoints: Path | None = None

    def __post_init__(self) -> None:
        if not self.effort > 0 or not (self.minutes is None or self.minutes > 0):
            raise UsageError("effort and minutes must be above 0")

    def part(self, share: float, effort: float = 1) -> Budget:
        """The budget of a stage that may take `share` of the time, with its steps scaled by `effort`."""
        return replace(self, effort=self.effort * effort, minutes=self.minutes and self.minutes * share)


def fit(task: Task, steps: int, budget: Budget, dice: Dice) -> None:
    """Train `task` in place, and leave it frozen in evaluation mode."""
    steps = max(1, round(steps * budget.effort))
    task.to(dice.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizers = _optimizers(task)
    trained = [weight for weight in task.parameters() if weight.requires_grad]
    parts: list[Any] = [task, *optimizers]

    checkpoint = (
        budget.checkpoints and budget.checkpoints / f"{fingerprint(task, steps, budget.minutes, dice)}.checkpoint"
    )
    first, spent = _resume(checkpoint, parts) if checkpoint and checkpoint.exists() else (0, 0.0)
    started = saved = time.monotonic()
    for step in itertools.islice(track(range(steps), task.description, steps), first, None):
        seconds = spent + time.monotonic() - started
        done = max(step / steps, seconds / (60 * budget.minutes) if budget.minutes else 0)
        if done >= 1:
            break
        with fast_math():
            loss = task.loss(dice.fork(step), done)
        if not loss.isfinite():
            raise StickerproofError(f"{task.description} failed at step {step}: the loss is not a finite number")
        loss.backward(inputs=trained)
        for optimizer in optimizers:
            for group in optimizer.param_groups:
                group["lr"] = group["peak"] * min((done + 1 / steps) / WARM_UP, 1, (1 - done) / 0.7)
            optimizer.step()
            optimizer.zero_grad()
        if checkpoint and (time.monotonic() - saved > CHECKPOINT_SECONDS or step + 1 == steps):
            _save(checkpoint, parts, step + 1, seconds)
            saved = time.monotonic()
    task.eval().requires_grad_(False)


def _optimizers(task: Task) -> list[torch.optim.Optimizer]:
    filters = {id(module.weight) for module in task.modules() if isinstance(module, nn.Conv2d) and module.bias is None}
    groups: dict[float | None, list[nn.Parameter]] = defaultdict(list)
    for name, weight in task.named_parameters():
        if weight.requires_grad:
            groups[None if id(weight) in filters else task.boosts.get(name, 1)].append(weight)
    muon = Muon([{"params": groups.pop(None), "peak": task.filter_rate}], weight_decay=0.05)
    others = [{"params": weights, "peak": boost * task.other_rate} for boost, weights in groups.items() if boost]
    return [muon, torch.optim.Adam(others, betas=(0.9, 0.98), fused=True)]


def _save(path: Path, parts: list[Any], step: int, seconds: float) -> None:
    buffer = io.BytesIO()
    states = [part.state_dict() for part in parts]
    torch.save({"version": CHECKPOINT_VERSION, "step": step, "seconds": seconds, "states": states}, buffer)
    write(path, buffer.getvalue())


def _resume(path: Path, parts: list[Any]) -> tuple[int, float]:
    """The step to go on from, and the seconds spent before it. A damaged checkpoint means starting afresh."""
    try:
        with zipfile.ZipFile(path) as archive:  # torch.load does not check the archive's checksums
            is_sound = archive.testzip() is None
    except OSError, ValueError, NotImplementedError, zipfile.BadZipFile:
        is_sound = False
    if not is_sound:
        return 0, 0.0
    with errors_about(path, "cannot resume; delete it to start afresh"):
        saved = torch.load(path, map_location="cpu", weights_only=True)
        for part, state in zip(parts, saved["states"], strict=True):
            part.load_state_dict(state)
        return saved["step"], saved["seconds"]
