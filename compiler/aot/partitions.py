"""Which operators of a tflite or circle file become Bulk ops.

A package names only the file's own operators and tensors, which mean the same to every release. So an operator is
compiled whole or not at all, and a variable belongs either to the Bulk ops or to the rest.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from onert_py.compiler.passes.folding import DeadCodeElimination
from onert_py.compiler.transform import transform
from onert_py.ir import Graph, Node, Operand
from onert_py.ir.model import with_subgraphs
from onert_py.ir.shapes import Tensors
from onert_py.ir.timing import following_from_shapes
from onert_py.loaders.compiled import by_file_index, remainder
from onert_py.ops.state import VariableAccess
from onert_py.options import Options


class Partition(NamedTuple):
    graph: Graph
    operators: list[int]

    @classmethod
    def of(cls, graph: Graph) -> Partition:
        return cls(graph, sorted(_operators(graph.nodes)))


def partitions(graph: Graph, tensors: Tensors, excluded: set[int]) -> list[Partition]:
    """The runs of neighbouring operators that are not excluded. This uses the graph up."""
    as_loaded = replace(graph)
    transform([graph], [DeadCodeElimination()], Options())
    from_shapes = following_from_shapes(graph)
    nodes = [node for node in graph.nodes if node not in from_shapes]
    for operand, tensor in tensors.items():  # with fixed shapes, whatever binding computes is a constant
        operand.shape, operand.data = tensor.shape, tensor.values
    unknown = (node for node in nodes if not all(x in tensors or x.is_constant for x in _operands(node)))
    excluded = excluded | _operators(unknown)
    named = set(by_file_index(as_loaded).values())
    while True:
        found = _cut(as_loaded, nodes, excluded)
        compiled = {operator for each in found for operator in each.operators}
        ends = {operand for each in found for operand in (*each.graph.inputs, *each.graph.outputs)}
        shared = _variables(remainder(as_loaded, compiled))
        misfits = (node for node in as_loaded.nodes if _variables([node]) & shared or ends & _operands(node) - named)
        if not (more := _operators(misfits) & compiled):
            return found
        excluded |= more


def _cut(as_loaded: Graph, nodes: list[Node], excluded: set[int]) -> list[Partition]:
    groups = groupby(nodes, lambda node: bool(node.origin) and excluded.isdisjoint(node.origin))
    runs = [list(group) for is_native, group in groups if is_native]
    inputs = [_inputs(run) for run in runs]
    needed = {*as_loaded.outputs, *(operand for each in inputs for operand in each)}
    compiled = _operators(node for run in runs for node in run)
    rest = remainder(replace(as_loaded, outputs=list(needed)), compiled)
    needed.update(operand for node in rest for operand in node.present_inputs)
    found = []
    for run, taken in zip(runs, inputs):
        operators = _operators(run)
        written = (out for node in as_loaded.nodes if operators.intersection(node.origin) for out in node.outputs)
        found.append(Partition.of(Graph(taken, [out for out in written if out in needed], run)))
    return found


def _inputs(run: list[Node]) -> list[Operand]:
    written = {out for node in run for out in node.outputs}
    return list(dict.fromkeys(x for node in run for x in node.present_inputs if x not in written and not x.is_constant))


def _operands(node: Node) -> set[Operand]:
    return {*node.present_inputs, *node.outputs}


def _operators(nodes: Iterable[Node]) -> set[int]:
    return {operator for node in nodes for operator in node.origin}


def _variables(nodes: list[Node]) -> set[str]:
    """Those that the nodes, or the graphs that they call, reach."""
    reached = (node for graph in with_subgraphs([Graph(nodes=nodes)]) for node in graph.nodes)
    return {node.op.variable for node in reached if isinstance(node.op, VariableAccess)}
