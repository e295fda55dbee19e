"""Layers that do part of their work through other layers."""

from __future__ import annotations

from onert_py.backends.cpu.layers.convolution import FullyConnectedLayer
from onert_py.backends.cpu.machine import Machine
from onert_py.backends.cpu.runtime.plan import Plan, Ref, Task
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


class Dense(FullyConnectedLayer):
    """A fully connected layer, on any places of its owner's plan."""

    def __init__(self, node: Node, machine: Machine, expected_rows: int) -> None:
        super().__init__(node, machine, Tensors())
        self.element = node.output.element
        self.width = node.input(1).tensor.shape[0]
        self.pack(self._tensors(expected_rows))

    def calls(self, rows: int, source: Ref, output: Ref, plan: Plan) -> Task:
        """Its temporary memory is the plan's, after what that has so far."""
        own = Plan(sizes=dict(plan.sizes))
        self.add_to(own, self._tensors(rows), source, output)
        plan.sizes = own.sizes
        return own.calls

    def _tensors(self, rows: int) -> Tensors:
        x, out = self.node.input(0), self.node.output
        depth = self.node.input(1).tensor.shape[1]
        return Tensors({x: Tensor(x.element, (rows, depth)), out: Tensor(out.element, (rows, self.width))})
