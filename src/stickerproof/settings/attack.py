"""The settings of `attack`."""

from dataclasses import dataclass
from typing import Annotated, Any

from stickerproof.errors import UsageError
from stickerproof.files import PathLike
from stickerproof.settings.shared import OnPairs, Printing, word


@dataclass(frozen=True, kw_only=True)
class AttackSettings(Printing, OnPairs):
    method: Annotated[Any, word("M")] = "rectangles"
    """rectangles, rp2, patch, patch-centred or my.module:callable. Each has its default threat."""
    untargeted: bool = False
    """Aim at any wrong answer."""
    digital: bool = False
    """Paste stickers as pixels, without light, blur or slip."""
    mask: Annotated[PathLike | None, word("FILE")] = None
    """For rp2: paint only where this mask is white."""
    printability: float = 0
    """For rp2: the weight of keeping to printable colours."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.width_mm > 0:
            raise UsageError("the sign's width must be above 0")
        if (self.mask or self.printability) and self.method != "rp2":
            raise UsageError("a mask and printability go with the method rp2")
