"""Rotary position embedding, from tables that have one entry for each pair of values."""

from __future__ import annotations

from onert_py.errors import UnsupportedError
from onert_py.ir import Operand
from onert_py.loaders.onnx.layout import transposed
from onert_py.loaders.onnx.operator import Operator, converts, integers
from onert_py.loaders.onnx.shapes import extent
from onert_py.ops.attention import RoPE
from onert_py.ops.gather import Gather

SWAP_HEADS_AND_STEPS = 0, 2, 1, 3


def by_head(operator: Operator, x: Operand, heads: int) -> Operand:
    """From [batch, steps, heads * depth] to [batch, heads, steps, depth]."""
    if heads < 1:
        raise ValueError(f"it cannot have {heads} heads")
    if x.shape and x.shape[-1] > 0 and x.shape[-1] % heads:
        raise ValueError(f"{x.shape[-1]} values cannot be shared among {heads} heads")
    depth = operator.apply("Div", extent(operator, x, -1), integers(heads))
    shape = operator.apply("Concat", integers([0, 0, heads]), depth, axis=0)
    return transposed(operator, operator.apply("Reshape", x, shape), SWAP_HEADS_AND_STEPS)


def by_step(operator: Operator, x: Operand) -> Operand:
    """The inverse of by_head()."""
    width = operator.apply("Mul", extent(operator, x, 1), extent(operator, x, -1))
    shape = operator.apply("Concat", integers([0, 0]), width, axis=0)
    return operator.apply("Reshape", transposed(operator, x, SWAP_HEADS_AND_STEPS), shape)


def rotated(
    operator: Operator, x: Operand, cos: Operand, sin: Operand, positions: Operand | None, interleaved: bool
) -> Operand:
    """x is by head. The positions, [batch, steps], pick rows of the tables. Values past the tables' width stay."""
    pairs, depth = ((each.shape or (-1,))[-1] for each in (cos, x))
    if min(pairs, depth) < 0:
        raise UnsupportedError("tables or heads whose width is only known at run time")

    def for_each_value(table: Operand) -> Operand:
        rows = operator.compute(Gather(), [table, positions]) if positions else table
        if interleaved:
            doubled = operator.apply("Gather", rows, integers([at // 2 for at in range(2 * pairs)]), axis=-1)
        else:
            doubled = operator.apply("Concat", rows, rows, axis=-1)
        return operator.apply("Unsqueeze", doubled, integers([1]))

    op, tables = RoPE(interleaved), [for_each_value(sin), for_each_value(cos)]
    if 2 * pairs >= depth:
        return operator.compute(op, [x, *tables])
    turning, rest = (_columns(operator, x, *ends) for ends in ((0, 2 * pairs), (2 * pairs, depth)))
    return operator.apply("Concat", operator.compute(op, [turning, *tables]), rest, axis=-1)


def _columns(operator: Operator, x: Operand, start: int, stop: int) -> Operand:
    return operator.apply("Slice", x, integers([start]), integers([stop]), integers([-1]))


@converts("RotaryEmbedding")
def rotary_embedding(operator: Operator) -> Operand | None:
    if any((x.shape or (-1,))[-1] < 0 for x in (operator.input(0), operator.input(1))):
        operator.expand()
        return None
    (x, cos, sin), is_by_head = map(operator.input, range(3)), operator.rank() == 4
    if width := operator.attribute("rotary_embedding_dim", 0):
        cos, sin = (_columns(operator, table, 0, width // 2) for table in (cos, sin))
    x = x if is_by_head else by_head(operator, x, operator.attribute("num_heads"))
    result = rotated(operator, x, cos, sin, operator.optional_input(3), bool(operator.attribute("interleaved", 0)))
    return result if is_by_head else by_step(operator, result)
