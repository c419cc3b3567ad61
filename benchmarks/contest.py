"""Contenders take turns, each in a process of its own, so that they share the machine's moods but not its memory.

In that process, a contender's function does its untimed setting up, and returns a `Turn`.
"""

import importlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.inputs import ROOT

SETTLING_SECONDS = 0.2  # idle threads spin for a while, which would slow the next contender

# From the turn's number, the number of turns and the previous contender's outcome, to seconds and an outcome.
Turn = Callable[[int, int, Any], tuple[float, Any]]


@dataclass
class Record:
    seconds: list[float] = field(default_factory=list)
    outcomes: list[Any] = field(default_factory=list)
    megabytes: float = 0
    processor_seconds: float = 0  # of its last process, start-up included

    @property
    def answers(self) -> list[Any]:
        return [answer for outcome in self.outcomes for answer in outcome]

    @property
    def each(self) -> float:
        """Seconds for one answer."""
        return sum(self.seconds) / len(self.answers)


@dataclass(frozen=True)
class Call:
    """`function` is `module.name` within this package."""

    function: str
    settings: dict[str, Any]
    python: Path = Path(sys.executable)


def contest(calls: Sequence[Call], turns: int) -> list[Record]:
    records = [Record() for _ in calls]
    with ExitStack() as stack:
        workers = [stack.enter_context(_start(call)) for call in calls]
        for worker in workers:
            _reply(worker)  # all are ready before any is timed
        for turn in range(turns):
            outcome = None
            for worker, record in zip(workers, records, strict=True):
                time.sleep(SETTLING_SECONDS)
                print(json.dumps([turn, turns, outcome]), file=worker.stdin, flush=True)
                seconds, outcome = _reply(worker)
                record.seconds.append(seconds)
                record.outcomes.append(outcome)
        for worker, record in zip(workers, records, strict=True):
            print(file=worker.stdin, flush=True)
            _finish(worker, record)
    return records


def commands(lines: Sequence[Sequence[object]], turns: int) -> list[Record]:
    """The same for `python -m` commands, start-up included. A command's outcome is the lines that it prints."""
    records = [Record() for _ in lines]
    for _ in range(turns):
        for line, record in zip(lines, records, strict=True):
            started = time.perf_counter()
            with subprocess.Popen(
                [sys.executable, "-m", *map(str, line)], stdout=subprocess.PIPE, text=True, cwd=ROOT
            ) as process:
                record.outcomes.append([printed.rstrip("\n")[-80:] for printed in process.stdout])
                _finish(process, record)
            record.seconds.append(time.perf_counter() - started)
    return records


def in_slices(items: Any, answer: Callable[[Any], list[Any]]) -> Turn:
    """Each turn answers for the next slice of the items, after one untimed answer."""
    answer(items[:1])

    def turn(number: int, turns: int, _: object) -> tuple[float, list[Any]]:
        return warmed(answer, items[number * len(items) // turns : (number + 1) * len(items) // turns])

    return turn


def timed(function: Callable[..., Any], *arguments: object) -> tuple[float, Any]:
    started = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - started, result


def warmed(function: Callable[..., Any], *arguments: object) -> tuple[float, Any]:
    """Work so short that waking up would count is done twice, and timed the second time."""
    seconds, result = timed(function, *arguments)
    return timed(function, *arguments) if seconds < 0.5 else (seconds, result)


def _start(call: Call) -> subprocess.Popen[str]:
    line = [call.python, "-m", __name__, call.function, json.dumps(call.settings, default=str)]
    return subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=ROOT)


def _reply(worker: subprocess.Popen[str]) -> Any:
    return json.loads(worker.stdout.readline() or sys.exit(f"failed: {worker.args}"))


def _finish(process: subprocess.Popen[str], record: Record) -> None:
    """Wait for a process, and record what it used."""
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {process.args}")
    record.megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    record.processor_seconds = usage.ru_utime + usage.ru_stime


def _serve(function: str, settings: str) -> None:
    module, name = function.split(".")
    replies = sys.stdout
    with redirect_stdout(sys.stderr):
        turn = getattr(importlib.import_module(f"benchmarks.{module}"), name)(**json.loads(settings))
        print("null", file=replies, flush=True)
        while request := sys.stdin.readline().strip():
            print(json.dumps(turn(*json.loads(request))), file=replies, flush=True)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
