"""Rewrites that follow from what is known of shapes."""

from __future__ import annotations

from onert_py.compiler.passes.building import constant_integers, copy_of, integers, permutation_of
from onert_py.ir import DYNAMIC, Graph, Links, Node, Operand, Shape
from onert_py.ir.dims import is_fixed, same
from onert_py.ir.facts import Facts
from onert_py.ir.verifier import MAX_RANK, is_too_large
from onert_py.ops.conversion import Cast
from onert_py.ops.reshape import ExpandDims, Identity, Reshape, Reshaping, Squeeze
from onert_py.ops.shape import Range
from onert_py.plugin import GraphTransformer, RewriteRule


class ShapeInference(GraphTransformer):
    """Declares the extents that follow from the inputs', so that backends can choose kernels and fuse."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts

    def apply(self, graph: Graph) -> bool:
        self._facts.update(graph.nodes)
        for operand in (out for node in graph.nodes for out in node.outputs):
            shape = self._facts.shape(operand)
            if shape is None or shape == operand.shape:
                continue
            if operand.shape and len(operand.shape) == len(shape):
                shape = tuple(declared if n == DYNAMIC else n for n, declared in zip(shape, operand.shape))
            if len(shape) <= MAX_RANK and not is_too_large(shape, operand.element.dtype.itemsize):
                operand.shape = shape
        return False  # what the graph computes is as it was


class ShapeRule(RewriteRule):
    def __init__(self, facts: Facts) -> None:
        self.facts = facts

    def apply(self, graph: Graph) -> bool:
        self.facts.update(graph.nodes)
        return super().apply(graph)


class ShapeFolding(ShapeRule):
    """Shape arithmetic becomes a constant where the extents are fixed, or where a Reshape only keeps them."""

    def rewrite(self, node: Node, links: Links) -> list[Node] | None:
        if len(node.outputs) != 1 or all(x.is_constant for x in node.present_inputs):
            return None
        values = self.facts.numbers(node.output)
        if values is not None and values.size:
            return [copy_of(Operand.constant(values), node.output)]
        if not isinstance(node.op, Reshape) or node.input(1).is_constant:
            return None
        x, entries = self.facts.tensor(node.input(0)), self.facts.entries(node.input(1))
        if entries is None or (any(same(entry, 0) for entry in entries) and not node.op.zero_copies):
            return None
        own = [*(x.shape if x else ()), *[None] * len(entries)]
        target = [0 if not is_fixed(entry) and entry is extent else entry for entry, extent in zip(entries, own)]
        if not is_fixed(*target):
            return None
        return [Node(Reshape(zero_copies=True), [node.input(0), integers(target)], node.outputs)]


class RangeToIntegerLimit(RewriteRule):
    """Exporters cast an extent to float to count up to it. Uncast, it stays in reach of shape arithmetic."""

    def rewrite(self, node: Node, links: Links) -> list[Node] | None:
        cast = links.producer.get(node.input(1)) if isinstance(node.op, Range) else None
        if not (cast and isinstance(cast.op, Cast) and cast.output.element.dtype.kind == "f"):
            return None
        start, limit, step = node.input(0), cast.input(0), node.input(2)
        is_plain = limit.element.dtype.kind == "i" and start.element == cast.output.element
        return [Node(node.op, [start, limit, step], node.outputs)] if is_plain else None


class TransposeToReshape(ShapeRule):
    """A Transpose that moves only axes of extent 1 moves no data."""

    def rewrite(self, node: Node, links: Links) -> list[Node] | None:
        permutation = permutation_of(node)
        shape = permutation and self.facts.shape(node.input(0))
        if not permutation or not shape or len(shape) != len(permutation):
            return None
        wide = [axis for axis in permutation if shape[axis] != 1]
        if wide != sorted(wide):
            return None
        squeezed = Operand(node.output.element, tuple(shape[axis] for axis in wide))
        dropped = [axis for axis, extent in enumerate(shape) if extent == 1]
        return [
            Node(Squeeze(), [node.input(0), integers(dropped)], [squeezed]),
            Node(ExpandDims(), [squeezed, integers(map(permutation.index, dropped))], node.outputs),
        ]


class ReshapeMerging(ShapeRule):
    """A run of reshapes becomes one, or none."""

    def rewrite(self, node: Node, links: Links) -> list[Node] | None:
        if not isinstance(node.op, Reshaping) or isinstance(node.op, Identity):
            return None
        x, shape = node.input(0), self.facts.shape(node.output)
        feeder = links.producer.get(x)
        if feeder and isinstance(feeder.op, Reshaping):
            source = feeder.input(0)
            undone = {type(feeder.op), type(node.op)} == {Squeeze, ExpandDims}
            axes = constant_integers(node.optional_input(1))
            if undone and axes is not None and axes == constant_integers(feeder.optional_input(1)):
                return [copy_of(source, node.output)]
            if _says_it_all(shape):
                x = source
        if shape is None or not _says_it_all(shape):
            return None
        if shape == self.facts.shape(x):
            return [copy_of(x, node.output)]
        return None if x is node.input(0) else [Node(Reshape(), [x, integers(shape)], node.outputs)]


def _says_it_all(shape: Shape | None) -> bool:
    """Whether the size of a tensor settles the rest of this shape."""
    return shape is not None and shape.count(DYNAMIC) <= 1 and 0 not in shape
