"""What the numbers that a detector puts out mean. A *head* reads one image's outputs as `Detections`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stickerproof.data.images import Size
from stickerproof.errors import UsageError
from stickerproof.scanning.detections import Detections, Floats

type Outputs = Mapping[str, NDArray[Any]]  # by name, in the file's order

STRIDES = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32))
COLUMNS = ("x1", "y1", "x2", "y2", "score", "class")
DENSE_LAYOUTS = ("yolov5", "yolov8", "yolox")
ROW_LAYOUTS = {"nms": ",".join(COLUMNS), "yolov7-nms": "batch,x1,y1,x2,y2,class,score"}
LAYOUT_CHOICES = f"{', '.join([*DENSE_LAYOUTS, *ROW_LAYOUTS])}, or the columns in order, as in {ROW_LAYOUTS['nms']}"
# How exporters name the outputs of a detector that has several.
ROLES = {"count": "num|count|valid", "score": "score|conf", "class": "class|label", "boxes": "box|dets"}


@dataclass(frozen=True)
class DenseHead:
    """A row for every anchor: centre x, centre y, width, height, the objectness if there is one, then the classes."""

    layout: str
    class_count: int
    transposed: bool
    unit: tuple[int, int] = (1, 1)  # the input's width and height, if boxes are shares of them
    grid: Floats | None = None  # each anchor's column, row and stride, if boxes are raw offsets

    def read(self, outputs: Outputs, threshold: float) -> Detections:
        rows = _table(outputs).T if self.transposed else _table(outputs)
        has_objectness = self.layout != "yolov8"
        scores = rows[:, 4 + has_objectness :][:, : self.class_count]
        anchors = np.flatnonzero((rows[:, 4] if has_objectness else scores.max(1)) >= threshold)
        scores = scores[anchors].astype(np.float64) * (rows[anchors, 4:5] if has_objectness else 1)
        centres, sides = np.hsplit(rows[anchors, :4] * np.tile(self.unit, 2).astype(np.float64), 2)
        if self.grid is not None:
            cells, strides = np.hsplit(self.grid[anchors], [2])
            centres, sides = (centres + cells) * strides, np.exp(sides) * strides
        boxes, others = np.hstack([centres - sides / 2, centres + sides / 2]), np.sort(scores)[:, :-1]
        return Detections(boxes, scores.max(1), scores.argmax(1), others.max(1, initial=0))


@dataclass(frozen=True)
class RowHead:
    """A row for every box that is left after suppression. Rows that do not fit the `columns` are an error."""

    columns: tuple[str, ...]
    class_count = None

    @property
    def layout(self) -> str:
        return ",".join(self.columns)

    def read(self, outputs: Outputs, threshold: float) -> Detections:
        rows = _joined(outputs) if _roles(outputs) else _table(outputs)
        if rows.shape[1] != len(self.columns):
            raise ValueError(f"its rows have {rows.shape[1]} columns")
        rows = rows[:, [self.columns.index(name) for name in COLUMNS]]
        return Detections.of(rows[rows[:, 4] >= threshold])  # which also drops padding


type Head = DenseHead | RowHead


def find_head(outputs: Outputs, size: Size, class_count: int | None, layout: str | None = None) -> Head:
    """Choose the head from the outputs for a blank image of `size`, or raise a `ValueError` that says why not."""
    if layout and layout not in DENSE_LAYOUTS:
        columns = tuple(name.strip() for name in ROW_LAYOUTS.get(layout, layout).split(","))
        if any(columns.count(name) != 1 for name in COLUMNS):
            raise UsageError(f"unknown layout {layout!r}; choose from: {LAYOUT_CHOICES}")
        return RowHead(columns)
    if not layout and _roles(outputs):
        return RowHead(COLUMNS)
    table = _table(outputs)
    grids = {len(grid): grid for grid in (_grid(size, strides) for strides in STRIDES)}
    anchor_counts = {*grids, *(3 * cells for cells in grids)}
    if not layout and table.shape[1] in (6, 7) and len(table) not in anchor_counts:
        return find_head(outputs, size, class_count, "nms" if table.shape[1] == 6 else "yolov7-nms")
    if len(table) == 1:
        raise ValueError("it puts out one row, as a classifier does; the detector is the model that finds boxes")

    transposed = len(table) not in anchor_counts and table.shape[1] > len(table)
    rows = table.T if transposed else table
    in_pixels = rows[:, :2].max() > min(size) / 4  # the anchors' centres cover the image
    layout = layout or _dense_layout(rows, transposed, class_count, set(grids))
    first_class = 4 if layout == "yolov8" else 5
    class_count = class_count or rows.shape[1] - first_class  # masks and key points come after the classes
    extra = rows.shape[1] - first_class - class_count
    if class_count < 1 or extra < 0:
        raise ValueError(f"its {rows.shape[1]} columns are too few for {max(class_count, 1)} classes as {layout}")
    if (np.abs(rows[:, 4 : first_class + class_count] - 0.5) > 0.501).any():
        raise ValueError(f"read as {layout}, its scores are not from 0 to 1")
    if in_pixels:
        return DenseHead(layout, class_count, transposed)
    if layout != "yolox":
        return DenseHead(layout, class_count, transposed, unit=size[::-1] if _are_shares(rows) else (1, 1))
    if len(rows) not in grids:
        raise ValueError(f"its {len(rows)} rows are not YOLOX's grids")
    return DenseHead(layout, class_count, transposed, grid=grids[len(rows)])


def _dense_layout(rows: NDArray[Any], transposed: bool, class_count: int | None, cell_counts: set[int]) -> str:
    besides_classes = class_count and rows.shape[1] - class_count
    if besides_classes == 4 or (transposed and besides_classes != 5):
        return "yolov8"
    if len(rows) in cell_counts:
        if rows[:, :4].min() < 0 and rows[:, :4].max() < 10:
            return "yolox"  # raw offsets; decoded, its rows look like those of detectors that take other pixels
    elif len(rows) / 3 in cell_counts or besides_classes == 5:  # three anchors a cell
        return "yolov5"
    raise ValueError("its output could be that of several detectors")


def _are_shares(rows: NDArray[Any]) -> bool:
    return bool(0.5 < rows[:, :2].max() < 1.5)


def _grid(size: Size, strides: tuple[int, ...]) -> Floats:
    levels = [(np.indices((-(-size[0] // stride), -(-size[1] // stride))), stride) for stride in strides]
    cells = [np.stack([x, y, np.full_like(x, stride)], 2).reshape(-1, 3) for (y, x), stride in levels]
    return np.concatenate(cells).astype(np.float64)


def _table(outputs: Outputs) -> NDArray[Any]:
    """The first output without its batch axis. Any others are masks, or the raw grids again."""
    first = next(iter(outputs.values()))
    if first.ndim not in (2, 3) or (first.ndim == 3 and len(first) != 1):
        raise ValueError("its first output is not a table of boxes")
    return first[0] if first.ndim == 3 else first


def _roles(outputs: Outputs) -> dict[str, NDArray[Any]]:
    """The outputs by what they hold, if boxes and classes come apart."""
    named = {next((role for role in ROLES if re.search(ROLES[role], name, re.I)), ""): name for name in outputs}
    return {role: outputs[name] for role, name in named.items()} if {"boxes", "class"} <= named.keys() else {}


def _joined(outputs: Outputs) -> NDArray[Any]:
    """Boxes, scores and classes side by side. Without an output of their own, the scores are a fifth column."""
    parts = _roles(outputs)
    boxes = parts["boxes"].reshape(-1, parts["boxes"].shape[-1])
    rows = np.column_stack([boxes, *(parts[role].ravel() for role in ("score", "class") if role in parts)])
    return rows[: int(parts["count"].item())] if "count" in parts else rows
