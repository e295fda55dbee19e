"""Removing the work that does not depend on the inputs, or that nothing needs."""

from __future__ import annotations

from onert_py.ir import Graph, Links, Node
from onert_py.ir.graph import needed_for
from onert_py.ir.shapes import fold
from onert_py.ops.conversion import Dequantize
from onert_py.plugin import GraphTransformer, RewriteRule


class ConstantFolding(RewriteRule):
    def __init__(self, dequantizes: bool = True) -> None:
        """Weights must stay quantized until the rules that look for integer ops have seen them."""
        self._dequantizes = dequantizes

    def rewrite(self, node: Node, links: Links) -> list[Node] | None:
        if isinstance(node.op, Dequantize) and not self._dequantizes:
            return None
        return [] if fold(node) else None


class DeadCodeElimination(GraphTransformer):
    def apply(self, graph: Graph) -> bool:
        before, graph.nodes = graph.nodes, needed_for(graph.outputs, graph.nodes)
        return len(graph.nodes) < len(before)
