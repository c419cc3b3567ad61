"""A classifier, with its defence, as one ONNX file that is checked against the original."""

import json
import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import onnx
import onnx.compose
import onnx.version_converter
import torch
from torch import Tensor, nn

from stickerproof.compute import in_chunks
from stickerproof.defenses.learned import Replaced, Restored
from stickerproof.defenses.voting import Voting
from stickerproof.errors import StickerproofError, blaming
from stickerproof.models.classifier import Classifier
from stickerproof.models.network import Network
from stickerproof.models.onnx_net import OnnxNet, start_session
from stickerproof.models.windows import WindowNet

OPSET = 18
TOLERANCE = 0.02  # in probability


def to_onnx(model: Classifier, samples: Tensor) -> bytes:
    """The file takes `images`, float (batch, 3, height, width) RGB in [0, 1], and gives `scores`, log-probabilities."""
    model = model.other if isinstance(model, Replaced) else model
    inner = model.model if isinstance(model, Restored) else model
    if not (isinstance(inner, Network) or (isinstance(inner, Voting) and isinstance(inner.voters, WindowNet))):
        raise StickerproofError(
            "this defence cannot be exported: only a classifier, a classifier with its restorer, and "
            "a model from design can"
        )
    images = model.prepare(samples)
    with blaming("export", "ONNX cannot express this model"):
        if isinstance(inner, Network) and isinstance(inner.net, OnnxNet):
            front = model.restorer if isinstance(model, Restored) else nn.Identity()
            graph = _around(inner, inner.net, front, images)
        else:
            graph = _trace(model, model.scores, images, "images", "scores")
        onnx.helper.set_model_props(graph, {"classes": json.dumps(model.classes), "stickerproof": '{"version": 1}'})
        exported: bytes = graph.SerializeToString()
        _check(exported, model, images)
    return exported


def _around(network: Network, net: OnnxNet, front: nn.Module, images: Tensor) -> onnx.ModelProto:
    """Splice a user's own graph between our input and output steps."""
    if net.batch:
        raise StickerproofError(f"{net.origin}: has a fixed batch size of {net.batch}; export it with a free one first")

    def feed(images: Tensor) -> Tensor:
        return net.adapt(network.conventions.apply(front(images))) * 1

    before = _trace(front, feed, images, "images", "fed")
    outputs = torch.from_numpy(
        net.session.run([net.output_name], {net.input_name: feed(images).detach().cpu().numpy()})[0]
    )
    after = _trace(nn.Identity(), lambda raw: network.normalize(raw.flatten(1).float()), outputs, "raw", "scores")
    own = onnx.compose.add_prefix(net.graph, "model/")
    opset = max(OPSET, *(entry.version for entry in own.opset_import if not entry.domain))
    first, own, last = (onnx.version_converter.convert_version(part, opset) for part in (before, own, after))
    for part in (first, own, last):
        part.ir_version = max(before.ir_version, net.graph.ir_version)
        del part.metadata_props[:]
    last = onnx.compose.add_prefix(last, "end/", rename_outputs=False)
    joined = onnx.compose.merge_models(first, own, [("fed", f"model/{net.input_name}")])
    return onnx.compose.merge_models(joined, last, [(f"model/{net.output_name}", "end/raw")], outputs=["scores"])


class _Calling(nn.Module):
    def __init__(self, owner: nn.Module, function: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.owner, self.function = owner, function

    def forward(self, values: Tensor) -> Tensor:
        return self.function(values)


def _trace(
    owner: nn.Module, function: Callable[[Tensor], Tensor], example: Tensor, takes: str, gives: str
) -> onnx.ModelProto:
    with _quiet(), torch.no_grad():
        program = torch.onnx.export(
            _Calling(owner, function).eval(),
            (example[:3].contiguous(),),
            input_names=[takes],
            output_names=[gives],
            dynamic_shapes=[{0: "batch"}],
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    graph: onnx.ModelProto = program.model_proto
    for part in (graph.graph, *graph.graph.node, *graph.graph.value_info, *graph.graph.input, *graph.graph.output):
        del part.metadata_props[:]  # these hold stack traces, with the user's paths
    return graph


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns about its own internals."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)


@torch.no_grad()
def _check(exported: bytes, model: Classifier, images: Tensor) -> None:
    session = start_session(exported)

    def run(chunk: Tensor) -> Tensor:
        return torch.from_numpy(session.run(None, {"images": chunk.contiguous().cpu().numpy()})[0])

    wanted = in_chunks(model, images).cpu().exp()
    given = torch.cat([run(images[:1]), in_chunks(run, images[1:], copies=32)]).exp()
    shortfall = wanted.amax(1) - wanted.gather(1, given.argmax(1, keepdim=True))[:, 0]
    if not ((given - wanted).abs().max() < TOLERANCE and shortfall.max() < TOLERANCE / 10):
        raise StickerproofError("export: the ONNX file does not answer as the original does, so it was not written")
