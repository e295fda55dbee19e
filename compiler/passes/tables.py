"""Several elementwise nodes that lead from one 8-bit tensor to another are a table of 256 results."""

from __future__ import annotations

import numpy as np

from onert_py.compiler.passes.building import is_activation, rank_of
from onert_py.errors import ExecutionError
from onert_py.ir import Links, Node, Operand, Tensor
from onert_py.ir.shapes import Tensors
from onert_py.ops.conversion import Lookup
from onert_py.ops.elementwise import Elementwise
from onert_py.plugin import RewriteRule

_MOST_NODES = 16


class TableFusion(RewriteRule):
    """That covers float functions between a Dequantize and a Quantize, and gates such as x * sigmoid(x)."""

    def rewrite(self, node: Node, links: Links) -> list[Node] | None:
        if not isinstance(node.op, Elementwise) or not is_activation(node.output.element):
            return None
        nodes: dict[Node, None] = {}
        sources = _sources(node, links, nodes, _MOST_NODES)
        if len(sources) != 1 or len(nodes) < 2 or not is_activation((source := sources.pop()).element):
            return None
        if any(rank_of(x) > rank_of(source) for each in nodes for x in each.present_inputs if x.is_constant):
            return None
        tensors = Tensors({source: Tensor.holding(np.arange(256).astype(source.element.dtype), source.element)})
        try:
            tensors.propagate(nodes)
        except ExecutionError:  # for some value, which may never come
            return None
        return [Node(Lookup(tensors[node.output].data.tobytes()), [source], node.outputs)]


def _sources(node: Node, links: Links, nodes: dict[Node, None], depth: int) -> set[Operand]:
    """What the node's values follow from, beside single numbers. Adds the nodes on the way, in order."""
    sources = set()
    for x in node.present_inputs:
        feeder = links.producer.get(x)
        if feeder in nodes or (x.data is not None and x.data.size == 1):
            continue
        goes_on = feeder and isinstance(feeder.op, Elementwise) and depth
        if feeder and goes_on and (not is_activation(x.element) or isinstance(feeder.op, Lookup)):
            sources |= _sources(feeder, links, nodes, depth - 1)
        else:
            sources.add(x)
    nodes[node] = None
    return sources
