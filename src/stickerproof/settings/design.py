"""The settings of `design`."""

from dataclasses import dataclass
from typing import Annotated

from stickerproof.errors import UsageError
from stickerproof.settings.shared import SHARE, Device, Minutes, Printing, Work

ABLATIONS = ("windows", "columns", "rows")


@dataclass(frozen=True, kw_only=True)
class Specification:
    """What a design must withstand, and its means. Whatever is left out is filled in from the rest."""

    patch: Annotated[float, SHARE] = 0.2
    """The square patch to withstand, as a share of the mean face."""
    patches: int = 1
    """How many such patches at once."""
    rule: str = ""
    """double-masking or majority. [default: majority only for several patches]"""
    size: int = 0
    """The classifier's input size. [default: 32, or 96 for several patches]"""
    grid: int = 0
    """Cells across a sign. [default: 16, or 3/8 of a larger size]"""
    freedom: float = 30
    """The largest colour distance (CIE76) of a cell from the sign's own colour; 0 leaves the signs as they are."""
    ablation: str = "windows"
    """What each voter sees: windows, columns or rows."""

    def __post_init__(self) -> None:
        size = self.size or (32 if self.patches == 1 else 96)
        rule = self.rule or ("double-masking" if self.patches == 1 else "majority")
        vars(self).update(size=size, rule=rule, grid=self.grid or max(min(16, size), 3 * size // 8))
        if not (self.patch > 0 and self.patches >= 1 and self.patch * self.patches <= 0.5):
            raise UsageError("the patches must cover more than 0 and, together, at most 50% of the face")
        if not (16 <= self.size <= 128 and 2 <= self.grid <= self.size and 0 <= self.freedom <= 100):
            raise UsageError("size must be 16 to 128, grid 2 to the size, and freedom 0 to 100")
        if self.ablation not in ABLATIONS:
            raise UsageError(f"unknown ablation {self.ablation!r}; choose from: {', '.join(ABLATIONS)}")


@dataclass(frozen=True, kw_only=True)
class DesignSettings(Work, Printing, Specification):
    attack_views: int = 128
    """How many views from each camera to attack for the report."""
    minutes: Minutes = None
    device: Device = "cpu"

    def __post_init__(self) -> None:
        Work.__post_init__(self)
        Specification.__post_init__(self)
        if not 10 <= self.width_mm <= 5000 or self.attack_views < 0:
            raise UsageError("the sign's width must be 10 to 5000 mm, and the views to attack 0 or more")

    @property
    def specification(self) -> Specification:
        return Specification(**{name: getattr(self, name) for name in Specification.__dataclass_fields__})
