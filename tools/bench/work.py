"""How much each compiled layer has to do, by the definition of its operations."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from onert_py.exec.observers import Observer, Values
from onert_py.ir import Node, Operand, Shape, Tensor
from onert_py.ops.attention import Attention
from onert_py.ops.convolution import Conv, FullyConnected, TransposeConv
from onert_py.ops.fused import Fused, members_of
from onert_py.ops.lstm import LSTM, BasicLSTMCell, LSTMInputs
from onert_py.ops.matmul import BatchMatMul, Einsum
from onert_py.ops.recurrent import Recurrent
from onert_py.ops.svdf import SVDF


@dataclass
class Work:
    """The counts are sums over the passes of a loop."""

    name: str
    inputs: list[Shape]
    """Without the weights."""
    outputs: list[Shape]
    multiply_adds: Counter[str] = field(default_factory=Counter)
    """By the type that is multiplied: float32, int8 or int16."""
    bytes: int = 0
    """Of its inputs, weights and outputs."""


class WorkObserver(Observer):
    def __init__(self) -> None:
        self.work: dict[Node, Work] = {}
        self._inputs: dict[Node, dict[Operand, Tensor]] = {}

    def node_begin(self, node: Node, values: Values) -> None:
        steering = {node.optional_input(at) for at in node.op.shape_inputs}
        self._inputs[node] = {x: _tensor(x, values, x in steering) for x in node.present_inputs}

    def node_end(self, node: Node, values: Values) -> None:
        ends = self._inputs.pop(node) | {x: _tensor(x, values) for x in node.outputs}
        tensors: Mapping[Operand, Tensor] = ends
        members = members_of(node)
        if isinstance(node.op, Fused):
            tensors = node.op.tensors([ends[x] for x in node.present_inputs])
        counts = {member: multiply_adds(member, tensors) for member in members}
        if node not in self.work:
            by_weight = sorted(members, key=counts.__getitem__)[::-1]
            inputs = [ends[x].shape for x in node.present_inputs if not x.is_constant]
            self.work[node] = Work(_name([*by_weight, node]), inputs, [ends[x].shape for x in node.outputs])
        work = self.work[node]
        for member in filter(counts.get, members):
            work.multiply_adds[_multiplied_type(member)] += counts[member]
        weights = {x for member in members for x in member.present_inputs if x.is_constant}
        work.bytes += sum(map(_stored_bytes, (ends | {x: x.tensor for x in weights}).values()))


def _tensor(operand: Operand, values: Values, keeps_values: bool = False) -> Tensor:
    if operand.is_constant:
        return operand.tensor
    array = values(operand)
    return Tensor(operand.element, array.shape, array if keeps_values else None)


def _stored_bytes(tensor: Tensor) -> int:
    bits = tensor.element.quantization.bits if tensor.element.quantization else 0
    return tensor.size * bits // 8 if bits else tensor.nbytes


def _name(nodes: list[Node]) -> str:
    """ONNX names its operators; tflite and circle only their results. An integer op of ONNX has its last one's name."""
    names = (name for node in nodes for name in (node.name, *(out.name for out in node.outputs)))
    return next(filter(None, names), "").removesuffix("_QuantizeLinear")


def _multiplied_type(node: Node) -> str:
    x = node.input(0).element
    has_integer_weights = any(each.element.quantized for each in node.present_inputs[1:])
    if x.dtype.kind in "iu" and x.dtype.itemsize <= 2:
        return f"int{8 * x.dtype.itemsize}"
    return "int8" if has_integer_weights and getattr(node.op, "dynamic_range", None) else "float32"


def multiply_adds(node: Node, tensors: Mapping[Operand, Tensor]) -> int:
    """Of the sums of products only, as is usual. Padding and masked positions count."""
    op = node.op
    sizes = [tensors[x].size if x else 0 for x in node.inputs]
    shapes = [tensors[x].shape if x else () for x in node.inputs]
    if not sizes or not sizes[0]:
        return 0
    match op:
        case Conv() | FullyConnected():
            return tensors[node.output].size * math.prod(shapes[1][1:])
        case TransposeConv():
            return math.prod(shapes[0][:-1]) * sizes[1]
        case BatchMatMul():
            return tensors[node.output].size * shapes[0][-2 if op.transpose_a else -1]
        case Einsum() if len(shapes) == 2:
            terms, _ = op.labels(list(map(len, shapes)))
            extents = sorted(pair for term, shape in zip(terms, shapes) for pair in zip(term, shape))
            return math.prod(dict(extents).values())
        case LSTM():
            given = LSTMInputs(*sizes)
            matrices = given.weights + given.recurrent + (given.projection or 0) + (given.aux_weights or 0)
            return math.prod(shapes[0][:-1]) * matrices
        case Recurrent() | SVDF():
            return math.prod(shapes[0][:-1]) * (sizes[1] + sizes[2])
        case BasicLSTMCell():
            return math.prod(shapes[0][:-1]) * sizes[2]
        case Attention():
            return sum(sizes[1:5]) + sizes[8] + sizes[9]
    return 0
