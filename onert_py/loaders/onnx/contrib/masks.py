"""The forms in which attention is told which keys to overlook."""

from __future__ import annotations

import ml_dtypes

from onert_py.errors import UnsupportedError
from onert_py.ir import INT64, Operand
from onert_py.loaders.onnx.casts import cast
from onert_py.loaders.onnx.operator import Operator, integers, scalar
from onert_py.loaders.onnx.shapes import counted, extent

_AXES_TO_ADD = {2: [1, 2], 3: [1]}
"""By the rank of a mask of zeros and ones, which is [batch, keys] or [batch, queries, keys]."""


def penalties(operator: Operator, scores: Operand, mask: Operand | None, past_steps: Operand) -> Operand | None:
    """What to add to scores of the shape [batch, heads, queries, keys], if anything."""
    nothing, result = scalar(0, scores), None
    lowest = float(ml_dtypes.finfo(scores.element.dtype).min)  # type: ignore[no-untyped-call]
    if mask:
        penalty = scalar(max(operator.attribute("mask_filter_value", -10000.0), lowest), scores)
        result = operator.apply("Where", _is_attended(operator, mask, scores), nothing, penalty)
    if operator.choice("unidirectional", {0: False, 1: True}, 0):
        is_future = _is_future(operator, scores, past_steps)
        result = operator.apply("Where", is_future, scalar(lowest, scores), result or nothing)
    return result


def _positions(operator: Operator, x: Operand, axis: int) -> Operand:
    return counted(operator, extent(operator, x, axis))


def _is_future(operator: Operator, scores: Operand, past_steps: Operand) -> Operand:
    """As in ONNX Runtime, the last query sees every key, even where new keys outnumber the queries."""
    queries = operator.apply("Unsqueeze", _positions(operator, scores, 2), integers([1]))
    is_later = operator.apply("Greater", _positions(operator, scores, 3), operator.apply("Add", queries, past_steps))
    last = operator.apply("Sub", extent(operator, scores, 2), integers(1))
    return operator.apply("And", is_later, operator.apply("Less", queries, last))


def _is_attended(operator: Operator, mask: Operand, scores: Operand) -> Operand:
    if mask.shape is None:
        raise UnsupportedError("a mask whose rank is only known at run time")
    if len(mask.shape) == 1:
        return _is_within(operator, cast(operator, mask, INT64), scores)
    if len(mask.shape) not in _AXES_TO_ADD:
        raise UnsupportedError(f"a mask of {len(mask.shape)} axes")
    spread = operator.apply("Unsqueeze", mask, integers(_AXES_TO_ADD[len(mask.shape)]))
    return operator.apply("Greater", spread, scalar(0, mask))


def _is_within(operator: Operator, bounds: Operand, scores: Operand) -> Operand:
    """The bounds begin with the end of each sequence. If they are twice as many as those, the starts follow.

    With a dynamic batch only a run can tell which, so both are spelled out.
    """
    batch, keys = extent(operator, scores, 0), _positions(operator, scores, 3)
    twice = operator.apply("Add", batch, batch)
    shape = operator.apply("Concat", batch, integers([1, 1, 1]), axis=0)
    doubled = operator.apply("Concat", bounds, bounds, axis=0)
    ends = operator.apply("Reshape", operator.apply("Slice", bounds, integers([0]), batch), shape)
    following = operator.apply("Reshape", operator.apply("Slice", doubled, batch, twice), shape)
    has_starts = operator.apply("Equal", extent(operator, bounds, 0), twice)
    starts = operator.apply("Where", has_starts, following, integers(0))
    return operator.apply("And", operator.apply("GreaterOrEqual", keys, starts), operator.apply("Less", keys, ends))
