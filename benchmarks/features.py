"""Every defence beside the bare classifier's forward pass."""

from benchmarks.contest import Call, commands, contest
from benchmarks.inputs import BANK, CLEAN, CROPS, DESIGN, MODELS
from benchmarks.tables import Table, duration, figure

LIGHT = ("restorer", "median7", "jpeg10", "lgs", "dw", "reconst-seq-rank3", "nol-remapt-par6-mv")
HEAVY = ("nol-reconst-par100-sf", "nol-telea-par100-sf", "patchcleanser", "columns8")  # these get fewer photos
TURNS = 8  # so that no one slow moment of the machine decides a cell


def api() -> Table:
    headings, columns = ["Defence"], []
    for side, single, light, heavy in (
        (32, True, 800, 160),
        (32, False, None, 512),
        (224, True, 40, 8),
        (224, False, 120, 16),
    ):
        counts = {None: light} | dict.fromkeys(LIGHT, light) | dict.fromkeys(HEAVY, heavy)
        if side == 224:
            del counts["nol-telea-par100-sf"]  # at that size `reconst` is Telea's
        shared = {"side": side, "folder": CLEAN, "single": single}
        calls = [Call("ours.predict", {**shared, "defense": name, "count": count}) for name, count in counts.items()]
        records = contest(calls, TURNS)
        headings.append(f"{side} px, {'singly' if single else 'batches'}")
        cells = (f"{duration(record.each)} ({figure(record.each / records[0].each)})" for record in records)
        columns.append(dict(zip(counts, cells, strict=True)))
    yield headings
    for name in columns[0]:
        yield [f"`{name}`" if name else "None", *(column.get(name, "–") for column in columns)]


def cli() -> Table:
    sizes = ((32, 1), (32, 2000), (224, 1), (224, 16))
    yield ["Command", *(f"{count:,} at {side} px" for side, count in sizes)]

    def cell(*line: object) -> str:
        (record,) = commands([["stickerproof", *line]], 1)
        return f"{duration(record.seconds[0])}, {record.megabytes:,.0f} MB"

    for command, defense in (
        ("classify", "restorer"),
        ("classify", "median7"),
        ("classify", "reconst-seq-rank3"),
        ("classify", "nol-reconst-par100-sf"),
        ("certify", "patchcleanser"),
    ):
        cells = []
        for side, count in sizes:
            model, bank = MODELS[side], ["--bank", BANK] * ("rank" in defense)
            chosen = model.restorer if defense == "restorer" else defense
            cells.append(cell(command, *model.arguments, CROPS / str(count), "--defense", chosen, *bank))
        yield [f"`{command} --defense {defense}`", *cells]
    for command in ("classify", "certify"):
        yield [
            f"`{command}`, a design",
            *(cell(command, DESIGN, CROPS / str(count)) for _, count in sizes[:2]),
            "–",
            "–",
        ]
    exports = (
        cell("export", *one.arguments, "--defense", one.restorer, "-o", one.exported("safe")) for one in MODELS.values()
    )
    yield ["`export --defense restorer`", *(cell for export in exports for cell in (export, "–"))]
