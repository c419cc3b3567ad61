"""The settings of `train`."""

from dataclasses import dataclass

from stickerproof.errors import UsageError
from stickerproof.settings.shared import Device, Minutes, OnPhotos, Trusting

MAX_SIDE = 256


@dataclass(frozen=True, kw_only=True)
class TrainSettings(Trusting, OnPhotos):
    robust: bool = False
    """Train against the threat's stickers, and learn when to be trusted."""
    doa: bool = False
    """Train by rectangular occlusion attacks, the baseline."""
    size: int | None = None
    """The input size. [default: 32, or 48 with --robust]"""
    minutes: Minutes = None
    device: Device = "cpu"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.robust and self.doa:
            raise UsageError("choose one of robust and doa")
        if self.size is not None and not 16 <= self.size <= MAX_SIDE:
            raise UsageError(f"the size must be 16 to {MAX_SIDE} pixels, not {self.size}")
