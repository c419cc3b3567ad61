"""What a job on frames needs in order to be kept: its files' state, and its records as tensors."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch

from stickerproof.jobs.runner import Outcome


def stamps(files: Iterable[Path]) -> list[tuple[int, int, int]]:
    """What changes when a file does. Reading hours of video to be sure would take as long as scanning it."""
    return [(state.st_size, state.st_mtime_ns, state.st_ctime_ns) for state in (file.stat() for file in files)]


def as_outcome(records: object) -> Outcome:
    return {"json": torch.frombuffer(bytearray(json.dumps(records, default=vars).encode()), dtype=torch.uint8)}


def from_outcome(outcome: Outcome) -> Any:
    """The records as plain lists and dictionaries."""
    return json.loads(outcome["json"].numpy().tobytes())
