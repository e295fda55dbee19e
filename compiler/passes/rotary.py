"""Rotary position embedding, as exporters spell it in slices and products, becomes one op."""

from __future__ import annotations

from onert_py.compiler.passes.building import rank_of, tensors_of
from onert_py.compiler.passes.patterns import applied, named, unary
from onert_py.compiler.passes.shapes import ShapeRule
from onert_py.ir import FLOAT32, Links, Node, Operand
from onert_py.ir.dims import Undecided, is_fixed, same
from onert_py.ir.regions import Region
from onert_py.ops.attention import RoPE
from onert_py.ops.elementwise import Binary
from onert_py.ops.movement import Concat
from onert_py.ops.slicing import Slice, Split, StridedSlice


def _joins_two_along_rows(node: Node) -> bool:
    return isinstance(node.op, Concat) and len(node.inputs) == 2 and node.op.axis in (-1, rank_of(node.output) - 1)


_SECOND = named("second")
_TURNED = applied(_joins_two_along_rows, unary("Neg", _SECOND) | _SECOND * -1, named("first"))
_ROTATION = named("x") * named("cos") + _TURNED * named("sin")


class RotaryFusion(ShapeRule):
    """x * cos + concat(-second half, first half) * sin."""

    def rewrite(self, node: Node, links: Links) -> list[Node] | None:
        if node.op != Binary("Add") or node.output.element != FLOAT32:
            return None
        for match in _ROTATION.matches(node.output, links):
            x, tables = match["x"], [match["sin"], match["cos"]]
            halves = [self._half(match[name], x, links) for name in ("first", "second")]
            if halves == [0, 1] and all(each.element == FLOAT32 for each in (x, *tables)):
                return [Node(RoPE(), [x, *tables], node.outputs)]
        return None

    def _half(self, part: Operand, x: Operand, links: Links) -> int | None:
        """Which half of each row of x the part is, if it is one in every run."""
        node, whole = links.producer.get(part), self.facts.tensor(x)
        if not node or not isinstance(node.op, Slice | StridedSlice | Split) or node.input(0) is not x or not whole:
            return None
        if not whole.rank or not is_fixed(whole.shape[-1]) or not all(x.is_constant for x in node.present_inputs[1:]):
            return None
        half, dense = whole.shape[-1] / 2, Region.whole(x, whole.shape)
        try:
            region = node.op.source_of(node.outputs.index(part), dense, *tensors_of(node.inputs[1:]))
        except (Undecided, ValueError, IndexError):
            return None
        is_half = len(region.shape) == whole.rank and all(map(same, region.shape, (*whole.shape[:-1], half)))
        is_in_step = all(same(n, 1) or same(a, b) for n, a, b in zip(region.shape, region.strides, dense.strides))
        return next((at for at in (0, 1) if is_half and is_in_step and same(region.start, at * half)), None)
