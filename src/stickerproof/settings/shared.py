"""Settings that several commands have."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Parameter, Token

from stickerproof.errors import UsageError
from stickerproof.files import PathLike
from stickerproof.scene.threat import Threat


def share(text: str, option: str) -> float:
    """Read a share, from none to all.

    >>> share("16%", "--area"), share("0.16", "--area")
    (0.16, 0.16)
    """
    try:
        value = float(text.strip().removesuffix("%")) / (100 if "%" in text else 1)
    except ValueError:
        value = -1
    if not 0 <= value <= 1:
        raise UsageError(f"{option} takes a share such as 16% or 0.16, not {text!r}")
    return value


def _as_share(_: object, tokens: Sequence[Token]) -> float:
    return share(tokens[-1].value, tokens[-1].keyword or "")


def _as_word(_: object, tokens: Sequence[Token]) -> str:
    return tokens[-1].value


def _as_words(_: object, tokens: Sequence[Token]) -> list[str]:
    return [token.value for token in tokens]


def word(metavar: str, name: str | None = None) -> Parameter:
    """An option that is one word when typed, though Python callers may give an object."""
    return Parameter(name, metavar=metavar, converter=_as_word, n_tokens=1, accepts_keys=False)


def words(metavar: str, name: str | None = None) -> Parameter:
    """The same, for an option that may be repeated."""
    return Parameter(name, metavar=metavar, converter=_as_words, n_tokens=1, accepts_keys=False, show_default=False)


SHARE = Parameter(metavar="SHARE", converter=_as_share)
type Pluggable = PathLike | Callable[..., Any]  # a name, a file, my.module:callable, or the thing itself

Seed = Annotated[int, Parameter(help="Seeds every random draw.")]
Bank = Annotated[Any, word("FILE"), Parameter(help="The bank.safetensors that attack wrote.")]
Margin = Annotated[
    float | str | None,
    word("SHARE|whole"),
    Parameter(help="How much of a box to add on each side when cutting it out. [default: as the model expects]"),
]
Minutes = Annotated[
    float | None, Parameter(help="Hurry training to end in this time. Such a run does not repeat exactly.")
]
Scheduler = Annotated[str | None, Parameter(metavar="ADDRESS", help="Run the jobs on this Dask cluster.")]
KnownOnly = Annotated[bool, Parameter(help="Pass over photos of classes that the model lacks.")]
# The command line, unlike Python, starts from auto: see cli/shared.py.
Device = Annotated[str, Parameter(parse=False)]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Work:
    effort: float = 1.0
    """Scales the work: 0.25 is a quick look."""
    seed: Seed = 0

    def __post_init__(self) -> None:
        if not self.effort > 0:
            raise UsageError(f"effort must be above 0, not {self.effort}")


@dataclass(frozen=True, kw_only=True)
class OnPhotos(Work):
    """Work that puts stickers on labelled photos."""

    threat: Annotated[Threat | None, Parameter(parse=False)] = None
    face: Annotated[PathLike | None, word("SHAPE|FILE")] = None
    """For classes of unknown outline: a shape, such as circle, or a mask file. [default: the whole crop]"""
    margin: Margin = None


@dataclass(frozen=True, kw_only=True)
class Trusting:
    untrusted: Annotated[float, SHARE] = 0.05
    """The share of clean signs that may go untrusted. A larger one leaves fewer silent errors."""


@dataclass(frozen=True, kw_only=True)
class OnPairs(OnPhotos):
    """Work that fits stickers for pairs of classes."""

    known_only: KnownOnly = False
    sources: Annotated[Sequence[str], words("CLASS", "--source")] = ()
    """A class to attack. Repeatable."""
    targets: Annotated[Sequence[str], words("CLASS", "--target")] = ()
    """A class to aim at. Repeatable."""
    photos_per_pair: int = 6
    """Test photos to try each pair's stickers on."""
    scheduler: Scheduler = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.photos_per_pair < 1:
            raise UsageError("the photos a pair must be above 0")


@dataclass(frozen=True, kw_only=True)
class Printing:
    width_mm: float = 750
    """The sign's true width, for printing."""
    paper: Annotated[str | None, Parameter(metavar="a4|letter")] = None
    """Tile the PDFs across sheets."""
