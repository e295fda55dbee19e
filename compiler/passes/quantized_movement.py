"""Ops that only pick values do so on the integers, and the conversions round them meet and cancel."""

from __future__ import annotations

from onert_py.compiler.passes.building import is_activation
from onert_py.ir import Links, Node, Op, Operand
from onert_py.ops.conversion import Dequantize, Quantize
from onert_py.ops.gather import Gather
from onert_py.ops.movement import BorderPad, BroadcastTo, Concat, Tile, Transpose
from onert_py.ops.pooling import Pool
from onert_py.ops.quantized import UNBOUNDED
from onert_py.ops.reshape import Reshaping
from onert_py.ops.resize import Resample, ResizeNearest
from onert_py.ops.slicing import Reverse, Slice, Split, StridedSlice, Unpack
from onert_py.ops.space_to_depth import DepthToSpace, SpaceToDepth
from onert_py.plugin import RewriteRule

_PICKING = (
    *(Reshaping, Transpose, Slice, StridedSlice, Split, Unpack, Reverse, Tile, BroadcastTo, BorderPad),
    *(DepthToSpace, SpaceToDepth, Gather, ResizeNearest),
)


def _picks_values(op: Op) -> bool:
    """Whether each result is one of the first input's values, chosen by place or by order."""
    if isinstance(op, Resample):
        return op.mode == "nearest" and op.coordinates != "tf_crop_and_resize"
    return op.kind == "Max" and op.activation == UNBOUNDED if isinstance(op, Pool) else isinstance(op, _PICKING)


def _dequantizer(operand: Operand, links: Links) -> Node | None:
    feeder = links.producer.get(operand)
    return feeder if feeder and isinstance(feeder.op, Dequantize) and is_activation(feeder.input(0).element) else None


def _is_quantized_again(operand: Operand, links: Links) -> bool:
    """By some reader, or past further ops that pick or join values."""
    waiting, seen = [operand], set()
    while waiting:
        for reader in links.consumers[waiting.pop()]:
            if isinstance(reader.op, Quantize):
                return True
            if reader not in seen and (_picks_values(reader.op) or isinstance(reader.op, Concat)):
                seen.add(reader)
                waiting += reader.outputs
    return False


class DequantizeSinking(RewriteRule):
    def rewrite(self, node: Node, links: Links) -> list[Node] | None:
        feeder = _dequantizer(node.input(0), links) if _picks_values(node.op) else None
        if not feeder or not any(_is_quantized_again(out, links) for out in node.outputs):
            return None
        picked = [Operand(feeder.input(0).element, out.shape) for out in node.outputs]
        conversions = (Node(feeder.op, [x], [out]) for x, out in zip(picked, node.outputs))
        return [Node(node.op, [feeder.input(0), *node.inputs[1:]], picked), *conversions]


class ConcatRequantization(RewriteRule):
    """Each part is brought to the scale of the whole before they are joined."""

    def rewrite(self, node: Node, links: Links) -> list[Node] | None:
        concat = links.sole_feeder(node.input(0), node) if isinstance(node.op, Quantize) else None
        if not concat or not isinstance(concat.op, Concat) or not is_activation(node.output.element):
            return None
        if concat.output.element.quantized or not any(_dequantizer(x, links) for x in concat.present_inputs):
            return None
        parts = [Node(node.op, [x], [Operand(node.output.element, x.shape)]) for x in concat.present_inputs]
        return [*parts, Node(concat.op, [part.output for part in parts], node.outputs)]
