"""The records of an audit. `results.json` is these, with a format and a version."""

from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from torch import Tensor

from stickerproof.evaluation.rates import Rate
from stickerproof.scene.threat import Threat

RESULTS_VERSION = 1


def as_json(format: str, record: Any) -> dict[str, Any]:
    """A result record as plain data. Tensors, which are kept out of its `repr`, are left out."""
    bulky: dict[str, Any] = {part.name: None for part in fields(record) if not part.repr}
    kept = {name: value for name, value in asdict(replace(record, **bulky)).items() if name not in bulky}
    return {"format": format, "version": RESULTS_VERSION, **kept}


@dataclass(frozen=True)
class Adaptive:
    """Accuracy when each photo gets its own stickers, aimed at the defended model as a whole."""

    accuracy: Rate
    after: dict[str, Rate]  # what still stands after each kind of attack, in order
    by_class: dict[str, Rate]
    queries: int  # by scores alone, for each photo
    reduced: bool  # whether it got fewer photos for being slow


@dataclass(frozen=True)
class Tampering:
    """How well a tamper score tells attacked photos from clean ones."""

    found_at_one_percent: Rate  # with the threshold that 1% of the clean test photos pass
    found: Rate  # with the defence's own threshold
    false_alarms: Rate


@dataclass
class DefenseResult:
    """One row of the table. A defence that is not `deployable` was told the truth."""

    name: str
    title: str
    deployable: bool
    clean: Rate
    attacked: Rate
    dr: Rate
    cd: Rate
    pda: Rate
    milliseconds: float | None  # for one image
    clean_by_class: dict[str, Rate]
    dr_by_class: dict[str, Rate]
    styles: dict[str, Rate] = field(default_factory=dict)
    tampering: Tampering | None = None
    adaptive: Adaptive | None = None
    command: str | None = None


@dataclass(frozen=True)
class PairResult:
    """An attack has `succeeded` if it reached its goal on most of the photos that it was tried on."""

    source: str
    target: str | None
    t_asr: Rate
    u_asr: Rate
    succeeded: bool
    stickers: list[dict[str, Any]] | None = None


@dataclass(frozen=True)
class Verdict:
    exposure: str
    advice: str
    recommended: str | None
    accuracy: float | None  # under the strongest attack tried, with the recommended defence or none


@dataclass(frozen=True)
class Strip:
    """Labelled rows of example images, each with a caption."""

    title: str
    rows: list[tuple[str, Tensor, list[str]]]


@dataclass(frozen=True)
class Audit:
    model: str
    data: str
    threat: Threat
    prior: float
    seed: int
    simulated: bool
    notes: list[str]
    verdict: Verdict
    ca: Rate
    t_asr: Rate
    u_asr: Rate
    pairs: list[PairResult]
    bare: DefenseResult
    defenses: list[DefenseResult]
    pictures: list[Strip] = field(repr=False)

    def __str__(self) -> str:
        return f"{self.verdict.exposure}\n{self.verdict.advice}"
