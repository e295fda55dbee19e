"""Each script runs on ONNX Runtime and on our face, and must see the same."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state as real_errors

from onert_py import OnertError, ort
from tests.support.onnx_text import parse
from tests.support.samples import onnx_model

FEED = {"x": np.float32([[1, -2], [3, 4]]), "n": np.array(3)}


@pytest.fixture
def path(tmp_path):
    text = """net (float[batch, 2] x, int64 n) => (float[batch, 2] y, int64 m, bool[batch, 2] above)
              { y = Mul(x, w) m = Neg(n) above = Greater(x, w) }"""
    model = onnx_model(text)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([2, 3]), "w"))
    model.metadata_props.add(key="labels", value="é\nb")
    model.producer_name, model.domain, model.doc_string, model.graph.doc_string = "us", "org.test", "Model", "Graph"
    onnx.save(model, tmp_path / "net.onnx")
    return tmp_path / "net.onnx"


def script(module, model):
    options = module.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.graph_optimization_level = module.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.execution_mode = module.ExecutionMode.ORT_SEQUENTIAL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = module.InferenceSession(model, options, [("CPUExecutionProvider", {})])
    yield [(each.name, each.type, each.shape) for each in (*session.get_inputs(), *session.get_outputs())]
    yield {name: getattr(session.get_modelmeta(), name) for name in ort.ModelMetadata.__annotations__}
    yield session.get_providers(), session.get_provider_options(), module.get_device()
    yield set(session.get_providers()) <= set(module.get_available_providers())
    for names, feed in [(None, FEED), ([], FEED), (["m", "y"], {**FEED, "x": [[5.0, 6.0]]})]:
        yield [(array.dtype, array.tolist()) for array in session.run(names, feed, module.RunOptions())]


@pytest.mark.parametrize("given_as", [str, lambda path: path, lambda path: path.read_bytes()])
def test_a_script_sees_what_it_sees_on_onnxruntime(path, given_as):
    assert list(script(ort, given_as(path))) == list(script(onnxruntime, given_as(path)))


def test_the_options_and_enums_are_those_of_onnxruntime():
    for name in ("GraphOptimizationLevel", "ExecutionMode", "ExecutionOrder"):
        assert all(int(getattr(getattr(onnxruntime, name), each.name)) == each for each in getattr(ort, name))
    for name in (name for name in ort.SessionOptions.__annotations__ if not name.startswith("_")):
        ours, right = getattr(ort.SessionOptions(), name), getattr(onnxruntime.SessionOptions(), name)
        assert ours == getattr(right, "value", right)


@pytest.mark.parametrize(
    "mistake",
    [
        "InferenceSession('absent.onnx')",
        "InferenceSession(b'not a model')",
        "session.run(['z'], feed)",
        "session.run(None, {})",
        "session.run(None, {**feed, 'z': feed['x']})",
        "session.run(None, {**feed, 'x': feed['x'][0]})",
        "session.run(None, {**feed, 'x': feed['x'].astype('int32')})",
    ],
)
def test_a_mistake_raises_what_it_raises_on_onnxruntime(path, mistake):
    def raised(module):
        names = {"InferenceSession": module.InferenceSession, "session": module.InferenceSession(path), "feed": FEED}
        with pytest.raises(Exception) as caught:
            eval(mistake, names)
        return caught.value

    ours, kind = raised(ort), type(raised(onnxruntime))
    assert isinstance(ours, getattr(ort, kind.__name__) if hasattr(real_errors, kind.__name__) else kind)
    assert isinstance(ours, OnertError)


def test_another_provider_is_passed_over_with_a_warning(path):
    with pytest.warns(UserWarning, match="no CUDAExecutionProvider"):
        session = ort.InferenceSession(path, providers=["CUDAExecutionProvider", "CPUExecutionProvider"])
    assert session.get_providers() == ["CPUExecutionProvider"]


def test_only_the_outputs_that_are_asked_for_are_computed():
    """The others would fail."""
    text = """g (float[N] x, int64[1] at, bool c) => (float[N] a, float[1] b, float[N] p, float[1] q) {
        a = Neg(x) b = Gather(x, at)
        p, q = If<then_branch = t () => (u, v) { u = Abs(x) v = Gather(x, at) },
                  else_branch = e () => (w, z) { w = Relu(x) z = Gather(a, at) }>(c) }"""
    session = ort.InferenceSession(parse(text).SerializeToString())
    feed = {"x": np.float32([1, -2]), "at": np.array([5]), "c": np.array(True)}
    assert np.array(session.run(["p", "a", "p"], feed)).tolist() == [[1, 2], [-1, 2], [1, 2]]
    with pytest.raises(OnertError, match="index 5"):
        session.run(["q"], feed)
    assert session.run(["b"], feed | {"at": np.array([1])})[0] == -2
