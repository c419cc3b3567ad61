"""What changed since an earlier audit."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from stickerproof.errors import StickerproofError, errors_about
from stickerproof.evaluation.rates import Rate
from stickerproof.evaluation.results import VERSIONS, Audit, Change, Changes, as_json
from stickerproof.files import PathLike

# Where each figure is in a defence's record. A file of version 1 lacks some.
FIGURES = {
    "clean accuracy": ("clean",),
    "DR": ("dr",),
    "accuracy, aimed at each photo": ("adaptive", "accuracy"),
    "silent errors, aimed at each photo": ("aimed_photos", "silent"),
    "silent errors, aimed at each sign": ("aimed_signs", "silent"),
    "clean photos untrusted": ("costs", "clean", "untrusted_photos"),
    "clean signs untrusted": ("costs", "clean", "untrusted_signs"),
}
BY_CLASS = {"clean accuracy": ("clean_by_class",), "silent errors, aimed at each photo": ("aimed_photos", "by_class")}


def read_baseline(path: PathLike) -> dict[str, Any]:
    with errors_about(path, "cannot read as the results.json of an audit"):
        stored: dict[str, Any] = json.loads(Path(path).read_bytes())
        if stored["format"] != "audit":
            raise StickerproofError(f"{path}: holds the results of {stored['format']}, not of an audit")
        if stored["version"] > VERSIONS["audit"]:
            raise StickerproofError(f"{path}: was written by a newer Stickerproof; upgrade to open it")
        list(_changes(stored, stored))  # a damaged file should fail now, and not after the audit
    return stored


def compare(before: dict[str, Any], audit: Audit) -> Changes:
    """Every headline figure that both audits have, and each single class that clearly changed."""
    earlier, now = before.get("provenance"), asdict(audit.provenance)
    if earlier:
        model, data = ("the same" if earlier[key] == now[key] else "other" for key in ("model_digest", "data_digest"))
        summary = (
            f"The baseline, of {earlier['date'][:10]}, had {model.replace('other', 'another')} model and {data} photos."
        )
        summary += f" Its effort was {earlier['effort']:g}, not {now['effort']:g}." * (
            earlier["effort"] != now["effort"]
        )
    else:
        summary = "The baseline does not record its model or photos."
    summary += " Its threat was another, so the attacked figures do not compare." * (
        before["threat"] != asdict(audit.threat)
    )
    rows = list(_changes(before, as_json("audit", audit)))
    clear = sum(row.is_clear for row in rows)
    return Changes(
        f"{summary} {clear} of these {len(rows)} figures changed by more than their intervals.",
        rows,
    )


def _changes(before: dict[str, Any], after: dict[str, Any]) -> Iterator[Change]:
    earlier = {row["title"]: row for row in (before["bare"], *before["defenses"])}
    for row in (after["bare"], *after["defenses"]):
        sides = earlier.get(row["title"]), row
        for figure, keys in FIGURES.items():
            yield from _change(row["title"], figure, *(_find(side, keys) for side in sides))
        for figure, keys in BY_CLASS.items():
            old, new = (_find(side, keys) for side in sides)
            for name in new:
                found = _change(row["title"], f"{figure}: {name}", old.get(name), new[name])
                yield from (change for change in found if change.is_clear)


def _find(record: Any, keys: tuple[str, ...]) -> dict[str, Any]:
    for key in keys:
        record = (record or {}).get(key)
    return record or {}


def _change(defense: str, figure: str, old: dict[str, Any] | None, new: dict[str, Any]) -> Iterator[Change]:
    if old and new and old["total"] and new["total"]:
        before, after = Rate(**old), Rate(**new)
        lows, highs = ([getattr(rate, end) for rate in (before, after)] for end in ("low", "high"))
        yield Change(defense, figure, before, after, None not in lows and max(lows) > min(highs))
