"""Layers that do part of their work through other layers."""

from __future__ import annotations

from onert_py.backends.cpu.layers.convolution import FullyConnectedLayer
from onert_py.backends.cpu.machine import Machine
from onert_py.backends.cpu.runtime.plan import Call, Plan, Ref, Series, Temporary
from onert_py.ir import DYNAMIC, Array, Element, Node, Operand, Tensor
from onert_py.ir.quantization import Quantization
from onert_py.ir.shapes import Tensors
from onert_py.ops.convolution import FullyConnected


def dense_node(op: FullyConnected, x: Element, weights: Operand, bias: Operand | None, out: Element) -> Node:
    """A node that is in no graph, from a matrix to a matrix."""
    width, depth = weights.tensor.shape
    return Node(op, [Operand(x, (DYNAMIC, depth)), weights, bias], [Operand(out, (DYNAMIC, width))])


def rescaling_node(
    op: FullyConnected, x: Element, weights: Operand, bias: Operand | None, out: Element, factors: Array
) -> Node:
    """Like `dense_node`, but the integer sums are multiplied by these float32 factors, whatever the scales are."""
    assert weights.element.quantization
    scaled = Element(weights.element.dtype, Quantization.of(factors, weights.element.quantization.zero_points))
    x, out = (Element.of(each.dtype, 1, each.zero_point) for each in (x, out))
    return dense_node(op, x, Operand.constant(weights.tensor.data, scaled), bias, out)


class Dense:
    """A fully connected layer, on any places of its owner's plan."""

    def __init__(self, node: Node, machine: Machine, expected_rows: int) -> None:
        self._node = node
        self.element = node.output.element
        self.width = node.input(1).tensor.shape[0]
        self._layer = FullyConnectedLayer(node, machine, Tensors())
        self._layer.pack(self._tensors(expected_rows))

    def planned(self, rows: int, outer: Plan) -> Nested:
        return Nested(self._layer.plan(self._tensors(rows)), self._node, outer)

    def _tensors(self, rows: int) -> Tensors:
        x, out = self._node.input(0), self._node.output
        depth = self._node.input(1).tensor.shape[1]
        return Tensors({x: Tensor(x.element, (rows, depth)), out: Tensor(out.element, (rows, self.width))})


class Nested:
    """The plan of a node with one input, which can join another plan any number of times."""

    def __init__(self, plan: Plan, node: Node, outer: Plan) -> None:
        self._phases, self._outer = plan.phases, outer
        self._bases = node.input(0), node.output, Temporary.SHARED
        self._shared = outer.reserve(plan.sizes[Temporary.SHARED], Temporary.SHARED)
        outer.sizes[Temporary.SCRATCH] = max(outer.sizes[Temporary.SCRATCH], plan.sizes[Temporary.SCRATCH])

    def add(self, source: Ref, output: Ref) -> None:
        places: dict[object, Ref] = dict(zip(self._bases, (source, output, self._shared)))

        def moved(call: Call) -> Call:
            arguments = [
                places[x.base].at(x.offset, x.step) if isinstance(x, Ref) and x.base in places else x
                for x in call.arguments
            ]
            return Call(call.kernel, arguments)

        for tasks in self._phases:
            self._outer.add_series([[Series(list(map(moved, x.calls)), x.rounds) for x in task] for task in tasks])
