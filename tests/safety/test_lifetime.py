"""Closing, copying and forking a Session."""

import gc
import multiprocessing
import pickle
import shutil
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from onert_py import ModelError, OnertError, Session
from onert_py.backends.cpu import host
from onert_py.backends.cpu.codegen.llvm import assembly
from onert_py.backends.cpu.machine import Machine
from onert_py.options import Options
from scripts import soak
from tests.backends.bulk.packages import compiled, trusted
from tests.backends.cpu.test_threads import started
from tests.backends.opencl.networks import residual_block
from tests.cases.control import accumulator
from tests.loaders.onnx.test_files import save_with_external_data
from tests.support.cases import assert_same
from tests.support.graphs import chain, execution_of, floats
from tests.support.samples import DIGITS, ROOT

PATIENCE = 30
"""Seconds. It only bounds a hang."""
NEGATE, X = chain("NEG", shape=(2,)), floats(1, -2)
FORK_DURING_THE_FIRST_LOAD = """
import os, signal, sys, threading, time
import numpy as np
from onert_py import Session

def load_and_run():
    session = Session(sys.argv[1], threads=2)
    session.run([np.ones(np.abs(x.shape), x.dtype) for x in session.inputs])

def pause_in_the_first_import(event, _):
    if event == "exec" and not is_importing.is_set():
        is_importing.set()
        time.sleep(0.1)

is_importing = threading.Event()
sys.addaudithook(pause_in_the_first_import)
threading.Thread(target=load_and_run).start()
is_importing.wait()
if os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
signal.alarm(int(sys.argv[2]))
load_and_run()
"""


@pytest.fixture
def no_cycle_collector():
    gc.disable()
    yield
    gc.enable()


def test_closing_frees_memory_and_threads_at_once(no_cycle_collector):
    session, workers = started(residual_block("int8", (2, 24, 9, 12)), 3)
    execution = weakref.ref(execution_of(session))
    session.close()
    assert execution() is None
    for worker in workers:
        worker.join(PATIENCE)
        assert not worker.is_alive()


@pytest.mark.parametrize("network", soak.NETWORKS.values(), ids=soak.NETWORKS)
def test_closing_frees_the_weights_at_once(no_cycle_collector, network):
    with Session(network(20, 2)) as session:
        session.run(soak.ones(session))
        nodes = (node for graph in execution_of(session).model.executors for node in graph.nodes)
        operands = [weakref.ref(operand) for node in nodes for operand in node.present_inputs]
    assert operands
    assert not any(operand() for operand in operands)


@pytest.mark.parametrize(
    "use", [lambda s: s.run([X]), lambda s: s.run_async([X]), Session.reset, Session.stream, pickle.dumps]
)
def test_a_closed_session_says_so(use):
    with Session(NEGATE) as session:
        pass
    session.close()
    with pytest.raises(OnertError, match="is closed"):
        use(session)


def test_closing_waits_for_pending_runs_and_spares_streams():
    before = set(threading.enumerate())
    with Session(NEGATE, threads=1) as session:
        stream, futures = session.stream(), [session.run_async([X]) for _ in range(50)]
    assert all(future.result(0)[0].tolist() == [-1, 2] for future in futures)
    assert set(threading.enumerate()) <= before
    assert_same(stream.run([X]), [-X])


def test_a_copy_has_the_options_and_the_state():
    session = Session(accumulator(), "reference")
    session.run([X])
    twin = pickle.loads(pickle.dumps(session))
    assert twin.placement() == session.placement()
    assert_same(twin.run([X]), session.run([X]))


def test_a_process_pool_can_carry_a_session(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.tflite").write_bytes(NEGATE)
    session = Session("model.tflite", "reference")
    monkeypatch.undo()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert_same(pool.submit(session.run, [X]).result(PATIENCE), [-X])


@pytest.mark.parametrize("kind", ["file", "folder", "external data"])
def test_a_copy_needs_none_of_the_files(tmp_path, kind):
    folder = shutil.copytree(DIGITS, tmp_path / "model")
    paths = {"file": folder / "digits.tflite", "folder": folder, "external data": save_with_external_data(folder)}
    session = Session(paths[kind], "reference")
    carried = pickle.dumps(session)
    shutil.rmtree(folder)
    twin = pickle.loads(pickle.dumps(pickle.loads(carried)))
    inputs = [np.ones(np.abs(x.shape), x.dtype) for x in session.inputs]
    assert_same(twin.run(inputs), session.run(inputs))
    assert twin.metadata == session.metadata


def test_replaced_external_data_is_not_copied(tmp_path):
    session = Session(save_with_external_data(tmp_path), "reference")
    (tmp_path / "weights.bin").write_bytes(bytes(20))
    with pytest.raises(ModelError, match="has changed since it was loaded"):
        pickle.dumps(session)


def test_overwriting_a_compiled_package_disturbs_no_session(tmp_path):
    case = residual_block()
    session = trusted(package := compiled(case.model, tmp_path / "package"))
    expected = session.run(case.inputs)
    for file in filter(Path.is_file, package.rglob("*")):
        file.write_bytes(b"")
    assert_same(session.run(case.inputs), expected)


def test_a_replaced_file_disturbs_no_session_but_is_not_copied(tmp_path):
    (path := tmp_path / "model.tflite").write_bytes(NEGATE)
    session = Session(path)
    path.write_bytes(chain("ABS", "ABS", shape=(2,)))
    assert_same(session.run([X]), [-X])
    with pytest.raises(ModelError, match="has changed since it was loaded"):
        pickle.dumps(session)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_while_another_thread_runs_and_compiles_does_not_hang(tmp_path, monkeypatch):
    monkeypatch.setenv("ONERT_PY_CACHE", str(tmp_path))
    case = residual_block("int8", (2, 24, 9, 12))
    session, _ = started(case, 3)
    expected, is_done = session.run(case.inputs), threading.Event()

    def keep_busy(work):
        while not is_done.is_set():
            work()

    def in_child():
        assert_same(session.run(case.inputs), expected)
        assert_same(Session(chain("SQUARE", "NEG", shape=(2,))).run([X]), [-X * X])
        session.close()

    def compile_afresh():
        assembly("define void @kernel() { ret void }", host.host_target())

    compile_afresh()
    busy = [threading.Thread(target=keep_busy, args=[x]) for x in (lambda: session.run(case.inputs), compile_afresh)]
    children = [multiprocessing.get_context("fork").Process(target=in_child, daemon=True) for _ in range(4)]
    for each in busy + children:
        each.start()
    is_done.set()
    for each in busy + children:
        each.join(PATIENCE)
    assert [child.exitcode for child in children] == [0] * 4


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_inherits_no_task_of_a_run_that_the_fork_cut_short():
    pool = Machine(host.host_target(), threads=2, cache_bytes=1 << 20, options=Options(spin=False)).pool
    pool.block[:] = 1  # as in mid-run: tasks are on offer, and the workers are taken
    child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(int(pool.block.any())))
    child.start()
    child.join(PATIENCE)
    assert child.exitcode == 0


def test_a_child_forked_during_another_threads_first_load_runs_and_exits():
    subprocess.run([sys.executable, "-c", FORK_DURING_THE_FIRST_LOAD, DIGITS, str(PATIENCE)], cwd=ROOT, check=True)


def test_stored_formats_are_told_apart_by_their_versions():
    session, twin = Session(NEGATE), Session.__new__(Session)
    version, *fields = session.__getstate__()
    twin.__setstate__(tuple(fields))  # format 1
    assert_same(twin.run([X]), [-X])
    with pytest.raises(OnertError, match="format 3, by a later release"):
        twin.__setstate__((version + 1, *fields))
    with pytest.raises(OnertError, match="format 2, of a later release"):
        session.default_stream.restore({"version": np.array(2)})
