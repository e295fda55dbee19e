"""A start from the cache gives what a first start gives, and never anything stale."""

import gc
import os
import pickle
import re
import subprocess
import sys
from contextlib import contextmanager, nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
import onnx
import pytest

from onert_py import ExecutionError, Session, compiling, entry_points, litert, ort
from onert_py.cache import programs
from onert_py.loaders.tflite.operator import CONVERTERS, converts
from onert_py.ops.elementwise import Unary
from onert_py.source import Source
from onert_py.support import extensions
from tests.cases.control import handle
from tests.support.cases import assert_same, case_names, make_case
from tests.support.depth import sample
from tests.support.graphs import backends_of, chain
from tests.support.models import ModelBuilder, T, const
from tests.support.onnx_text import parse
from tests.support.samples import DIGITS, ROOT, accumulator, cached_dense

pytestmark = pytest.mark.usefixtures("program_cache")
X = np.float32([[1, -2, 3], [-4, 5, -6]])
MEAN = "g (float[N, 3] x) => (float[N, 3] y) { m = ReduceMean<keepdims = 0>(x) y = Sub(x, m) }"


@contextmanager
def warm():
    """Whatever starts in here must neither read a model nor compile one."""
    with (
        patch.object(Source, "load", side_effect=AssertionError("the model was read")),
        patch.object(compiling, "compile_entry", side_effect=AssertionError("the model was compiled")),
    ):
        yield


def scaling(folder, factor):
    """A model whose weights lie in a file of their own."""
    model = parse("g (float[2, 3] x) => (float[2, 4096] y) { y = MatMul(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.full((3, 4096), factor, np.float32), "w"))
    (folder / "weights").unlink(missing_ok=True)
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="weights")
    return folder / "model.onnx"


def first_value(model, **options):
    return Session(model, **options).run([X])[0].item(0)


@pytest.mark.parametrize("name", sample(case_names()[::7], 24))
def test_a_case_gives_the_same_bytes_cold_and_warm(name):
    case = make_case(name)
    cold = (session := Session(case.model, threads=2)).run(case.inputs)
    assert_same(cold, Session(case.model, "reference").run(case.inputs), 1e-3)
    with warm() if "cpu" in backends_of(session) else nullcontext():
        again = Session(case.model, threads=2).run(case.inputs)
    assert [(x.shape, x.tobytes()) for x in again] == [(x.shape, x.tobytes()) for x in cold]


def test_a_warm_session_describes_itself_as_the_first_did():
    cold = Session(DIGITS)
    image = np.zeros(cold.inputs[0].shape, cold.inputs[0].dtype)
    with warm():
        session = Session(DIGITS)
        assert (session.inputs, session.outputs, session.metadata) == (cold.inputs, cold.outputs, cold.metadata)
        assert session.placement() == cold.placement()
        assert [x.op for x in session.profile([image]).ops] == [x.op for x in cold.profile([image]).ops]
        assert np.array_equal(session.run([image])[0], cold.run([image])[0])


def test_a_size_class_that_one_session_planned_serves_the_next():
    model = parse(MEAN).SerializeToString()
    Session(model).run([X])
    with warm():
        session, rows = Session(model), np.float32(np.arange(9000).reshape(-1, 3))
        np.testing.assert_allclose(session.run([rows])[0], rows - rows.mean(), atol=1e-2)
        with patch.object(programs.Entry, "unpickled", side_effect=AssertionError("the compiler was loaded")):
            assert np.array_equal(Session(model).run([rows])[0], session.run([rows])[0])


def test_a_bad_index_is_explained_as_in_the_first_session():
    model = parse("g (float[2, 3] x, int64[1] i) => (float[1, 3] y) { y = Gather(x, i) }").SerializeToString()
    messages = []
    for _ in range(2):
        session = Session(model)
        with pytest.raises(ExecutionError, match="7") as error:
            session.run([X, [7]])
        messages.append(str(error.value))
        assert np.array_equal(session.run([X, [1]])[0], X[1:])
    assert messages[0] == messages[1]


def test_a_run_that_fails_changes_the_state_once():
    builder = ModelBuilder()
    start, number = builder.subgraph()
    start.add("ASSIGN_VARIABLE", [handle(start, "sum"), const(np.zeros(3, np.float32))], [])
    builder.add("CALL_ONCE", [], [], "CallOnceOptions", init_subgraph_index=number)
    x, index, variable = builder.input((3,)), builder.input((1,), np.int32), handle(builder, "sum")
    total = builder.add("ADD", [builder.add("READ_VARIABLE", [variable], T((3,))), x], T((3,)), "AddOptions")
    builder.add("ASSIGN_VARIABLE", [variable, total], [])
    model = builder.build(builder.add("GATHER", [total, index], T((1,)), "GatherOptions"))

    def total_after_a_failure(backend):
        session = Session(model, backend)
        with pytest.raises(ExecutionError):
            session.run([X[0], [3]])
        return session.run([X[0], [2]])[0].tolist()

    assert [total_after_a_failure(backend) for backend in ("reference", "cpu", "cpu")] == [[6]] * 3


def test_state_starts_afresh_and_signatures_are_cached_too():
    def totals():
        stream = Session(accumulator(), signature="add").stream()
        stream.run([X[0]]), stream.run([X[0]])
        return stream.for_signature("read").run([[10]])[0].tolist()

    assert totals() == [20, -40, 60]
    with warm():
        assert totals() == [20, -40, 60]


@pytest.mark.slow
def test_signatures_keep_one_copy_of_the_weights(program_cache):
    def started():
        session = Session(cached_dense(width=512))
        return [session.for_signature(name) for name in session.signatures]

    started()
    gc.collect()
    with warm():
        for each in (sessions := started()):
            each.run([np.zeros(x.shape, x.dtype) for x in each.inputs])
    resident = re.findall(rf"{re.escape(str(program_cache))}.*?Rss: +(\d+)", Path("/proc/self/smaps").read_text(), re.S)
    assert len(sessions) == 2
    assert 1024 <= sum(map(int, resident)) < 1536


def test_a_replaced_model_is_noticed_though_its_size_and_time_are_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr("onert_py.source._SETTLING_NANOSECONDS", 0)
    (path := tmp_path / "model.tflite").write_bytes(chain("NEG"))
    before = path.stat()
    assert first_value(path) == -1
    path.write_bytes(chain("ABS"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    assert first_value(path) == 1


def test_changed_external_data_is_noticed_and_does_not_disturb_a_loaded_session(tmp_path):
    Session(scaling(tmp_path, 1))
    with warm():
        loaded = Session(tmp_path / "model.onnx")
    assert first_value(scaling(tmp_path, 5)) == 10
    assert loaded.run([X])[0].item(0) == 2
    assert loaded.placement()


def test_options_have_entries_of_their_own():
    model = chain("NEG", "ABS")
    assert [first_value(model), first_value(model, outputs=[1])] == [1, -1]
    assert Session(model, input_shapes=[(4, 3)]).inputs[0].shape == (4, 3)
    assert set(backends_of(Session(model, config={"BACKENDS": "reference"}))) == {"reference"}


def test_a_converter_of_another_package_is_always_asked(monkeypatch):
    monkeypatch.setattr(extensions, "EXTENSIONS", entry_points.EXTENSIONS)
    assert first_value(chain("NEG")) == -1
    monkeypatch.setitem(CONVERTERS, "NEG", CONVERTERS["NEG"])
    converts("NEG")(lambda operator: Unary("Abs"))
    assert first_value(chain("NEG")) == 1


def test_another_release_compiles_again(monkeypatch):
    Session(chain("NEG"))
    monkeypatch.setattr(programs, "release", lambda: "another")
    with pytest.raises(AssertionError, match="was read"), warm():
        Session(chain("NEG"))


def test_a_cache_that_is_cleared_does_not_disturb_a_loaded_session(tmp_path, program_cache):
    session = Session(scaling(tmp_path, 3))
    for path in program_cache.iterdir():
        path.unlink()
    assert session.run([X])[0].item(0) == 6
    assert session.placement()
    assert first_value(tmp_path / "model.onnx") == 6


def test_a_model_larger_than_the_cache_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("ONERT_PY_CACHE_MIB", "0")
    (path := tmp_path / "model.tflite").write_bytes(chain("NEG"))
    assert first_value(path) == -1
    assert litert.Interpreter(path).get_input_details()[0]["shape"].tolist() == [2, 3]


def test_an_interpreter_keeps_the_model_that_it_was_given(tmp_path, program_cache):
    (path := tmp_path / "model.tflite").write_bytes(chain("NEG"))
    interpreters = [litert.Interpreter(path) for _ in range(2)]
    path.write_bytes(chain("ABS"))
    interpreters += litert.Interpreter(path), pickle.loads(pickle.dumps(interpreters[1]))
    path.unlink()
    for interpreter, sign in zip(interpreters, (-1, -1, 1, -1)):
        interpreter.allocate_tensors()
        interpreter.set_tensor(0, abs(X))
        interpreter.invoke()
        assert np.array_equal(interpreter.get_tensor(interpreter.get_output_details()[0]["index"]), sign * abs(X))


def test_overridden_dimensions_are_not_remembered_for_other_options(tmp_path):
    onnx.save(parse(MEAN), path := tmp_path / "model.onnx")
    (options := ort.SessionOptions()).add_free_dimension_override_by_name("N", 5)
    shapes = [ort.InferenceSession(path, each).get_inputs()[0].shape for each in (None, options, None)]
    assert shapes == [["N", 3], [5, 3], ["N", 3]]


@pytest.mark.slow
def test_a_warm_start_imports_no_reader_and_no_compiler(tmp_path):
    program = f"""
import sys, numpy as np, onert_py.litert, onert_py.ort
onert_py.ort.InferenceSession({str(scaling(tmp_path, 1))!r}).run(None, {{"x": np.ones((2, 3), "f4")}})
interpreter = onert_py.litert.Interpreter({str(DIGITS / "digits.tflite")!r})
interpreter.allocate_tensors(), interpreter.invoke(), interpreter.get_output_details()
onert_py.Session({str(DIGITS)!r})
print(*sys.modules)
"""
    cold, again = (set(subprocess.check_output([sys.executable, "-c", program], cwd=ROOT).split()) for _ in range(2))
    unwanted = {b"onnx", b"flatbuffers", b"onert_py.compiler", b"onert_py.loaders", b"onert_py.ops"}
    assert unwanted <= cold
    assert not (unwanted | {b"llvmlite", b"tflite"}) & again


def test_processes_share_the_weights(tmp_path, program_cache):
    model = parse("g (float[2, 3] x) => (float[2, 40960] y) { y = MatMul(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((3, 40960), np.float32), "w"))
    session = Session(model.SerializeToString())
    assert session.run([X])[0].item(0) == 2
    mappings = [line.split() for line in Path("/proc/self/maps").read_text().splitlines()]
    assert {each[1] for each in mappings if each[-1].startswith(str(program_cache))} == {"r--s"}
