"""Whole commands: their time, their memory, and how much of the time is not the networks' own passes."""

import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.contest import Call, Record, commands, contest
from benchmarks.inputs import DESIGN, LISA, MODELS, WORK
from benchmarks.tables import Table, duration, megabytes

SOURCES = ("pedestrianCrossing", "stop", "yield", "signalAhead", "speedLimit25", "speedLimit45")
PAPERS = ("oracle-remapt", "oracle-reconst", "reconst-seq-rank3", "nol-reconst-par100-sf")
HEADINGS = ["Command", "Model", "Time", "Peak memory", "Outside passes"]


def each(option: str, values: tuple[object, ...]) -> list[object]:
    return [word for value in values for word in (option, value)]


def measure(title: str, model: str, *arguments: object) -> list[str]:
    _start_afresh()
    record = _run(arguments)
    return [title, model, duration(record.seconds[0]), megabytes(record), _outside_passes(record)]


def _start_afresh() -> None:
    for leftover in [*WORK.glob("*.work"), *WORK.glob("*/.work")]:  # or a command would resume
        shutil.rmtree(leftover)
    shutil.rmtree(WORK / "scratch", ignore_errors=True)  # a command replaces only what it wrote itself


def _run(arguments: Sequence[object], threads: int | None = None) -> Record:
    return contest([Call("ours.command", {"arguments": arguments, "threads": threads})], 1)[0]


def _outside_passes(record: Record) -> str:
    return f"{1 - record.outcomes[0] / record.seconds[0]:.0%}"


def hardening() -> Table:
    """Both at once, on a thread each: one after the other, they would meet different moods of the machine."""
    _start_afresh()
    lines = [["harden", *model.arguments, LISA, "-o", model.restorer] for model in MODELS.values()]
    with ThreadPoolExecutor(len(lines)) as pool:
        records = list(pool.map(partial(_run, threads=1), lines))
    yield ["`harden` of", "Time of one core", "Times as long", "Peak memory", "Outside passes"]
    for model, record in zip(MODELS.values(), records, strict=True):
        seconds = record.processor_seconds
        ratio = f"{seconds / records[0].processor_seconds:.2f}"
        yield [model.title, duration(seconds), ratio, megabytes(record), _outside_passes(record)]


def defaults() -> Table:
    """The long commands as they come, which take hours."""
    small = MODELS[32]
    yield HEADINGS
    yield _audit(small.title, small.arguments, small.restorer, "audit")
    yield measure("`design`", "US signs, 32 px", "design", "-o", DESIGN.parent)


def large_model() -> Table:
    """The same for the ResNet."""
    large = MODELS[224]
    yield HEADINGS
    yield _audit(large.title, large.arguments, large.restorer, "audit-224")
    commands([["stickerproof", "export", *large.arguments, "-o", large.exported("bare")]], 1)
    yield _audit(f"{large.title}, as ONNX", [large.exported("bare")], large.restorer, "audit-224-onnx")


def _audit(title: str, model: list[object], restorer: Path, output: str) -> list[str]:
    """The default audit, but for fitting the restorer, which is `harden`'s work."""
    defenses = each("--defense", (*PAPERS, restorer))
    return measure("`audit`, given that restorer", title, "audit", *model, LISA, *defenses, "-o", WORK / output)


def make_missing() -> None:
    """The files that other sections time. The ResNet's restorer costs the same to run however briefly it trained."""
    small, large = MODELS.values()
    for file, line in (
        (small.restorer, ["harden", *small.arguments, LISA, "-o", small.restorer]),
        (large.restorer, ["harden", *large.arguments, LISA, "--effort", 0.01, "-o", large.restorer]),
        (DESIGN, ["design", "--attack-views", 0, "-o", DESIGN.parent]),
    ):
        if not file.exists():
            commands([["stickerproof", *line]], 1)


def others() -> Table:
    small, large = MODELS.values()
    scratch, file = ["-o", WORK / "scratch"], ["-o", WORK / "scratch.safetensors"]
    yield HEADINGS
    yield measure("`demo`", "bundled, 32 px", "demo", *scratch)
    yield measure("`train`", "SignNet, 32 px", "train", LISA, *file)
    given = [*small.arguments, LISA]
    yield measure(
        "`attack`, 90 pairs", small.title, "attack", *given, *each("--source", SOURCES), "-o", WORK / "attack"
    )
    for method in ("rp2", "patch"):
        title = f"`attack --method {method}`, 15 pairs"
        yield measure(title, small.title, "attack", *given, "--source", "stop", "--method", method, *scratch)

    given, pair = [*large.arguments, LISA], ["--source", "stop", "--target", "speedLimit45"]
    yield measure("`attack --effort 0.25`, 1 pair", large.title, "attack", *given, *pair, "--effort", 0.25, *scratch)
