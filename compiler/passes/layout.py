"""Settling the layout: a Transpose is put off until an op needs it, and by then most have met their inverse."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace

from onert_py.compiler.passes.building import copy_of, integers, inverse, is_uniform, permutation_of, transposed
from onert_py.compiler.passes.sinking import data_inputs, restate
from onert_py.ir import Graph, Links, Node, Operand, Shape
from onert_py.ir.facts import Facts
from onert_py.ops.elementwise import Elementwise
from onert_py.ops.gather import Gather
from onert_py.ops.movement import Transpose
from onert_py.ops.reduction import Reduce
from onert_py.ops.reshape import ExpandDims
from onert_py.ops.shape import ShapeOf
from onert_py.plugin import GraphTransformer

_SHRINKS: Shape = ()
"""Among the permutations ahead, a reduction: past it, little is left to transpose."""


class TransposeSinking(GraphTransformer):
    """One walk over the graph. Its result is only kept if it has no more Transposes than there were."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts

    def apply(self, graph: Graph) -> bool:
        before = _count_transposes(graph.nodes)
        if not before:
            return False
        self._facts.update(graph.nodes)
        walk = _Walk(graph, self._facts)
        after = _count_transposes(walk.nodes)
        # Trading one input's Transpose for another's must pay, or the next round would trade it back.
        if after < before or (after == before and walk.advanced and not walk.traded):
            graph.nodes = walk.nodes
            return True
        return False


def _count_transposes(nodes: list[Node]) -> int:
    return sum(isinstance(node.op, Transpose) for node in nodes)


@dataclass(frozen=True)
class _Deferred:
    source: Operand
    permutation: Shape
    cause: Node


class _Walk:
    def __init__(self, graph: Graph, facts: Facts) -> None:
        self.nodes: list[Node] = []
        self.advanced = self.traded = False
        self._facts = facts
        self._links = Links(graph)
        self._ahead = _permutations_ahead(graph)
        self._deferred: dict[Operand, _Deferred] = {}
        self._made: dict[tuple[Operand, Shape], Operand] = {}
        self._written: set[Operand] = set()
        for node in graph.nodes:
            if not (self._defer(node) or self._measure(node) or self._sink(node)):
                self._keep(node)
        for operand in graph.outputs:
            self._write(operand)

    def _keep(self, node: Node) -> None:
        for operand in node.present_inputs:
            self._write(operand)
        self.nodes.append(node)

    def _write(self, operand: Operand) -> None:
        if (deferred := self._deferred.get(operand)) and operand not in self._written:
            self._written.add(operand)
            self._transpose(deferred.source, deferred.permutation, operand, deferred.cause)

    def _transpose(self, source: Operand, permutation: Shape, target: Operand, cause: Node) -> None:
        if twin := self._existing(source, permutation):
            self.nodes.append(copy_of(twin, target))
        else:
            self.nodes.append(replace(cause, op=Transpose(), inputs=[source, integers(permutation)], outputs=[target]))
            self._made[source, permutation] = target

    def _existing(self, source: Operand, permutation: Shape) -> Operand | None:
        return source if permutation == tuple(range(len(permutation))) else self._made.get((source, permutation))

    def _traced(self, operand: Operand, permutation: Shape) -> tuple[Operand, Shape]:
        """The operand under this permutation, in terms of one that is written."""
        deferred = self._deferred.get(operand)
        if deferred and len(deferred.permutation) == len(permutation):
            return deferred.source, tuple(deferred.permutation[axis] for axis in permutation)
        self._write(operand)
        return operand, permutation

    def _defer(self, node: Node) -> bool:
        if permutation := permutation_of(node):
            self._put_off(node.output, *self._traced(node.input(0), permutation), node)
        return bool(permutation)

    def _put_off(self, operand: Operand, source: Operand, permutation: Shape, cause: Node) -> None:
        if self._existing(source, permutation) is source:
            self.nodes.append(copy_of(source, operand))
        else:
            self._deferred[operand] = _Deferred(source, permutation, cause)

    def _measure(self, node: Node) -> bool:
        """The shape of a transposed tensor needs no Transpose."""
        deferred = self._deferred.get(node.input(0)) if isinstance(node.op, ShapeOf) else None
        if not deferred or node.input(0) in self._written:
            return False
        shape = Operand(node.output.element, (len(deferred.permutation),))
        self.nodes.append(replace(node, inputs=[deferred.source], outputs=[shape]))
        self.nodes.append(replace(node, op=Gather(), inputs=[shape, integers(deferred.permutation)]))
        return True

    def _sink(self, node: Node) -> bool:
        data = data_inputs(node)
        waiting = [x for x in data if x in self._deferred]
        if not waiting or not all(is_uniform(x.element) for x in (*data, *node.outputs)):
            return False
        lead = max(waiting, key=lambda x: len(self._deferred[x].permutation))
        permutation = self._deferred[lead].permutation
        ranks = [self._rank(x) for x in data]
        restated = restate(node, permutation, self._facts)
        if not restated or not all(0 <= rank <= len(permutation) for rank in ranks):
            return False
        back, undo = inverse(permutation), inverse(restated.permutation)
        is_free = all(x.is_constant or not rank or self._is_at_hand(x, back) for x, rank in zip(data, ranks))
        ahead = set[Shape]().union(*(self._ahead[out] for out in node.outputs))
        if undo not in ahead and not (is_free and (_SHRINKS in ahead or self._is_cheap(node, lead))):
            return False
        self.advanced, self.traded = True, self.traded or not is_free
        inputs = [self._view(x, back, node) if rank else x for x, rank in zip(data, ranks)]
        outputs = [transposed(out, undo) for out in node.outputs]
        for argument in filter(None, restated.arguments):
            self._write(argument)
        self.nodes.append(replace(node, op=restated.op, inputs=[*inputs, *restated.arguments], outputs=outputs))
        for old, new in zip(node.outputs, outputs):
            self._put_off(old, new, restated.permutation, node)
        return True

    def _rank(self, operand: Operand) -> int:
        """-1 if unknown."""
        shape = self._deferred[operand].permutation if operand in self._deferred else self._facts.shape(operand)
        return -1 if shape is None else len(shape)

    def _is_at_hand(self, operand: Operand, permutation: Shape) -> bool:
        deferred = self._deferred.get(operand)
        return bool(deferred and deferred.permutation == inverse(permutation))

    def _is_cheap(self, node: Node, lead: Operand) -> bool:
        """With no inverse ahead, a Transpose only moves where it will not multiply."""
        readers = [reader for reader in self._links.consumers[lead] if not isinstance(reader.op, ShapeOf)]
        if lead in self._written or lead in self._links.graph_outputs or len(node.outputs) > 1:
            return False
        return len(readers) == 1 or (len(readers) == 2 and all(isinstance(x.op, Elementwise) for x in readers))

    def _view(self, operand: Operand, permutation: Shape, reader: Node) -> Operand:
        """The operand, broadcast to the rank of the permutation and transposed."""
        if operand.is_constant:
            is_scalar = operand.tensor.size == 1 and isinstance(reader.op, Elementwise)
            return operand if is_scalar else transposed(operand, permutation)
        if missing := len(permutation) - self._rank(operand):
            wider = transposed(operand, tuple(range(len(permutation))))
            self._keep(replace(reader, op=ExpandDims(), inputs=[operand, integers(range(missing))], outputs=[wider]))
            operand = wider
        source, whole = self._traced(operand, permutation)
        if existing := self._existing(source, whole):
            return existing
        view = transposed(operand, permutation)
        self._transpose(source, whole, view, reader)
        return view


def _permutations_ahead(graph: Graph) -> dict[Operand, set[Shape]]:
    """For each operand, the Transposes that a sinking one could meet."""
    ahead: dict[Operand, set[Shape]] = defaultdict(set)
    for node in reversed(graph.nodes):
        if permutation := permutation_of(node):
            ahead[node.input(0)].add(permutation)
        if isinstance(node.op, Reduce):
            ahead[node.output].add(_SHRINKS)
        for operand in data_inputs(node):
            ahead[operand].update(*(ahead[out] for out in node.outputs))
    return ahead
