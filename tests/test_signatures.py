"""Several entry points over one copy of the weights, and streams that go from one to another."""

import gc
import pickle
import tracemalloc
import weakref

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from onert_py import InputError, OnertError, OptionError, Session
from onert_py.backends.cpu.runtime.interning import Interned
from onert_py.loaders import Request, load
from tests.support.models import ModelBuilder, T, const
from tests.support.samples import accumulator, cached_dense, onnx_model

X = np.float32([1, 2, 3])
GROWING = "g (float[N] past, float[1] x) => (float[M] present) { present = Concat<axis=0>(past, x) }"


def growing():
    return Session(onnx_model(GROWING).SerializeToString())


def counters(start=5):
    """'a' and 'b' add to variables of their own, and 'peek' reads the first. Only 'a' gives that its first value."""
    model = ModelBuilder()

    def handle(graph, name):
        resource = T(dtype=np.int32, fields={"type": model.schema("TensorType").RESOURCE})
        return graph.add("VAR_HANDLE", [], resource, "VarHandleOptions", container="", shared_name=name)

    first, index = model.subgraph()
    first.add("ASSIGN_VARIABLE", [handle(first, "a"), const(np.float32([start]))], [])
    model.add("CALL_ONCE", [], [], "CallOnceOptions", init_subgraph_index=index)
    for key, graph, name in (("a", model, "a"), ("b", model.subgraph()[0], "b"), ("peek", model.subgraph()[0], "a")):
        x, variable = graph.input((1,)), handle(graph, name)
        total = graph.add("ADD", [graph.add("READ_VARIABLE", [variable], T((1,))), x], T((1,)), "AddOptions")
        if key != "peek":
            graph.add("ASSIGN_VARIABLE", [variable, total], [])
        graph.outputs = [total]
        model.signatures[key] = graph, {"x": x}, {"total": total}
    return model.build()


def count(stream, signature, step=1):
    return stream.for_signature(signature).run([[step]])[0].item()


def steps(width=32):
    rng = np.random.default_rng(1)
    for name, rows, at in (("prefill", 8, 0), ("decode", 1, 8), ("decode", 1, 9)):
        yield name, {"x": rng.random((rows, width), np.float32), "at": np.int32([at, 0])}


@pytest.mark.parametrize("key", ["past", 0])
def test_a_fed_back_input_may_start_empty(key):
    stream = growing().stream({"present": "past"}, {key: np.zeros(0, np.float32)})
    assert [stream.run([[x]])[0].tolist() for x in (1, 2)] == [[1], [1, 2]]
    stream.reset()
    assert stream.run([[3]])[0].tolist() == [3]


def test_a_first_value_is_copied():
    first = np.float32([7, 8])
    stream = growing().stream({"present": "past"}, {"past": first})
    first[:] = 0
    stream.reset()
    assert stream.run([[9]])[0].tolist() == [7, 8, 9]


@pytest.mark.parametrize(
    ("initial", "error", "message"),
    [
        ({"x": [1]}, OptionError, "not fed back"),
        ({"pest": [1]}, OptionError, "no input 'pest'"),
        ({"past": [1], 0: [1]}, OptionError, "two values"),
        (np.zeros(2), OptionError, "takes a dict"),
        ({"past": np.zeros((1, 1), np.float32)}, InputError, "got the shape"),
        ({"past": np.zeros(1, np.int8)}, InputError, "got int8"),
    ],
)
def test_a_bad_first_value_is_refused(initial, error, message):
    with pytest.raises(error, match=message):
        growing().stream({"present": "past"}, initial)


@pytest.mark.parametrize("backend", ["cpu", "reference", "mock"])
def test_prefill_and_decode_work_on_one_cache(backend, mock_devices):
    stream = Session(cached_dense(), backend, signature="decode").stream({"cache": "cache"})
    oracle, cache = Interpreter(model_content=cached_dense()), np.zeros((16, 32), np.float32)
    for name, feed in steps():
        expected = oracle.get_signature_runner(name)(cache=cache, **feed)
        cache, other = expected["cache"], stream.for_signature(name)
        for info, got in zip(other.outputs, other.run(feed), strict=True):
            np.testing.assert_allclose(got, expected[info.name], atol=1e-4)


def test_the_streams_of_one_state_save_restore_and_reset_it_alike():
    session = Session(cached_dense(), signature="decode")
    decode, fresh = (session.stream({"cache": "cache"}) for _ in range(2))
    prefill = decode.for_signature("prefill")
    assert prefill.for_signature("decode") is decode and decode.for_signature("prefill") is prefill
    (_, prompt), (_, token), _ = steps()
    prefill.run(prompt)
    fresh.restore(prefill.save())
    np.testing.assert_equal(fresh.run(token), decode.run(token))
    assert decode.save()["input 2"][:9].all()
    prefill.reset()
    assert not decode.save()["input 2"].any()


def test_a_cache_of_another_shape_is_refused():
    session = Session(cached_dense(), signature="decode", input_shapes={"cache": (20, 32)})
    with pytest.raises(OptionError, match="whose shape differs"):
        session.stream({"cache": "cache"}).for_signature("prefill")


def test_streams_share_resource_variables_and_sessions_do_not():
    session = Session(accumulator(), signature="read")
    read = session.stream()
    read.for_signature("add").run([X])
    assert read.run([[2]])[0].tolist() == [2, 4, 6]
    session.for_signature("add").run([X])
    assert session.run([[2]])[0].tolist() == [0, 0, 0]


@pytest.mark.parametrize("first", [None, "a", "b", "peek"])
def test_variables_are_initialized_once_and_after_each_reset(first):
    stream = Session(counters(), signature=first).stream()
    if first is None:
        stream.run([[10]])
    assert [count(stream, name) for name in ("a", "b", "peek")] == ([6, 1, 7] if first else [16, 1, 17])
    stream.for_signature("b").reset()
    assert [count(stream, name, 0) for name in ("a", "b", "peek")] == [5, 0, 5]


def test_a_saved_state_holds_the_variables_of_other_signatures():
    session = Session(counters(), signature="a")
    stream, other = session.stream(), session.stream()
    count(stream, "a")
    early = stream.save()
    count(stream, "b", 3)
    other.restore(stream.save())
    assert (count(other, "a"), count(other, "b")) == (7, 4)
    other.restore(early)
    assert list(early) == ["variable 0"] and (count(other, "a"), count(other, "b")) == (7, 1)


def test_a_signature_is_kept_until_it_or_the_first_is_closed():
    session = Session(accumulator(), signature="add")
    read = session.for_signature("read")
    assert session.for_signature("read") is read and read.for_signature("add") is session
    read.close()
    read = session.for_signature("read")
    assert read.run([[1]])[0].tolist() == [0, 0, 0]
    session.close()
    with pytest.raises(OnertError, match="closed"):
        read.run([[1]])
    with pytest.raises(OnertError, match="closed"):
        session.for_signature("read")


def test_signatures_are_freed_without_the_cycle_collector():
    gc.disable()
    try:
        session = Session(accumulator(), signature="add")
        stream = session.stream()
        members = list(map(weakref.ref, (session, session.for_signature("read"), stream, stream.for_signature("read"))))
        del session, stream
        assert not any(member() for member in members)
    finally:
        gc.enable()


@pytest.mark.parametrize("name", ["reed", None, ["read"]])
def test_an_unknown_signature_is_refused(name):
    session = Session(accumulator())
    for each in (session, session.stream()):
        with pytest.raises(OptionError, match="choose from add, read"):
            each.for_signature(name)


def test_a_signature_is_read_from_what_was_loaded(tmp_path):
    (path := tmp_path / "model.tflite").write_bytes(counters(5))
    session = Session(path, signature="b")
    path.write_bytes(counters(6) + b"\0")
    assert session.for_signature("a").run([[0]])[0].item() == 5
    with pytest.raises(OnertError, match="has changed"):
        pickle.dumps(session.for_signature("a"))


def test_a_signature_pickles_with_its_state_and_options():
    session = Session(counters(), "reference", signature="b", outputs=["total"]).for_signature("a")
    session.run([[1]])
    copy = pickle.loads(pickle.dumps(session))
    assert copy.run([[1]])[0].item() == 7
    assert "cpu" not in {each.backend for each in copy.placement()}


def test_a_second_signature_adds_no_copy_of_the_weights():
    width = 1024
    model = cached_dense(width)
    Session(model, signature="decode").for_signature("prefill")  # imports and compiling
    session = Session(model, signature="decode")
    tracemalloc.start()
    try:
        session.for_signature("prefill")
        gc.collect()
        assert tracemalloc.get_traced_memory()[0] < width * width  # a quarter of the weights
    finally:
        tracemalloc.stop()


def test_signatures_share_weights_that_had_to_be_unpacked():
    def weights(model):
        return model.main.nodes[0].inputs[1].data

    def four_bits(byte):
        model = ModelBuilder()
        stored = T((4, 4), np.int8, 0.5, data=np.full(8, byte, np.uint8))
        stored.fields["type"] = model.schema("TensorType").INT4
        x = model.input((1, 4))
        y = model.add("FULLY_CONNECTED", [x, stored, None], T((1, 4)))
        model.signatures = dict.fromkeys("ab", (model, {"x": x}, {"y": y}))
        return model.build(y)

    first = load(four_bits(0x11), Request("a"))
    assert np.shares_memory(weights(first), weights(first.for_signature("b")))
    held = [weights(load(four_bits(0x11 * value))) for value in range(8)]  # each file is dropped before the next
    assert [each.max() for each in held] == list(range(8))


def test_only_equal_bytes_are_interned():
    interned, zeros = Interned(), np.zeros(1 << 16, np.float32)
    other = zeros.copy()
    other[1] = -0.0
    assert interned.equal_to(zeros) is zeros and interned.equal_to(other) is other
    assert interned.equal_to(zeros.copy()) is zeros and interned.equal_to(other.copy()) is other
