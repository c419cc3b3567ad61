"""Plots, as PNG files."""

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from stickerproof.evaluation.rates import Rate
from stickerproof.evaluation.results import DefenseResult, PairResult
from stickerproof.report.lettering import font_families, legible

STYLE = {"text.parse_math": False, "font.size": 10, "axes.spines.top": False, "axes.spines.right": False}
MARKERS = "os^DvP*Xhp"
MOST_NAMED = 60


@contextmanager
def _plot(png: io.BytesIO, width: float, height: float, names: Iterable[str]) -> Iterator[Axes]:
    with matplotlib.rc_context(STYLE | {"font.family": font_families(names)}):  # type: ignore[arg-type]
        figure = Figure((width, height), layout="constrained")
        yield figure.subplots()
        figure.savefig(png, dpi=130)


def _errors(rates: Sequence[Rate]) -> list[list[float]]:
    spans = [(rate.value or 0, rate.low, rate.high) for rate in rates]
    below = [0 if low is None else max(0, value - low) for value, low, _ in spans]
    return [below, [0 if high is None else max(0, high - value) for value, _, high in spans]]


def heat_map(pairs: Sequence[PairResult]) -> bytes:
    """T-ASR by source and target; grey where a pair was not attacked."""
    sources, targets = (
        list(dict.fromkeys(pair.source for pair in pairs)),
        sorted({pair.target or "any" for pair in pairs}, key=_by_value),
    )
    cells = np.full((len(sources), len(targets)), np.nan)
    for pair in pairs:
        cells[sources.index(pair.source), targets.index(pair.target or "any")] = pair.t_asr.value
    png = io.BytesIO()
    with _plot(png, 8, min(8, 2 + 0.3 * len(sources)), sources + targets) as axes:
        colours = matplotlib.colormaps["YlOrRd"].with_extremes(bad="#e4e4e4")
        shown = axes.pcolormesh(
            np.ma.masked_invalid(cells), vmin=0, vmax=1, cmap=colours, edgecolors="white", linewidth=0.5
        )
        for axis, names, turn in ((axes.xaxis, targets, 90), (axes.yaxis, sources, 0)):
            named = [legible(name, 24) for name in names] if len(names) <= MOST_NAMED else []
            axis.set_ticks(np.arange(len(named)) + 0.5, named, rotation=turn, fontsize=9 if len(names) < 25 else 7)
        axes.set(xlabel="Target", ylabel="Source")
        axes.invert_yaxis()
        axes.figure.colorbar(shown, label="T-ASR")
    return png.getvalue()


def _by_value(name: str) -> str:
    return name.zfill(9) if name.isdecimal() else name


def recovery_against_cost(rows: Sequence[DefenseResult]) -> bytes:
    """DR against CD, with intervals. Hollow marks were told the truth."""
    png = io.BytesIO()
    with _plot(png, 8, 4.2 + 0.1 * len(rows), [row.title for row in rows]) as axes:
        axes.axvline(0, color="#bbbbbb", linewidth=1)
        for index, row in enumerate(rows):
            axes.errorbar(
                row.cd.value or 0,
                row.dr.value or 0,
                _errors([row.dr]),
                _errors([row.cd]),
                MARKERS[index % len(MARKERS)],
                label=legible(row.title, 50).lstrip("_"),
                markersize=8,
                elinewidth=1,
                markerfacecolor=None if row.deployable else "white",
            )
        axes.set(
            xlabel="CD: clean accuracy lost (left is better)",
            ylabel="DR: attacked photos recovered",
            ylim=(-0.03, 1.03),
        )
        axes.figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return png.getvalue()


def curves(lines: Mapping[str, Sequence[tuple[float, Rate]]], xlabel: str, ylabel: str) -> bytes:
    """Named series of rates, with intervals."""
    png = io.BytesIO()
    with _plot(png, 8, 4.4, lines) as axes:
        for index, (name, points) in enumerate(lines.items()):
            rates = [rate for _, rate in points]
            values = [rate.value or 0 for rate in rates]
            axes.errorbar(
                [x for x, _ in points],
                values,
                _errors(rates),
                marker=MARKERS[index % len(MARKERS)],
                label=legible(name, 50),
                elinewidth=1,
            )
        axes.set(xlabel=xlabel, ylabel=ylabel, ylim=(-0.03, 1.03))
        axes.figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return png.getvalue()
