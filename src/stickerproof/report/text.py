"""Results as short text, for tables in the terminal and on the page."""

import itertools
import math
from collections.abc import Iterator, Mapping

from stickerproof.data.photos import Photos
from stickerproof.errors import listing
from stickerproof.evaluation.metrics import classification_accuracy, untrusted
from stickerproof.evaluation.rates import Rate
from stickerproof.evaluation.results import Audit, Changes
from stickerproof.models.classifier import Classifier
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


DEFENSE_RATE = "DR, the defence rate: of the photos that fooled the bare model, those that the defence reads rightly."
AUDIT_KEY = (
    "Clean: accuracy on clean photos. Untrusted: clean signs with a warning (photos, if there are no tracks).",
    DEFENSE_RATE,
    "Aimed: accuracy when the attacker knows the defence. Silent: wrong and trusted, under that attacker.",
)


def audit_table(audit: Audit) -> list[list[str]]:
    """The short table, headings first."""
    rows = [["Defence", "Clean", "Untrusted", "DR", "Aimed", "Silent, photo", "Silent, sign", "ms"]]
    for row in (audit.bare, *audit.defenses):
        silent = (aimed.silent if aimed else None for aimed in (row.aimed_photos, row.aimed_signs))
        rates = (
            row.clean,
            row.untrusted if row.has_trust else None,
            row.dr,
            row.adaptive.accuracy if row.adaptive else None,
            *silent,
        )
        rows.append([row.title, *map(value, rates), "–" if row.milliseconds is None else f"{row.milliseconds:.1f}"])
    return rows


def changes_table(changes: Changes) -> list[list[str]]:
    rows = [
        [f"{row.defense}: {row.figure}", value(row.before), value(row.after), "clear" if row.is_clear else ""]
        for row in changes.rows
    ]
    return [["Figure", "Before", "Now", "Change"], *rows]


def clean_summary(models: Mapping[str, Classifier], test: Photos) -> Iterator[str]:
    """How each model does on clean test photos, which training never saw."""
    for name, model in models.items():
        decision, suffix = model.decide_all(test.at(model.size).pixels), f", {name}" if name else ""
        yield f"Clean test accuracy{suffix}: {in_full(classification_accuracy(decision.labels, test))}"
        for kind, share in zip(("photos", "signs"), untrusted(decision, test), strict=True):
            if decision.trust is not None and share.total:
                yield f"Clean test {kind} untrusted: {in_full(share)}"
        if model.unfitted:
            yield f"No training photos, so the model's own answer and never trusted: {listing(model.unfitted, 20)}"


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
