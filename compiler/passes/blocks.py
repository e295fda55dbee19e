"""Weights in blocks of few bits stay that small, where their reader can take them so."""

from __future__ import annotations

from onert_py.compiler.passes.building import permutation_of, rank_of, transposed
from onert_py.ir import FLOAT32, Links, Node, Operand
from onert_py.ops.conversion import Dequantize
from onert_py.ops.convolution import FullyConnected
from onert_py.ops.gather import Gather
from onert_py.ops.matmul import BatchMatMul
from onert_py.plugin import RewriteRule


class BlockWeightFusion(RewriteRule):
    """A product or a lookup reads the constant that a Dequantize would have widened."""

    def rewrite(self, node: Node, links: Links) -> list[Node] | None:
        op = node.op
        if not isinstance(op, Gather | BatchMatMul | FullyConnected) or node.output.element != FLOAT32:
            return None
        if isinstance(op, Gather):
            table = _in_blocks(node.input(0), links) if op.axis == op.batch_dims == 0 else None
            return [Node(op, [table, node.input(1)], node.outputs)] if table and _block_axis(table) else None
        weights = _in_blocks(node.input(1), links)
        if not weights or rank_of(weights) != 2 or node.input(0).element != FLOAT32:
            return None
        if isinstance(op, BatchMatMul):
            if op.transpose_a:
                return None
            weights = weights if op.transpose_b else transposed(weights, (1, 0))
            op = FullyConnected(keep_dims=True, activation=op.activation)
        return [Node(op, [node.input(0), weights, *node.inputs[2:]], node.outputs)] if _block_axis(weights) else None


def _in_blocks(operand: Operand, links: Links) -> Operand | None:
    node = links.producer.get(operand)
    if node and (permutation := permutation_of(node)):
        source = _in_blocks(node.input(0), links)
        return source and transposed(source, permutation)
    if not node or not isinstance(node.op, Dequantize) or not node.input(0).is_constant:
        return None
    quantization = node.input(0).element.quantization
    return node.input(0) if quantization and quantization.block_size else None


def _block_axis(weights: Operand) -> int:
    assert weights.element.quantization
    return weights.element.quantization.axis
