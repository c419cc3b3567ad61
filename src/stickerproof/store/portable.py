"""Reword a traced graph in the operators that OpenCV's DNN module gets right, from version 4.11.

It cannot compute on weights alone, loses track of axes of length 1, and lacks logic. It also gives wrong numbers, with
no error, for a mean over several axes and for arithmetic on one number an image.
"""

from collections.abc import Sequence
from typing import Any

import onnx
import onnxscript.optimizer
from onnx import TensorProto
from onnx.helper import make_attribute, make_node, make_tensor
from onnx.numpy_helper import to_array

MOST_FOLDED = 2**22  # numbers in a constant that is worked out once, at export
ELEMENTWISE = {"Add", "Div", "Equal", "Greater", "Less", "Mul", "Sub", "Where"}
RESHAPING = {"Reshape", "Squeeze", "Unsqueeze"}
REDUCING = {"ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum", "ReduceLogSumExp"}


def make_portable(model: onnx.ModelProto) -> onnx.ModelProto:
    model = onnxscript.optimizer.optimize(model, input_size_limit=MOST_FOLDED, output_size_limit=MOST_FOLDED)
    writer = _Writer(model.graph)
    for node in model.graph.node:
        writer.reword(node)
    del model.graph.node[:]
    model.graph.node.extend(writer.nodes)
    onnxscript.optimizer.remove_unused_nodes(model)
    return model


def integers(name: str, values: Sequence[int]) -> onnx.NodeProto:
    return make_node("Constant", [], [name], value=make_tensor(name, TensorProto.INT64, [len(values)], values))


class _Writer:
    """Collects the `nodes` of the new graph. In `shapes`, -1 stands for a length that depends on the batch."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants = {tensor.name: tensor for tensor in graph.initializer}
        self.shapes = {
            value.name: [side.dim_value or -1 for side in value.type.tensor_type.shape.dim]
            for value in (*graph.input, *graph.value_info, *graph.output)
        }

    def reword(self, node: onnx.NodeProto) -> None:
        kind, shape = node.op_type, self.shapes.get(node.output[0], [])
        if kind == "Conv" and node.input[1] in self.constants and all(a.name != "kernel_shape" for a in node.attribute):
            node.attribute.append(make_attribute("kernel_shape", self.constants[node.input[1]].dims[2:]))
        if kind == "And":
            floats = (self._add("Cast", value, to=TensorProto.FLOAT) for value in node.input)
            self.nodes.append(make_node("Cast", [self._add("Mul", *floats)], node.output, to=TensorProto.BOOL))
        elif not shape or shape.count(-1) > 1:
            self.nodes.append(node)
        elif kind in ELEMENTWISE and shape == [-1]:
            columns = (self._reshaped(value, [-1, 1]) if self.shapes.get(value) else value for value in node.input)
            self._finish(self._add(kind, *columns), node)
        elif kind == "Gather" and len(table := self.shapes.get(node.input[0], [])) == 2 and _axis(node) == 1:
            self._finish(self._add(kind, self._reshaped(node.input[0], [*table, 1]), node.input[1], axis=1), node)
        elif kind in RESHAPING:
            self._finish(node.input[0], node)
        elif kind in REDUCING and node.input[-1] in self.constants:
            value = node.input[0]
            for axis in to_array(self.constants[node.input[-1]]).flat:
                value = self._add(kind, value, self._integers([axis]), keepdims=1)
            self._finish(value, node)
        else:
            self.nodes.append(node)

    def _finish(self, value: str, node: onnx.NodeProto) -> None:
        """Give a value the shape and the name of the node's output."""
        self.nodes.append(make_node("Reshape", [value, self._integers(self.shapes[node.output[0]])], node.output))

    def _reshaped(self, value: str, shape: Sequence[int]) -> str:
        return self._add("Reshape", value, self._integers(shape))

    def _add(self, kind: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(make_node(kind, inputs, [f"~portable{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def _integers(self, values: Sequence[int]) -> str:
        self.nodes.append(integers(f"~portable{len(self.nodes)}", values))
        return self.nodes[-1].output[0]


def _axis(node: onnx.NodeProto) -> int:
    return next((attribute.i for attribute in node.attribute if attribute.name == "axis"), 0)
