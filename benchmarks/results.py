"""python -m benchmarks.results: write the tables of docs/results.md, from the runs of results.mk in this folder."""

from pathlib import Path

from benchmarks.design_tables import design_tables, plot
from benchmarks.inputs import ROOT
from benchmarks.records import Row, cell, done, read
from benchmarks.tables import Table, markdown, publish

PAGE = ROOT / "docs/results.md"
TITLES = {
    "robust.safetensors": "`train --robust`",
    "robust-effort3.safetensors": "`train --robust --effort 3`",
    "doa.safetensors": "DOA",
    "restorer-224.safetensors": "Restorer",
    "benchmarks.confidence:thresholded": "Confidence threshold",
}


def doubt(row: Row, condition: str, unit: str) -> str:
    return cell(row["has_trust"] and row, "costs", condition, f"untrusted_{unit}")


def title_of(row: Row) -> str:
    return TITLES.get(Path(row["name"]).name, row["title"])


def on_lisa() -> list[Row]:
    """The bare model, and then every defence."""
    runs = done({run: run for run in ("lisa", "robust", "longer-training", "others")})
    rows = [row for run in runs.values() for row in run["defenses"]]
    return [read("lisa")["bare"], *(row | {"title": title_of(row)} for row in rows)]


def on_resnet() -> list[Row]:
    runs = done({"PyTorch": "resnet", "ONNX": "resnet-onnx"})
    return [
        row | {"title": f"{form}: {title_of(row)}"}
        for form, run in runs.items()
        for row in (run["bare"], *run["defenses"])
    ]


def chosen(*titles: str) -> list[Row]:
    return [row for row in on_lisa() if row["title"] in titles]


def silent(rows: list[Row]) -> Table:
    yield [
        "Defence",
        *("Silent errors, each sign", "Clean signs untrusted", "Silent errors, each photo", "Clean photos untrusted"),
    ]
    for row in filter(lambda row: row["adaptive"], rows):
        cells = ([cell(row, f"aimed_{unit}", "silent"), doubt(row, "clean", unit)] for unit in ("signs", "photos"))
        yield [row["title"], *(text for pair in cells for text in pair)]


def accuracy(rows: list[Row]) -> Table:
    yield ["Defence", "Clean accuracy", "DR", "Accuracy, aimed at each photo"]
    for row in rows:
        yield [row["title"], cell(row, "clean"), cell(row, "dr"), cell(row, "adaptive", "accuracy")]


def longer_attack() -> Table:
    yield ["Effort of the attack", "Silent errors, each sign", "Silent errors, each photo", "Accuracy, each photo"]
    for title, run in done({"Default": "robust", "Five times": "longer-attack"}).items():
        row = run["defenses"][-1]
        errors = (cell(row, f"aimed_{unit}", "silent") for unit in ("signs", "photos"))
        yield [title, *errors, cell(row, "adaptive", "accuracy")]


def styles(rows: list[Row]) -> Table:
    yield ["Stickers", *(f"{row['title']}: {figure}" for row in rows for figure in ("DR", "silent errors"))]
    for name in rows[0]["unaware_silent"]:
        cells = ([cell(row["styles"].get(name, row["dr"])), cell(row, "unaware_silent", name)] for row in rows)
        yield [name.capitalize(), *(text for pair in cells for text in pair)]


def costs(bare: Row, row: Row) -> Table:
    yield ["Condition", "Accuracy, bare", "Accuracy, restored", "Right answers turned wrong", "Signs untrusted"]
    for name, cost in row["costs"].items():
        rates = cell(bare, "costs", name, "accuracy"), cell(cost, "accuracy"), cell(cost, "turned_wrong")
        yield [name.capitalize(), *rates, doubt(row, name, "signs")]


def strangers(rows: list[Row]) -> Table:
    yield ["Defence", "Named with no warning", "Confidence above 0.9"]
    for row in rows:
        yield [row["title"], cell(row, "strangers", "trusted"), cell(row, "strangers", "confident")]


def main() -> None:
    learned, gtsrb = chosen("Restorer", "`train --robust`"), [read("gtsrb")["bare"], *read("gtsrb")["defenses"]]
    tables = {
        "silent": silent(on_lisa()),
        "accuracy": accuracy(on_lisa()),
        "longer-attack": longer_attack(),
        "styles": styles(learned),
        "costs": costs(*chosen("No defence", "Restorer")),
        "strangers": strangers([*chosen("No defence"), *learned, *chosen("Confidence threshold")]),
        "resnet-silent": silent(on_resnet()),
        "resnet-accuracy": accuracy(on_resnet()),
        "gtsrb-silent": silent(gtsrb),
        "gtsrb-accuracy": accuracy(gtsrb),
        **design_tables(),
    }
    for name, table in tables.items():
        publish(name, markdown(list(table)), PAGE)
    for file in Path().glob("*.md"):
        publish(file.stem, file.read_text().strip(), PAGE)
    PAGE.with_name("freedom.png").write_bytes(plot(read("red-us")))


if __name__ == "__main__":
    main()
