"""The faces' objects travel between processes, and from the last release to this one."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

from tests.support.samples import ROOT

RELEASE = "e7cb1ff"
STORE = """
import pickle, sys
import numpy as np, onnx
import onert_py, onert_py.litert as litert, onert_py.ort as ort

x = np.random.default_rng(0).random((1, 16, 16, 1), np.float32)
tflite, folder = sys.argv[1], sys.argv[2]
interpreters = [litert.Interpreter(tflite, experimental_preserve_all_tensors=at == 2) for at in range(3)]
interpreters[0].allocate_tensors()
sessions = [onert_py.infer.session(tflite) for _ in range(2)]
(digits,) = sessions[0].infer([x])

model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17]> g (float[2] x) => (float[2] y) {y=Mul(x,w)}')
model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([3, 4]), "w"))
content = model.SerializeToString()
onnx.save(model, folder + "/model.onnx", save_as_external_data=True, size_threshold=0)
options = ort.SessionOptions()
options.intra_op_num_threads = 1
scalers = [ort.InferenceSession(each, options) for each in (content, folder + "/model.onnx")]
sys.stdout.buffer.write(pickle.dumps((x, digits, interpreters, sessions, scalers)))
"""


@pytest.fixture(scope="module", params=["current", "released"])
def stored(request, tmp_path_factory):
    folder = source = tmp_path_factory.mktemp("pickles")
    if request.param == "current":
        source = ROOT
    elif (archive := subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)).returncode:
        pytest.skip("this checkout lacks the release's commit")
    else:
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    tflite = next((ROOT / "examples/digits").glob("*.tflite"))
    return pickle.loads(subprocess.check_output([sys.executable, "-c", STORE, tflite, folder], cwd=source))


def test_an_interpreter_runs_where_it_arrives(stored):
    x, digits, interpreters, _, _ = stored
    for interpreter in interpreters:
        interpreter.allocate_tensors()
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], x)
        interpreter.invoke()
        got = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
        np.testing.assert_allclose(got, digits, atol=1e-6)


def test_a_session_of_onert_runs_where_it_arrives(stored):
    x, digits, _, sessions, _ = stored
    for session in sessions:
        np.testing.assert_allclose(session.infer([x])[0], digits, atol=1e-6)


def test_an_inference_session_runs_where_it_arrives(stored):
    for session in stored[-1]:
        assert session.run(["y"], {"x": np.float32([1, 2])})[0].tolist() == [3, 8]
        assert session.get_session_options().intra_op_num_threads == 1
