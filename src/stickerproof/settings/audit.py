"""The settings of `audit`."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Annotated, Any

from stickerproof.errors import UsageError
from stickerproof.files import PathLike
from stickerproof.settings.scan import DETECTOR, Detecting
from stickerproof.settings.shared import SHARE, Bank, OnPairs, Pluggable, Trusting, word, words

FITTED = "restorer"  # the name of the defence that an audit fits itself
PAPER_DEFENSES = ("oracle-remapt", "oracle-reconst", "reconst-seq-rank3", "nol-reconst-par100-sf")
USUAL_DEFENSES = (*PAPER_DEFENSES, FITTED)

# A share, or CLASS=SHARE for one class alone; or several of those.
Limits = Annotated[Sequence[float | str] | float | str, words("[CLASS=]SHARE")]


# Settings that mean nothing for a pipeline.
OF_CROPS = "attacked strangers targets pairs photos_per_pair adaptive adaptive_photos adaptive_methods prior baseline"
OPTIONS = {"targets": "target", "adaptive_methods": "adaptive-method"}


@dataclass(frozen=True, kw_only=True)
class OnFrames(Detecting):
    """The settings that only the audit of a pipeline has."""

    detector: Annotated[Any, word("FILE.onnx"), DETECTOR] = None
    """Audit the whole pipeline: this YOLO detector, the model and any --defense, on the whole frames of DATA."""
    signs: Annotated[int, DETECTOR] = 100
    """The most signs to attack."""
    all_frames: Annotated[bool, DETECTOR] = False
    """Also use the training frames. Only for a model and defences that were fitted on others."""
    max_hidden: Annotated[float | None, SHARE, DETECTOR] = None
    """Exit 1 if stickers can hide more of the signs."""


@dataclass(frozen=True, kw_only=True)
class AuditSettings(OnFrames, Trusting, OnPairs):
    defenses: Annotated[Sequence[Any], words("D", "--defense")] = USUAL_DEFENSES
    """A defence to try; 'restorer' fits one, at effort 1 or less. Repeatable. [default: five; with --detector, none]"""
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
        OnPairs.__post_init__(self)
        OnFrames.__post_init__(self)
        self._refuse_unused()
        if self.signs < 1 or not 0 <= (self.max_hidden or 0) <= 1:
            raise UsageError("signs must be above 0, and the share that may be hidden from 0 to 1")
        if not 0 <= self.prior <= 1:
            raise UsageError(f"the attack prior must be 0 to 1, not {self.prior}")
        if min(self.pairs, self.adaptive_photos, self.adaptive + 1) < 1:
            raise UsageError("pairs and photos must be above 0, and adaptive must not be negative")

    def _refuse_unused(self) -> None:
        """An option of the other kind of audit would be passed over, and a gate with it."""
        unused = [part.name for part in fields(OnFrames)] if self.detector is None else OF_CROPS.split()
        for part in (part for part in fields(self) if part.name in unused):
            if getattr(self, part.name) not in (part.default, []):
                cause = "needs --detector" if self.detector is None else "is for crops, and does not go with --detector"
                raise UsageError(f"--{OPTIONS.get(part.name, part.name.replace('_', '-'))} {cause}")
