"""An ONNX model of images, in ONNX Runtime. Nothing here needs PyTorch."""

from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from stickerproof.cores import thread_count
from stickerproof.data.images import Size
from stickerproof.errors import StickerproofError, errors_about

INPUT_TYPES = {
    "tensor(float)": "float32",
    "tensor(float16)": "float16",
    "tensor(double)": "float64",
    "tensor(uint8)": "uint8",
}


class OnnxSession:
    """Says what images a model takes. `batch` is 0, and `size` None, where it takes any."""

    def __init__(self, model: bytes, origin: object) -> None:
        self.model, self.origin = model, origin
        with errors_about(origin, "ONNX Runtime cannot load it"):
            self.session = start_session(model)
        self.metadata: dict[str, str] = self.session.get_modelmeta().custom_metadata_map
        self.outputs: list[str] = [output.name for output in self.session.get_outputs()]
        if len(inputs := self.session.get_inputs()) != 1:
            raise StickerproofError(f"{origin}: must have one input, the images, but has {len(inputs)}")
        shape = [max(side, 0) if isinstance(side, int) else 0 for side in inputs[0].shape]
        if len(shape) != 4 or not {shape[1], shape[3]} & {1, 3} or inputs[0].type not in INPUT_TYPES:
            raise StickerproofError(
                f"{origin}: its input {shape} is not a float or uint8 batch of grey or colour images"
            )
        self.input_name: str = inputs[0].name
        self.input_type, self.channels_last = INPUT_TYPES[inputs[0].type], shape[1] not in (1, 3)
        self.batch, self.channels, height, width = (
            shape[axis] for axis in ((0, 3, 1, 2) if self.channels_last else range(4))
        )
        self.size: Size | None = (height, width) if height and width else None

    def __reduce__(self) -> tuple[Any, ...]:
        return OnnxSession, (self.model, self.origin)

    def run(self, images: NDArray[Any], outputs: list[str]) -> list[NDArray[Any]]:
        """Images have the model's own layout. Too few for a fixed batch are followed by copies, which get rows too."""
        # Copies, unlike blanks, change no statistic of a lone image.
        filled = images if len(images) >= self.batch else np.resize(images, (self.batch, *images.shape[1:]))
        with errors_about(self.origin, "ONNX Runtime cannot run it"):
            return self.session.run(outputs, {self.input_name: np.ascontiguousarray(filled, self.input_type)})


def start_session(model: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count()
    options.log_severity_level = 4  # failures reach the caller as exceptions
    options.add_session_config_entry("session.force_spinning_stop", "1")  # other work needs the cores between calls
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
