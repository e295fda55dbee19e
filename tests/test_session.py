import gc
import re
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import onert_py
from onert_py import InputError, ModelError, OptionError, Session, UnsupportedError
from tests.support.cases import assert_same
from tests.support.graphs import apply, chain, execution_of, floats, ops_of
from tests.support.models import ModelBuilder, T, const
from tests.support.oracles import litert

X = np.arange(6, dtype=np.float32).reshape(2, 3)
on_each_backend = pytest.mark.parametrize("backend", ["reference", "cpu"])


def difference():
    builder = ModelBuilder()
    return builder.build(apply(builder, "SUB", builder.input((2,), name="a"), builder.input((2,), name="b")))


def dense(rng, dynamic=(0,)):
    builder = ModelBuilder()
    x = builder.input((1, 5), name="x", dynamic=dynamic)
    weights = const(rng.standard_normal((3, 5)), np.float32)
    y = builder.add("FULLY_CONNECTED", [x, weights, None], T((1, 3), dynamic=dynamic), "FullyConnectedOptions")
    return builder.build(apply(builder, "TANH", y))


def quantized_image():
    builder = ModelBuilder()
    x = builder.input((1, 2, 4, 3), np.int8, 0.5, -3, name="image")
    fields = {"stride_w": 2, "stride_h": 2, "filter_width": 2, "filter_height": 2}
    return builder.build(
        builder.add("MAX_POOL_2D", [x], T((1, 1, 2, 3), np.int8, 0.5, -3, name="pooled"), "Pool2DOptions", **fields)
    )


def test_inputs_go_by_position_or_by_name():
    session = Session(difference())
    assert [(info.name, info.shape, info.dtype) for info in session.inputs] == [(n, (2,), np.float32) for n in "ab"]
    assert session.run([floats(5, 7), floats(1, 2)])[0].tolist() == [4, 5]
    assert session.run({"b": floats(1, 2), "a": floats(5, 7)})[0].tolist() == [4, 5]


def test_lists_and_arrays_of_the_same_kind_are_converted():
    (result,) = Session(difference()).run([[5, 7], np.array([1.5, 2], np.float64)])
    assert (result.dtype, result.tolist()) == (np.float32, [3.5, 5])
    assert Session(chain("NEG", shape=(), dtype=np.int32)).run([np.int64(7)])[0] == -7


@on_each_backend
@pytest.mark.parametrize(
    "x",
    [np.asfortranarray(X), X[::-1, ::-1], np.broadcast_to(X[0], (2, 3)), X.astype(">f4"), X.repeat(2, 1)[:, ::2]],
    ids=["fortran", "reversed", "read-only broadcast", "big-endian", "strided"],
)
def test_any_strides_work_and_inputs_are_never_written(backend, x):
    before = x.copy()
    np.testing.assert_array_equal(Session(chain("NEG"), backend).run([x])[0], -before)
    np.testing.assert_array_equal(x, before)


@on_each_backend
@pytest.mark.parametrize("has_dynamic_node", [False, True])
def test_outputs_that_are_inputs_constants_or_repeated_are_all_fresh(backend, has_dynamic_node):
    builder = ModelBuilder()
    x, shape = builder.input((2, 3)), builder.input((1,), np.int32)
    y = apply(builder, "NEG", x)
    flat = builder.add("RESHAPE", [x, shape if has_dynamic_node else const([6])], T((6,)))
    session = Session(builder.build(x, const([1.0, 2.0]), y, y, flat), backend)
    first = session.run([X, [6]])
    arrays = [X, *first, *session.run([X + 1, [6]])]
    assert not any(np.shares_memory(a, b) for at, a in enumerate(arrays) for b in arrays[:at])
    assert_same(first, [X, floats(1, 2), -X, -X, X.ravel()])
    first[1][...] = 0
    assert session.run([X, [6]])[1].tolist() == [1, 2]


@on_each_backend
def test_batches_of_1_4_0_and_1(backend):
    rng = np.random.default_rng(0)
    model = dense(rng)
    session, oracle = Session(model, backend), litert(model)
    assert session.inputs[0].shape == (-1, 5)
    for batch in (1, 4, 1, *range(2, 24), 4):
        inputs = [rng.standard_normal((batch, 5), np.float32)]
        assert_same(session.run(inputs), oracle(inputs))
    assert session.run([np.zeros((0, 5), np.float32)])[0].shape == (0, 3)


@on_each_backend
def test_threads_can_share_a_session(backend):
    session = Session(chain("NEG", "ABS"), backend)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda n: session.run([X + n])[0], range(200)))
    np.testing.assert_array_equal(results, [X + n for n in range(200)])


@on_each_backend
def test_dropping_a_session_frees_its_arenas_without_the_cycle_collector(backend):
    session = Session(chain("NEG"), backend)
    session.profile([X])
    executions = [weakref.ref(execution_of(session)), weakref.ref(execution_of(session)._observed)]
    gc.disable()
    try:
        del session
        assert [execution() for execution in executions] == [None, None]
    finally:
        gc.enable()


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([floats(1, 2)], "got 1 inputs, but the model takes 2: 'a' (float32 [2])"),
        (floats(1, 2), "write run([x])"),
        (None, "not NoneType"),
        ({"a": [1, 2], "c": [1, 2]}, "no input 'c'; it still needs 'b'"),
        ({"a": [1, 2]}, "no value was given for the input 'b'"),
        ([floats(1, 2), floats(1, 2, 3)], "input 'b' (float32 [2]) got the shape [3]"),
        ([floats(1, 2), [[1, 2]]], "got the shape [1, 2]"),
        ([floats(1, 2), np.array([1, 2], np.uint8)], "got uint8; scale the values"),
        ([floats(1, 2), ["1", "2"]], "got <U1"),
        ([floats(1, 2), [None, None]], "got object"),
        ([floats(1, 2), [[1], [2, 3]]], "not an array"),
    ],
)
def test_bad_inputs_are_told_what_was_expected(inputs, message):
    session = Session(difference())
    with pytest.raises(InputError, match=re.escape(message)):
        session.run(inputs)
    assert session.run([[3, 3], [1, 2]])[0].tolist() == [2, 1]


@pytest.mark.parametrize(
    ("dtype", "value", "message"),
    [(np.float32, 1, "round(x / 0.5) + -3"), (np.uint8, 1, "quantize the real values"), (np.int64, 128, "do not fit")],
)
def test_a_missed_quantization_is_refused(dtype, value, message):
    with pytest.raises(InputError, match=re.escape(message)):
        Session(quantized_image()).run([np.full((1, 2, 4, 3), value, dtype)])


def test_missing_and_foreign_files(tmp_path):
    (tmp_path / "photo.tflite").write_bytes(b"\xff\xd8\xff\xe0 not a model")
    (tmp_path / "empty.tflite").touch()
    for source, message in [
        (tmp_path / "none.tflite", "No such file"),
        (tmp_path / "photo.tflite", "is not a model"),
        (tmp_path / "empty.tflite", "is not a model"),
        (tmp_path, "has no metadata/MANIFEST"),
        ("", "cannot read"),
        (None, "a path or as bytes"),
    ]:
        with pytest.raises(ModelError, match=message):
            Session(source)


def test_unsupported_operators_are_listed_together():
    with pytest.raises(UnsupportedError, match=r"FlexFoo, HASHTABLE_SIZE, MyOp; .* custom_kernels"):
        Session(chain("FlexFoo", "NEG", "HASHTABLE_SIZE", "MyOp", "FlexFoo"))


@on_each_backend
@pytest.mark.parametrize("shapes", [[(4, 5)], {"x": (4, 5)}, {0: np.array([4, 5])}])
def test_input_shapes_resize_a_static_model(backend, shapes):
    model, x = dense(np.random.default_rng(1), dynamic=()), np.ones((4, 5), np.float32)
    session = Session(model, backend, input_shapes=shapes)
    assert (session.inputs[0].shape, session.outputs[0].shape) == ((4, 5), (4, 3))
    assert_same(session.run([x]), litert(model)([x]))


def test_input_shapes_can_make_an_extent_dynamic():
    session = Session(dense(np.random.default_rng(1), dynamic=()), input_shapes=[(-1, 5)])
    assert [session.run([np.ones((batch, 5))])[0].shape for batch in (2, 7)] == [(2, 3), (7, 3)]


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({"y": (1, 5)}, "the inputs are ['x']"),
        ([(1, 5), (1, 5)], "input 1"),
        ((4, 5), "a shape for each input"),
        ([(1.5, 5)], "a shape for each input"),
        ([(-2, 5)], "negative"),
        ([(5,)], "rank"),
        ([(1, 6)], "do not fit"),
        ([(1 << 40, 5)], "past the limit"),
    ],
)
def test_bad_input_shapes(shapes, message):
    with pytest.raises((OptionError, ModelError), match=re.escape(message)):
        Session(dense(np.random.default_rng(1)), input_shapes=shapes)


@on_each_backend
def test_channels_first_and_float_inputs_and_outputs(backend):
    stored = np.random.default_rng(2).integers(-128, 128, (1, 2, 4, 3), np.int8)
    (pooled,) = litert(quantized_image())([stored])

    def real(values):
        return (values.astype(np.float32) + 3) * 0.5

    def nchw(values):
        return values.transpose(0, 3, 1, 2)

    for options, given, expected in [
        ({"channels_first": True}, nchw(stored), nchw(pooled)),
        ({"float_io": True}, real(stored) + np.float32(0.2), real(pooled)),
        ({"channels_first": True, "float_io": True}, nchw(real(stored)), nchw(real(pooled))),
        ({"channels_first": ["image"], "float_io": ["pooled"]}, nchw(stored), real(pooled)),
    ]:
        session = Session(quantized_image(), backend, **options)
        assert (session.outputs[0].shape, session.outputs[0].dtype) == (expected.shape, expected.dtype)
        assert_same(session.run([given]), [expected])
        assert ops_of(session).count("Permute") == 2


def test_a_conversion_that_cannot_apply_is_refused():
    with pytest.raises(OptionError, match="channels_first does not apply to 'a'"):
        Session(difference(), channels_first=["a"])
    with pytest.raises(OptionError, match=r"unknown tensor 'x'; it applies to \['image', 'pooled'\]"):
        Session(quantized_image(), float_io=["x"])


def test_the_package_lists_the_names_that_it_imports_late():
    assert set(onert_py.__all__) <= set(dir(onert_py))
