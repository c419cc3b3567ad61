"""The records of a pipeline's audit. `results.json` is these, with a format and a version."""

from dataclasses import dataclass, field
from typing import Any

from stickerproof.evaluation.rates import Rate
from stickerproof.evaluation.results import Provenance
from stickerproof.scene.threat import Threat

FORMAT, VERSION = "pipeline-audit", 1
OUTCOMES = ("right", "flagged", "hidden", "silent")  # from the best to the worst
TRIALS = {"clean": "No stickers", "random": "Random stickers", "aimed": "Aimed stickers"}


@dataclass(frozen=True)
class Ending:
    """What a pipeline said of one sign with some `stickers` on it, which are the rows of a layout."""

    outcome: str
    label: str | None
    trusted: bool | None
    box: list[int] | None
    stickers: list[list[float]]


@dataclass(frozen=True)
class SignResult:
    """`endings` has, by each pipeline's title, one for each of `TRIALS`. `pose` is None where none was found."""

    frame: str
    box: list[int]
    label: str
    pose: list[list[float]] | None
    hidden_by: list[list[float]] | None  # stickers, even if others make a silent error of it
    endings: dict[str, dict[str, Ending]]

    @staticmethod
    def from_json(fields: dict[str, Any]) -> SignResult:
        endings = {
            title: {trial: Ending(**ending) for trial, ending in by_trial.items()}
            for title, by_trial in fields["endings"].items()
        }
        return SignResult(**{**fields, "endings": endings})


@dataclass(frozen=True)
class Tally:
    """Each sign ends in exactly one of the first four. `untrusted` counts all that are found and get a warning."""

    right: Rate
    flagged: Rate
    silent: Rate
    hidden: Rate
    untrusted: Rate


@dataclass(frozen=True)
class PipelineResult:
    """Under `aimed` stickers, a sign counts by the worst that any search did to it."""

    title: str
    has_trust: bool
    clean: Tally
    random: Tally
    aimed: Tally
    command: str | None = None  # that scans with it


@dataclass(frozen=True)
class PipelineAudit:
    """`hideable` is the share of signs that some stickers hide from the detector, whatever else they can do."""

    model: str
    detector: str
    data: str
    threat: Threat
    seed: int
    margin: float
    verdict: list[str]
    notes: list[str]
    pipelines: list[PipelineResult]
    hideable: Rate
    provenance: Provenance
    detector_digest: str | None
    signs: list[SignResult] = field(repr=False)
    simulated: bool = True
    failures: list[str] = field(default_factory=list)  # the gates that were not passed

    def __str__(self) -> str:
        return "\n".join(self.verdict)
