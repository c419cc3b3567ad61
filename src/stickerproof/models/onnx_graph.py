"""What an ONNX graph says of itself: its operator set, and which of its outputs holds the scores."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import onnx

from stickerproof.errors import StickerproofError, UsageError, errors_about, listing

FLOATS = {onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16, onnx.TensorProto.DOUBLE}
SCORE_NAMES = re.compile(r"logits|scores|probs|probabilities|predictions", re.IGNORECASE)
_KEEP_THE_ORDER = {"Identity", "Cast", "Softmax", "LogSoftmax", "Sigmoid"}
_LAYERS = {"Gemm", "MatMul", "Conv"}


def read_graph(path: Path) -> onnx.ModelProto:
    with errors_about(path, "cannot read the ONNX file"):
        model = onnx.load(path, format="protobuf")
    _use_default_domain(model)
    return model


def entries_of(model: onnx.ModelProto) -> dict[str, str]:
    return {entry.key: entry.value for entry in model.metadata_props}


def _use_default_domain(model: onnx.ModelProto) -> None:
    """Spell the standard operator set as "": `ai.onnx` is as legal, but few tools know it."""
    for part in (model, *model.functions):
        versions = {"" if entry.domain == "ai.onnx" else entry.domain: entry.version for entry in part.opset_import}
        del part.opset_import[:]
        part.opset_import.extend(onnx.helper.make_opsetid(*entry) for entry in versions.items())
    for owner in (model.graph, *model.functions):
        for node in _with_branches(owner.node):
            node.domain = "" if node.domain == "ai.onnx" else node.domain


def _with_branches(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from _with_branches(attribute.g.node)


def find_scores(graph: onnx.GraphProto, chosen: str | None, classes: int | None, origin: object) -> str:
    """The name of the output that holds the scores: the `chosen` one, or the only one that can."""
    widths = {value.name: _width(value) for value in graph.output}
    if chosen is not None:
        if chosen not in widths:
            raise UsageError(f"{origin}: has no output {chosen!r}; choose from: {listing(widths)}")
        return chosen
    floats = {value.name for value in graph.output if value.type.tensor_type.elem_type in FLOATS}
    makers = {name: node for node in graph.node for name in node.output}
    names = list(widths)
    if not names:
        raise StickerproofError(f"{origin}: has no outputs")
    clues: list[Callable[[str], object]] = [
        lambda name: name in floats and widths[name] != 1,
        lambda name: not classes or widths[name] in (classes, 0),
        lambda name: not any(_source(name, makers) in _features_of(other, makers) for other in names if other != name),
        SCORE_NAMES.fullmatch,
    ]
    for clue in clues:
        names = [name for name in names if clue(name)] or names
        if len({_source(name, makers) for name in names}) == 1:  # logits and their softmax are one answer
            return min(names, key=lambda name: name in makers and makers[name].op_type == "Sigmoid")
    raise UsageError(
        f"{origin}: has several outputs that could be the class scores ({listing(names)}); "
        f"say which, as in --scores {names[-1]}"
    )


def _width(value: onnx.ValueInfoProto) -> int:
    """How many numbers an output has for each image, or 0 if the file does not say."""
    shape = value.type.tensor_type.shape.dim
    return math.prod(max(side.dim_value, 0) for side in shape[1:]) if shape else 0


def _source(name: str, makers: dict[str, onnx.NodeProto]) -> str:
    """The value that this one is a mere rescaling of."""
    for _ in makers:  # bounded, since a damaged graph may have a cycle
        if name not in makers or makers[name].op_type not in _KEEP_THE_ORDER:
            break
        name = makers[name].input[0]
    return name


def _features_of(name: str, makers: dict[str, onnx.NodeProto]) -> set[str]:
    """The values that reach this one through a learned layer."""
    seen: set[tuple[str, bool]] = set()
    waiting = [(name, False)]
    while waiting:
        value, is_behind = step = waiting.pop()
        if step not in seen and value in makers:
            seen.add(step)
            waiting += [(given, is_behind or makers[value].op_type in _LAYERS) for given in makers[value].input]
    return {value for value, is_behind in seen if is_behind}


def skip_softmax(graph: onnx.GraphProto, output: str) -> None:
    """Drop a final softmax: its rounding to 0 and 1 would hide an attack's progress."""
    for node in reversed(graph.node):
        if output in node.output:
            if node.op_type == "Softmax":
                node.op_type = "Identity"
                del node.attribute[:]
            if node.op_type != "Identity":
                return
            output = node.input[0]
