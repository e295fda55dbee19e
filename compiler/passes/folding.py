"""Removing the work that does not depend on the inputs, or that nothing needs."""

from __future__ import annotations

from onert_py.errors import ExecutionError
from onert_py.ir import Graph, Links, Node
from onert_py.ir.shapes import Tensors, Timing
from onert_py.ops.conversion import Dequantize
from onert_py.plugin import GraphTransformer, RewriteRule


class ConstantFolding(RewriteRule):
    def __init__(self, dequantizes: bool = True) -> None:
        """Weights must stay quantized until the rules that look for integer ops have seen them."""
        self._dequantizes = dequantizes

    def rewrite(self, node: Node, links: Links) -> list[Node] | None:
        if isinstance(node.op, Dequantize) and not self._dequantizes:
            return None
        if not node.op.pure or node.op.subgraphs or not all(x.is_constant for x in node.present_inputs):
            return None
        tensors = Tensors()
        try:
            tensors.propagate([node], {node: Timing.BIND})
        except ExecutionError:
            return None  # it may be in a branch that never runs; if not, binding reports it
        for operand in node.outputs:
            operand.data, operand.shape = tensors[operand].data, tensors[operand].shape
        return []


class DeadCodeElimination(GraphTransformer):
    def apply(self, graph: Graph) -> bool:
        needed = set(graph.outputs)
        alive = []
        for node in reversed(graph.nodes):
            if not node.op.pure or needed.intersection(node.outputs):
                needed.update(node.present_inputs)
                alive.append(node)
        changed = len(alive) < len(graph.nodes)
        graph.nodes = alive[::-1]
        return changed
