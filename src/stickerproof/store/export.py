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
from stickerproof.defenses.replaced import Replaced
from stickerproof.defenses.restored import Restored
from stickerproof.defenses.voting import Voting
from stickerproof.errors import StickerproofError, errors_about
from stickerproof.models.classifier import Classifier
from stickerproof.models.network import Network
from stickerproof.models.onnx_net import OnnxNet, start_session
from stickerproof.redesign.window_net import WindowNet

OPSET = 18
FLOAT = onnx.TensorProto.FLOAT
TOLERANCE = 0.02  # in probability


def to_onnx(model: Classifier, samples: Tensor) -> bytes:
    """The file takes `images`, float (batch, 3, height, width) RGB in [0, 1], and gives `scores`, log-probabilities."""
    model = model.model if isinstance(model, Replaced) else model
    inner = model.model if isinstance(model, Restored) else model
    if not (isinstance(inner, Network) or (isinstance(inner, Voting) and isinstance(inner.voters, WindowNet))):
        raise StickerproofError(
            "this defence cannot be exported: only a classifier, a classifier with its restorer, and "
            "a model from design can"
        )
    images = model.prepare(samples)
    with errors_about("export", "ONNX cannot express this model"):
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

    def feed(images: Tensor) -> Tensor:
        return net.adapt(network.conventions.apply(front(images))) * 1  # a graph cannot be empty

    before = _trace(front, feed, images, "images", "fed")
    outputs = net(network.conventions.apply(images[:3]))
    after = _trace(nn.Identity(), network.normalize, outputs, "raw", "scores")
    opset = max(OPSET, *(entry.version for entry in net.graph.opset_import if not entry.domain))
    first, own, last = (onnx.version_converter.convert_version(part, opset) for part in (before, net.graph, after))
    own = _with_free_batch(onnx.compose.add_prefix(own, "model/"), net, outputs.shape[1])
    for part in (first, own, last):
        part.ir_version = max(before.ir_version, net.graph.ir_version)
    joined = onnx.compose.merge_models(first, own, [("fed", "model.input")])
    last = onnx.compose.add_prefix(last, "end/", rename_outputs=False)
    return onnx.compose.merge_models(joined, last, [("model.output", "end/raw")])


def _with_free_batch(model: onnx.ModelProto, net: OnnxNet, classes: int) -> onnx.ModelProto:
    """Make the graph take `model.input` of any batch size and give `model.output`, float (batch, classes)."""
    node, value, graph = onnx.helper.make_node, onnx.helper.make_tensor_value_info, model.graph
    takes, gives = f"model/{net.input_name}", f"model/{net.output_name}"
    dtype = next(given for given in graph.input if given.name == takes).type.tensor_type.elem_type
    if net.batch:  # scan over the images, filling the graph's fixed batch with copies of each
        body = [
            node("Constant", [], ["model.shape"], value_ints=[net.batch, 1, 1, 1]),
            node("Expand", ["model.image", "model.shape"], [takes]),
            *graph.node,
            node("Constant", [], ["model.first"], value_int=0),
            node("Gather", [gives, "model.first"], ["model.row"]),
            node("Cast", ["model.row"], ["model.scores"], to=FLOAT),
        ]
        step = onnx.helper.make_graph(
            body, "one image", [value("model.image", dtype, None)], [value("model.scores", FLOAT, None)]
        )
        nodes = [node("Scan", ["model.input"], ["model.floats"], body=step, num_scan_inputs=1)]
    else:
        nodes = [
            node("Identity", ["model.input"], [takes]),
            *graph.node,
            node("Cast", [gives], ["model.floats"], to=FLOAT),
        ]
    nodes.append(node("Flatten", ["model.floats"], ["model.output"]))
    ends = [value("model.input", dtype, [None] * 4)], [value("model.output", FLOAT, [None, classes])]
    whole = onnx.helper.make_graph(nodes, "model", *ends, graph.initializer)
    return onnx.helper.make_model(whole, opset_imports=model.opset_import, functions=model.functions)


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
