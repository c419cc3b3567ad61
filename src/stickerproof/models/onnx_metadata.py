"""What an ONNX file's metadata says: that of an export, and that of Ultralytics."""

import ast
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from stickerproof.data.images import Size
from stickerproof.errors import StickerproofError, errors_about

HEADER = "stickerproof"  # the entry that marks an export
VERSION = 2  # version 1 has no output but `scores`, and no entry but its version
WARNINGS = ("trust", "tamper")  # the outputs of an export that are fields of its `Decision`


@dataclass(frozen=True)
class Metadata:
    """`classes`, `track_bonus` and `margin` come from `export`; `names` and `size` come from Ultralytics."""

    version: int = 0  # of the export; 0 for any other file
    classes: list[str] | None = None
    track_bonus: float = 0.0
    margin: float | None = None
    names: list[str] | None = None
    size: Size | None = None


def as_entries(metadata: Metadata) -> dict[str, str]:
    margin = "whole" if metadata.margin == math.inf else metadata.margin  # JSON has no infinity
    header = {"version": metadata.version, "track_bonus": float(metadata.track_bonus), "margin": margin}
    entries = {"classes": metadata.classes, HEADER: header}
    return {key: json.dumps(value, allow_nan=False) for key, value in entries.items()}


def read_metadata(entries: Mapping[str, str], origin: object) -> Metadata:
    with errors_about(origin, "its 'stickerproof' metadata is damaged"):
        header = json.loads(entries.get(HEADER, '{"version": 0}'))
        if header["version"] > VERSION:
            raise StickerproofError(
                f"{origin}: is an export of version {header['version']}, "
                "written by a newer Stickerproof; upgrade to open it"
            )
        bonus, margin = float(header.get("track_bonus", 0)), header.get("margin")
        margin = math.inf if margin == "whole" else None if margin is None else float(margin)
    with errors_about(origin, "its 'classes' metadata is not a JSON list"):
        classes = _names(entries.get("classes", ""))
    with errors_about(origin, "its 'names' metadata is not a list of names, or a table of them by output"):
        names = _names(entries.get("names", ""))
    with errors_about(origin, "its 'imgsz' metadata is not a height and a width"):
        sides = np.broadcast_to(ast.literal_eval(entries["imgsz"]), 2) if entries.get("imgsz") else None
        size = None if sides is None else (int(sides[0]), int(sides[1]))
    return Metadata(header["version"], classes, bonus, margin, names, size)


def _names(text: str) -> list[str] | None:
    """JSON, as `export` writes; a Python literal, as Ultralytics does; or names between commas. A count names none."""
    if not set(text) & set("[{'\""):
        return [name.strip() for name in text.split(",")] if "," in text else None
    try:
        return _in_order(json.loads(text))
    except json.JSONDecodeError:
        return _in_order(ast.literal_eval(text))  # which parses, and never runs


def _in_order(names: object) -> list[str]:
    if isinstance(names, dict):
        numbered = {int(index): name for index, name in names.items()}
        names = [numbered[index] for index in range(len(numbered))]
    if not isinstance(names, list | tuple):
        raise TypeError(f"it is a {type(names).__name__}")
    return [str(name) for name in names]
