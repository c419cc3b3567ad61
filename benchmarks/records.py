"""The results.json files of the runs in this folder."""

import json
from pathlib import Path
from typing import Any

from stickerproof.evaluation.rates import Rate
from stickerproof.report.text import in_full

type Row = dict[str, Any]


def read(run: str) -> Row:
    return json.loads(Path(run, "results.json").read_text())


def done(runs: dict[str, str]) -> dict[str, Row]:
    """The results of those runs that are finished, by title."""
    return {title: read(run) for title, run in runs.items() if Path(run, "results.json").exists()}


def cell(record: Any, *keys: str) -> str:
    for key in keys:
        record = record and record.get(key)
    return in_full(Rate(**record) if record else None)
