"""An ONNX file as a `Classifier`."""

from collections.abc import Iterable
from pathlib import Path

import onnx
from torch import Tensor

from stickerproof.errors import errors_about
from stickerproof.models.decision import Decision
from stickerproof.models.modules import checked
from stickerproof.models.network import Network
from stickerproof.models.onnx_graph import find_scores, skip_softmax
from stickerproof.models.onnx_metadata import WARNINGS, Metadata
from stickerproof.models.onnx_net import OnnxNet


class OnnxClassifier(Network):
    """A file that `export` wrote decides as its original did, with trust, tamper score and pooling of tracks."""

    net: OnnxNet

    def try_channels_last(self, weights: Iterable[Tensor] = ()) -> None:
        """ONNX Runtime picks its own memory order."""

    def scores(self, images: Tensor) -> Tensor:
        return self.judge(images).scores

    def judge(self, images: Tensor) -> Decision:
        scores, *others = self.net.run(self.conventions.apply(images), self.one_at_a_time)
        fields = {
            name: checked(values if name == "trust" else values[:, 0], images, self.name)
            for name, values in zip(self.net.outputs[1:], others, strict=True)
        }
        return Decision(self.normalize(scores, images), track_bonus=self.net.track_bonus, **fields)  # type: ignore[arg-type]


def open_net(model: onnx.ModelProto, metadata: Metadata, scores: str | None, classes: int, path: Path) -> OnnxNet:
    """Choose the outputs to read. `scores` is the user's choice, and `classes` their number, or 0 if it is unknown."""
    present = {value.name for value in model.graph.output}
    warnings = [name for name in WARNINGS if metadata.version and name in present]
    with errors_about(path, "is damaged"):
        output = find_scores(model.graph, scores or ("scores" if metadata.version else None), classes, path)
        skip_softmax(model.graph, output)
    return OnnxNet(model.SerializeToString(), [output, *warnings], path)
