"""Caches that are updated where they lie."""

import numpy as np
import pytest

from onert_py import Session, ort
from onert_py.exec import HOST, exchange
from tests.backends.cpu.machines import guarded_memory
from tests.loaders.onnx.test_grouped_attention import FORMS, step
from tests.support.contrib import oracle_of
from tests.support.models import ModelBuilder, T, const
from tests.support.transforming import assert_close, build, normal

GROWING = "h = Transpose<perm=[0,2,1,3]>(x)  present = Concat<axis=2>(past, h)"
READERS = {
    "attention": "t = Transpose<perm=[0,1,3,2]>(present)  s = MatMul(h, t)  p = Softmax(s)  y = MatMul(p, present)",
    "a layer that needs it dense": "y = Tanh(present)",
    "a second reader of the past": "y = Concat<axis=2>(h, past)",
}


def growing(reader):
    return build("float[1,S,2,16] x, float[1,2,P,16] past", f"{GROWING} {READERS[reader]}", "y, present")


def stream_of(model, **options):
    return Session(model, **options).stream({"present": "past"}, {"past": np.zeros((1, 2, 0, 16), np.float32)})


@pytest.fixture
def moves(monkeypatch):
    """The room of each buffer that a cache has had to move to."""
    rooms, block = [], exchange._Block
    monkeypatch.setattr(
        exchange, "_Block", lambda size, room=None: rooms.extend([room] * bool(room)) or block(size, room)
    )
    return rooms


@pytest.mark.parametrize("reader", READERS)
def test_a_cache_grows_from_nothing_and_seldom_moves(reader, moves):
    model, past, held = growing(reader), np.zeros((1, 2, 0, 16), np.float32), []
    oracle = oracle_of(model)
    with guarded_memory():
        stream = stream_of(model, threads=2)
        for number, count in enumerate([5, 1, 1, 230, 1, 1, 1, 1, 1, 300, 1]):
            x = normal(1, count, 2, 16) + number
            y, past = oracle.run(None, {"x": x, "past": past})
            results = stream.run([x]) if number % 3 == 2 else stream.run_only([x], ["y"])
            held.append((results, [y, past][: len(results)]))
    for results, expected in held:
        assert_close(results, expected)
    assert_close(list(stream.save().values()), [past])
    assert [room[2] for room in moves] == ([240, 480, 720] if reader == "attention" else [])


def test_going_back_to_a_saved_state():
    stream, xs = stream_of(growing("attention")), normal(3, 1, 4, 2, 16)
    first = stream.run_only([xs[0]], ["y"])
    state, second = stream.save(), stream.run_only([xs[1]], ["y"])
    stream.run_only([xs[2]], [])
    stream.restore(state)
    assert_close(stream.run_only([xs[1]], ["y"]), second, atol=0)
    stream.reset()
    assert_close(stream.run_only([xs[0]], ["y"]), first, atol=0)


def slice_updater():
    builder = ModelBuilder()
    cache, row, at = builder.input((4, 8)), builder.input((1, 8)), builder.input((2,), np.int32)
    return builder.build(builder.add("DYNAMIC_UPDATE_SLICE", [cache, row, at], T((4, 8))))


def test_a_cache_of_fixed_size_never_moves(moves):
    stream, rows = Session(slice_updater()).stream({0: 0}), normal(4, 8)
    results = [stream.run([rows[at : at + 1], np.int32([at, 0])])[0] for at in range(4)]
    for at, result in enumerate(results):
        np.testing.assert_array_equal(result, rows * (np.arange(4) <= at)[:, None])
    assert len(moves) <= 1


def test_a_callers_cache_is_only_written_if_it_is_also_in_out(moves):
    session, cache, row = Session(slice_updater()), HOST.copy_of(normal(4, 8)), np.ones((1, 8), np.float32)
    [fresh] = session.run([cache, row, np.int32([2, 0])])
    np.testing.assert_array_equal(cache, normal(4, 8))
    [result] = session.default_stream.run([cache, row, np.int32([2, 0])], out=[cache])
    assert result is cache and not moves
    np.testing.assert_array_equal(cache, fresh)


def test_past_and_present_bound_to_one_value(moves):
    model = FORMS["rotary"]
    session, oracle = ort.InferenceSession(model), oracle_of(model)
    caches = [ort.OrtValue.ortvalue_from_numpy(HOST.copy_of(np.zeros((1, 2, 64, 32), np.float32))) for _ in range(2)]
    pasts = [np.zeros((1, 2, 0, 32), np.float32)] * 2
    for before, count in ((0, 11), (11, 1), (12, 1)):
        given, binding = step(model, 1, before, count), session.io_binding()
        feed = {"x": given["x"], "last": np.int32(given["last"]), "total": np.array(given["total"], np.int32)}
        y, *pasts = oracle.run(None, feed | {"past_k": pasts[0], "past_v": pasts[1]})
        for name, value in feed.items():
            binding.bind_cpu_input(name, value)
        binding.bind_output("y")
        for past, present, cache in zip(("past_k", "past_v"), ("keys", "values"), caches):
            binding.bind_ortvalue_input(past, cache)
            binding.bind_ortvalue_output(present, cache)
        session.run_with_iobinding(binding)
        filled = [cache.numpy()[:, :, : before + count] for cache in caches]
        assert_close([binding.get_outputs()[0].numpy(), *filled], [y, *pasts])
    assert not moves


def test_rows_that_come_from_the_cache_itself_are_read_first():
    builder, cache = ModelBuilder(), normal(8, 8)
    x = builder.input((8, 8))
    turned = builder.add("TRANSPOSE", [x, const([1, 0])], T((8, 8)))
    model = builder.build(builder.add("DYNAMIC_UPDATE_SLICE", [x, turned, const([0, 0])], T((8, 8))))
    np.testing.assert_array_equal(Session(model).stream({0: 0}, {0: cache}).run([])[0], cache.T)
