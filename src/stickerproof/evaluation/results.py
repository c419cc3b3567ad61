"""The records of an audit. `results.json` is these, with a format and a version."""

from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from torch import Tensor

from stickerproof.evaluation.rates import Rate
from stickerproof.scene.threat import Threat

VERSIONS = {"audit": 2, "attack": 1, "design": 1, "multi-sticker": 1, "red": 1}


def as_json(format: str, record: Any) -> dict[str, Any]:
    """A result record as plain data. Tensors, which are kept out of its `repr`, are left out."""
    bulky: dict[str, Any] = {part.name: None for part in fields(record) if not part.repr}
    kept = {name: value for name, value in asdict(replace(record, **bulky)).items() if name not in bulky}
    return {"format": format, "version": VERSIONS[format], **kept}


@dataclass(frozen=True)
class Adaptive:
    """Accuracy when each photo gets its own stickers, aimed at the defended model as a whole."""

    accuracy: Rate
    after: dict[str, Rate]  # what still stands after each kind of attack, in order
    by_class: dict[str, Rate]
    queries: int  # by scores alone, for each photo
    reduced: bool  # whether it got fewer photos for being slow


@dataclass(frozen=True)
class Forgery:
    source: str
    read_as: str
    count: int


@dataclass(frozen=True)
class Aimed:
    """Silent errors, which are wrong and trusted, when each photo or each sign gets its own stickers."""

    silent: Rate
    after: dict[str, Rate]  # silent errors so far after each kind of attack, in order
    by_class: dict[str, Rate]
    forgeries: list[Forgery]  # the commonest first


@dataclass(frozen=True)
class Cost:
    """What a defence costs with no attacker."""

    accuracy: Rate
    turned_wrong: Rate  # of the photos that the bare model gets right
    untrusted_photos: Rate
    untrusted_signs: Rate


@dataclass(frozen=True)
class Strangers:
    """What is said of things that are none of the model's signs."""

    trusted: Rate
    confident: Rate  # above 0.9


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
    has_trust: bool
    unfitted: list[str]  # classes that keep the model's own answer, untrusted
    costs: dict[str, Cost]  # by condition, "clean" first
    untrusted_by_class: dict[str, Rate]  # clean signs, or photos where there are no tracks
    unaware_silent: dict[str, Rate]  # by style of sticker, the threat's own first
    styles: dict[str, Rate] = field(default_factory=dict)  # DR
    strangers: Strangers | None = None
    tampering: Tampering | None = None
    adaptive: Adaptive | None = None
    aimed_photos: Aimed | None = None
    aimed_signs: Aimed | None = None
    command: str | None = None

    @property
    def aimed(self) -> Aimed | None:
        """By sign where the data has tracks, since a car answers once for a sign."""
        return self.aimed_signs or self.aimed_photos

    @property
    def untrusted(self) -> Rate:
        """Of clean signs where the data has tracks, and else of clean photos."""
        clean = self.costs["clean"]
        return clean.untrusted_signs if clean.untrusted_signs.total else clean.untrusted_photos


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
    silent: float | None  # the same, for silent errors


@dataclass(frozen=True)
class Change:
    defense: str
    figure: str
    before: Rate
    after: Rate
    is_clear: bool  # whether the two intervals are apart


@dataclass(frozen=True)
class Changes:
    """An audit beside an earlier one."""

    summary: str
    rows: list[Change]


@dataclass(frozen=True)
class Provenance:
    """The digests are SHA-256: of the model's file or else its weights, and of the labelled photos as read."""

    model_digest: str
    data_digest: str
    stickerproof: str
    date: str
    effort: float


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
    provenance: Provenance
    pictures: list[Strip] = field(repr=False)
    silent_pictures: list[Strip] = field(repr=False)
    failures: list[str] = field(default_factory=list)  # the gates that were not passed
    changes: Changes | None = None

    def __str__(self) -> str:
        return f"{self.verdict.exposure}\n{self.verdict.advice}"
