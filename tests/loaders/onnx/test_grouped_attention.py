import numpy as np
import pytest

from onert_py import ExecutionError, Session, UnsupportedError
from tests.support.contrib import BACKENDS, assert_agrees, oracle_of
from tests.support.transforming import assert_close, build, normal

ANGLES = np.outer(np.arange(80), 0.6 ** np.arange(16))
PAST = "float[B,2,P,32] past_k, float[B,2,P,32] past_v, int32[B] last, int32 total"


def grouped(attributes="", rest="", packed=True, pairs=16, extra_inputs=""):
    inputs = "float[B,S,320] x" if packed else "float[B,S,192] x, float[B,S,64] k, float[B,S,64] v"
    body = f"""y, keys, values = com.microsoft.GroupQueryAttention<num_heads=6, kv_num_heads=2{attributes}>
        (x, {'"", ""' if packed else "k, v"}, past_k, past_v, last, total{rest})"""
    tables = {"cos": np.cos(ANGLES[:, :pairs]), "sin": np.sin(ANGLES[:, :pairs]), "sinks": normal(6)}
    outputs = "float[B,S,192] y, float[B,2,T,32] keys, float[B,2,T,32] values"
    return build(f"{inputs}, {PAST}{extra_inputs}", body, outputs, **tables)


def step(model, batch, before, steps, capacity=None):
    past = normal(2, batch, 2, capacity or before, 32) * (np.arange(capacity or before) < before)[:, None]
    x, total = normal(batch, steps, 320), before + steps
    is_packed = "k" not in [info.name for info in oracle_of(model).get_inputs()]
    return {
        "x": x if is_packed else x[..., :192],
        "k": x[..., 192:256],
        "v": x[..., 256:],
        "past_k": past[0],
        "past_v": past[1],
        "last": [total - 1] * batch,
        "total": total,
        "bias": normal(1, 6, steps, total),
        "positions": np.arange(before, total)[None].repeat(batch, 0) + 3 * bool(before),
    }


FORMS = {
    "plain": grouped(packed=False),
    "rotary": grouped(", do_rotary=1, scale=0.3", ", cos, sin"),
    "interleaved": grouped(", do_rotary=1, rotary_interleaved=1", ", cos, sin", packed=False),
    "partly rotary": grouped(", do_rotary=1", ", cos, sin", pairs=8),
    "positions": grouped(", do_rotary=1", ", cos, sin, positions", extra_inputs=", int64[B,S] positions"),
    "window and cap": grouped(", local_window_size=5, softcap=2.0"),
    "bias": grouped("", ', "", "", "", bias', extra_inputs=", float[1,6,S,T] bias"),
    "smooth": grouped(", smooth_softmax=1"),
    "sinks": grouped("", ', "", "", "", "", sinks'),
}


@BACKENDS
@pytest.mark.parametrize("name", FORMS)
@pytest.mark.slow
def test_prompts_and_tokens_agree_with_onnx_runtime(name, backend):
    sizes = (2, 0, 19), (2, 19, 1), (1, 20, 1), (1, 9, 50), (1, 7, 1, 40)
    ops = assert_agrees(FORMS[name], backend, [step(FORMS[name], *each) for each in sizes])
    assert ("Attention" in ops) == (backend == "cpu" and name not in ("smooth", "sinks"))


@BACKENDS
def test_sequences_of_different_lengths(backend):
    model = FORMS["rotary"]
    session, feed = Session(model, backend), step(model, 2, 12, 1) | {"last": [12, 4]}
    feed = {info.name: np.asarray(feed[info.name], info.dtype) for info in session.inputs}
    (y, keys, _), (expected, expected_keys, _) = session.run(feed), oracle_of(model).run(None, feed)
    assert_close([y, keys[0], keys[1, :, :5]], [expected, expected_keys[0], expected_keys[1, :, :5]])


@BACKENDS
def test_a_length_past_the_cache_is_reported(backend):
    session, feed = Session(grouped(), backend), step(grouped(), 1, 4, 1) | {"last": [9]}
    with pytest.raises(ExecutionError, match="from row 9 do not fit a cache of 5"):
        session.run({info.name: np.asarray(feed[info.name], info.dtype) for info in session.inputs})


def test_what_is_not_followed_is_refused():
    with pytest.raises(UnsupportedError, match="sliding_window_cache=1"):
        Session(grouped(", sliding_window_cache=1"))


@BACKENDS
@pytest.mark.parametrize(
    ("shape", "attributes", "pairs"),
    [
        ((2, 5, 64), "interleaved=0", 16),
        ((2, 3, 5, 32), "interleaved=1", 16),
        ((2, 5, 64), "num_heads=2, rotary_embedding_dim=8", 4),
    ],
)
@pytest.mark.parametrize("positions", [[7], [[0, 1, 2, 3, 9], [5, 4, 3, 2, 1]]])
def test_rotary_embedding(shape, attributes, pairs, positions, backend):
    inputs = f"float{list(shape)} x, int64{list(np.shape(positions))} positions"
    body = f"y = com.microsoft.RotaryEmbedding<{attributes}>(x, positions, cos, sin)"
    model = build(inputs, body, f"float{list(shape)} y", cos=np.cos(ANGLES[:, :pairs]), sin=np.sin(ANGLES[:, :pairs]))
    assert_agrees(model, backend, [{"x": normal(*shape), "positions": positions}])
