"""Concrete shapes, and the shape arithmetic that leads to them, worked out before anything runs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from enum import Enum, auto

from onert_py.errors import ExecutionError
from onert_py.ir.graph import Graph, Node, Operand
from onert_py.ir.types import Tensor
from onert_py.ir.verifier import MAX_RANK, MAX_TENSOR_BYTES, is_too_large


class Timing(Enum):
    """When a node's results become known."""

    BIND = auto()
    """Its values follow from the input shapes, so it is evaluated once for each set of them."""
    RUN = auto()
    """Its shapes follow from the input shapes."""
    DYNAMIC = auto()
    """Even its shapes depend on values that only a run has."""


def timings(graph: Graph) -> dict[Node, Timing]:
    bound: set[Operand] = set()
    result = {}
    for node in graph.nodes:
        op = node.op
        known = [operand is None or operand.is_constant or operand in bound for operand in node.inputs]
        if op.pure and not op.subgraphs and (all(known) or not op.reads_values):
            result[node] = Timing.BIND
            bound.update(node.outputs)
        elif op.data_dependent or not all(known[index] for index in op.shape_inputs if index < len(known)):
            result[node] = Timing.DYNAMIC
        else:
            result[node] = Timing.RUN
    return result


class Tensors(dict[Operand, Tensor]):
    """What is known of each operand. Constants need no entry."""

    def __missing__(self, operand: Operand) -> Tensor:
        if not operand.is_constant:
            raise KeyError(operand)
        return operand.tensor

    def inputs_of(self, node: Node) -> list[Tensor | None]:
        return [self[operand] if operand else None for operand in node.inputs]

    def has_inputs_of(self, node: Node) -> bool:
        return all(operand.is_constant or operand in self for operand in node.present_inputs)

    def propagate(self, nodes: Iterable[Node], timing_of: Mapping[Node, Timing]) -> None:
        """Add the outputs of the nodes, as far as they can be known without a run."""
        for node in nodes:
            if timing_of[node] is Timing.DYNAMIC or not self.has_inputs_of(node):
                continue
            inputs = self.inputs_of(node)
            if not node.op.data_dependent:
                outputs = node.infer(inputs)
                require_within_limits(node, outputs)
            if timing_of[node] is Timing.BIND:
                outputs = [Tensor.holding(data, out.element) for out, data in zip(node.outputs, node.evaluate(inputs))]
            self.update(zip(node.outputs, outputs))


def require_within_limits(node: Node, outputs: list[Tensor]) -> None:
    for tensor in outputs:
        if tensor.rank > MAX_RANK or is_too_large(tensor.shape, tensor.dtype.itemsize):
            raise ExecutionError(
                f"{node}: a result of shape {list(tensor.shape)} is past the limit of "
                f"{MAX_RANK} dimensions and {MAX_TENSOR_BYTES >> 30} GiB"
            )
