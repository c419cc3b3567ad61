"""The settings of `reproduce`."""

from dataclasses import dataclass
from typing import Annotated

from stickerproof.files import PathLike
from stickerproof.settings.shared import Device, Scheduler, Work, word


@dataclass(frozen=True, kw_only=True)
class MultiStickerSettings(Work):
    scheduler: Scheduler = None


@dataclass(frozen=True, kw_only=True)
class RedSettings(Work):
    photos: Annotated[PathLike | None, word("DATA")] = None
    """Real photos of these signs, to repaint and score too."""
    scheduler: Scheduler = None
    device: Device = "cpu"
