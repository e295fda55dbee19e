"""Loops with native bodies: right, without Python in each pass, and linear in their length."""

from unittest.mock import patch

import numpy as np
import pytest

import onert_py
from onert_py.backends.cpu.flow import native_loop, storage
from onert_py.backends.cpu.host import host_target
from onert_py.exec import control
from tests.backends.cpu.machines import Setup, guarded_memory
from tests.cases.control import accumulator, repeat
from tests.support.cases import assert_same, case_names, make_case
from tests.support.graphs import apply
from tests.support.models import ModelBuilder, T, const
from tests.support.onnx_text import assert_matches_onnx_runtime, session_of
from tests.support.oracles import litert

RNG = np.random.default_rng(0)


def loop(body, carried="float[?] h", results="float[?] next", inputs="x", outputs="float[?, ?] y", before=""):
    """`n` passes over `x`. The body has `i`, and `at` and `end` for slicing row i."""
    names = ", ".join(each.split()[-1] for each in outputs.replace(", ?", "").split(", "))
    return f"""g (int64 n, float[?, ?] x) => ({outputs}) <int64[1] zero = {{0}}, int64[1] one = {{1}},
            int64[1] last = {{9223372036854775807}}, int64 first = {{0}}, float half = {{0.5}}> {{
        row0 = Gather(x, first)
        {before}
        {names} = Loop<body = b (int64 i, bool go, {carried}) => (bool more, {results}) {{
            at = Unsqueeze(i, zero)
            end = Add(at, one)
            {body}
        }}>(n, , {inputs})
    }}"""


GO_ON = "more = Identity(go) "
RECURRENT = "mixed = Add(h, row) next = Tanh(mixed) kept = Neg(next)"
STACKING = {"results": "float[?] next, float[?] kept", "inputs": "row0", "outputs": "float[?] y, float[?, ?] all"}
BUFFER = {"carried": "float[?, ?] h", "results": "float[?, ?] next"}
ROW = "row = Slice(h, at, end, zero) new = Tanh(row) "
NATIVE = {
    "gathers rows": loop(GO_ON + "row = Gather(x, i) " + RECURRENT, **STACKING),
    "slices rows": loop(GO_ON + "part = Slice(x, at, end, zero) row = Squeeze(part, zero) " + RECURRENT, **STACKING),
    "scatters rows": loop(GO_ON + ROW + "where = Unsqueeze(at, zero) next = ScatterND(h, where, new)", **BUFFER),
    "splices rows": loop(
        GO_ON + ROW + "a = Slice(h, zero, at, zero) z = Slice(h, end, last, zero) next = Concat<axis = 0>(a, new, z)",
        **BUFFER,
    ),
    "reads a buffer after scattering": loop(
        GO_ON + ROW + "where = Unsqueeze(at, zero) put = ScatterND(h, where, new) next = Sub(put, h)", **BUFFER
    ),
    "branches": loop(
        GO_ON
        + """row = Gather(x, i) top = ReduceMax<keepdims = 0>(row) high = Greater(top, half)
        next = If<then_branch = t () => (float[?] a) { a = Add(h, row) },
                  else_branch = e () => (float[?] z) { z = Mul(h, half) }>(high)""",
        inputs="row0",
        outputs="float[?] y",
    ),
    "swaps": loop(
        GO_ON + "p = Identity(k) q = Sin(h)",
        "float[?] h, float[?] k",
        "float[?] p, float[?] q",
        "row0, other",
        "float[?] y, float[?] z",
        before="other = Neg(row0)",
    ),
    "nests": loop(
        GO_ON
        + """next = Loop<body = c (int64 j, bool on, float[?] u) => (bool still, float[?] v) {
            still = Identity(on) row = Gather(x, j) sum = Add(u, row) v = Mul(sum, half) }>(i, , h)""",
        inputs="row0",
        outputs="float[?] y",
    ),
}


def rows(count, width, passes=None):
    return [count if passes is None else passes, RNG.standard_normal((count, width))]


@pytest.fixture
def python_passes():
    """Counts the graphs that Python calls."""
    with patch.object(control, "raise_if_stopped", wraps=control.raise_if_stopped) as call:
        yield call


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("name", NATIVE)
def test_a_loop_is_one_launch_at_any_size(name, threads, python_passes):
    runs = [rows(5, 19), rows(1, 19), rows(70, 300), rows(9, 1), rows(32, 256), rows(6, 19, passes=2)]
    with Setup(host_target().name).installed(), guarded_memory():
        assert_matches_onnx_runtime(NATIVE[name], runs, "cpu", threads=threads)
    assert not python_passes.called


def test_a_loop_ends_when_its_body_says_so(python_passes):
    text = """g (float[1] x) => (float[1] y, float[?, 1] all) <float[1] limit = {3000}, float[1] step = {1}> {
        go = Less(x, limit)
        y, all = Loop<body = b (int64 i, bool[1] c, float[1] h) => (bool[1] more, float[1] next, float[1] kept) {
            next = Add(h, step) more = Less(next, limit) kept = Neg(h) }>(, go, x)
    }"""
    assert_matches_onnx_runtime(text, [[[start]] for start in (0, 2999, 3000, -5192, -20_000)], "cpu")
    assert not python_passes.called


def test_a_pass_that_leaves_the_plan_is_right_all_the_same(python_passes):
    """The slice is empty past the last row."""
    body = "part = Slice(x, at, end, zero) row = ReduceSum<keepdims = 0>(part, zero) " + RECURRENT
    assert_matches_onnx_runtime(loop(GO_ON + body, **STACKING), [rows(4, 3), rows(4, 3, passes=6), rows(4, 3)], "cpu")
    assert python_passes.call_count == 6


def test_a_bad_index_in_a_late_pass_is_reported():
    session = session_of(NATIVE["gathers rows"], "cpu")
    with pytest.raises(onert_py.ExecutionError, match="index 4 is outside"):
        session.run(rows(4, 3, passes=5))
    assert session.run(rows(4, 3))[1].shape == (4, 3)


def test_variables_are_put_back_before_python_takes_over():
    with patch("onert_py.backends.cpu.flow.native_loop.raise_if_stopped", side_effect=native_loop._OffPlan):
        _, after = onert_py.Session(accumulator(in_loop=True), "cpu").run([np.ones(2, np.float32)])
    assert after.tolist() == [13, 23]


@pytest.mark.parametrize("name", [x for x in case_names() if "while" in x and "grows" not in x])
def test_whiles_of_tflite_need_python_only_to_begin(name, python_passes):
    case = make_case(name)
    onert_py.Session(case.model, "cpu").run(case.inputs)
    assert not python_passes.called


def filling(steps, spelling):
    """Row i of a buffer becomes the tanh of the input's, from the last row to the first."""

    def step(graph, at, buffer, x):
        def vector(value, *rest):
            single = graph.add("RESHAPE", [value, const([1])], T((1,), np.int32))
            return graph.add("CONCATENATION", [single, const(rest)], T((2,), np.int32), "ConcatenationOptions", axis=0)

        before = apply(graph, "SUB", at, const(1))
        row = apply(graph, "TANH", graph.add("SLICE", [x, vector(before, 0), const([1, -1])], T((1, 8))))
        if spelling == "update":
            return [before, graph.add("DYNAMIC_UPDATE_SLICE", [buffer, row, vector(before, 0)], T(x.shape)), x]
        head = graph.add("SLICE", [buffer, const([0, 0]), vector(before, -1)], T((1, 8), dynamic=(0,)))
        tail = graph.add("SLICE", [buffer, vector(at, 0), const([-1, -1])], T((1, 8), dynamic=(0,)))
        return [before, graph.add("CONCATENATION", [head, row, tail], T(x.shape), "ConcatenationOptions", axis=0), x]

    builder = ModelBuilder()
    state = [const(steps), const(np.zeros((steps, 8), np.float32)), builder.input((steps, 8))]
    return builder.build(repeat(builder, builder, const(steps), state, step)[1])


@pytest.mark.parametrize("spelling", ["update", "splice"])
def test_a_buffer_is_filled_in_place(spelling, python_passes):
    model, x = filling(50, spelling), RNG.standard_normal((50, 8), np.float32)
    with guarded_memory(), patch.object(storage, "whole_copy", wraps=storage.whole_copy) as copy:
        assert_same(onert_py.Session(model, "cpu").run([x]), litert(model)([x]), 1e-5)
    assert not python_passes.called
    assert sum(call.args[0].shape == x.shape for call in copy.call_args_list) == 1, "only before the first pass"
