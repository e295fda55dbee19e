"""When each node's results become known, and so where a graph is cut into stages."""

from __future__ import annotations

import math
from enum import Enum, auto

from onert_py.ir.graph import Graph, Node, Operand
from onert_py.ir.shapes import MAX_ENTRIES, is_function, is_shape_arithmetic
from onert_py.ir.types import DYNAMIC


class Timing(Enum):
    BIND = auto()
    """It is shape arithmetic: its values are Dims of its stage, and no backend runs it."""
    RUN = auto()
    """Its shapes are Dims of its stage."""
    DYNAMIC = auto()
    """Even its shapes are only known once it has run."""


def timings(graph: Graph) -> dict[Node, Timing]:
    from_shapes, steering = following_from_shapes(graph), set[Operand]()
    decides_shapes = set()
    for node in reversed(graph.nodes):
        if (node in from_shapes or _is_short_arithmetic(node)) and not steering.isdisjoint(node.outputs):
            decides_shapes.add(node)
        steering.update(steering_inputs(node, Timing.BIND if node in decides_shapes else Timing.RUN))
    bound: set[Operand] = set()
    result = {}
    for node in graph.nodes:
        are_bound = all(x in bound or (x.is_constant and _is_short(x)) for x in node.present_inputs)
        is_arithmetic = node in from_shapes and (is_shape_arithmetic(node) or node.op.keeps_values)
        if node in decides_shapes or not node.op.reads_values or (is_arithmetic and are_bound):
            result[node] = Timing.BIND
            bound.update(node.outputs)
        elif node.op.data_dependent or not all(x in bound or _is_short(x) for x in steering_inputs(node, Timing.RUN)):
            result[node] = Timing.DYNAMIC
        else:
            result[node] = Timing.RUN
    return result


def following_from_shapes(graph: Graph) -> set[Node]:
    """The nodes that read only constants and shapes, directly or not."""
    nodes, known = set(), set[Operand]()
    for node in graph.nodes:
        if is_function(node) and (
            not node.op.reads_values or all(x.is_constant or x in known for x in node.present_inputs)
        ):
            nodes.add(node)
            known.update(node.outputs)
    return nodes


def steering_inputs(node: Node, timing: Timing) -> list[Operand]:
    """The computed inputs whose values must be at hand when the node's stage is bound."""
    read = node.inputs if timing is Timing.BIND else map(node.optional_input, node.op.shape_inputs)
    return [x for x in read if x and not x.is_constant and node.op.reads_values]


def _is_short_arithmetic(node: Node) -> bool:
    """A count is better left to a kernel. Its stage then has a class for all counts, and not one for each mask."""
    return is_shape_arithmetic(node) and not node.op.aggregates and all(map(_is_short, node.present_inputs))


def _is_short(operand: Operand) -> bool:
    is_fixed = operand.shape is not None and DYNAMIC not in operand.shape
    return is_fixed and math.prod(operand.shape or ()) <= MAX_ENTRIES and operand.element.dtype.itemsize <= 8
