"""Limits that an audit must keep, so that it can stop a release."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from stickerproof.data.class_names import number_repeats
from stickerproof.errors import UsageError
from stickerproof.evaluation.pairs import class_indices
from stickerproof.evaluation.rates import Rate
from stickerproof.evaluation.results import DefenseResult
from stickerproof.settings.audit import AuditSettings
from stickerproof.settings.shared import share


@dataclass(frozen=True)
class Figure:
    """`read` gives a row's figure for all classes, and for each."""

    title: str
    is_floor: bool
    needs_attack: bool
    read: Callable[[DefenseResult], tuple[Rate, dict[str, Rate]] | None]


FIGURES = {
    "fail_under": Figure(
        "adaptive accuracy",
        True,
        True,
        lambda row: (row.adaptive.accuracy, row.adaptive.by_class) if row.adaptive else None,
    ),
    "max_silent": Figure(
        "the share of silent errors",
        False,
        True,
        lambda row: (row.aimed.silent, row.aimed.by_class) if row.aimed else None,
    ),
    "min_clean": Figure("clean accuracy", True, False, lambda row: (row.clean, row.clean_by_class)),
    "max_untrusted": Figure("the untrusted share", False, False, lambda row: (row.untrusted, row.untrusted_by_class)),
}


@dataclass(frozen=True)
class Gate:
    figure: Figure
    limit: float
    only: str | None  # a class

    def failure(self, row: DefenseResult) -> str | None:
        """A figure that could not be measured fails too."""
        overall, by_class = self.figure.read(row) or (None, {})
        rate = by_class.get(self.only) if self.only else overall
        subject = f"{row.title}: {self.figure.title}" + (f" for {self.only}" if self.only else "")
        if rate is None or rate.value is None:
            return f"{subject} was not measured, for lack of test photos"
        if self.figure.is_floor and rate.value < self.limit:
            return f"{subject} is {rate.value:.3f}, under the required {self.limit:g}"
        if not self.figure.is_floor and rate.value > self.limit:
            return f"{subject} is {rate.value:.3f}, over the allowed {self.limit:g}"
        return None


def gates_of(settings: AuditSettings, classes: list[str]) -> Iterator[Gate]:
    for name, figure in FIGURES.items():
        given, option = getattr(settings, name), f"--{name.replace('_', '-')}"
        for limit in given if isinstance(given, Sequence) and not isinstance(given, str) else [given]:
            if figure.needs_attack and not settings.adaptive:
                raise UsageError(f"{option} needs the adaptive attacks, which --adaptive 0 turns off")
            only, _, amount = str(limit).rpartition("=")
            meant = number_repeats(classes)[class_indices([only], classes)[0]] if only else None
            yield Gate(figure, share(amount, option), meant)
