"""What tells a transformer its tokens and their positions."""

from __future__ import annotations

from collections.abc import Callable

from onert_py.errors import UnsupportedError
from onert_py.ir import FLOAT32, INT32, Operand
from onert_py.loaders.onnx.casts import cast
from onert_py.loaders.onnx.contrib.arithmetic import plus
from onert_py.loaders.onnx.contrib.normalization import DEFAULT_EPSILON
from onert_py.loaders.onnx.contrib.signature import defines, offer, require_defaults
from onert_py.loaders.onnx.operator import Operator, integers, scalar
from onert_py.loaders.onnx.quantized import dequantized
from onert_py.loaders.onnx.shapes import counted, extent, reshaped
from onert_py.ops.gather import Gather
from onert_py.ops.normalization import Normalize

_WORDS, _POSITIONS, _SEGMENTS, _GAIN, _OFFSET, _MASK, _POSITION_IDS = range(2, 9)
_TO_SCALE, _TO_ZERO_POINT = 6, 11
"""From a quantized input's place to those of its parameters."""
_EMBEDDING = {"epsilon": float, "mask_index_type": int}
"""The latter only says whether anything reads the second output."""
_ROTATION = {"interleaved": int, "is_packed_batching": int, "num_heads": int, "rotary_embedding_dim": int}


@defines("EmbedLayerNormalization", inputs=9, outputs=3, attributes=_EMBEDDING)
def embed(operator: Operator) -> Operand:
    return _embedded(operator, operator.optional_input(_POSITION_IDS), lambda values, _: values)


@defines("QEmbedLayerNormalization", inputs=18, outputs=2, attributes=_EMBEDDING)
def quantized_embed(operator: Operator) -> Operand:
    def real(values: Operand, at: int) -> Operand:
        return dequantized(operator, values, operator.input(at + _TO_SCALE), operator.input(at + _TO_ZERO_POINT))

    return _embedded(operator, None, real)


def _embedded(operator: Operator, positions: Operand | None, real: Callable[[Operand, int], Operand]) -> Operand:
    """`real` gives the floats for values that come from the input at some place."""

    def rows(table: int, indices: Operand) -> Operand:
        return real(operator.compute(Gather(), [operator.input(table), indices]), table)

    tokens = operator.input(0)
    positions = positions or counted(operator, extent(operator, tokens, 1))
    total = plus(operator, rows(_WORDS, tokens), rows(_POSITIONS, positions))
    if operator.optional_input(1) or operator.optional_input(_SEGMENTS):
        total = plus(operator, total, rows(_SEGMENTS, operator.input(1)))
    offer(operator, 1, lambda: _lengths(operator))
    offer(operator, 2, lambda: total)
    op = Normalize((-1,), operator.attribute("epsilon", DEFAULT_EPSILON))
    return operator.compute(op, [total, *(real(operator.input(at), at) for at in (_GAIN, _OFFSET))])


def _lengths(operator: Operator) -> Operand:
    """How many ones each row of the mask has; 0 without a mask. They are summed as floats, which every backend can."""
    mask = operator.optional_input(_MASK)
    if not mask:
        return operator.apply("Expand", cast(operator, integers(0), INT32), extent(operator, operator.input(0), 0))
    ones = cast(operator, operator.apply("Equal", mask, scalar(1, mask)), FLOAT32)
    return cast(operator, operator.apply("ReduceSum", ones, integers([1]), keepdims=0), INT32)


@defines("RotaryEmbedding", inputs=4, attributes={**_ROTATION, "scale": float})
def rotary_embedding(operator: Operator) -> Operand:
    """The input is [batch, heads, steps, depth] or [batch, steps, heads * depth]. A lone position is the first one."""
    require_defaults(operator, is_packed_batching=0, scale=1.0)
    x, positions, cos, sin = map(operator.input, range(4))
    if operator.rank(1) < 2:
        steps = reshaped(operator, counted(operator, extent(operator, x, -2)), 1, -1)
        positions = plus(operator, steps, reshaped(operator, positions))
    settings = {name: operator.attribute(name, 0) for name in ("interleaved", "num_heads", "rotary_embedding_dim")}
    width, pairs = ((each.shape or (0,))[-1] for each in (x, cos))
    if pairs > 0 and settings["rotary_embedding_dim"] not in (0, 2 * pairs):
        raise UnsupportedError("tables whose width is not half of rotary_embedding_dim")
    if operator.rank() == 3 and not settings["num_heads"]:
        if min(width, pairs) < 1:
            raise UnsupportedError("no num_heads, and widths that are only known at run time")
        settings["num_heads"] = width // (2 * pairs)
    return operator.apply("RotaryEmbedding", x, cos, sin, positions, **settings)
