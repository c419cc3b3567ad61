"""The settings of `audit`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from stickerproof.errors import UsageError
from stickerproof.files import PathLike
from stickerproof.settings.shared import Bank, OnPairs, Pluggable, Trusting, word, words

FITTED = "restorer"  # the name of the defence that an audit fits itself
PAPER_DEFENSES = ("oracle-remapt", "oracle-reconst", "reconst-seq-rank3", "nol-reconst-par100-sf")
USUAL_DEFENSES = (*PAPER_DEFENSES, FITTED)

# A share, or CLASS=SHARE for one class alone; or several of those.
Limits = Annotated[Sequence[float | str] | float | str, words("[CLASS=]SHARE")]


@dataclass(frozen=True, kw_only=True)
class AuditSettings(Trusting, OnPairs):
    defenses: Annotated[Sequence[Any], words("D", "--defense")] = USUAL_DEFENSES
    """Try these instead of the usual five; 'restorer' fits one. Repeatable."""
    bank: Bank = None
    attacked: Annotated[PathLike | None, word("PHOTOS")] = None
    """Your own photos of stickered signs, in folders by true class."""
    strangers: Annotated[PathLike | None, word("PHOTOS")] = None
    """Your own crops of things that are none of the model's signs. [default: simulated ones]"""
    pairs: int = 120
    """The most pairs of classes to attack."""
    adaptive: int = 2
    """How many of the best defences to attack as a whole; 0 for none."""
    adaptive_photos: int = 200
    """Photos for those attacks, and the most signs."""
    adaptive_methods: Annotated[Sequence[Pluggable], words("M", "--adaptive-method")] = ()
    """An adaptive attack of your own, as my.module:callable, to run after the built-in ones. Repeatable."""
    prior: float = 0.5
    """The share of signs that are attacked, for weighing harm under attack against harm without."""
    fail_under: Limits = ()
    """Exit 1 if the defence's accuracy under the aimed attacks is lower."""
    max_silent: Limits = ()
    """Exit 1 if it makes more silent errors under the aimed attacks."""
    min_clean: Limits = ()
    """Exit 1 if its clean accuracy is lower."""
    max_untrusted: Limits = ()
    """Exit 1 if it leaves more clean signs untrusted."""
    baseline: Annotated[PathLike | None, word("FILE")] = None
    """The results.json of an earlier audit, to show what changed."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.prior <= 1:
            raise UsageError(f"the attack prior must be 0 to 1, not {self.prior}")
        if min(self.pairs, self.adaptive_photos, self.adaptive + 1) < 1:
            raise UsageError("pairs and photos must be above 0, and adaptive must not be negative")
