"""Removing the nodes that change nothing, or that repeat another."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

from onert_py.compiler.passes.building import constant_integers, copy_of, rank_of
from onert_py.ir import Graph, Links, Node, Operand
from onert_py.ir.dims import is_fixed
from onert_py.ir.facts import Facts
from onert_py.ops.conversion import Cast
from onert_py.ops.elementwise import Binary
from onert_py.ops.movement import BorderPad, Concat, Pad
from onert_py.ops.quantized import UNBOUNDED
from onert_py.ops.reshape import Identity
from onert_py.ops.slicing import Split
from onert_py.plugin import GraphTransformer, RewriteRule

_SMALL_CONSTANT = 64
"""Constants up to this many values are compared by value."""


class NoOpElimination(RewriteRule):
    """An op that returns its input becomes an Identity."""

    def rewrite(self, node: Node, links: Links) -> list[Node] | None:
        source = self._source(node)
        return [copy_of(source, node.output)] if source and source.element == node.output.element else None

    def _source(self, node: Node) -> Operand | None:
        op = node.op
        if isinstance(op, Cast) or (isinstance(op, Concat) and len(node.inputs) == 1 and op.axis == 0):
            return node.input(0)
        if isinstance(op, Pad | BorderPad):
            x, amounts = node.input(0), node.input(1).data
            return x if amounts is not None and amounts.shape == (rank_of(x), 2) and not amounts.any() else None
        if isinstance(op, Binary) and op.kind in ("Mul", "Div") and op.activation == UNBOUNDED:
            for x, other in (node.present_inputs, node.present_inputs[::-1])[: 1 + (op.kind == "Mul")]:
                is_one = other.data is not None and other.data.size == 1 and other.tensor.real().item() == 1
                if is_one and rank_of(other) <= rank_of(x) and not x.element.quantized:
                    return x
        return None


class IdentityElimination(GraphTransformer):
    """Readers of an Identity read its input. One that only relabels the quantization of the values stays."""

    def apply(self, graph: Graph) -> bool:
        outputs, ends = set(graph.outputs), {*graph.inputs, *graph.outputs}
        origins: dict[Operand, Operand] = {}
        substitutes: dict[Operand, Operand] = {}
        renamed: dict[Operand, Operand] = {}
        kept = []
        for node in graph.nodes:
            node.inputs = [x and substitutes.get(x, x) for x in node.inputs]
            if isinstance(node.op, Identity):
                out = node.output
                x = node.inputs[0] = origins[out] = origins.get(node.input(0), node.input(0))
                if x.element == out.element and out not in outputs:
                    substitutes[out] = x
                    continue
                if x.element == out.element and x not in ends and x not in renamed and not x.is_constant:
                    renamed[x] = out
                    continue
            kept.append(node)
        for node in kept if renamed else ():
            node.inputs = [x and renamed.get(x, x) for x in node.inputs]
            node.outputs = [renamed.get(x, x) for x in node.outputs]
        changed = len(kept) < len(graph.nodes)
        graph.nodes = kept
        return changed


class CommonSubexpressions(GraphTransformer):
    """A node that repeats an earlier one becomes an Identity of it."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts

    def _key(self, operand: Operand, reader: Node) -> Hashable:
        """Sizes that were worked out twice count as one. Shape arithmetic itself stays where it is, in its stage."""
        sizes = None if operand.is_constant else self._facts.tensor(operand)
        if sizes and sizes.holds_dims and self._facts.entries(reader.output) is None:
            return operand.element, sizes.shape, tuple(x if is_fixed(x) else (id(x),) for x in sizes.entries())
        return _value_key(operand)

    def apply(self, graph: Graph) -> bool:
        self._facts.update(graph.nodes)
        earlier: dict[Hashable, list[Node]] = defaultdict(list)
        first: dict[Operand, Operand] = {}
        nodes = []
        for node in graph.nodes:
            inputs = tuple(x and self._key(first.get(x, x), node) for x in node.inputs if node.outputs)
            alike = earlier[type(node.op), node.pin, inputs]
            twin = next((other for other in alike if _repeats(node, other)), None)
            if twin is None:
                alike.append(node)
                nodes.append(node)
                continue
            twin.origin = tuple(sorted({*twin.origin, *node.origin}))
            first.update(zip(node.outputs, twin.outputs))
            nodes += map(copy_of, twin.outputs, node.outputs)
        graph.nodes = nodes
        return bool(first)


def _value_key(operand: Operand) -> Hashable:
    if operand.data is None or operand.data.size > _SMALL_CONSTANT:
        return operand
    return operand.element, operand.data.shape, operand.data.tobytes()


def _repeats(node: Node, other: Node) -> bool:
    if not node.op.pure or isinstance(node.op, Identity) or node.op != other.op:
        return False
    return [x.element for x in node.outputs] == [x.element for x in other.outputs]


class SplitRejoining(RewriteRule):
    """A Concat that takes all the parts of a Split, in order, takes what was split."""

    def rewrite(self, node: Node, links: Links) -> list[Node] | None:
        if not isinstance(node.op, Concat):
            return None
        for at, x in enumerate(node.present_inputs):
            split = links.producer.get(x)
            if not split or not isinstance(split.op, Split) or node.inputs[at : at + split.op.count] != split.outputs:
                continue
            whole, rank, axis = split.input(0), rank_of(split.input(0)), node.op.axis
            is_whole = len(split.outputs) == split.op.count and all(
                out.element == whole.element for out in split.outputs
            )
            if is_whole and constant_integers(split.input(1)) in ((axis,), (axis - rank,), (axis + rank,)):
                return [Node(node.op, [*node.inputs[:at], whole, *node.inputs[at + split.op.count :]], node.outputs)]
        return None
