"""The products and lookups of language models whose weights have 2, 4 or 8 bits."""

from __future__ import annotations

import numpy as np

from onert_py.errors import UnsupportedError
from onert_py.ir import FLOAT32, Array, Element, Operand
from onert_py.loaders.onnx.blocks import in_blocks, is_few_bits, unpacked
from onert_py.loaders.onnx.casts import cast
from onert_py.loaders.onnx.contrib.signature import defines, require_defaults
from onert_py.loaders.onnx.operator import Operator
from onert_py.ops.convolution import FullyConnected
from onert_py.ops.dynamic_range import DynamicRange
from onert_py.ops.gather import Gather
from onert_py.support.integers import ceil_div

_BITS = {2: 2, 4: 4, 8: 8}
_INT8_INPUTS = 4
"""The accuracy level that lets the input be quantized."""


def _block_size(operator: Operator, default: int) -> int:
    size = operator.attribute("block_size", default)
    if size < 16 or size & (size - 1):
        raise ValueError(f"its block_size must be a power of two from 16 on, not {size}")
    return size


@defines(
    "MatMulNBits",
    inputs=6,
    attributes=dict.fromkeys(("K", "N", "accuracy_level", "bits", "block_size", "weight_prepacked"), int),
)
def matmul_nbits(operator: Operator) -> Operand:
    require_defaults(operator, weight_prepacked=0)
    x, bias = operator.input(0), operator.optional_input(5)
    weights = _matrix(operator)
    is_quantized = operator.attribute("accuracy_level", 0) == _INT8_INPUTS and weights.element.quantized
    op = FullyConnected(keep_dims=True, dynamic_range=DynamicRange.BLOCKWISE if is_quantized else None)
    return operator.compute(op, [x, weights, bias and cast(operator, bias, FLOAT32)])


def _matrix(operator: Operator) -> Operand:
    """As [N, K]. It is widened to floats if its zero points are not whole, or its blocks are scattered."""
    depth, columns = operator.attribute("K"), operator.attribute("N")
    bits, block_size = operator.choice("bits", _BITS, 4), _block_size(operator, 0)
    codes, scales = operator.constant(1, "weights"), operator.constant(2, "scales")
    blocks = ceil_div(depth, block_size)
    if min(depth, columns) < 1 or (8 * codes.size, scales.size) != (
        columns * blocks * block_size * bits,
        columns * blocks,
    ):
        raise ValueError("its weights and scales do not fit N, K, bits and block_size")
    values = unpacked(codes.reshape(columns, -1), bits)[:, :depth]
    scales = scales.reshape(columns, blocks)
    zero_points = _zero_points(operator, 3, scales, bits)
    block_of = operator.constant(4, "g_idx").ravel()[:depth] if operator.optional_input(4) else None
    if block_of is None and np.isin(zero_points, range(1 << bits)).all():
        return in_blocks(values, scales, zero_points, 1, block_size)
    block_of = np.arange(depth) // block_size if block_of is None else block_of
    if block_of.size != depth or not 0 <= block_of.min() <= block_of.max() < blocks:
        raise ValueError(f"g_idx must give each of {depth} rows one of {blocks} blocks")
    centered = values.astype(np.float32) - np.broadcast_to(zero_points, scales.shape).astype(np.float32)[:, block_of]
    return Operand.constant(centered * scales.astype(np.float32)[:, block_of])


def _zero_points(operator: Operator, index: int, scales: Array, bits: int) -> Array | int:
    """Of unsigned values. As uint8 they are packed like those, and each row starts on a byte."""
    if not operator.optional_input(index):
        return 1 << (bits - 1)
    points, count = operator.constant(index, "zero points"), scales.shape[-1]
    shape = (*scales.shape[:-1], ceil_div(count * bits, 8)) if points.dtype == np.uint8 else scales.shape
    if points.size != np.prod(shape):
        raise ValueError(f"its zero points must have the shape {list(shape)}")
    points = points.reshape(shape)
    return unpacked(points, bits)[..., :count].astype(np.uint8) if points.dtype == np.uint8 else points


@defines(
    "GatherBlockQuantized",
    inputs=4,
    attributes=dict.fromkeys(("bits", "block_size", "gather_axis", "quantize_axis"), int),
)
def gather_block_quantized(operator: Operator) -> Operand:
    values, scales = operator.constant(0, "a table"), operator.constant(2, "scales")
    if not is_few_bits(values) or not values.ndim:
        raise UnsupportedError(f"a table of {values.dtype}")
    zero_points: Array | int
    if values.dtype == np.uint8:
        bits = operator.choice("bits", _BITS, 4)
        values = unpacked(values, bits)
        zero_points = _zero_points(operator, 3, scales, bits)
    else:
        zero_points = operator.constant(3, "zero points") if operator.optional_input(3) else 0
    table = in_blocks(values, scales, zero_points, operator.attribute("quantize_axis", 1), _block_size(operator, 128))
    op = Gather(operator.attribute("gather_axis", 0), from_end=True)
    return cast(operator, operator.compute(op, [table, operator.input(1)], FLOAT32), Element(scales.dtype))
