"""Each public member of the real runtimes is present, or the manual says that it is absent."""

import inspect
import re
from fnmatch import fnmatchcase

import onnxruntime
import pytest
from ai_edge_litert import interpreter

from onert_py import litert, ort
from tests.support.onnx_text import parse
from tests.support.samples import ROOT, accumulator

MODEL = parse("g (float[1] x) => (float[1] y) { y = Neg(x) }").SerializeToString()
ORT_THINGS = {
    "onnxruntime": lambda module: module,
    "InferenceSession": lambda module: module.InferenceSession(MODEL),
    "NodeArg": lambda module: module.InferenceSession(MODEL).get_inputs()[0],
    "ModelMetadata": lambda module: module.InferenceSession(MODEL).get_modelmeta(),
    "SessionOptions": lambda module: module.SessionOptions,
    "RunOptions": lambda module: module.RunOptions,
    "IOBinding": lambda module: module.IOBinding,
    "OrtValue": lambda module: module.OrtValue,
}
LITERT_THINGS = {
    "interpreter": lambda module: module,
    "Interpreter": lambda module: module.Interpreter(model_content=accumulator()),
    "InterpreterWithCustomOps": lambda module: module.InterpreterWithCustomOps(model_content=accumulator()),
    "SignatureRunner": lambda module: module.SignatureRunner,
}


def members(thing):
    return {name for name in dir(thing) if name[0] != "_" and not inspect.ismodule(getattr(thing, name))}


def documented_as_absent(owner):
    section = (ROOT / "docs/moving-over.md").read_text().split("## Absent members")[1].split("\n## ")[0]
    rows = [re.findall("`(.*?)`", line) for line in section.splitlines() if line.startswith(f"| `{owner}`")]
    return [pattern for row in rows for pattern in row[1:]]


@pytest.mark.parametrize("owner", ORT_THINGS | LITERT_THINGS)
def test_a_member_is_present_or_documented_as_absent(owner):
    modules = (onnxruntime, ort) if owner in ORT_THINGS else (interpreter, litert)
    real, ours = (members((ORT_THINGS | LITERT_THINGS)[owner](module)) for module in modules)
    patterns = documented_as_absent(owner)
    assert {name for name in real if any(fnmatchcase(name, pattern) for pattern in patterns)} == real - ours
