"""The settings of `harden`."""

from dataclasses import dataclass

from stickerproof.settings.shared import KnownOnly, Minutes, OnPhotos, Trusting


@dataclass(frozen=True, kw_only=True)
class HardenSettings(Trusting, OnPhotos):
    known_only: KnownOnly = False
    minutes: Minutes = None
