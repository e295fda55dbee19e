import os
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from onert_py import InputError, OptionError, Session, Stream
from onert_py.backends.cpu.runtime import runner
from onert_py.backends.cpu.runtime.code import CodeLibrary
from onert_py.backends.cpu.runtime.pool import ThreadPool
from onert_py.exec import Execution, Observer
from tests.support.graphs import chain, execution_of
from tests.support.models import ModelBuilder, T, const
from tests.support.samples import DIGITS, ROOT, accumulator, difference, onnx_model

X = np.float32([1, 2, 3])


def large_enough_for_threads():
    model = ModelBuilder()
    weights = const(np.random.default_rng(0).random((256, 256), np.float32))
    x = model.input((64, 256), dynamic=(0,))
    return model.build(model.add("FULLY_CONNECTED", [x, weights, None], T((64, 256), dynamic=(0,))))


@pytest.mark.parametrize("backend", ["cpu", "reference", "mock"])
def test_each_stream_has_its_own_state(backend, mock_devices):
    session = Session(accumulator(), backend)
    session.run([100 * X])
    first, second = session.stream(), session.stream()
    assert [stream.run([X])[0][0] for stream in (first, first, second, first)] == [1, 2, 1, 3]
    first.reset()
    assert [each.run([X])[0][0] for each in (first, second, session)] == [1, 2, 101]


def test_a_saved_state_goes_on_in_another_session(tmp_path):
    stream = Session(accumulator()).stream()
    stream.run([X])
    state = stream.save()
    stream.run([X])
    np.savez(tmp_path / "state.npz", **state)
    for each in (stream, Session(accumulator(), "reference").stream()):
        with np.load(tmp_path / "state.npz") as stored:
            each.restore(stored)
        assert each.run([X])[0].tolist() == [2, 4, 6]


@pytest.mark.parametrize("other", [accumulator(4), difference()], ids=["shape", "names"])
def test_the_state_of_another_model_is_refused(other):
    with pytest.raises(InputError, match="not the state of a stream"):
        Session(accumulator(), "reference").stream().restore(Session(other, "reference").stream().save())


@pytest.mark.parametrize("feedback", [{"a - b": "a"}, {0: 0}])
def test_an_output_feeds_the_next_run(feedback):
    stream = Session(difference(shape=(3,))).stream(feedback)
    assert [info.name for info in stream.inputs] == ["b"]
    stream.run([X])[0][:] = 99
    state = stream.save()
    assert stream.run({"b": X})[0].tolist() == [-2, -4, -6]
    stream.restore(state)
    assert stream.run([X])[0][0] == -2
    stream.reset()
    assert stream.run([X])[0][0] == -1


def test_a_quantized_input_that_is_fed_back_starts_at_its_zero_point():
    stream = Session(difference(shape=(1,), dtype=np.int8, scale=0.5, zero_point=10)).stream({0: 0})
    assert stream.outputs[0].dequantize(stream.run([stream.inputs[0].quantize([2])])[0]) == -2


@pytest.mark.parametrize(
    ("feedback", "cause"),
    [
        ({"x": "y"}, "no input 'y'"),
        ({5: "x"}, "no output 5"),
        ({"y": "n"}, "cannot feed"),
        ({"y": "long"}, "shape differs"),
        ({"y": "x", "z": 0}, "twice"),
        (["y"], "takes a dict"),
    ],
)
def test_bad_feedback_is_refused(feedback, cause):
    text = "g (float[2] x, int32[2] n, float[3] long) => (float[2] y, float[2] z) { y = Neg(x) z = Abs(x) }"
    with pytest.raises(OptionError, match=cause):
        Session(onnx_model(text).SerializeToString(), "reference").stream(feedback)


def test_outputs_are_written_into_the_callers_arrays_with_no_copy_between():
    size = 1 << 18
    stream, x = Session(difference(shape=(size,))).stream(), np.ones(size, np.float32)
    inputs, target = [3 * x, x], np.zeros(2 * size, np.float32)[::2]
    stream.warm_up()
    tracemalloc.start()
    (result,) = stream.run(inputs, out=[target])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result is target and (target == 2).all() and peak < size
    (fresh,) = stream.run(inputs, out=[None])
    stream.run([x, x])
    assert (fresh == 2).all()


@pytest.mark.parametrize("out", [[], X, [np.zeros(3)], [X[:2]], [np.broadcast_to(X, 3)], [[0, 0, 0]]])
def test_a_bad_out_is_refused_before_the_state_moves(out):
    stream = Session(accumulator(), "reference").stream()
    with pytest.raises(InputError, match="out"):
        stream.run([X], out=out)
    assert stream.run([X])[0][0] == 1


def test_warming_up_keeps_the_state():
    stream = Session(accumulator()).stream()
    stream.run([X])
    stream.warm_up([X])
    assert stream.run([X])[0][0] == 2


def test_after_warming_up_no_code_is_fetched(monkeypatch):
    stream = Session(large_enough_for_threads(), threads=2).stream()
    inputs = [np.ones((rows, 256), np.float32) for rows in (1, 70)]
    stream.warm_up()
    stream.warm_up(inputs[1:])
    monkeypatch.setattr(CodeLibrary, "image", lambda *_: pytest.fail("it compiled"))
    assert [len(stream.run([x])[0]) for x in inputs] == [1, 70]


def test_streams_run_side_by_side_while_they_meet_new_shapes():
    model = large_enough_for_threads()
    session, reference = Session(model, threads=2), Session(model, "reference")

    def work(seed):
        stream, rng = session.stream(), np.random.default_rng(seed)
        for rows in rng.choice([1, 16, 64], 20):
            x = rng.random((rows, 256), np.float32)
            np.testing.assert_allclose(stream.run([x])[0], reference.run([x])[0], rtol=1e-4)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_a_run_and_its_workers_stay_on_the_chosen_cpus():
    allowed, others, seen = os.sched_getaffinity(0), set(threading.enumerate()), []
    chosen, x = {max(allowed)}, np.ones((64, 256), np.float32)

    class Spy(Observer):
        def node_begin(self, node, values):
            seen.append(os.sched_getaffinity(0))

    session = Session(large_enough_for_threads(), threads=2, config={"CPU_AFFINITY": f"{max(allowed)}-{max(allowed)}"})
    session.run([x])
    session.observe([x], Spy())
    (worker,) = set(threading.enumerate()) - others
    assert (os.sched_getaffinity(worker.native_id), seen, os.sched_getaffinity(0)) == (chosen, [chosen], allowed)


@pytest.mark.parametrize("cpus", [[], [-1], [1000], [10**30], "3-1", "0-99999999999", "big", 0, [0.5]])
def test_bad_cpus_are_refused(cpus):
    with pytest.raises(OptionError, match="cpus"):
        Session(difference(), "reference", cpus=cpus)


@pytest.mark.parametrize("spin", [True, False])
def test_spinning_can_be_switched_off(spin, monkeypatch):
    pools, start = [], ThreadPool.start
    monkeypatch.setattr(ThreadPool, "start", lambda pool: pools.append(pool) or start(pool))
    model, x = large_enough_for_threads(), np.ones((64, 256), np.float32)
    (result,) = Session(model, threads=2, spin=spin).run([x])
    np.testing.assert_allclose(result, Session(model, "reference").run([x])[0], rtol=1e-4)
    assert (pools[0].block.view(np.int64)[runner.SPINS // 8] > 0) == spin


def test_a_cache_that_was_filled_in_advance_is_only_read(tmp_path):
    script = (
        f"import sys, onert_py; onert_py.Session({str(DIGITS)!r}, threads=2).stream().warm_up();"
        "print('llvmlite.binding' in sys.modules)"
    )

    def compiles():
        environment = {**os.environ, "ONERT_PY_CACHE": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", script], env=environment, cwd=ROOT) == b"True\n"

    def contents():
        return {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}

    assert compiles()
    for path in (filled := contents()):
        path.chmod(0o555)
    assert not compiles() and contents() == filled


def test_a_stream_can_be_made_from_its_parts():
    session = Session(chain("NEG"))
    model = execution_of(session).model
    stream = Stream(
        model.executors[model.main], Execution(model), threading.Lock(), session.inputs, session.outputs, {0: 0}
    )
    stream.restore({"input 0": np.ones((2, 3), np.float32)})
    assert [stream.run([])[0].sum() for _ in range(2)] == [-6, 6]
