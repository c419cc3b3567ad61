"""The manual's tables and plot for sign designs."""

from collections.abc import Iterator

from benchmarks.records import Row, cell, done
from benchmarks.tables import Table
from stickerproof.commands.design import CAMERAS
from stickerproof.evaluation.rates import Rate
from stickerproof.papers.summaries import freedom_plot
from stickerproof.redesign.paint_attacks import FILMS

SIGNS = {"US": "us", "German": "de"}
PATCHES = {"one of 30%": "30", "four of 2%": "4"}


def design_tables() -> dict[str, Table]:
    usual, ablations = (done({name: f"{run}-{code}" for name, code in SIGNS.items()}) for run in ("design", "red"))
    others = {
        f"{name}, {patch}": f"design-{code}-{suffix}"
        for name, code in SIGNS.items()
        for patch, suffix in PATCHES.items()
    }
    return {
        "designs": designs(usual),
        "other-designs": other_designs(done(others)),
        "ablation": ablation(ablations),
        "repainted": repainted(ablations["US"]),
    }


def designs(made: dict[str, Row]) -> Table:
    """`made` holds the results of each set of signs."""
    columns = [(name, camera) for name in made for camera in CAMERAS]
    figures = [dict(_figures_of(made[name], camera)) for name, camera in columns]
    yield ["", *map(", ".join, columns)]
    for title in figures[0]:
        yield [title, *(column[title] for column in figures)]


def _figures_of(design: Row, camera: str) -> Iterator[tuple[str, str]]:
    views, attacks = _views(design, camera), design["attacks" if camera == "colour" else "monochrome_attacks"]
    yield "Clean accuracy", cell(views, "clean")
    yield "Clean views untrusted", cell(views, "untrusted")
    yield "Certified for one patch of 20%", cell(views, "certified")
    yield "Silent errors, worst stickers", cell(attacks, "worst_silent_without_films")
    for film in FILMS:
        yield f"Silent errors, printed film: {film}", cell(attacks, "silent", film)
    yield "Silent errors, worst of all", cell(attacks, "worst_silent")
    for name in ("square", "four stickers", "grid of strips"):
        yield f"Right: {name}", cell(attacks, "each", name)
    yield "Standard signs trusted", cell(design, "standard_trusted") if camera == "colour" else "–"
    yield "Certified views broken within their box", cell(attacks, "certified_broken")


def _views(design: Row, camera: str) -> Row:
    return next(row for row in design["views"] if (row["camera"], row["width"]) == (camera, None))


def other_designs(made: dict[str, Row]) -> Table:
    yield ["Signs, patches", *(f"{figure}, {camera}" for figure in ("Clean", "Certified") for camera in CAMERAS)]
    for title, design in made.items():
        yield [title, *(cell(_views(design, camera), key) for key in ("clean", "certified") for camera in CAMERAS)]


def ablation(ablations: dict[str, Row]) -> Table:
    def values(*rates: Row) -> str:
        return ", ".join(f"{rate['value']:.2f}" for rate in rates)

    yield ["Signs, classifier, rule", "Clean", "Attacked at 10, 20, 30%", "Certified at 10, 20, 30%"]
    for name, result in ablations.items():
        for row in result["rows"]:
            for rule, certified in row["certified"].items():
                # The accuracies are of the default rule.
                accuracies = ["–", "–"] if rule == "majority" else [values(row["clean"]), values(*row["attacked"])]
                yield [f"{name} {row['signs']}, {row['classifier']}, {rule}", *accuracies, values(*certified)]


def repainted(result: Row) -> Table:
    yield ["Signs", "Clean", "Certified at 20%", "Swapped: follows the paint", "Follows the photo"]
    keys = "clean", "certified", "swapped_follows_paint", "swapped_follows_photo"
    for row in result["repainted"]:
        yield [row["signs"].capitalize(), *(cell(row, key) for key in keys)]


def plot(result: Row) -> bytes:
    curves = result["freedom"].items()
    return freedom_plot({camera: [(limit, Rate(**rate)) for limit, rate in points] for camera, points in curves})
