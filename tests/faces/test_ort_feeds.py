"""What ONNX Runtime accepts beyond the declared inputs, and gives beyond tensors. It is the oracle."""

import pickle

import numpy as np
import onnx
import onnxruntime
import pytest

from onert_py import ModelError, OptionError, ort
from tests.support.onnx_text import parse

X = np.float32([1, 2])
SCALED = "g (float[N] x, float[M] w, float b) => (float[N] y) { p = Mul(x, w) y = Add(p, b) }"


def model_of(text, ir_version=10, **defaults):
    model = parse(text)
    model.ir_version = ir_version
    model.opset_import.add(domain="ai.onnx.ml", version=1)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.float32(x), name) for name, x in defaults.items())
    return model.SerializeToString()


def described(args):
    return [(each.name, each.type, each.shape) for each in args]


def seen(module, model, feeds, options=None):
    session = module.InferenceSession(model, options)
    yield described(session.get_inputs()), described(session.get_outputs())
    yield described(session.get_overridable_initializers())
    for feed in feeds:
        yield [comparable(result) for result in session.run(None, feed)]


def comparable(result):
    """ZipMap's rows are compared as text, so that their order and types count."""
    return repr(result) if isinstance(result, list) else (result.dtype, result.shape, result.tolist())


def assert_same_as_onnxruntime(model, *feeds):
    assert list(seen(ort, model, feeds)) == list(seen(onnxruntime, model, feeds))


def test_a_scalar_input_takes_any_array():
    model = model_of("g (float x) => (float y) { y = Neg(x) }")
    values = [X[:1], np.array(X[0]), [3], X[None, :1], X, np.float32([1, 2, 3]), X[None], [[[4]]], X[:0], X[1:]]
    right, ours = (list(seen(module, model, [{"x": x} for x in values]))[2:] for module in (onnxruntime, ort))
    assert ours == right


@pytest.mark.parametrize(
    "nodes",
    [
        "one = Constant<value_int = 1>() y = Range(one, n, one)",
        "y = Clip(x, n)",
        "p = Constant<value_ints = [1, 0]>() y = Pad(x, p, n)",
        """y = Loop<body = b (int64 i, bool c, int64[2] a) => (bool d, int64[2] z)
                          { d = Identity(c) z = Add(a, a) }>(n, "", x)""",
    ],
)
def test_one_value_serves_where_an_operator_needs_a_scalar(nodes):
    text = f"g (int64 n) => (int64[N] y) {{ x = Constant<value_ints = [1, 9]>() {nodes} }}"
    feeds = [{"n": np.int64([4])}, {"n": np.array(3)}, {"n": [5]}]
    right, ours = (list(seen(module, model_of(text), feeds))[2:] for module in (onnxruntime, ort))
    assert ours == right


def test_a_list_takes_the_type_of_the_input():
    text = "g (float[2] x, int64[2] n, bool[2] c) => (float[2] y, int64[2] m) { y = Where(c, x, x) m = Neg(n) }"
    assert_same_as_onnxruntime(model_of(text), {"x": [True, 2], "n": [1.5, True], "c": [1, 0]})
    with pytest.raises(ort.InvalidArgument, match=r"'n'.*does not fit"):
        ort.InferenceSession(model_of(text)).run(None, {"x": X, "n": [1, [2]], "c": [1, 0]})


def test_a_default_serves_until_it_is_fed_and_again_after():
    extras = [{}, {"w": X}, {"w": X[:1]}, {"b": np.array(X[1])}, {"b": X[:1], "w": X[1:]}, {"b": X}, {}, {"w": -X}]
    assert_same_as_onnxruntime(model_of(SCALED, w=[3], b=1), *({"x": X, **extra} for extra in extras))


def test_a_default_is_compiled_in_until_it_is_fed():
    session = ort.InferenceSession(
        model_of("g (float[2] x, float[2] w) => (float[2] y) { a = Exp(w) y = Mul(x, a) }", w=X), backends="reference"
    )
    assert [each.op for each in session.placement()] == ["Mul"]
    assert [each.op for each in session.profile({"x": X, "w": X}).ops] == ["Exp", "Mul"]
    assert [each.op for each in session.placement()] == ["Exp", "Mul"]


def test_the_weights_that_old_files_list_as_inputs_cannot_be_fed():
    model = model_of(SCALED, ir_version=3, w=[3], b=1)
    assert_same_as_onnxruntime(model, {"x": X})
    with pytest.raises(ort.InvalidArgument, match="no input 'w'"):
        ort.InferenceSession(model).run(None, {"x": X, "w": X})


def test_a_file_that_has_changed_is_not_read_again(tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(model_of(SCALED, w=[3]))
    session = ort.InferenceSession(path)
    path.write_bytes(model_of(SCALED, w=[4, 4]))
    assert session.run(None, {"x": X, "b": [1]})[0].tolist() == [4, 7]
    with pytest.raises(ModelError, match="changed or gone"):
        session.run(None, {"x": X, "b": [1], "w": X})


def test_a_copy_takes_defaults_too():
    session = ort.InferenceSession(model_of(SCALED, w=[3], b=1))
    session.run(None, {"x": X, "w": X})
    copy = pickle.loads(pickle.dumps(session))
    assert [copy.run(None, {"x": X, **extra})[0].tolist() for extra in ({}, {"w": X})] == [[4, 7], [2, 5]]


@pytest.mark.parametrize("override", [("name", "N"), ("denotation", "data_batch")])
def test_a_free_dimension_can_be_fixed(override):
    proto = onnx.load_from_string(model_of(SCALED, w=[3], b=1))
    proto.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    model = proto.SerializeToString()

    def options(module):
        options = module.SessionOptions()
        getattr(options, f"add_free_dimension_override_by_{override[0]}")(override[1], 2)
        options.add_free_dimension_override_by_name("unused", 5)
        return options

    right, ours = (list(seen(x, model, [{"x": X}, {"x": X, "w": X}], options(x))) for x in (onnxruntime, ort))
    assert ours == right
    with pytest.raises(ort.InvalidArgument, match=r"got the shape \[1\]"):
        ort.InferenceSession(model, options(ort)).run(None, {"x": X[:1]})
    with pytest.raises(OptionError, match="at least 0"):
        options(ort).add_free_dimension_override_by_name("N", -2)


@pytest.mark.parametrize(
    ("key", "labels"), [("int64", "classlabels_int64s = [5, 3]"), ("string", 'classlabels_strings = ["é", "a"]')]
)
@pytest.mark.parametrize(("shape", "x"), [("N, 2", np.float32([[1, 2], [3, 4.5]])), ("2", X)])
def test_zip_map_gives_a_dict_for_each_row(key, labels, shape, x):
    rows = f"seq(map({key}, float))"
    text = f"g (float[{shape}] x) => (float[{shape}] y, {rows} p) {{ y = Neg(x) p = ai.onnx.ml.ZipMap<{labels}>(y) }}"
    assert_same_as_onnxruntime(model_of(text), {"x": x})
    right, ours = (module.InferenceSession(model_of(text)) for module in (onnxruntime, ort))
    assert ours.run(["p"], {"x": x}) == right.run(["p"], {"x": x})
    (value,) = ours.run_with_ort_values(["p"], {"x": ort.OrtValue.ortvalue_from_numpy(x)})
    assert (value.is_tensor(), value.data_type()) == (False, right.get_outputs()[1].type)


@pytest.mark.parametrize(
    ("added", "removed", "named"),
    [(["past_7x"], ["past_7"], "'past_7x'.*'past_7'"), (["past_7x"], [], "'past_7x'"), ([], ["past_33"], "'past_33'")],
)
def test_a_wrong_name_gets_a_short_message(added, removed, named):
    names = [f"past_{at}" for at in range(60)]
    text = f"g ({', '.join(f'float[2] {x}' for x in names)}) => (float[2] y) {{ y = Neg(past_0) }}"
    with pytest.raises(ort.InvalidArgument, match=named) as caught:
        ort.InferenceSession(model_of(text)).run(None, {x: X for x in names + added if x not in removed})
    assert len(str(caught.value)) < 100


def test_zip_map_is_found_behind_an_identity():
    text = """g (float[N, 2] x) => (seq(map(int64, float)) p)
              { z = ai.onnx.ml.ZipMap<classlabels_int64s = [0, 1]>(x) p = Identity(z) }"""
    assert ort.InferenceSession(model_of(text)).run(None, {"x": X[None]}) == [[{0: 1, 1: 2}]]
