"""From each sign's endings to rates, a verdict and a table."""

from collections.abc import Iterator, Sequence

import torch

from stickerproof.data.photos import numbered
from stickerproof.evaluation.rates import Rate, rate
from stickerproof.report.text import interval
from stickerproof.scanning.audit.pipelines import Pipeline
from stickerproof.scanning.audit.results import TRIALS, PipelineResult, SignResult, Tally

HEADINGS = {"right": "Right", "flagged": "Flagged", "silent": "Silently wrong", "hidden": "Hidden"}
KEY = (
    "Counts of signs, each with the 95% interval of its share. All stickers are simulated.",
    "Flagged: wrong, with a warning. Silently wrong: wrong, with none. Hidden: the detector has no box on the sign.",
    "Under aimed stickers a sign counts by the worst that was found: silently wrong, then hidden, then flagged.",
)


def share_of(signs: Sequence[SignResult], hits: Sequence[bool]) -> Rate:
    """The signs of one frame share its light, so the interval takes them as a cluster."""
    return rate(torch.tensor(hits, dtype=torch.bool), numbered(sign.frame for sign in signs))


def hideable(signs: Sequence[SignResult]) -> Rate:
    return share_of(signs, [sign.hidden_by is not None for sign in signs])


def tally(signs: Sequence[SignResult], title: str, trial: str) -> Tally:
    endings = [sign.endings[title][trial] for sign in signs]
    shares = {outcome: share_of(signs, [ending.outcome == outcome for ending in endings]) for outcome in HEADINGS}
    return Tally(**shares, untrusted=share_of(signs, [ending.trusted is False for ending in endings]))


def result_of(pipeline: Pipeline, signs: Sequence[SignResult], command: str | None) -> PipelineResult:
    tallies = {trial: tally(signs, pipeline.title, trial) for trial in TRIALS}
    return PipelineResult(pipeline.title, pipeline.has_trust, **tallies, command=command)


def verdict(pipelines: Sequence[PipelineResult], hidden: Rate) -> Iterator[str]:
    for row in pipelines:
        cost = f", and {_some(row.clean.untrusted)} get a warning when clean" if row.has_trust else ""
        yield (
            f"{row.title}: aimed stickers make {_some(row.aimed.silent)} signs silently wrong, and random ones "
            f"{row.random.silent.hits:,}. With no stickers, {row.clean.right.hits:,} are right{cost}."
        )
    yield (
        f"Stickers can hide {_some(hidden)} signs from the detector, which misses {pipelines[0].clean.hidden.hits:,} "
        "with none. A defence reads only the boxes that it is given, so it cannot help there."
    )
    yield (
        "The detector has no gradient, so it was attacked by trial and error. Its silent errors and hidden signs are "
        "the figures most likely to rise with more --effort."
    )
    if not any(row.has_trust for row in pipelines):
        yield "Nothing here ever warns. Add --defense restorer to fit a defence, or give --defense a file from harden."


def _some(share: Rate) -> str:
    return f"{share.hits:,} of {share.total:,}"


def table(pipelines: Sequence[PipelineResult]) -> list[list[str]]:
    """For the terminal, headings first: counts of signs, each with the interval of its share."""
    rows = [["", *HEADINGS.values()]]
    for pipeline in pipelines:
        rows.append([pipeline.title, *[""] * len(HEADINGS)])
        for trial, name in TRIALS.items():
            shares = (getattr(getattr(pipeline, trial), outcome) for outcome in HEADINGS)
            rows.append([f"  {name}", *(f"{share.hits:,} ({interval(share)})" for share in shares)])
    return rows
