from dataclasses import replace

import numpy as np
import pytest

import onert_py
from tests.backends.opencl.networks import Network, assert_matches_reference, on_device, residual_block
from tests.support.cases import one_op
from tests.support.models import T, const


@pytest.mark.parametrize("code", ["FULLY_CONNECTED", "CONV_2D"])
def test_rescaling_is_exact_round_ties(code):
    """With zero weights each bias is a sum, and they are chosen to land on or beside a half step."""
    rng = np.random.default_rng(1)
    count, x_scale, y_scale = 20000, np.float32(0.5), np.float32(11)
    halves = rng.integers(-128, 127, count) + 0.5
    scales = np.exp2(rng.uniform(-17, 6, count)).astype(np.float32)
    # These are ties in real numbers, but their factors have no exact float64.
    scales[::2] = np.abs(halves[::2]) * np.exp2(rng.integers(-20, 0, count // 2))
    ties = halves / (scales.astype(np.float64) * x_scale / y_scale)
    bias = const(np.rint(ties) + rng.integers(-1, 2, count), np.int32, scale=x_scale * scales)
    leading = (1, 1, 1) if code == "CONV_2D" else (1,)
    weights = const(np.zeros((count, *leading[1:], 1), np.int8), scale=scales)
    x, y = T((*leading, 1), np.int8, x_scale), T((*leading, count), np.int8, y_scale)
    fields = {"options": "Conv2DOptions", "stride_h": 1, "stride_w": 1} if code == "CONV_2D" else {}
    assert on_device(assert_matches_reference(one_op(rng, code, [x, weights, bias], y, **fields)))


def test_quantization_is_exact_round_ties():
    scale = np.float32(0.0371)
    ties = (np.arange(-200, 200, dtype=np.float32) + 0.5) * scale
    neighbours = [(ties.view(np.int32) + step).view(np.float32) for step in range(-2, 3)]
    values = np.concatenate([*neighbours, np.array([0, -0.0, np.inf, -np.inf, np.nan, 1e-45], np.float32)])
    case = one_op(None, "QUANTIZE", [T(values.shape)], T(values.shape, np.int8, scale, -7), values=[values])
    assert on_device(assert_matches_reference(case)) == ["Quantize"]


def test_fp16_is_close_but_not_the_same():
    case = residual_block()
    session = assert_matches_reference(replace(case, tolerance=3e-3), fp16=True)
    (result,) = session.run(case.inputs)
    np.testing.assert_array_equal(result, result.astype(np.float16))


def test_fp16_sums_in_float32():
    network = Network()
    x = network.image(1, 9000)
    mean = network.add("MEAN", [x, const([1])], T((1,)), "ReducerOptions")
    session = onert_py.Session(network.build(mean), "opencl", strict=True, fp16=True)
    assert session.run([np.full(x.shape, 1000, np.float32)])[0] == 1000


def test_fp16_multiplies_in_half_precision_where_the_device_can(device, monkeypatch):
    if not device.abilities.has_half:
        pytest.skip("the device has no half arithmetic")
    case = replace(residual_block(), tolerance=3e-3)
    in_half = assert_matches_reference(case, fp16=True).run(case.inputs)
    monkeypatch.setattr(device, "tuning", replace(device.tuning, arithmetic="float"))
    assert not np.array_equal(in_half, assert_matches_reference(case, fp16=True).run(case.inputs))
