"""float16 is a way to store values. They are computed in float32, and only rounded where they must be stored."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from onert_py.ir import FLOAT32, Element, Graph, Node, Operand
from onert_py.ir.shapes import is_function
from onert_py.ops.conversion import Bitcast, Cast
from onert_py.ops.custom import Custom
from onert_py.ops.gather import Gather
from onert_py.ops.movement import Movement
from onert_py.ops.reshape import Reshaping
from onert_py.plugin import GraphTransformer

_FLOAT16 = Element.of(np.float16)


class HalfWidening(GraphTransformer):
    """A Cast to float16 still rounds, and so do the outputs of a graph. What only moves stored values stays narrow."""

    def apply(self, graph: Graph) -> bool:
        twins: dict[Operand, Operand] = {}
        unrounded: set[Operand] = set()
        nodes: list[Node] = []

        def widened(operand: Operand, reader: Node) -> Operand:
            if operand not in twins:
                twins[operand] = Operand(FLOAT32, operand.shape)
                nodes.append(replace(reader, op=Cast(), inputs=[operand], outputs=[twins[operand]]))
            return twins[operand]

        for node in graph.nodes:
            if not _is_widened(node, unrounded):
                nodes.append(node)
                continue
            inputs = [widened(x, node) if x and x.element == _FLOAT16 else x for x in node.inputs]
            halves = [out for out in node.outputs if out.element == _FLOAT16]
            twins.update((out, Operand(FLOAT32, out.shape)) for out in halves)
            unrounded.update(halves)
            nodes.append(replace(node, inputs=inputs, outputs=[twins.get(out, out) for out in node.outputs]))
            nodes += (replace(node, op=Cast(), inputs=[twins[out]], outputs=[out]) for out in halves)
        graph.nodes = nodes
        return bool(twins)


def _is_widened(node: Node, unrounded: set[Operand]) -> bool:
    op = node.op
    if not is_function(node) or isinstance(op, Bitcast | Custom):
        return False
    if isinstance(op, Cast):
        return node.input(0) in unrounded and node.output.element != _FLOAT16
    if isinstance(op, Movement | Reshaping | Gather) or not op.reads_values:
        return not unrounded.isdisjoint(node.present_inputs)
    return any(x.element == _FLOAT16 for x in (*node.present_inputs, *node.outputs))
