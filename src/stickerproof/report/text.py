"""Results as short text, for tables in the terminal and on the page."""

import itertools
import math

from stickerproof.errors import listing
from stickerproof.evaluation.rates import Rate
from stickerproof.evaluation.results import Audit
from stickerproof.models.guarantee import Guarantee


def value(rate: Rate | None) -> str:
    if rate is None:
        return "–"
    return "undefined" if rate.value is None else f"{rate.value:.3f}"


def interval(rate: Rate) -> str:
    if rate.value is None:
        return ""
    if rate.low is None or rate.high is None:
        return "too few tracks"
    return f"{math.floor(100 * rate.low + 1e-9) / 100:.2f} to {math.ceil(100 * rate.high - 1e-9) / 100:.2f}"  # outwards


def counts(rate: Rate) -> str:
    return f"{rate.hits:,}/{rate.total:,}"


def in_full(rate: Rate | None) -> str:
    """The value with its counts and interval.

    >>> in_full(Rate(0.9, 0.76, 0.97, 36, 40, 40))
    '0.900 (36/40; 0.76 to 0.97)'
    """
    return value(rate) if rate is None or rate.value is None else f"{value(rate)} ({counts(rate)}; {interval(rate)})"


def audit_table(audit: Audit) -> list[list[str]]:
    """The short table, headings first."""
    rows = [["Defence", "Clean", "DR", "CD", "PDA", "Adaptive", "ms"]]
    for row in (audit.bare, *audit.defenses):
        rates = (row.clean, row.dr, row.cd, row.pda, row.adaptive.accuracy if row.adaptive else None)
        rows.append([row.title, *map(value, rates), "–" if row.milliseconds is None else f"{row.milliseconds:.1f}"])
    return rows


def certification_summary(
    guarantee: Guarantee, accuracy: Rate | None, certified: Rate | None, shares: dict[str, float]
) -> list[str]:
    boxes = "one box" if guarantee.boxes == 1 else f"{guarantee.boxes} boxes"
    lines = [f"Rule: {guarantee.rule}, for {boxes} of {guarantee.box[0]}x{guarantee.box[1]} model pixels."]
    if shares:
        alike = itertools.groupby(sorted(shares, key=shares.__getitem__), key=lambda name: f"{shares[name]:.0%}")
        lines += [
            "Allowing for resizing, a box is this share of the face:",
            *(f"  {share}: {listing(names)}" for share, names in alike),
        ]
    if accuracy:
        lines += [f"Accuracy: {in_full(accuracy)}", f"Certified accuracy (right and certified): {in_full(certified)}"]
    return lines
