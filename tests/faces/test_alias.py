import subprocess
import sys

from tests.support.samples import ROOT


def run(script):
    subprocess.run([sys.executable, "-c", script], check=True, cwd=ROOT)


def test_every_way_to_import_reaches_the_faces():
    run("""
import importlib.util, onert_py.alias, onert_py.litert, onert_py.ort
onert_py.alias.install("onnxruntime")
onert_py.alias.install()
import tflite_runtime.interpreter as tflite, ai_edge_litert.interpreter, onnxruntime, onert
from tflite_runtime import interpreter
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession
from onert.infer import session
assert InferenceSession is onnxruntime.InferenceSession
assert tflite.Interpreter is interpreter.Interpreter is onert_py.litert.Interpreter
assert ai_edge_litert.interpreter.Interpreter is onert_py.litert.Interpreter
assert onnxruntime.InferenceSession is onert_py.ort.InferenceSession and InvalidArgument is onert_py.ort.InvalidArgument
assert onert.infer.session is session is onert_py.infer.session and onert.tensorinfo is onert_py.tensorinfo
assert importlib.util.find_spec("onnxruntime") and onnxruntime.__version__
assert importlib.util.find_spec("onnxruntime.quantization") is None
""")


def test_nothing_is_replaced_unasked_or_once_the_real_package_is_in_use():
    run("""
import sys, pytest, onert_py.alias, onert_py.litert, onert_py.ort
import ai_edge_litert.interpreter
assert ai_edge_litert.interpreter.Interpreter is not onert_py.litert.Interpreter
for packages, cause in [((), "ai_edge_litert is imported already"), (("onert", "torch"), "choose from")]:
    with pytest.raises(onert_py.OptionError, match=cause):
        onert_py.alias.install(*packages)
assert not {"onnxruntime", "onert", "tflite_runtime"} & set(sys.modules)
""")
