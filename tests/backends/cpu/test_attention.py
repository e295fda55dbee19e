import zlib

import numpy as np
import pytest

from onert_py import Session
from tests.backends.cpu.attentions import LENGTHS, SPELLINGS
from tests.backends.cpu.machines import Setup
from tests.backends.cpu.test_kernels import TARGET_NAMES
from tests.support.contrib import oracle_of
from tests.support.depth import how_many
from tests.support.transforming import assert_close, build, normal

COPIES = {"Transpose", "BroadcastTo", "Softmax", "BatchMatMul", "Split"}


def running(session):
    return [placed.op for placed in session.placement() if placed.backend != "builtin"]


@pytest.mark.parametrize("turn", range(how_many(1, len(TARGET_NAMES))))
@pytest.mark.parametrize("name", SPELLINGS)
@pytest.mark.slow
def test_each_spelling_is_one_layer_that_agrees_with_onnx_runtime(name, turn):
    spelling, choice = SPELLINGS[name], zlib.adler32(name.encode()) + turn
    setup = Setup(TARGET_NAMES[choice % len(TARGET_NAMES)], 1 + choice % 3, reads_in_one_stream=choice % 5 < 2)
    model = spelling.model()
    session, oracle = Session(model), oracle_of(model)
    assert running(session).count("Attention") == 1 and not COPIES.intersection(running(session))
    feeds = [spelling.feed(session.inputs, 1 + at // 9, *lengths) for at, lengths in enumerate(LENGTHS)]
    for feed, outputs in zip(feeds, setup.run(model, feeds)):
        assert_close(outputs, oracle.run(None, feed))


@pytest.mark.parametrize("queries", [1, 20])
@pytest.mark.parametrize("name", ["bert", "repeated keys, safe softmax", "ONNX's own"])
@pytest.mark.parametrize("penalty", [-np.inf, np.finfo(np.float32).min, -1e4])
@pytest.mark.slow
def test_a_row_that_is_masked_whole_comes_out_as_unfused(name, penalty, queries):
    session, plain = (Session(SPELLINGS[name].model(), backend) for backend in ("cpu", "reference"))
    feed = SPELLINGS[name].feed(session.inputs, 2, queries, 30)
    feed["mask"].reshape(-1, 30)[0] = penalty
    assert_close(session.run(feed), plain.run(feed), atol=2e-3 if penalty == -1e4 else 1e-5)


@pytest.mark.parametrize("queries", [1, 20])
def test_masked_rows_of_a_cache_are_not_read(queries):
    spelling = SPELLINGS["groups folded into the rows, turned values"]
    session = Session(spelling.model())
    feed = spelling.feed(session.inputs, 1, queries, 100)
    feed["mask"][..., 90:] = -1e30
    expected = session.run(feed)
    feed["k"][:, :, 90:] = feed["v"][..., 90:] = np.nan
    assert_close(session.run(feed), expected, atol=0)


def test_the_softmax_is_still_there_for_whoever_asks():
    body = "s = MatMul(q, k)  p = Softmax(s)  y = MatMul(p, v)"
    model = build("float[2,S,8] q, float[2,8,T] k, float[2,T,8] v", body, "y, p")
    session, feed = Session(model), {"q": normal(2, 20, 8), "k": normal(2, 8, 9), "v": normal(2, 9, 8)}
    assert "Attention" in running(session)
    assert_close(session.run(feed), oracle_of(model).run(None, feed))


@pytest.mark.parametrize(
    "body",
    [
        "s = MatMul(q, k)  p = Softmax<axis=1>(s)  y = MatMul(p, v)",
        "s = MatMul(q, k)  r = Reshape(s, other)  e = Softmax(r)  p = Reshape(e, own)  y = MatMul(p, v)",
        "s = MatMul(q, k)  m = Add(s, wide)  p = Softmax(m)  y = MatMul(p, v)",
        "a = Mul(q, two)  s = MatMul(a, k)  p = Softmax(s)  y = MatMul(p, a)",
        "s = MatMul(q, k)  p = Softmax(s)  y = MatMul(p, s)",
        "a = Mul(q, two)  s = MatMul(a, k)  p = Softmax(s)  o = MatMul(p, v)  y = Add(o, q)",
        "a = Mul(q, two)  s = MatMul(a, k)  m = Add(s, a)  p = Softmax(m)  y = MatMul(p, v)",
        "t = Transpose<perm=[2,0,1]>(q)  r = Reshape(t, own)  s = MatMul(r, k)  p = Softmax(s)  y = MatMul(p, r)",
        "s = MatMul(q, k)  p = Softmax(s)  o = MatMul(p, v)  r = Reshape(o, other)  y = Transpose<perm=[0,2,1]>(r)",
    ],
)
def test_what_only_looks_like_it_stays_right(body):
    constants = {"other": [-1, 9, 4], "own": [-1, 6, 6], "wide": normal(3, 1, 6, 6), "two": 2.0}
    model = build("float[B,6,6] q, float[B,6,6] k, float[B,6,6] v", body, **constants)
    feed = dict(zip("qkv", normal(3, 5, 6, 6)))
    assert_close(Session(model).run(feed), oracle_of(model).run(None, feed))


@pytest.mark.parametrize("negation", ["Neg(second)", "Mul(second, minus)"])
@pytest.mark.parametrize(("middle", "is_rotation"), [(4, True), (3, False)])
def test_a_spelled_rotation_reads_through_the_transpose_before_it(negation, middle, is_rotation):
    body = f"""h = Transpose<perm=[0,2,1,3]>(x)  first = Slice(h, start, middle, axis)
        second = Slice(h, middle, end, axis)  n = {negation}  turned = Concat<axis=-1>(n, first)
        a = Mul(h, cos)  b = Mul(sin, turned)  y = Add(a, b)"""
    constants = {"start": [0], "middle": [middle], "end": [2**63 - 1], "axis": [3], "minus": -1.0}
    model = build("float[B,S,3,8] x, float[B,1,S,8] cos, float[S,8] sin", body, **constants)
    session, feed = Session(model, threads=2), {"x": normal(2, 5, 3, 8), "cos": normal(2, 1, 5, 8), "sin": normal(5, 8)}
    assert (running(session) == ["RoPE"]) == is_rotation
    assert_close(session.run(feed), oracle_of(model).run(None, feed))


@pytest.mark.parametrize("in_play", [1, 2, 3, 100])
def test_threads_share_a_cache_of_which_little_is_in_play(in_play):
    spelling = SPELLINGS["one head"]
    model = spelling.model()
    feed = spelling.feed(Session(model).inputs, 1, 1, 200) | {"seen": np.arange(200)[None] < in_play}
    [outputs] = Setup(TARGET_NAMES[-1], threads=3).run(model, [feed])
    assert_close(outputs, oracle_of(model).run(None, feed))
