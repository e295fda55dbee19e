"""Attention, as two products round a softmax. Inside, tensors are [batch, heads, steps, depth]."""

from __future__ import annotations

from onert_py.errors import UnsupportedError
from onert_py.ir import Operand
from onert_py.loaders.onnx.casts import cast
from onert_py.loaders.onnx.contrib.arithmetic import plus, times
from onert_py.loaders.onnx.contrib.dynamic_range import quantized_at, real_product
from onert_py.loaders.onnx.contrib.masks import penalties
from onert_py.loaders.onnx.contrib.signature import defines, offer, require_defaults
from onert_py.loaders.onnx.layout import binary
from onert_py.loaders.onnx.operator import Operator, integers
from onert_py.loaders.onnx.rotary import by_head, by_step
from onert_py.loaders.onnx.shapes import extent
from onert_py.ops.elementwise import Unary
from onert_py.ops.matmul import BatchMatMul
from onert_py.ops.slicing import Split
from onert_py.ops.softmax import Softmax

_COMMON = {"mask_filter_value": float, "num_heads": int, "scale": float, "unidirectional": int}
_GPU_ONLY = {"do_rotary": 0, "past_present_share_buffer": 0, "rotary_embedding_dim": 0}
_SELF = {**_COMMON, **dict.fromkeys(_GPU_ONLY, int)}


@defines("Attention", inputs=6, outputs=2, attributes={**_SELF, "qkv_hidden_sizes": tuple})
def attention(operator: Operator) -> Operand:
    product = operator.apply("MatMul", operator.input(0), operator.input(1))
    projected = plus(operator, product, operator.optional_input(2))
    return _self_attention(operator, projected, *map(operator.optional_input, (3, 4, 5)))


@defines("QAttention", inputs=9, outputs=2, attributes=_SELF)
def quantized_attention(operator: Operator) -> Operand:
    x, weights = quantized_at(operator, 0, 3, 6), quantized_at(operator, 1, 4, 7)
    projected = real_product(operator, x, weights, operator.optional_input(2))
    return _self_attention(operator, projected, operator.optional_input(5), operator.optional_input(8), None)


def _self_attention(
    operator: Operator, projected: Operand, mask: Operand | None, past: Operand | None, bias: Operand | None
) -> Operand:
    """`projected` has queries, keys and values side by side. `past` and the second output stack the latter two."""
    require_defaults(operator, **_GPU_ONLY)
    sizes = operator.attribute("qkv_hidden_sizes", ())
    parts = _thirds(operator, projected, integers(sizes) if sizes else None)
    queries, keys, values = (_by_head(operator, part) for part in parts)
    past_keys, past_values = (past and operator.apply("Gather", past, integers(at)) for at in (0, 1))
    keys = _after(operator, past_keys, keys)
    values = _after(operator, past_values, values)
    offer(operator, 1, lambda: _stacked(operator, keys, values))
    return _mixed(operator, _scores(operator, queries, keys, past_keys, mask, bias), values)


@defines("MultiHeadAttention", inputs=8, outputs=4, attributes=_COMMON)
def multi_head_attention(operator: Operator) -> Operand:
    if not operator.optional_input(1) or not operator.optional_input(2):
        raise UnsupportedError("queries, keys or values packed into one input")
    queries, keys, values = map(operator.input, range(3))
    mask, score_bias, past_keys, past_values = map(operator.optional_input, range(4, 8))
    if bool(past_keys) != bool(past_values):
        raise ValueError("it needs both past_key and past_value, or neither")
    biases: list[Operand | None] = [None] * 3
    if bias := operator.optional_input(3):
        width = extent(operator, queries, -1)
        biases[:] = _thirds(operator, bias, operator.apply("Concat", width, width, integers([-1]), axis=0))
    queries = _by_head(operator, plus(operator, queries, biases[0]))
    if operator.rank(1) == 3:  # or else they are the presents of an earlier run, which added their biases
        keys = _by_head(operator, plus(operator, keys, biases[1]))
        values = _by_head(operator, plus(operator, values, biases[2]))
    keys = _after(operator, past_keys, keys)
    values = _after(operator, past_values, values)
    scores = _scores(operator, queries, keys, past_keys, mask, score_bias)
    operator.outputs[1:] = [keys, values, scores][: len(operator.outputs) - 1]
    return _mixed(operator, scores, values)


def _thirds(operator: Operator, x: Operand, sizes: Operand | None) -> list[Operand]:
    """Along the last axis. They are equal unless there are sizes."""
    parts = [Operand(x.element) for _ in range(3)]
    operator.emit(Split(3), [x, integers(-1), *filter(None, [sizes])], parts)
    return parts


def _by_head(operator: Operator, x: Operand) -> Operand:
    return by_head(operator, x, operator.attribute("num_heads"))


def _after(operator: Operator, past: Operand | None, x: Operand) -> Operand:
    return operator.apply("Concat", past, x, axis=2) if past else x


def _stacked(operator: Operator, *parts: Operand) -> Operand:
    return operator.apply("Concat", *(operator.apply("Unsqueeze", x, integers([0])) for x in parts), axis=0)


def _scores(
    operator: Operator,
    queries: Operand,
    keys: Operand,
    past_keys: Operand | None,
    mask: Operand | None,
    bias: Operand | None,
) -> Operand:
    """What the softmax reads. The scale goes on the queries, which are fewer."""
    if scale := operator.attribute("scale", 0.0):
        queries = times(operator, queries, scale)
    else:
        depth = cast(operator, extent(operator, queries, -1), queries.element)
        queries = binary(operator, "Mul", queries, operator.compute(Unary("Rsqrt"), [depth]))
    products = operator.compute(BatchMatMul(transpose_b=True), [queries, keys])
    past_steps = extent(operator, past_keys, 2) if past_keys else integers(0)
    return plus(operator, plus(operator, products, bias), penalties(operator, products, mask, past_steps))


def _mixed(operator: Operator, scores: Operand, values: Operand) -> Operand:
    """As [batch, steps, heads * depth]."""
    return by_step(operator, operator.compute(BatchMatMul(), [operator.compute(Softmax(), [scores]), values]))
