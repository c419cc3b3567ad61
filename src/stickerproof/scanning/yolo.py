"""A YOLO detector in an ONNX file. What the file does not make certain is asked for, never guessed."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import onnx

from stickerproof.data.class_names import names_of_outputs
from stickerproof.data.images import Size
from stickerproof.errors import StickerproofError, UsageError
from stickerproof.models.onnx_graph import entries_of, read_graph
from stickerproof.models.onnx_metadata import read_metadata
from stickerproof.models.onnx_session import OnnxSession
from stickerproof.scanning.coco import COCO_CLASSES
from stickerproof.scanning.detections import Detections, Pixels
from stickerproof.scanning.heads import LAYOUT_CHOICES, DenseHead, Outputs, find_head
from stickerproof.scanning.letterbox import Letterbox, blank

PIXEL_CHOICES = ("rgb-1", "rgb-255", "bgr-1", "bgr-255")  # the channels' order, and the value of white
OWN_PIXELS = {"yolov5": "rgb-1", "yolov8": "rgb-1", "yolox": "bgr-255"}
REARRANGING = {"Cast", "Concat", "Identity", "Reshape", "Slice", "Split", "Transpose"}
RESCALING = {"Add", "Div", "Gather", "Mul", "Sub"}


class Yolo:
    """Letterboxes a frame, runs the file, and returns its boxes in the frame's own pixels."""

    def __init__(self, path: Path, layout: str | None, pixels: str | None, size: Size | None) -> None:
        if pixels not in (None, *PIXEL_CHOICES):
            raise UsageError(f"unknown detector pixels {pixels!r}; choose from: {', '.join(PIXEL_CHOICES)}")
        if path.suffix.lower() != ".onnx":
            raise UsageError(f"{path}: a detector must be an .onnx file, as from `yolo export format=onnx`")
        graph = read_graph(path)
        metadata = read_metadata(entries := entries_of(graph), path)
        if entries.get("task") in ("obb", "classify") or "DETR" in entries.get("description", "").upper():
            raise StickerproofError(f"{path}: is not a YOLO detector of upright boxes; from Python, pass a function")
        self.path, self.net = path, OnnxSession(graph.SerializeToString(), path)
        self.names: list[str] = _names_beside(path) or metadata.names or []
        self.size = self._input_size(size, metadata.size)

        outputs = self._run(blank(self.size), "rgb-1")
        try:
            self.head = find_head(
                outputs, self.size, len(self.names), layout or self._decoded_yolox(graph.graph, outputs)
            )
        except UsageError:
            raise
        except ValueError as error:
            raise self._unclear(outputs, error) from None
        self.assumes_coco = not self.names and self.head.class_count == len(COCO_CLASSES)
        self.names = COCO_CLASSES if self.assumes_coco else self.names
        self.pixels = pixels or self._own_pixels(graph.graph, from_ultralytics={"names", "stride"} <= entries.keys())

    def __str__(self) -> str:
        classes = (
            "80 unnamed classes, taken for COCO's" if self.assumes_coco else f"{len(self.names) or 'unnamed'} classes"
        )
        return f"{self.path}: layout {self.head.layout}, pixels {self.pixels}, {self.size[0]}x{self.size[1]}, {classes}"

    def letterbox(self, frame: Size) -> Letterbox:
        return Letterbox(frame, self.size, is_centred=self.head.layout != "yolox")  # each as it was trained

    def __call__(self, frame: Pixels, threshold: float) -> Detections:
        letterbox = self.letterbox(frame.shape[:2])
        outputs = self._run(letterbox.fill(frame), self.pixels)
        try:
            found = self.head.read(outputs, threshold)
        except ValueError as error:
            raise self._unclear(outputs, f"read as {self.head.layout}, {error}") from None
        return replace(found, boxes=letterbox.to_frame(found.boxes))

    def _run(self, canvas: Pixels, pixels: str) -> Outputs:
        order, white = pixels.split("-")
        if self.net.channels == 1:
            canvas = cv2.cvtColor(canvas, cv2.COLOR_RGB2GRAY).astype(np.uint8)[..., None]
        planes = np.stack(cv2.split(canvas)[:: -1 if order == "bgr" else 1]) * np.float32(int(white) / 255)
        copies = self.net.batch or 1
        values = self.net.run((np.moveaxis(planes, 0, 2) if self.net.channels_last else planes)[None], self.net.outputs)
        values = [value[: len(value) // copies] if copies > 1 else value for value in values]
        return dict(zip(self.net.outputs, values, strict=True))

    def _input_size(self, given: Size | None, trained_at: Size | None) -> Size:
        if self.net.size and given and self.net.size != given:
            raise UsageError(f"{self.path}: takes {self.net.size[0]}x{self.net.size[1]} images, not the size given")
        if not (size := self.net.size or given or trained_at):
            raise UsageError(f"{self.path}: takes images of any size; say which it was trained at with --detector-size")
        if not 0 < min(size) <= max(size) <= 8192:
            raise UsageError(f"{self.path}: the detector's size must be from 1 to 8192 pixels")
        return size

    def _decoded_yolox(self, graph: onnx.GraphProto, outputs: Outputs) -> str | None:
        """Of these detectors only YOLOX starts by slicing the image and takes the exponent of a box's sides."""
        first = next(iter(outputs.values()))
        slices = any(node.op_type == "Slice" and self.net.input_name in node.input for node in graph.node)
        kinds = {node.op_type for node in graph.node}
        return (
            "yolox"
            if slices and "Exp" in kinds and not kinds & {"NonMaxSuppression", "TopK"} and first.ndim == 3
            else None
        )

    def _own_pixels(self, graph: onnx.GraphProto, from_ultralytics: bool) -> str:
        layout = self.head.layout if isinstance(self.head, DenseHead) else "yolov8" if from_ultralytics else None
        if layout and self.net.input_type != "uint8" and not _rescales(graph, self.net.input_name):
            return OWN_PIXELS[layout]
        raise UsageError(
            f"{self.path}: does not say what pixels it takes; give --detector-pixels rgb-1 (RGB from 0 to 1, as most "
            "YOLOs take), bgr-255 (as YOLOX takes), rgb-255 or bgr-1"
        )

    def _unclear(self, outputs: Outputs, cause: object) -> UsageError:
        shapes = ", ".join(f"{name} {np.shape(value)}" for name, value in outputs.items())
        return UsageError(f"{self.path}: {cause} ({shapes}); give --layout as {LAYOUT_CHOICES}")


def _names_beside(path: Path) -> list[str]:
    """Unlike a classifier, a detector may have one class, or a name twice."""
    beside = path.with_suffix(".classes.txt")
    return names_of_outputs(beside) if beside.is_file() else []


def _rescales(graph: onnx.GraphProto, image: str) -> bool:
    """Whether the file does arithmetic on the pixels before its first layer: then its family's habits may not hold."""
    rescaled = {image: False}
    for node in graph.node:  # which are in the order of running
        if reached := [rescaled[name] for name in node.input if name in rescaled]:
            if node.op_type == "Conv":
                return any(reached)
            if node.op_type in REARRANGING | RESCALING:
                rescaled |= dict.fromkeys(node.output, any(reached) or node.op_type in RESCALING)
    return False
