import zlib

import numpy as np
import onnxruntime
import pytest

from onert_py import ExecutionError, Session
from tests.backends.cpu.machines import Setup
from tests.backends.cpu.onnx_operators import EXAMPLES
from tests.backends.cpu.test_kernels import TARGET_NAMES
from tests.support.cases import assert_same
from tests.support.transforming import build, inputs_for

FLOATS = np.float32(
    [np.nan, np.inf, -np.inf, 0, -0.0, 1, -1, 1e-45, 1e-39, -1e-39, 3e38, -3e38, 0.5, -0.5, 2, -3, 5, 1e-4]
)


def onnx_runtime(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(model, options)
    return lambda inputs: session.run(None, {info.name: x for info, x in zip(session.get_inputs(), inputs)})


@pytest.mark.parametrize("name", EXAMPLES)
@pytest.mark.slow
def test_it_is_native_and_agrees_with_onnx_runtime(name):
    example, choice = EXAMPLES[name], zlib.adler32(name.encode())
    reference, oracle = Session(example.model, "reference"), onnx_runtime(example.model)
    feeds = [list(map(np.asarray, inputs_for(reference, dynamic))) for dynamic in (7, 3, 37)]
    results = Setup(TARGET_NAMES[choice // 3 % len(TARGET_NAMES)], threads=1 + choice % 3).run(example.model, feeds)
    for inputs, outputs in zip(feeds, results):
        assert_same(outputs, oracle(inputs), example.tolerance)
        assert_same(reference.run(inputs), oracle(inputs), example.tolerance)


def natively(inputs, body, *values, **constants):
    return Session(build(inputs, body, **constants), "cpu", strict=True).run(list(values))[0]


def assert_alike(got, true, relative):
    """With the signs of zeros and infinities."""
    with np.errstate(all="ignore"):
        true = true.astype(np.float32)
    np.testing.assert_allclose(got, true, rtol=relative, atol=2e-38 * (relative > 0))
    np.testing.assert_array_equal(np.signbit(got[~np.isnan(true)]), np.signbit(true[~np.isnan(true)]))


def some_floats():
    rng = np.random.default_rng(0)
    return np.concatenate([FLOATS, *(rng.normal(0, spread, 200).astype(np.float32) for spread in (0.3, 3, 30))])


@pytest.mark.parametrize(
    ("code", "true"),
    [("Softplus", lambda x: np.logaddexp(x, 0)), ("Atan", np.arctan), ("Asin", np.arcsin), ("Acos", np.arccos)],
)
def test_a_function_of_one_value(code, true):
    x = some_floats()
    with np.errstate(all="ignore"):
        expected = np.where((code == "Softplus") & (x < -86), 0, true(x.astype(np.float64)))
    assert_alike(natively("float[N] x", f"y = {code}(x)", x), expected, 1e-6)


@pytest.mark.parametrize(("code", "true", "relative"), [("Pow", np.power, 1.2e-7), ("Mod<fmod = 1>", np.fmod, 0)])
def test_a_function_of_two_values(code, true, relative):
    a, b = (grid.ravel() for grid in np.meshgrid(some_floats(), some_floats()))
    with np.errstate(all="ignore"):
        expected = true(a.astype(np.float64), b.astype(np.float64))
    assert_alike(natively("float[N] a, float[N] b", f"y = {code}(a, b)", a, b), expected, relative)


@pytest.mark.parametrize("exponent", [-2, -1, -0.5, 0.5, 3, 5, 1.5])
def test_a_constant_power_is_right_at_zeros_and_subnormals(exponent):
    with np.errstate(all="ignore"):
        expected = np.power(FLOATS.astype(np.float64), np.full(FLOATS.shape, exponent))
    assert_alike(natively("float[N] x", "y = Pow(x, e)", FLOATS, e=float(exponent)), expected, 3e-7)


def test_float16_converts_exactly_both_ways():
    halves = np.arange(2**16).astype(np.uint16).view(np.float16)
    assert_alike(natively("float16[N] x", "y = Cast<to = 1>(x)", halves), halves, 0)
    finite = np.sort(halves[np.isfinite(halves)]).astype(np.float32)
    ties = np.concatenate([(finite[1:] + finite[:-1]) / 2, np.float32([65520, -65520])])
    x = np.concatenate([FLOATS, finite, ties, np.nextafter(ties, np.float32(0)), np.nextafter(ties, ties * 2)])
    with np.errstate(all="ignore"):
        assert_alike(natively("float[N] x", "y = Cast<to = 10>(x)", x), x.astype(np.float16), 0)


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("y = Div(x, k)", "divisor is zero"),
        ("n = Sub(k, x) y = Pow(x, n)", "negative integer powers"),
        ("n = Mul(x, x) y = GatherElements(x, n)", "index 9 is outside"),
        ("n = Mul(x, x) a = Gather(x, k) y = ScatterElements(a, n, x)", "index 9 is outside"),
    ],
)
def test_bad_values_are_reported_and_the_next_run_is_sound(body, complaint):
    model = build("int64[3] x, int64[3] k", body)
    session, good = Session(model, "cpu", strict=True), [np.int64([1, 0, 1]), np.int64([2, 1, 1])]
    with pytest.raises(ExecutionError, match=complaint):
        session.run([np.int64([1, 2, 3]), np.int64([1, 0, 1])])
    assert_same(session.run(good), onnx_runtime(model)(good))


def test_a_loud_tone_does_not_drown_the_other_bins():
    spectrum = natively("float[1,400,1] x", "y = DFT(x)", np.full((1, 400, 1), 1000, np.float32))
    assert spectrum[0, 0].tolist() == [400_000, 0]
    assert np.abs(spectrum[0, 1:]).max() < 1e-6


def test_a_very_deep_product_keeps_its_small_terms():
    a, b = np.full((2, 200_000), 0.1, np.float32), np.full((200_000, 2), 0.3, np.float32)
    assert_alike(natively("float[2,N] a, float[N,2] b", "y = MatMul(a, b)", a, b), a.astype(float) @ b, 2e-5)


def test_a_backward_slice_to_the_largest_integer_reverses():
    constants = {"start": [-1], "end": [2**63 - 1], "axis": [0], "step": [-1]}
    model, x = build("float[N] x", "y = Slice(x, start, end, axis, step)", **constants), np.float32([1, 2, 3])
    assert_same(Session(model).run([x]), onnx_runtime(model)([x]))
