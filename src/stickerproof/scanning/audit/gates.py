"""The audit's gates, held against a pipeline."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from stickerproof.evaluation.gates import FIGURES, Figure, Gate, gates_of
from stickerproof.evaluation.rates import Rate
from stickerproof.scanning.audit.results import SignResult
from stickerproof.scanning.audit.summary import hideable, tally
from stickerproof.settings.audit import AuditSettings

# The trial and the count that each gate is on.
COUNTS = {
    FIGURES["fail_under"]: ("aimed", "right"),
    FIGURES["max_silent"]: ("aimed", "silent"),
    FIGURES["min_clean"]: ("clean", "right"),
    FIGURES["max_untrusted"]: ("clean", "untrusted"),
}


@dataclass(frozen=True)
class Judged:
    """The endings of `signs` in the pipeline of this title."""

    title: str
    signs: Sequence[SignResult]


def pipeline_gates(settings: AuditSettings, classes: list[str]) -> list[Gate]:
    gates = [
        replace(gate, figure=replace(gate.figure, read=partial(_read, *COUNTS[gate.figure])))
        for gate in gates_of(settings, classes)
    ]
    if settings.max_hidden is not None:
        gates.append(Gate(Figure("the share that can be hidden", False, True, _hideable), settings.max_hidden, None))
    return gates


def failures(gates: Sequence[Gate], titles: Sequence[str], signs: Sequence[SignResult]) -> Iterator[str]:
    rows: list[Any] = [Judged(title, signs) for title in titles]
    return filter(None, (gate.failure(row) for row in rows for gate in gates))


def _read(trial: str, count: str, row: Any) -> tuple[Rate, dict[str, Rate]]:
    def share(signs: Sequence[SignResult]) -> Rate:
        return getattr(tally(signs, row.title, trial), count)

    labels = {sign.label for sign in row.signs}
    return share(row.signs), {label: share([sign for sign in row.signs if sign.label == label]) for label in labels}


def _hideable(row: Any) -> tuple[Rate, dict[str, Rate]]:
    return hideable(row.signs), {}
