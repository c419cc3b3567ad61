"""ONNX graphs, as Keras and PyTorch export them, as modules."""

from collections.abc import Sequence
from typing import Any
from uuid import uuid4

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from stickerproof.errors import errors_about
from stickerproof.models.onnx_metadata import read_metadata
from stickerproof.models.onnx_session import OnnxSession

PLACEHOLDER_DOMAIN = "stickerproof"


class OnnxNet(nn.Module):
    """Takes (batch, channels, height, width) floats, whatever the file's own layout, type and batch size.

    `outputs` names those that are wanted, the scores first.
    """

    def __init__(self, model: bytes, outputs: Sequence[str], origin: object) -> None:
        super().__init__()
        self.session, self.outputs, self.origin = OnnxSession(model, origin), list(outputs), origin
        self.track_bonus = read_metadata(self.session.metadata, origin).track_bonus
        self.element_type = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(self.session.input_type))
        self.key = uuid4().hex  # by which an export finds this graph again

    def __reduce__(self) -> tuple[Any, ...]:
        return OnnxNet, (self.session.model, self.outputs, self.origin)

    @property
    def graph(self) -> onnx.ModelProto:
        """Parsed anew each time: only an export needs it, and it would be one more copy of the weights to hold."""
        return onnx.load_model_from_string(self.session.model)

    def forward(self, images: Tensor) -> Tensor:
        return self.run(images)[0]

    def run(self, images: Tensor, one_at_a_time: bool = False) -> Sequence[Tensor]:
        """Each of `outputs`, as float32 (batch, any)."""
        pixels = self._adapted(images.detach())
        if torch.compiler.is_exporting():
            return self._placeholder(pixels, one_at_a_time)
        given, step = pixels.cpu().numpy(), 1 if one_at_a_time else self.session.batch or max(1, len(pixels))
        parts = [self._run_once(given[start : start + step]) for start in range(0, len(given), step)]
        parts = parts or [[values[:0] for values in self._run_once(np.zeros((1, *given.shape[1:])))]]
        joined = (np.concatenate(values) for values in zip(*parts, strict=True))
        return [torch.from_numpy(values).to(images.device, torch.float32) for values in joined]

    def _adapted(self, images: Tensor) -> Tensor:
        """Give images the file's layout and type."""
        pixels = images.round().clamp(0, 255) if self.session.input_type == "uint8" else images
        return (pixels.movedim(1, 3) if self.session.channels_last else pixels).to(
            getattr(torch, self.session.input_type)
        )

    def _run_once(self, pixels: NDArray[Any]) -> list[NDArray[Any]]:
        rows = self.session.batch or len(pixels)
        with errors_about(self.origin, "does not give a row for each image"):
            return [values.reshape(rows, -1)[: len(pixels)] for values in self.session.run(pixels, self.outputs)]

    def _placeholder(self, pixels: Tensor, one_at_a_time: bool) -> Sequence[Tensor]:
        """A node that stands for this graph in a trace, until `store.splice` puts the graph there."""
        shape = [int(side) for side in pixels.shape[1:]]
        shapes = [(pixels.shape[0], values.shape[1]) for values in self._run_once(np.zeros((1, *shape)))]
        return torch.onnx.ops.symbolic_multi_out(
            f"{PLACEHOLDER_DOMAIN}::Graph",
            [pixels],
            {"key": self.key, "shape": shape, "one_at_a_time": int(one_at_a_time)},
            dtypes=[torch.float32] * len(shapes),
            shapes=shapes,
            version=1,
        )
