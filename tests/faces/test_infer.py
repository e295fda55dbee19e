import json
import subprocess
import sys

import numpy as np
import pytest

import onert_py
from tests.support.samples import DIGITS, ROOT, difference, echo

SCRIPT = """
import importlib, json, sys
import numpy as np

onert = importlib.import_module(sys.argv[1])
rng, log = np.random.default_rng(0), []

def describe(session):
    infos = session.get_inputs_tensorinfo() + session.get_outputs_tensorinfo()
    log.append([[info.dtype, info.rank, info.dims] for info in infos])

session = onert.infer.session(sys.argv[2], "cpu")
describe(session)
for _ in range(2):
    (scores,), metrics = session.infer([rng.random((1, 16, 16, 1))], measure=True)
    log += [sorted(metrics), str(scores.dtype), scores.shape, np.round(scores.astype(float), 3).tolist()]
try:
    session.infer([])
except ValueError:
    log.append("wrong count")

session = onert.infer.session(sys.argv[3])
describe(session)
for shape in (2, 3), (4, 3), (1, 5), (2, 3):
    log.append(session.infer([rng.integers(9, size=shape), rng.integers(9, size=shape)])[0].tolist())
    log.append(session.input_tensorinfo(1).dims)
describe(session)

borrowed = np.ones((2, 3), np.float32)
session.set_input(0, borrowed)
borrowed[0, 0] = 50
session.run_async()
session.wait()
log += [session.input_size(), session.output_size(), session.get_output(0).tolist()]

session = onert.infer.session(sys.argv[3])
for index, info in enumerate(session.get_inputs_tensorinfo()):
    info.dims = [7, 3]
    session.set_input_tensorinfo(index, info)
session.prepare()
describe(session)
print(json.dumps(log))
"""


@pytest.fixture
def session(tmp_path):
    def open_session(model):
        (tmp_path / "model.tflite").write_bytes(model)
        return onert_py.infer.session(tmp_path / "model.tflite")

    return open_session


def test_one_script_gives_the_same_on_onert_and_on_ours(tmp_path):
    pytest.importorskip("onert")
    (model := tmp_path / "model.tflite").write_bytes(difference(dynamic=(0,)))
    ours, theirs = (
        json.loads(subprocess.check_output([sys.executable, "-c", SCRIPT, package, DIGITS, model], cwd=ROOT))
        for package in ("onert_py", "onert")
    )
    assert ours == theirs


def test_the_earlier_api_takes_and_gives_flat_arrays_and_fills_in_zeros(session):
    model = session(difference())
    model.set_inputs(model.input_size(), [[1, 2, 3]])
    model.set_outputs(model.output_size())
    assert [array.tolist() for array in model.inference()] == [[1, 2, 3]]


def test_channels_first_input_and_a_callers_output_buffer(session):
    model, image, out = session(echo((1, 1, 2, 3))), np.float32([[[[1, 4]], [[2, 5]], [[3, 6]]]]), np.zeros(6, "f")
    model.set_input_layout(0, "NCHW")
    model.set_output(0, out)
    assert model.infer([image])[0].tolist() == out.tolist() == [1, 2, 3, 4, 5, 6]


def test_the_environment_is_read(session, monkeypatch):
    monkeypatch.setenv("BACKENDS", "nonesuch")
    with pytest.raises(onert_py.OptionError, match="nonesuch"):
        session(difference()).prepare()


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda model: model.run(), "input 0 has no value"),
        (lambda model: model.wait(), "run_async"),
        (lambda model: model.get_output(0), "no output yet"),
        (lambda model: model.input_tensorinfo(-1), "no tensor -1"),
        (lambda model: model.infer([[1, 2], [1, 2]]), r"is \[1, 3\], but got \[2\]"),
        (lambda model: model.infer(["a", "b"]), "cannot be cast"),
        (lambda model: model.set_input_tensorinfo(0, onert_py.tensorinfo(dims=[-1, 3])), "fill in"),
    ],
)
def test_misuse_is_named(session, misuse, cause):
    with pytest.raises(onert_py.OnertError, match=cause):
        misuse(session(difference()))


def test_run_async_copies_its_inputs_and_checks_them_at_once():
    model, x = onert_py.Session(echo((2,))), np.zeros(2, np.float32)
    futures = []
    for value in range(20):
        x[:] = value
        futures.append(model.run_async([x]))
    assert [future.result()[0][0] for future in futures] == list(range(20))
    with pytest.raises(onert_py.InputError):
        model.run_async([])
