"""ONNX graphs, as Keras and PyTorch export them, run by ONNX Runtime."""

from collections.abc import Sequence
from typing import Any
from uuid import uuid4

import numpy as np
import onnx
import onnxruntime
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from stickerproof.data.images import Size
from stickerproof.errors import StickerproofError, errors_about
from stickerproof.models.onnx_metadata import read_metadata

INPUT_TYPES: dict[int, torch.dtype] = {
    onnx.TensorProto.FLOAT: torch.float32,
    onnx.TensorProto.FLOAT16: torch.float16,
    onnx.TensorProto.DOUBLE: torch.float64,
    onnx.TensorProto.UINT8: torch.uint8,
}
PLACEHOLDER_DOMAIN = "stickerproof"


class OnnxNet(nn.Module):
    """Takes (batch, channels, height, width) floats, whatever the file's own layout, type and batch size.

    `outputs` names those that are wanted, the scores first.
    """

    def __init__(self, graph: onnx.ModelProto, outputs: Sequence[str], origin: object) -> None:
        super().__init__()
        self.graph, self.outputs, self.origin = graph, list(outputs), origin
        self.track_bonus = read_metadata(graph, origin).track_bonus
        self.key = uuid4().hex  # by which an export finds this graph again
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
        self.element_type, self.input_type = tensor.elem_type, INPUT_TYPES[tensor.elem_type]
        self.channels_last = shape[1] not in (1, 3)
        self.batch, self.channels, height, width = (
            shape[axis] for axis in ((0, 3, 1, 2) if self.channels_last else range(4))
        )
        self.size: Size | None = (height, width) if height and width else None
        with errors_about(origin, "ONNX Runtime cannot load it"):
            self.session = start_session(graph.SerializeToString())

    def __reduce__(self) -> tuple[Any, ...]:
        return OnnxNet, (self.graph, self.outputs, self.origin)

    def adapt(self, images: Tensor) -> Tensor:
        """Give images the file's layout and type."""
        pixels = images.round().clamp(0, 255) if self.input_type == torch.uint8 else images
        return (pixels.movedim(1, 3) if self.channels_last else pixels).to(self.input_type)

    def forward(self, images: Tensor) -> Tensor:
        return self.run(images)[0]

    def run(self, images: Tensor, one_at_a_time: bool = False) -> Sequence[Tensor]:
        """Each of `outputs`, as float32 (batch, any)."""
        pixels = self.adapt(images.detach())
        if torch.compiler.is_exporting():
            return self._placeholder(pixels, one_at_a_time)
        given, step = pixels.cpu().contiguous().numpy(), 1 if one_at_a_time else self.batch or max(1, len(pixels))
        with errors_about(self.origin, "ONNX Runtime cannot run it"):
            parts = [self._run_once(given[start : start + step]) for start in range(0, len(given), step)]
        parts = parts or [[values[:0] for values in self._run_blank(given.shape[1:])]]
        joined = (np.concatenate(values) for values in zip(*parts, strict=True))
        return [torch.from_numpy(values).to(images.device, torch.float32) for values in joined]

    def _run_once(self, pixels: NDArray[Any]) -> list[NDArray[Any]]:
        # A fixed batch is filled with copies, which change no statistic of a lone image.
        filled = pixels if len(pixels) >= self.batch else np.resize(pixels, (self.batch, *pixels.shape[1:]))
        outputs = self.session.run(self.outputs, {self.input_name: filled})
        return [values.reshape(len(filled), -1)[: len(pixels)] for values in outputs]

    def _run_blank(self, shape: Sequence[int]) -> list[NDArray[Any]]:
        return self._run_once(np.zeros((1, *shape), onnx.helper.tensor_dtype_to_np_dtype(self.element_type)))

    def _placeholder(self, pixels: Tensor, one_at_a_time: bool) -> Sequence[Tensor]:
        """A node that stands for this graph in a trace, until `store.splice` puts the graph there."""
        shape = [int(side) for side in pixels.shape[1:]]
        shapes = [(pixels.shape[0], values.shape[1]) for values in self._run_blank(shape)]
        return torch.onnx.ops.symbolic_multi_out(
            f"{PLACEHOLDER_DOMAIN}::Graph",
            [pixels],
            {"key": self.key, "shape": shape, "one_at_a_time": int(one_at_a_time)},
            dtypes=[torch.float32] * len(shapes),
            shapes=shapes,
            version=1,
        )


def start_session(model: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 4  # failures reach the caller as exceptions
    options.add_session_config_entry("session.force_spinning_stop", "1")  # PyTorch needs the cores between calls
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
