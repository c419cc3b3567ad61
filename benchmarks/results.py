"""python -m benchmarks.audit_tables results.json: write an audit's tables into docs/results.md."""

import json
import sys
from pathlib import Path
from typing import Any

from benchmarks.inputs import ROOT
from benchmarks.tables import Table, markdown, publish
from stickerproof.evaluation.rates import Rate
from stickerproof.report.text import in_full

Row = dict[str, Any]


def cell(record: Any, *keys: str) -> str:
    for key in keys:
        record = record and record.get(key)
    return in_full(Rate(**record) if record else None)


def doubt(row: Row, condition: str, unit: str) -> str:
    return cell(row["has_trust"] and row, "costs", condition, f"untrusted_{unit}")


def silent(rows: list[Row]) -> Table:
    yield [
        "Defence",
        "Silent errors, each sign",
        "Clean signs untrusted",
        "Silent errors, each photo",
        "Clean photos untrusted",
    ]
    for row in filter(lambda row: row["adaptive"], rows):
        yield [
            row["title"],
            *(
                text
                for unit in ("signs", "photos")
                for text in (cell(row, f"aimed_{unit}", "silent"), doubt(row, "clean", unit))
            ),
        ]


def accuracy(rows: list[Row]) -> Table:
    yield ["Defence", "Clean accuracy", "DR", "Accuracy, aimed at each photo"]
    for row in rows:
        yield [row["title"], cell(row, "clean"), cell(row, "dr"), cell(row, "adaptive", "accuracy")]


def styles(rows: list[Row]) -> Table:
    row = _restorer(rows)
    yield ["Stickers", "DR", "Silent errors"]
    for name in row["unaware_silent"]:
        yield [name.capitalize(), cell(row["styles"].get(name, row["dr"])), cell(row, "unaware_silent", name)]


def costs(rows: list[Row]) -> Table:
    row = _restorer(rows)
    yield ["Condition", "Accuracy, bare", "Accuracy, restored", "Right answers turned wrong", "Signs untrusted"]
    for name, cost in row["costs"].items():
        rates = cell(rows[0], "costs", name, "accuracy"), cell(cost, "accuracy"), cell(cost, "turned_wrong")
        yield [name.capitalize(), *rates, doubt(row, name, "signs")]


def strangers(rows: list[Row]) -> Table:
    yield ["Defence", "Named with no warning", "Confidence above 0.9"]
    for row in (rows[0], _restorer(rows)):
        yield [row["title"], cell(row, "strangers", "trusted"), cell(row, "strangers", "confident")]


def _restorer(rows: list[Row]) -> Row:
    return next(row for row in rows if row["title"] == "Restorer")


if __name__ == "__main__":
    audit = json.loads(Path(sys.argv[1]).read_text())
    for table in (silent, accuracy, styles, costs, strangers):
        text = markdown(list(table([audit["bare"], *audit["defenses"]])))
        publish(table.__name__, text, ROOT / "docs/results.md")
