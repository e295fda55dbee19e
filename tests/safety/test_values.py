"""Whatever values a run brings, each backend ends as `reference` does: with the same result, or with an error."""

import re
from functools import partial

import numpy as np
import pytest

from onert_py import OnertError, Session
from tests.support.cases import assert_same, case_names, make_case
from tests.support.depth import sample
from tests.support.graphs import apply, execution_of
from tests.support.models import ModelBuilder, T, const
from tests.support.opencl import working_device
from tests.support.transforming import build

SPREADS_FURTHER = re.compile("transpose_conv|rfft")
"""On cpu, where these multiply by zeros that `reference` leaves out. docs/limits.md lists both."""
SKIPS_MASKED = re.compile("attention")
"""On cpu, where the rows of a cache that its mask hides are not read. docs/limits.md lists that too."""
SAMPLED_CASES = [
    *((name, "cpu") for name in sample(case_names(), 12)),
    *((name, "opencl") for name in sample(case_names(), 200)),
]


def ending(make_session, inputs):
    """The outputs, or None after one of our errors."""
    try:
        session = make_session()
        session.reset()
        return session.run(inputs)
    except OnertError:
        return None


def assert_end_alike(makers, inputs, tolerance=1e-3):
    got, expected = (ending(make, inputs) for make in makers)
    assert (got is None) == (expected is None)
    assert_same(got or [], expected or [], tolerance)
    return expected


def sessions(model, backend):
    if backend == "opencl":
        working_device()
    return [Session(model, each, threads=1) for each in (backend, "reference")]


def given(sessions):
    return [lambda session=session: session for session in sessions]


def with_value(inputs, at, value):
    changed = np.array(inputs[at])
    changed.flat[changed.size // 2] = value
    return [*inputs[:at], changed, *inputs[at + 1 :]]


def float_inputs(case):
    return [at for at, x in enumerate(case.inputs) if x.dtype.kind == "f" and x.size]


@pytest.mark.parametrize(("name", "backend"), [each for each in SAMPLED_CASES if float_inputs(make_case(each[0]))])
def test_nan_and_infinity(name, backend):
    case = make_case(name)
    both = sessions(case.model, backend)
    ops = [node.op for node in execution_of(both[1]).model.main.nodes]
    values = [np.nan] if any(getattr(op, "dynamic_range", None) for op in ops) else [np.nan, np.inf, -np.inf]
    for at in float_inputs(case):
        for value in values:
            inputs = with_value(case.inputs, at, value)
            if backend == "cpu" and (SPREADS_FURTHER.search(name) or SKIPS_MASKED.search(name)):
                got, expected = (session.run(inputs)[0] for session in both)
                kept = np.isfinite(got if SPREADS_FURTHER.search(name) else expected)
                assert_same([got[kept]], [expected[kept]], 1e-3)
            else:
                assert_end_alike(given(both), inputs)


@pytest.mark.parametrize(("name", "backend"), SAMPLED_CASES)
@pytest.mark.slow
def test_empty_tensors(name, backend):
    """Each extent of the inputs in turn becomes 0, wherever it occurs."""
    case = make_case(name)
    names = [info.name for info in sessions(case.model, backend)[0].inputs]
    for extent in {extent for x in case.inputs for extent in x.shape}:
        inputs = [np.resize(x, [n * (n != extent) for n in x.shape]) for x in case.inputs]
        shapes = {name: x.shape for name, x in zip(names, inputs)}
        makers = [partial(Session, case.model, each, 1, input_shapes=shapes) for each in (backend, "reference")]
        assert_end_alike(makers, inputs)


def between_kernels(code, dtype, arguments, options=None, **fields):
    """The operator on a [5, 19] tensor, with native neighbours. Its `arguments` that have no data are inputs."""
    builder = ModelBuilder()
    x = apply(builder, "NEG", builder.input((5, 19)))
    arguments = [T(shape, dtype) if isinstance(shape, tuple) else shape for shape in arguments]
    builder.inputs += [each for each in arguments if each.data is None]
    inputs = [arguments[0], x, *arguments[1:]] if code == "SCATTER_ND" else [x, *arguments]
    return builder.build(apply(builder, "ABS", builder.add(code, inputs, T((1, 1), dynamic=(0, 1)), options, **fields)))


POSITIONS = {
    "GATHER": ([(3,)], [[4, 0, 2]]),
    "GATHER_ND": ([(2, 2)], [[[4, 18], [0, 1]]]),
    "SCATTER_ND": ([(5, 1), const([7, 19])], [[[6], [0], [1], [2], [3]]]),
    "DYNAMIC_UPDATE_SLICE": ([const(np.ones((2, 3), np.float32)), (2,)], [[1, 1]]),
    "SLICE": ([(2,), (2,)], [[1, 2], [3, 4]]),
    "STRIDED_SLICE": ([(2,), (2,), (2,)], [[1, 2], [4, 17], [1, 2]]),
    "PAD": ([(2, 2)], [[[1, 0], [2, 3]]]),
    "MIRROR_PAD": ([(2, 2)], [[[1, 0], [2, 3]]]),
    "TILE": ([(2,)], [[2, 1]]),
    "TRANSPOSE": ([(2,)], [[1, 0]]),
}


@pytest.mark.parametrize("backend", ["cpu", "opencl"])
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize("code", POSITIONS)
def test_indices_bounds_and_amounts(code, dtype, backend):
    arguments, good = POSITIONS[code]
    both = given(sessions(between_kernels(code, dtype, arguments), backend))
    inputs = [np.arange(95, dtype=np.float32).reshape(5, 19), *(np.array(each, dtype) for each in good)]
    for at in range(1, len(inputs)):
        for value in (0, -1, -20, 19, 20, np.iinfo(dtype).min, np.iinfo(dtype).max):
            assert_end_alike(both, with_value(inputs, at, value), 0)
    clamps = code in ("DYNAMIC_UPDATE_SLICE", "STRIDED_SLICE")
    assert (ending(both[0], with_value(inputs, 1, np.iinfo(dtype).min)) is not None) == clamps
    assert assert_end_alike(both, inputs, 0) is not None


@pytest.mark.parametrize("backend", ["cpu", "opencl"])
@pytest.mark.parametrize("is_constant", [False, True])
@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.int64])
@pytest.mark.parametrize("code", ["DIV", "FLOOR_DIV", "FLOOR_MOD"])
def test_integer_division_never_traps(code, dtype, is_constant, backend):
    dividends = np.array([np.iinfo(dtype).min, 0, 7], dtype)
    for divisor in (0, -1):
        builder, divisors = ModelBuilder(), np.full(3, divisor, dtype)
        x = builder.input((3,), dtype)
        model = builder.build(apply(builder, code, x, const(divisors) if is_constant else builder.input((3,), dtype)))
        result = assert_end_alike(given(sessions(model, backend)), [dividends, divisors][: 2 - is_constant])
        assert (result is None) == (divisor == 0)


@pytest.mark.parametrize("backend", ["cpu", "opencl"])
def test_an_empty_variable(backend):
    builder = ModelBuilder()
    x, state = builder.input((0, 3)), T((0, 3), variable=True)
    builder.add("NEG", [apply(builder, "ADD", x, state)], state)
    assert assert_end_alike(given(sessions(builder.build(state), backend)), [np.empty((0, 3), np.float32)])


@pytest.mark.parametrize("backend", ["cpu", "opencl"])
@pytest.mark.parametrize("operator", ["Gather(x, i)", "GatherND(x, i)", "ScatterND(x, i, u)"])
def test_an_empty_result_has_no_bad_indices(operator, backend):
    model = build("float[2,N] x, int64[3,1] i, float[3,N] u", f"y = {operator}")
    end_alike = given(sessions(model, backend))
    for width in (0, 1):
        inputs = [np.ones((2, width), np.float32), np.full((3, 1), 7), np.ones((3, width), np.float32)]
        assert (assert_end_alike(end_alike, inputs) is None) == (width > 0)


@pytest.mark.parametrize("backend", ["cpu", "opencl"])
def test_requantizing_64_bits(backend):
    builder = ModelBuilder()
    out = builder.add("QUANTIZE", [builder.input((3,), np.int64, 0.5, 0)], T((3,), np.int8, 2.0, 1))
    [result] = assert_end_alike(given(sessions(builder.build(out), backend)), [np.int64([-40, 8, 4000])])
    assert result.tolist() == [-9, 3, 127]


@pytest.mark.parametrize("backend", ["cpu", "opencl"])
@pytest.mark.parametrize("depth", [-2, -1, 0, 1, 3])
def test_one_hot_refuses_a_negative_depth(depth, backend):
    model = build("int64[2] i, int64 depth", "y = OneHot(i, depth, values)", values=np.float32([0, 1]))
    result = assert_end_alike(given(sessions(model, backend)), [np.int64([0, 2]), np.array(depth)])
    assert (result is None) == (depth < 0)
