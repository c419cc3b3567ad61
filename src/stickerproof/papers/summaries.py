"""The reproductions as pages, and as short tables for the terminal with their headings first."""

import re

from stickerproof.evaluation.rates import Rate
from stickerproof.papers.multi_sticker import Reproduction
from stickerproof.papers.red import Ablation
from stickerproof.report.figures import curves
from stickerproof.report.pages import page
from stickerproof.report.text import value


def ablation_table(ablation: Ablation) -> list[list[str]]:
    rows = [
        [
            "Signs, classifier, rule",
            "Clean",
            *(f"{kind} {area:.0%}" for kind in ("Attacked", "Certified") for area in ablation.areas),
        ]
    ]
    for row in ablation.rows:
        for rule, certified in row.certified.items():
            attacked = (
                [None] * len(certified) if rule == "majority" else row.attacked
            )  # the attack faced the default rule
            rows.append([f"{row.signs}, {row.classifier}, {rule}", *map(value, [row.clean, *attacked, *certified])])
    return rows


def paper_table(result: Reproduction) -> list[list[str]]:
    """DR in the paper and in each of our settings."""
    rows = [["", "Paper", *(setting.name for setting in result.settings)]]
    for name, paper in result.paper_baseline.items():
        rows.append([name, f"{paper:.3f}", *(value(setting.baseline[name]) for setting in result.settings)])
    for title in result.settings[0].tables:
        rows.append([f"{title} (DR)", *[""] * (len(rows[0]) - 1)])
        for alike in zip(*(setting.tables[title] for setting in result.settings), strict=True):
            name = alike[0].title if alike[0].name == alike[-1].name else re.split(r", w| \(\D", alike[0].title)[0]
            rows.append([f"  {name}", f"{alike[0].paper[0]:.3f}", *(value(row.dr) for row in alike)])
    return rows


def ablation_page(ablation: Ablation) -> str:
    percents = [100 * area for area in ablation.areas]
    lines = {
        f"{row.signs}, {rule}": list(zip(percents, rates, strict=True))
        for row in ablation.rows
        for rule, rates in row.certified.items()
    }
    return page(
        "red",
        ablation=ablation,
        areas=[f"{percent:g}%" for percent in percents],
        by_area=curves(lines, "Patch area (% of the mean face)", "Certified accuracy"),
        by_freedom=freedom_plot(ablation.freedom),
    )


def freedom_plot(by_camera: dict[str, list[tuple[float, Rate]]]) -> bytes:
    return curves(by_camera, "Largest colour distance from the standard sign (CIE76)", "Certified accuracy, 20% patch")
