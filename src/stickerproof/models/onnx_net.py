"""ONNX files, as Keras and PyTorch export them, run by ONNX Runtime."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor, nn

from stickerproof.data.images import Size
from stickerproof.errors import StickerproofError, errors_about

INPUT_TYPES: dict[int, torch.dtype] = {
    onnx.TensorProto.FLOAT: torch.float32,
    onnx.TensorProto.FLOAT16: torch.float16,
    onnx.TensorProto.DOUBLE: torch.float64,
    onnx.TensorProto.UINT8: torch.uint8,
}


class OnnxNet(nn.Module):
    """Takes (batch, channels, height, width) floats, whatever the file's own layout, type and batch size."""

    def __init__(self, graph: onnx.ModelProto, origin: object) -> None:
        super().__init__()
        self.graph, self.origin = graph, origin
        weights = {tensor.name for tensor in graph.graph.initializer}
        inputs = [value for value in graph.graph.input if value.name not in weights]
        if len(inputs) != 1:
            raise StickerproofError(f"{origin}: must have one input, the images, but has {len(inputs)}")
        self.input_name, tensor = inputs[0].name, inputs[0].type.tensor_type
        shape = [max(dimension.dim_value, 0) for dimension in tensor.shape.dim]
        if len(shape) != 4 or not {shape[1], shape[3]} & {1, 3} or tensor.elem_type not in INPUT_TYPES:
            raise StickerproofError(
                f"{origin}: its input {shape} is not a float or uint8 batch of grey or colour images"
            )
        self.input_type = INPUT_TYPES[tensor.elem_type]
        self.channels_last = shape[1] not in (1, 3)
        self.batch, self.channels, height, width = (
            shape[axis] for axis in ((0, 3, 1, 2) if self.channels_last else range(4))
        )
        self.size: Size | None = (height, width) if height and width else None
        self.output_name = _expose_logits(graph.graph)
        with errors_about(origin, "ONNX Runtime cannot load it"):
            self.session = start_session(graph.SerializeToString())

    def __reduce__(self) -> tuple[Any, ...]:
        return OnnxNet, (self.graph, self.origin)

    @property
    def classes(self) -> list[str] | None:
        """The names that `export` stored in the file, if any."""
        stored = {entry.key: entry.value for entry in self.graph.metadata_props}.get("classes")
        with errors_about(self.origin, "its 'classes' metadata is not a JSON list"):
            return [str(name) for name in json.loads(stored)] if stored else None

    def adapt(self, images: Tensor) -> Tensor:
        """Give images the file's layout and type."""
        pixels = images.round().clamp(0, 255) if self.input_type == torch.uint8 else images
        return (pixels.movedim(1, 3) if self.channels_last else pixels).to(self.input_type)

    def forward(self, images: Tensor) -> Tensor:
        pixels = self.adapt(images.detach()).cpu()
        step = self.batch or max(1, len(pixels))
        padded = torch.cat([pixels, pixels.new_zeros(-len(pixels) % step, *pixels.shape[1:])]).contiguous().numpy()
        feeds = ({self.input_name: padded[start : start + step]} for start in range(0, len(padded), step))
        outputs = np.concatenate([self.session.run([self.output_name], feed)[0] for feed in feeds])
        return torch.from_numpy(outputs[: len(pixels)]).flatten(1).to(images.device, torch.float32)


def read_onnx(path: Path) -> OnnxNet:
    with errors_about(path, "cannot read the ONNX file"):
        return OnnxNet(onnx.load(path, format="protobuf"), path)


def start_session(model: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 4  # failures reach the caller as exceptions
    options.add_session_config_entry("session.force_spinning_stop", "1")  # PyTorch needs the cores between calls
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _expose_logits(graph: onnx.GraphProto) -> str:
    """Drop a final softmax: its rounding to 0 and 1 would hide an attack's progress. Return the output's name."""
    makers = {name: node for node in graph.node for name in node.output}
    floats = [value for value in graph.output if value.type.tensor_type.elem_type in INPUT_TYPES]
    name: str = (floats or graph.output)[0].name
    last = makers.get(name)
    while last is not None and last.op_type == "Identity":
        last = makers.get(last.input[0])
    if last is not None and last.op_type == "Softmax":
        last.op_type = "Identity"
        del last.attribute[:]
    return name
