"""Sizes that change from run to run."""

import gc
from contextlib import suppress
from itertools import count, pairwise, product
from unittest.mock import patch

import numpy as np
import onnxruntime
import pytest

from onert_py import ExecutionError, Session
from onert_py.backends.cpu.host import host_target
from onert_py.backends.cpu.runtime.code import CodeLibrary
from onert_py.exec.graph_stage import GraphStage
from onert_py.exec.stage import Stage
from scripts import soak
from tests.backends.cpu.machines import Setup, guarded_memory
from tests.support.depth import how_many
from tests.support.dynamic_graphs import DynamicGraph
from tests.support.onnx_text import assert_matches_onnx_runtime, session_of
from tests.support.opencl import working_device
from tests.support.transforming import assert_close

LENGTHS = 0, 1, 2, 3, 4, 5, 15, 16, 17, 64, 65, 1000, 48_000, 100_003


def oracle_of(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options)


def runnable_model(seed):
    """Some graphs cut every signal too short for what follows."""
    for attempt in count(1000 * seed):
        model = DynamicGraph(attempt).model()
        with suppress(Exception):
            oracle_of(model).run(None, {"x": np.ones((2, 3, LENGTHS[-1]), np.float32)})
            return model


@pytest.mark.parametrize("seed", range(how_many(4, 120)))
def test_random_graphs_match_onnx_runtime_on_both_sides_of_each_edge(seed):
    model, rng = runnable_model(seed), np.random.default_rng(seed)
    oracle, setup = oracle_of(model), Setup(host_target().name, threads=1 + seed % 3, strict=False)

    def plans_for(length, batch=2):
        """Checks a run, and tells its classes of sizes apart."""
        x = rng.standard_normal((batch, 3, length), np.float32)
        try:
            expected = oracle.run(None, {"x": x})
        except Exception:  # the signal is too short for this graph
            return None
        with patch.object(Stage, "binding", autospec=True, side_effect=spy):
            used.clear()
            results = session.run([x])
        for got, want in zip(results, expected, strict=True):
            scale = np.abs(want[np.isfinite(want)]).max(initial=1)
            np.testing.assert_allclose(got, want, 0, 2e-4 * scale, strict=True, err_msg=f"for {x.shape}")
        return list(used)

    used, bind = [], Stage.binding

    def spy(*arguments):
        binding = bind(*arguments)
        used.append(binding._plan)
        return binding

    with setup.installed(), guarded_memory():
        session = setup.session(model)
        plans = {length: plans_for(length) for length in rng.permutation(LENGTHS).tolist()}
        for low, high in pairwise(LENGTHS):
            while high - low > 1 and plans[low] != plans[high]:
                middle = (low + high) // 2
                plans[middle] = plans_for(middle)
                low, high = (middle, high) if plans[middle] == plans[low] else (low, middle)
        for batch in (0, 1, 7):
            plans_for(33, batch)


def signal(length, batch=1):
    return np.random.default_rng(length).standard_normal((batch, length, soak.WIDTH), np.float32)


MIXED = soak.onnx_model(
    """a@ = Transpose<perm = [0, 2, 1]>(x@) c@ = Conv<pads = [1, 1]>(a@, taps) k@ = Relu(c@) q@ = MatMul(x@, w)
    s@ = MatMul(q@, k@) p@ = Softmax(s@) v@ = MatMul(p@, x@) m@ = ReduceMean(v@, axis) d@ = Sub(v@, m@)
    x# = LayerNormalization(d@, gain)""",
    1,
    f"[1, L, {soak.WIDTH}]",
    w=soak.WEIGHTS,
    taps=signal(3, soak.WIDTH).swapaxes(1, 2),
    axis=np.array([1]),
    gain=np.ones(soak.WIDTH, np.float32),
)


@pytest.mark.parametrize("threads", [1, 2])
def test_no_smaller_length_compiles_code(threads):
    session = Session(MIXED, "cpu", threads)
    session.default_stream.warm_up([signal(300)])
    with patch.object(CodeLibrary, "image", side_effect=AssertionError("compiled")):
        for length in range(299, 0, -1):
            session.run([signal(length)])


def test_opencl_builds_no_program_for_a_new_length():
    device, session = working_device(), Session(MIXED, "opencl;cpu")
    with patch.object(device, "program", wraps=device.program) as program:
        session.run([signal(40)])
        built = {repr(call) for call in program.call_args_list}
        for length in (1, 2, 7, 100):
            assert_close(session.run([signal(length)]), oracle_of(MIXED).run(None, {"x0": signal(length)}), 1e-4)
    assert {repr(call) for call in program.call_args_list} == built != set()


@pytest.mark.slow
def test_ten_thousand_shapes_need_a_few_plans_and_no_more_memory():
    session = session_of("g (float[N, T] x) => (float[N, T] y) { t = Tanh(x) y = Softmax(t) }", "cpu")
    x = np.ones((100, 100), np.float32)

    def objects_after(rows):
        for height, length in product(rows, range(100, 0, -1)):
            session.run([x[:height, :length]])
        gc.collect()
        return len(gc.get_objects())

    with patch.object(GraphStage, "work", autospec=True, side_effect=GraphStage.work) as work:
        before = objects_after([100, 1])
        assert objects_after(range(2, 100)) - before < 1000
    assert work.call_count <= 4
    assert session.default_stream.arena_bytes()["host"] < 4 * x.nbytes


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_a_slice_from_far_along_is_not_taken_for_empty(backend):
    text = """g (float[1, T] x) => (float[1, 1] y) <int64[1] a = {48000}, int64[1] z = {99999999}, int64[1] at = {1}> {
        rest = Slice(x, a, z, at) sum = ReduceSum(rest, at) size = Shape<start = 1>(rest) n = Cast<to = 1>(size)
        y = Div(sum, n) }"""
    assert_matches_onnx_runtime(text, [[np.ones((1, length))] for length in (50_000, 48_001)], backend)


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_a_branch_tells_nothing_about_the_shapes_outside_it(backend):
    text = """g (float[1, C, 2] x) => (float[1, 2, 2] y, int64[3] after)
            <int64[1] one = {1}, float[2, 1, 1] w = {2, 3}> {
        r = Relu(x) channels = Shape<start = 1, end = 2>(r) grey = Equal(channels, one)
        y = If<then_branch = a () => (u) { u = Conv(r, w) }, else_branch = b () => (v) { v = Neg(r) }>(grey)
        after = Shape(r) }"""
    assert_matches_onnx_runtime(text, [[np.ones((1, channels, 2))] for channels in (2, 1)], backend)


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_what_follows_an_if_serves_either_rank(backend):
    text = """g (float[B, 2, T] x) => (float[?, ?] y) <int64[1] one = {1}, int64[1] two = {2}, float[2] g = {2, 3}> {
        size = Shape<start = 2>(x) single = Equal(size, one)
        s = If<then_branch = a () => (p) { p = Squeeze(x, two) }, else_branch = b () => (q) { q = Neg(x) }>(single)
        n = BatchNormalization(s, g, g, g, g) y = Flatten(n) }"""
    assert_matches_onnx_runtime(text, [[signal(2, 3)[..., :length]] for length in (1, 4, 1)], backend)


def test_sizes_that_do_not_fit_are_named():
    session = session_of("g (float[A, B] a, float[C, D] b) => (float[A, D] y) { y = MatMul(a, b) }", "cpu")
    assert session.inputs[0].shape == (-1, -1)
    session.run([np.ones((2, 3)), np.ones((3, 4))])
    with pytest.raises(ExecutionError, match=r"MatMul \(operator 0\).*'a' \[2, 3\], 'b' \[5, 4\]"):
        session.run([np.ones((2, 3)), np.ones((5, 4))])
