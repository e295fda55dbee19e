"""ONNX Runtime's attention and embedding operators, with that runtime as the oracle."""

import numpy as np
import pytest

from onert_py import ModelError, OnertError, Session, UnsupportedError
from tests.support.contrib import BACKENDS, assert_agrees, stored
from tests.support.transforming import build, normal

CONSTANTS = {
    "w": 0.5 * normal(6, 24),
    "b": normal(24),
    "narrow_b": normal(22),
    "int_w": stored("int8", 6, 24),
    "w_scale": np.float32(0.01),
    "w_scales": np.linspace(0.005, 0.02, 24),
    "w_zeros": stored("int8", 24) // 8,
    "cos": np.cos(normal(16, 2)),
    "sin": np.sin(normal(16, 2)),
    "words": normal(9, 6),
    "places": normal(8, 6),
    "kinds": normal(2, 6),
    "gain": normal(6),
    "shift": normal(7)[:6],
    **{f"int_{name}": stored("uint8", rows, 6) for name, rows in [("words", 9), ("places", 8), ("kinds", 2)]},
    "int_gain": stored("uint8", 6),
    "int_shift": stored("uint8", 7)[:6],
    **{f"s{at}": np.float32(0.01 * at + 0.01) for at in range(5)},
    **{f"z{at}": np.uint8(50 + 5 * at) for at in range(5)},
}
INPUTS = {
    "x": "float[N,S,6]",
    "q": "float[N,S,8]",
    "k": "float[N,L,8]",
    "v": "float[N,L,8]",
    "narrow_v": "float[N,L,6]",
    "by_head": "float[N,2,S,4]",
    "wide_heads": "float[N,2,S,6]",
    "past": "float[2,N,2,P,4]",
    "past_k": "float[N,2,P,4]",
    "past_v": "float[N,2,P,4]",
    "ends": "int32[N]",
    "bounds": "int32[M]",
    "mask": "int32[N,T]",
    "full_mask": "int32[N,S,T]",
    "head_mask": "int32[N,1,S,T]",
    "score_bias": "float[N,2,S,T]",
    "shared_bias": "float[1,1,S,T]",
    "start": "int64[1]",
    "positions": "int64[N,S]",
    "tokens": "int32[N,S]",
    "segments": "int32[N,S]",
    "own_places": "int32[N,S]",
    "shared_places": "int32[1,S]",
}


def feed(batch, steps, past_steps, other_steps):
    """Each query has a key to look at, the first."""
    rng, total = np.random.default_rng(batch), past_steps + other_steps
    extents = {"N": batch, "S": steps, "P": past_steps, "L": other_steps, "T": total, "M": 1}
    arrays = {}
    for name, declaration in INPUTS.items():
        shape = [int(extents.get(each, each)) for each in declaration[:-1].split("[")[1].split(",")]
        limit = 2 if "mask" in name or name == "segments" else 8
        arrays[name] = rng.normal(size=shape) if "float" in declaration else rng.integers(0, limit, shape)
    arrays["mask"][..., 0] = arrays["full_mask"][..., 0] = 1
    arrays["ends"] = rng.integers(1, total + 1, batch)
    arrays["bounds"] = np.concatenate([arrays["ends"], arrays["ends"] // 2])
    return arrays


def feeds_for(call):
    has_past, is_cross = "past" in call, "MultiHead" in call
    sizes = [(3, 4, 2), (2, 1, 5), (1, 3, 0)]
    return [feed(batch, steps, past * has_past, steps + 2 * is_cross) for batch, steps, past in sizes]


def model_of(outputs, call, before=""):
    body = f"{before} {outputs} = com.microsoft.{call}"
    used = set(body.replace("(", " ").replace(")", " ").replace(",", " ").split())
    inputs = ", ".join(f"{declaration} {name}" for name, declaration in INPUTS.items() if name in used)
    return build(inputs, body, outputs.replace("scores", "float[N,2,S,T] scores"), **CONSTANTS)


@BACKENDS
@pytest.mark.parametrize(
    ("outputs", "call"),
    [
        ("y", "Attention<num_heads = 2>(x, w, b, ends)"),
        ("y", "Attention<num_heads = 4, scale = 0.3>(x, w, b, bounds)"),
        ("y", "Attention<num_heads = 2, mask_filter_value = -2.0, unidirectional = 1>(x, w, b, mask)"),
        ("y", "Attention<num_heads = 2, qkv_hidden_sizes = [10, 10, 4]>(x, w, b, full_mask, , score_bias)"),
        ("y, present", "Attention<num_heads = 2, unidirectional = 1>(x, w, b, mask, past)"),
        ("y, present", "Attention<num_heads = 2>(x, w, b, , , shared_bias)"),
        ("y", "MultiHeadAttention<num_heads = 2>(q, k, v)"),
        ("y", "MultiHeadAttention<num_heads = 2, scale = 0.7>(q, k, narrow_v, narrow_b, ends, score_bias)"),
        ("y, keys, values", "MultiHeadAttention<num_heads = 2, unidirectional = 1>(q, k, v, b, , , past_k, past_v)"),
        ("y, keys, values, scores", "MultiHeadAttention<num_heads = 2>(q, k, v, , mask, shared_bias, past_k, past_v)"),
        ("y", "RotaryEmbedding(q, positions, cos, sin)"),
        ("y", "RotaryEmbedding<interleaved = 1>(by_head, start, cos, sin)"),
        ("y", "RotaryEmbedding<num_heads = 1, rotary_embedding_dim = 4, interleaved = 1>(q, start, cos, sin)"),
        ("y", "RotaryEmbedding<num_heads = 2, rotary_embedding_dim = 4>(wide_heads, positions, cos, sin)"),
        ("y, lengths", "EmbedLayerNormalization(tokens, segments, words, places, kinds, gain, shift, mask)"),
        ("y, lengths, total", "EmbedLayerNormalization<epsilon = 0.5>(tokens, , words, places, , gain, shift)"),
        (
            "y, lengths",
            "EmbedLayerNormalization<mask_index_type = 0>(tokens, , words, places, , gain, shift, , own_places)",
        ),
        ("y, lengths", "EmbedLayerNormalization(tokens, , words, places, , gain, shift, , shared_places)"),
        (
            "y, lengths",
            "QEmbedLayerNormalization(tokens, segments, int_words, int_places, int_kinds, int_gain, int_shift, mask, "
            "s0, s1, s2, s3, s4, z0, z1, z2, z3, z4)",
        ),
    ],
)
@pytest.mark.slow
def test_transformer_operators(outputs, call, backend):
    assert_agrees(model_of(outputs, call), backend, feeds_for(call))


@BACKENDS
def test_a_query_in_the_left_padding_still_cannot_see_the_future(backend):
    arrays = {**feed(2, 4, 0, 4), "mask": [[0, 0, 1, 1], [0, 0, 0, 0]]}
    model = model_of("y", "Attention<num_heads = 2, unidirectional = 1>(x, w, b, mask)")
    assert_agrees(model, backend, [arrays], atol=2e-3)  # beside -10000, a score has few digits left


@BACKENDS
def test_keys_and_values_of_an_earlier_run_have_their_biases_already(backend):
    model = model_of("y", "MultiHeadAttention<num_heads = 2>(q, past_k, past_v, b)")
    assert_agrees(model, backend, [feed(2, 3, 5, 3), feed(1, 1, 2, 1)])


@BACKENDS
@pytest.mark.parametrize(
    ("outputs", "call"),
    [
        ("y", "QAttention<num_heads = 2>(int_x, int_w, b, scale, w_scale, ends, zero)"),
        (
            "y, present",
            "QAttention<num_heads = 2, unidirectional = 1>"
            "(int_x, int_w, b, scale, w_scales, mask, zero, w_zeros, past)",
        ),
    ],
)
def test_quantized_attention_projects_with_one_dense_layer(outputs, call, backend):
    model = model_of(outputs, call, before="int_x, scale, zero = DynamicQuantizeLinear(x)")
    assert "DynamicQuantize" not in assert_agrees(model, backend, feeds_for(call))


@pytest.mark.parametrize(
    ("error", "call", "message"),
    [
        (UnsupportedError, "Attention<num_heads = 2, do_rotary = 1>(x, w, b)", "do_rotary=1"),
        (UnsupportedError, "Attention<num_heads = 2, past_present_share_buffer = 1>(x, w, b)", "share_buffer=1"),
        (UnsupportedError, "Attention<num_heads = 2>(x, w, b, head_mask)", "a mask of 4 axes"),
        (UnsupportedError, "MultiHeadAttention<num_heads = 2>(q)", "packed into one input"),
        (UnsupportedError, "MultiHeadAttention<num_heads = 2>(q, k, v, , , , past_k, past_v, ends)", "position 8"),
        (UnsupportedError, "RotaryEmbedding<scale = 2.0>(q, start, cos, sin)", "scale=2"),
        (UnsupportedError, "RotaryEmbedding<rotary_embedding_dim = 2>(by_head, start, cos, sin)", "not half"),
        (ModelError, "Attention(x, w, b)", "num_heads is missing"),
        (ModelError, "Attention<num_heads = 0>(x, w, b)", "cannot have 0 heads"),
        (ModelError, "Attention<num_heads = 3>(x, w, b)", "8 values cannot be shared among 3 heads"),
        (ModelError, "MultiHeadAttention<num_heads = 2>(q, k, v, , , , past_k)", "both past_key and past_value"),
    ],
)
def test_what_cannot_be_followed_is_named(error, call, message):
    with pytest.raises(error, match=message):
        Session(model_of("y", call))


@BACKENDS
@pytest.mark.parametrize("tokens", [[[1, 9]], [[-1]], [[0] * 9]])
def test_a_token_or_position_outside_its_table_is_reported(tokens, backend):
    session = Session(model_of("y", "EmbedLayerNormalization(tokens, , words, places, , gain, shift)"), backend)
    with pytest.raises(OnertError, match="index"):
        session.run([np.array(tokens, np.int32)])
