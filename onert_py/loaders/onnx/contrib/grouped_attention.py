"""The attention of language models, with its cache. Inside, tensors are [batch, heads, steps, depth]."""

from __future__ import annotations

import math

from onert_py.errors import UnsupportedError
from onert_py.ir import INT64, Operand
from onert_py.loaders.onnx.casts import cast
from onert_py.loaders.onnx.contrib.arithmetic import plus, times
from onert_py.loaders.onnx.contrib.signature import defines, require_defaults
from onert_py.loaders.onnx.operator import Operator, integers, scalar
from onert_py.loaders.onnx.rotary import by_head, by_step, rotated
from onert_py.loaders.onnx.shapes import counted, extent, reshaped
from onert_py.ops.attention import CacheUpdate
from onert_py.ops.matmul import BatchMatMul
from onert_py.ops.slicing import Split
from onert_py.ops.softmax import Softmax

_UNFOLLOWED = {"causal": 1, "qk_output": 0, "sliding_window_cache": 0}
_WHOLE = "do_rotary", "kv_num_heads", "local_window_size", "num_heads", "rotary_interleaved", "smooth_softmax"
_ATTRIBUTES = {**dict.fromkeys((*_WHOLE, *_UNFOLLOWED), int), "scale": float, "softcap": float}


@defines("GroupQueryAttention", inputs=12, outputs=3, attributes=_ATTRIBUTES)
def group_query_attention(operator: Operator) -> Operand:
    """Each layer spells its mask and its rotary tables alike, so the compiler keeps one of each."""
    require_defaults(operator, **_UNFOLLOWED)
    queries, keys, values = _projections(operator)
    total = reshaped(operator, cast(operator, operator.input(6), INT64), 1)
    starts, positions = _positions(operator, extent(operator, queries, 2))
    if operator.attribute("do_rotary", 0):
        given = operator.optional_input(9)
        is_interleaved = bool(operator.attribute("rotary_interleaved", 0))
        cos, sin = operator.input(7), operator.input(8)
        queries, keys = (rotated(operator, x, cos, sin, given or positions, is_interleaved) for x in (queries, keys))
    caches = [_updated(operator, operator.optional_input(at), x, starts, total) for at, x in ((3, keys), (4, values))]
    operator.outputs[1:] = caches[: len(operator.outputs) - 1]
    keys, values = (_for_each_head(operator, _leading(operator, cache, total, 2)) for cache in caches)
    scores = _scores(operator, queries, keys)
    if bias := operator.optional_input(10):
        scores = plus(operator, scores, _leading(operator, bias, total, -1))
    scores = plus(operator, scores, _mask(operator, positions, total, scores))
    return by_step(operator, operator.compute(BatchMatMul(), [_shares(operator, scores), values]))


def _projections(operator: Operator) -> list[Operand]:
    heads = operator.attribute("num_heads")
    shared = operator.attribute("kv_num_heads")
    if shared < 1 or heads % shared:
        raise ValueError(f"{heads} heads cannot share {shared} heads of keys")
    if (operator.input(0).shape or (-1,))[-1] < 0:
        raise UnsupportedError("heads whose depth is only known at run time")
    counts = heads, shared, shared
    if operator.optional_input(1):
        return [by_head(operator, operator.input(at), count) for at, count in enumerate(counts)]
    packed = by_head(operator, operator.input(0), sum(counts))
    parts = [Operand(packed.element) for _ in counts]
    operator.emit(Split(3), [packed, integers(1), integers(counts)], parts)
    return parts


def _positions(operator: Operator, steps: Operand) -> tuple[Operand, Operand]:
    """Of each sequence's first new token, and of all. A first prompt may be padded at its end."""
    last = reshaped(operator, cast(operator, operator.input(5), INT64), -1, 1)
    before = operator.apply("Sub", operator.apply("Add", last, integers(1)), steps)
    starts = operator.apply("Max", before, integers(0))
    return starts, operator.apply("Add", starts, counted(operator, steps))


def _updated(operator: Operator, past: Operand | None, rows: Operand, starts: Operand, total: Operand) -> Operand:
    if past and past.element != rows.element:
        raise UnsupportedError("a quantized cache")
    return operator.compute(CacheUpdate(), [past or _leading(operator, rows, integers([0]), 2), rows, starts, total])


def _leading(operator: Operator, x: Operand, count: Operand, axis: int) -> Operand:
    return operator.apply("Slice", x, integers([0]), count, integers([axis]))


def _for_each_head(operator: Operator, x: Operand) -> Operand:
    heads = operator.attribute("num_heads")
    shared = operator.attribute("kv_num_heads")
    if heads == shared:
        return x
    grouped = operator.apply("Unsqueeze", x, integers([2]))
    repeated = operator.apply("Expand", grouped, integers([heads // shared, 1, 1]))
    shape = operator.apply("Concat", integers([0, heads]), *(extent(operator, x, at) for at in (2, 3)), axis=0)
    return operator.apply("Reshape", repeated, shape)


def _scores(operator: Operator, queries: Operand, keys: Operand) -> Operand:
    scale = operator.attribute("scale", 0.0) or 1 / math.sqrt((queries.shape or (1,))[-1])
    products = operator.compute(BatchMatMul(transpose_b=True), [queries, keys])
    if cap := operator.attribute("softcap", 0.0):
        return times(operator, operator.apply("Tanh", times(operator, products, scale / cap)), cap)
    return times(operator, products, scale)


def _mask(operator: Operator, positions: Operand, total: Operand, like: Operand) -> Operand:
    """A query sees the keys up to its own, and of those only so many if there is a window."""
    ages = operator.apply("Sub", operator.apply("Unsqueeze", positions, integers([1, 3])), counted(operator, total))
    is_seen = operator.apply("GreaterOrEqual", ages, integers(0))
    if (window := operator.attribute("local_window_size", -1)) > 0:
        is_seen = operator.apply("And", is_seen, operator.apply("Less", ages, integers(window)))
    return operator.apply("Where", is_seen, scalar(0, like), scalar(-math.inf, like))


def _shares(operator: Operator, scores: Operand) -> Operand:
    """A sink is one more score for each head, whose share is thrown away."""
    sinks = operator.optional_input(11)
    if not sinks and operator.attribute("smooth_softmax", 0) != 1:
        return operator.compute(Softmax(), [scores])
    column = operator.apply("Concat", *(extent(operator, scores, at) for at in range(3)), integers([1]), axis=0)
    sinks = operator.apply("Expand", reshaped(operator, sinks or scalar(0, scores), -1, 1, 1), column)
    shares = operator.compute(Softmax(), [operator.apply("Concat", scores, sinks, axis=-1)])
    return _leading(operator, shares, integers([-1]), -1)
