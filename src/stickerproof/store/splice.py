"""Put a user's ONNX graph in the place that `OnnxNet` kept for it in a trace."""

from collections.abc import Sequence
from contextlib import suppress

import onnx
import onnx.inliner
import onnx.version_converter
import torch
from onnx.helper import make_graph, make_node, make_tensor_value_info
from torch import Tensor, nn

from stickerproof.errors import StickerproofError
from stickerproof.models.modules import probe_images, works_in_batches
from stickerproof.models.onnx_net import PLACEHOLDER_DOMAIN, OnnxNet
from stickerproof.store.portable import integers

FLOAT = onnx.TensorProto.FLOAT


def splice(traced: onnx.ModelProto, owner: nn.Module) -> onnx.ModelProto:
    """Replace each placeholder with the graph of that one of `owner`'s modules which left it."""
    nets = {net.key: net for net in owner.modules() if isinstance(net, OnnxNet)}
    opset = max(_opsets(model).get("", 0) for model in (traced, *(net.graph for net in nets.values())))
    traced, nodes = _converted(traced, opset), []
    opsets = _opsets(traced)
    for place, node in enumerate(traced.graph.node):
        if node.domain != PLACEHOLDER_DOMAIN:
            nodes.append(node)
            continue
        settings = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}
        net, for_any_batch = nets[settings["key"].decode()], _looped if settings["one_at_a_time"] else _flat_or_looped
        own = for_any_batch(_converted(net.graph, opset), net, settings["shape"])
        _add_prefix(own.graph, f"model{place}/")
        nodes += [make_node("Identity", node.input, [own.graph.input[0].name]), *own.graph.node]
        nodes += [
            make_node("Identity", [inner.name], [outer])
            for inner, outer in zip(own.graph.output, node.output, strict=True)
        ]
        traced.graph.initializer.extend(own.graph.initializer)
        traced.graph.sparse_initializer.extend(own.graph.sparse_initializer)
        traced.ir_version = max(traced.ir_version, own.ir_version)
        opsets = _opsets(own) | opsets
    opsets.pop(PLACEHOLDER_DOMAIN, None)
    del traced.graph.node[:], traced.opset_import[:]
    traced.graph.node.extend(nodes)
    traced.opset_import.extend(onnx.helper.make_opsetid(*entry) for entry in opsets.items())
    return traced


def _opsets(model: onnx.ModelProto) -> dict[str, int]:
    return {entry.domain: entry.version for entry in model.opset_import}


def _add_prefix(graph: onnx.GraphProto, prefix: str) -> None:
    """Rename every value, also where a loop or a branch reads it, which `onnx.compose` overlooks."""
    sparse = (tensor.values for tensor in graph.sparse_initializer)
    for named in (*graph.input, *graph.output, *graph.value_info, *graph.initializer, *sparse, *graph.node):
        named.name = named.name and prefix + named.name
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [name and prefix + name for name in names]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _add_prefix(attribute.g, prefix)


def _converted(model: onnx.ModelProto, opset: int) -> onnx.ModelProto:
    model = onnx.inliner.inline_local_functions(model) if model.functions else model
    return model if _opsets(model).get("") == opset else onnx.version_converter.convert_version(model, opset)


def _flat_or_looped(model: onnx.ModelProto, net: OnnxNet, shape: Sequence[int]) -> onnx.ModelProto:
    """The graph, for any number of images of `shape`, each answered as if alone. Its outputs are float (batch, any).

    A loop over the images always does that, but OpenCV cannot load one. So the graph is first tried without.
    """
    probe = probe_images((shape[0], shape[1]) if net.session.channels_last else (shape[1], shape[2]))[
        :, : net.session.channels
    ]
    flat = _flat(model, net, shape)
    # The graph's input range is not known here, and a wrong one can saturate it.
    probes = [255 * probe] if net.session.input_type == "uint8" else [probe, 255 * probe]
    with suppress(StickerproofError):  # the batch size is built in elsewhere too
        trial = OnnxNet(flat.SerializeToString(), [value.name for value in flat.graph.output], net.origin)
        if all(_can_stand_in(trial, net, images) for images in probes):
            return flat
    return _looped(model, net, shape)


def _can_stand_in(trial: OnnxNet, net: OnnxNet, images: Tensor) -> bool:
    """Whether `trial` answers lone images as `net` does, to the rounding of float16, and a batch as lone images."""
    alone, wanted = (torch.cat(tuple(one.run(images, one_at_a_time=True)), 1) for one in (trial, net))
    is_same = alone.shape == wanted.shape and torch.allclose(alone, wanted, rtol=2e-3, atol=1e-4)
    return is_same and works_in_batches(lambda batch: torch.cat(tuple(trial.run(batch)), 1), images, alone)


def _flat(model: onnx.ModelProto, net: OnnxNet, shape: Sequence[int]) -> onnx.ModelProto:
    """Let each Reshape that names the fixed batch size keep the size that it is given."""
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    constants |= {node.output[0]: node.attribute[0].t for node in model.graph.node if node.op_type == "Constant"}
    nodes, per_image = [make_node("Identity", ["~images"], [net.session.input_name])], {net.session.input_name}
    for node in model.graph.node:
        if per_image.intersection(node.input):
            per_image.update(node.output)
        target = constants.get(node.input[1]) if node.op_type == "Reshape" and node.input[0] in per_image else None
        sides = onnx.numpy_helper.to_array(target).tolist() if target and target.dims else []
        if net.session.batch and sides[:1] == [net.session.batch]:
            free = f"~shape/{node.output[0]}"
            nodes += [integers(free, [0, *sides[1:]]), make_node("Reshape", [node.input[0], free], node.output)]
        else:
            nodes.append(node)
    for name in net.outputs:
        nodes.append(make_node("Flatten", [name], [f"~flat/{name}"]))
        nodes.append(make_node("Cast", [f"~flat/{name}"], [f"~output/{name}"], to=FLOAT))
    return _with_nodes(model, nodes, net, shape)


def _looped(model: onnx.ModelProto, net: OnnxNet, shape: Sequence[int]) -> onnx.ModelProto:
    """Scan over the images, filling a fixed batch with copies of each."""
    batch = net.session.batch or 1
    body = [
        integers("~copies", [batch, 1, 1, 1]),
        integers("~rows", [batch, -1]),
        make_node("Constant", [], ["~first"], value_int=0),
        make_node("Expand", ["~image", "~copies"], [net.session.input_name]),
        *model.graph.node,
    ]
    for name in net.outputs:
        body.append(make_node("Reshape", [name, "~rows"], [f"~flat/{name}"]))
        body.append(make_node("Gather", [f"~flat/{name}", "~first"], [f"~row/{name}"]))
        body.append(make_node("Cast", [f"~row/{name}"], [f"~floats/{name}"], to=FLOAT))
    rows = [make_tensor_value_info(f"~floats/{name}", FLOAT, None) for name in net.outputs]
    step = make_graph(body, "one image", [make_tensor_value_info("~image", net.element_type, shape)], rows)
    scan = make_node("Scan", ["~images"], [f"~output/{name}" for name in net.outputs], body=step, num_scan_inputs=1)
    return _with_nodes(model, [scan], net, shape)


def _with_nodes(
    model: onnx.ModelProto, nodes: Sequence[onnx.NodeProto], net: OnnxNet, shape: Sequence[int]
) -> onnx.ModelProto:
    """The weights of `model` under other nodes. A `~` keeps our names apart from the graph's own."""
    images = make_tensor_value_info("~images", net.element_type, ["batch", *shape])
    outputs = [make_tensor_value_info(f"~output/{name}", FLOAT, None) for name in net.outputs]
    graph = make_graph(nodes, "model", [images], outputs, model.graph.initializer)
    graph.sparse_initializer.extend(model.graph.sparse_initializer)
    return onnx.helper.make_model(graph, opset_imports=model.opset_import, ir_version=max(model.ir_version, 8))
