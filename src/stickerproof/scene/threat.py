"""What an attacker may do."""

from dataclasses import dataclass

from stickerproof.errors import UsageError

MAX_STICKERS = 32


@dataclass(frozen=True)
class Threat:
    """Up to `stickers` stickers that together cover at most `area` of the face, and nothing off it."""

    stickers: int = 4
    area: float = 0.16
    colors: str = "bw"

    def __post_init__(self) -> None:
        if not 1 <= self.stickers <= MAX_STICKERS:
            raise UsageError(f"stickers must be 1 to {MAX_STICKERS}, not {self.stickers}")
        if not 0 < self.area <= 1:
            raise UsageError(f"area must be a share of the face above 0 and up to 1, not {self.area}")
        if self.colors not in ("bw", "any"):
            raise UsageError(f"unknown colors {self.colors!r}; choose from: bw, any")

    def __str__(self) -> str:
        colors = "black or white" if self.colors == "bw" else "coloured"
        stickers = "sticker" if self.stickers == 1 else "stickers"
        return f"up to {self.stickers} {colors} {stickers} on at most {100 * self.area:g}% of the sign's face"
