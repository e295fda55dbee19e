"""Rewrites that bring convolutions and matrix products to the forms that backends are fastest at."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from onert_py.compiler.passes.building import integers, permutation_of, rank_of, transposed
from onert_py.ir import DYNAMIC, FLOAT32, Array, Links, Node, Operand
from onert_py.ops.convolution import Conv, FullyConnected, TransposeConv, Weighted
from onert_py.ops.elementwise import Binary
from onert_py.ops.matmul import BatchMatMul
from onert_py.ops.normalization import Normalize
from onert_py.ops.pooling import Pool
from onert_py.ops.quantized import UNBOUNDED
from onert_py.ops.reshape import ExpandDims, Squeeze
from onert_py.plugin import RewriteRule


class AffineFolding(RewriteRule):
    """A constant factor or term for each channel, a batch norm for one, goes into the weights and bias before it."""

    def rewrite(self, node: Node, links: Links) -> list[Node] | None:
        op = node.op
        if not isinstance(op, Binary) or op.kind not in ("Add", "Sub", "Mul", "Div"):
            return None
        x, other = sorted(node.present_inputs, key=lambda operand: operand.is_constant)
        if other.data is None or (op.kind == "Div" and other is node.input(0)):
            return None
        feeder = links.sole_feeder(x, node)
        if not feeder or not x.element == other.element == node.output.element == FLOAT32:
            return None
        channels, values = _channels(feeder), other.data.ravel()
        if not channels or values.size not in (1, channels) or other.data.shape[-1:] not in ((), values.shape):
            return None
        if rank_of(other) > max(rank_of(x), 1) or (isinstance(feeder.op, Normalize) and op.activation != UNBOUNDED):
            return None
        with np.errstate(all="ignore"):
            parameters = _folded(feeder, channels, *_factor_and_term(op.kind, values, other is node.input(0)))
        if not parameters:
            return None
        fused = replace(feeder.op, activation=op.activation) if isinstance(feeder.op, Weighted) else feeder.op
        return [Node(fused, [feeder.input(0), *parameters, *feeder.inputs[3:]], node.outputs)]


def _channels(node: Node) -> int:
    """Of an op that ends in a constant factor and term for each channel; 0 for any other."""
    parameters = [x for x in node.inputs[1:3] if x]
    if not all(x.is_constant for x in parameters) or any(x and x.element != FLOAT32 for x in node.inputs[2:3]):
        return 0
    if isinstance(node.op, Normalize):
        channels = max((node.output.shape or (0,))[-1], 0)
        return channels if all(x.shape == (channels,) for x in parameters) else 0
    if not isinstance(node.op, Conv | TransposeConv | FullyConnected) or node.op.activation != UNBOUNDED:
        return 0
    channels = (parameters[0].shape or (0,))[0]
    return channels if all(bias.tensor.size == channels for bias in parameters[1:]) else 0


def _factor_and_term(kind: str, values: Array, values_first: bool) -> tuple[Array | None, Array | None]:
    if kind in ("Mul", "Div"):
        return values if kind == "Mul" else 1 / values, None
    if kind == "Sub" and values_first:
        return np.full_like(values, -1), values
    return None, values if kind == "Add" else -values


def _folded(node: Node, channels: int, factor: Array | None, term: Array | None) -> list[Operand | None] | None:
    """The new weights and bias, unless the weights are not floats or would overflow."""
    weights, old_bias = node.optional_input(1), node.optional_input(2)
    bias = old_bias.tensor.data.ravel() if old_bias else np.zeros(channels, np.float32)
    if factor is not None:
        if weights and weights.element != FLOAT32:
            return None
        old = weights.tensor.data if weights else np.ones(channels, np.float32)
        weights = Operand.constant(old * factor.reshape(-1, *[1] * (old.ndim - 1)))
        bias = bias * factor
        if not (np.isfinite(weights.tensor.data).all() and np.isfinite(bias).all()):
            return None
    return [weights, Operand.constant(bias if term is None else bias + term)]


class MatMulToFullyConnected(RewriteRule):
    """A constant matrix on the right is a layer's weights, which backends pack once."""

    def rewrite(self, node: Node, links: Links) -> list[Node] | None:
        op = node.op
        if not isinstance(op, BatchMatMul) or op.transpose_a:
            return None
        weights = node.input(1)
        if weights.data is None or weights.data.ndim != 2 or not weights.data.size or weights.data.dtype == np.float64:
            return None
        scales = weights.element.quantization
        if scales and not scales.per_tensor and (scales.block_size or scales.axis != (0 if op.transpose_b else 1)):
            return None
        dense = FullyConnected(True, activation=op.activation, rounding=op.rounding, dynamic_range=op.dynamic_range)
        weights = weights if op.transpose_b else transposed(weights, (1, 0))
        return [Node(dense, [node.input(0), weights, *node.inputs[2:]], node.outputs)]


class MatMulTransposeFusion(RewriteRule):
    """A Transpose of the last two axes becomes an attribute of the product that reads it."""

    def rewrite(self, node: Node, links: Links) -> list[Node] | None:
        op = node.op
        if not isinstance(op, BatchMatMul) or op.dynamic_range:
            return None
        (a, flip_a), (b, flip_b) = (_unswapped(x, links) for x in node.present_inputs[:2])
        if not (flip_a or flip_b):
            return None
        fused = replace(op, transpose_a=op.transpose_a != flip_a, transpose_b=op.transpose_b != flip_b)
        return [Node(fused, [a, b, *node.inputs[2:]], node.outputs)]


def _unswapped(operand: Operand, links: Links) -> tuple[Operand, bool]:
    feeder = links.producer.get(operand)
    rank = len(permutation := permutation_of(feeder) or ())
    if feeder and permutation == (*range(rank - 2), rank - 1, rank - 2):
        return feeder.input(0), True
    return operand, False


class LineToImage(RewriteRule):
    """Convolution and pooling along one axis run as their 2-D forms, on an image of one row.

    A line whose length varies becomes a column instead: it may be long, and bands and threads cut images by rows.
    """

    def rewrite(self, node: Node, links: Links) -> list[Node] | None:
        op = node.op
        if not isinstance(op, Conv | TransposeConv | Pool) or len(op.window.strides) != 1 or node.optional_input(3):
            return None
        for x in (*node.present_inputs[:2], node.output):
            scales = x.element.quantization
            if scales and not scales.per_tensor and (scales.axis or scales.block_size):
                return None
        old, axis = op.window, 2 if (node.input(0).shape or ())[1:2] == (DYNAMIC,) else 1

        def widened(along_line: tuple[Any, ...], across: Any = 1) -> tuple[Any, ...]:
            return (across, *along_line) if axis == 1 else (*along_line, across)

        padding = old.padding if isinstance(old.padding, str) else widened(old.padding, (0, 0))
        op = replace(
            op, window=replace(old, strides=widened(old.strides), dilations=widened(old.dilations), padding=padding)
        )
        if isinstance(op, Pool):
            op = replace(op, kernel=widened(op.kernel))
        elif isinstance(op, TransposeConv) and op.output_padding:
            op = replace(op, output_padding=widened(op.output_padding, 0))
        lines, added = node.present_inputs[:2], integers([axis])
        images = [_with_axis(x, axis) for x in lines]
        result = _with_axis(node.output, axis)
        return [
            *(Node(ExpandDims(), [line, added], [image]) for line, image in zip(lines, images)),
            Node(op, [*images, *node.inputs[2:]], [result]),
            Node(Squeeze(), [result, added], node.outputs),
        ]


def _with_axis(line: Operand, axis: int) -> Operand:
    return Operand(line.element, line.shape and (*line.shape[:axis], 1, *line.shape[axis:]), line.name)
