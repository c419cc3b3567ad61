"""Whole commands: their time, their memory, and how much of the time is not the networks' own passes."""

import shutil

from benchmarks.contest import Call, contest
from benchmarks.inputs import DESIGN, LISA, MODELS, WORK
from benchmarks.tables import Table, duration, megabytes

SOURCES = ("pedestrianCrossing", "stop", "yield", "signalAhead", "speedLimit25", "speedLimit45")
PAPERS = ("oracle-remapt", "oracle-reconst", "reconst-seq-rank3", "nol-reconst-par100-sf")
HEADINGS = ["Command", "Model", "Time", "Peak memory", "Outside passes"]


def each(option: str, values: tuple[object, ...]) -> list[object]:
    return [word for value in values for word in (option, value)]


def measure(title: str, model: str, *arguments: object) -> list[str]:
    for leftover in WORK.glob("*/.work"):  # or the command would resume
        shutil.rmtree(leftover)
    shutil.rmtree(WORK / "scratch", ignore_errors=True)  # a command replaces only what it wrote itself
    (record,) = contest([Call("ours.command", {"arguments": arguments})], 1)
    (seconds,), (in_passes,) = record.seconds, record.outcomes
    share = 1 - in_passes / seconds
    return [title, model, duration(seconds), megabytes(record), f"{share:.0%}"]


def defaults() -> Table:
    """The long commands as they come. Later sections use what they write."""
    small = MODELS[32]
    given, defenses = [*small.arguments, LISA], each("--defense", (*PAPERS, small.restorer))
    yield HEADINGS
    yield measure("`harden`", small.title, "harden", *given, "-o", small.restorer)
    yield measure("`audit`, given that restorer", small.title, "audit", *given, *defenses, "-o", WORK / "audit")
    yield measure("`design`", "US signs, 32 px", "design", "-o", DESIGN.parent)


def others() -> Table:
    small, large = MODELS.values()
    scratch, file = ["-o", WORK / "scratch"], ["-o", WORK / "scratch.safetensors"]
    yield HEADINGS
    yield measure("`demo`", "bundled, 32 px", "demo", *scratch)
    yield measure("`train`", "SignNet, 32 px", "train", LISA, *file)
    yield measure(
        "`train --robust --effort 0.05`", "SignNet, 32 px", "train", LISA, "--robust", "--effort", 0.05, *file
    )
    given = [*small.arguments, LISA]
    yield measure(
        "`attack`, 90 pairs", small.title, "attack", *given, *each("--source", SOURCES), "-o", WORK / "attack"
    )
    for method in ("rp2", "patch"):
        title = f"`attack --method {method}`, 15 pairs"
        yield measure(title, small.title, "attack", *given, "--source", "stop", "--method", method, *scratch)

    given, pair = [*large.arguments, LISA], ["--source", "stop", "--target", "speedLimit45"]
    yield measure("`attack --effort 0.25`, 1 pair", large.title, "attack", *given, *pair, "--effort", 0.25, *scratch)
    yield measure("`harden --effort 0.01`", large.title, "harden", *given, "--effort", 0.01, "-o", large.restorer)
    brief = [*pair, "--effort", 0.02, "--adaptive-photos", 4, "--defense", large.restorer]
    yield measure("`audit --effort 0.02`, 1 pair, 4 adaptive photos", large.title, "audit", *given, *brief, *scratch)
