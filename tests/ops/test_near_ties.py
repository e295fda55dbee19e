"""Scales that put many results within a float32's error of a tie, where only the exact rule gives LiteRT's bits."""

import numpy as np
import pytest

import onert_py
from tests.cases.elementwise import every_value
from tests.support.cases import assert_same, one_op
from tests.support.models import T, const
from tests.support.oracles import litert

DTYPES = {
    "BATCH_MATMUL": [np.int8, np.int16],
    "CONV_2D": [np.uint8, np.int8, np.int16],
    "DIV": [np.uint8, np.int8],
    "FULLY_CONNECTED": [np.uint8, np.int8, np.int16],
    "MUL": [np.uint8, np.int8],
    "PRELU": [np.uint8, np.int8],
}


def products_case(rng, code, dtype, factor):
    """Every 8-bit value meets every other, and the result is rescaled by very nearly `factor`."""
    narrow, zero = np.int8 if dtype == np.int16 else dtype, 128 * (dtype == np.uint8)
    values, others = every_value(narrow).astype(dtype), every_value(narrow)[1:]
    scale, other_scale = rng.uniform(0.01, 0.02, 2).astype(np.float32).tolist()
    exact = scale / other_scale if code == "DIV" else scale * other_scale
    y = T((), dtype, exact / factor * (1 + rng.uniform(-1e-7, 1e-7)), zero)
    if code == "DIV":
        values, others = values[np.abs(values.astype(int) - zero) > 32], others[others != zero]
    x, weights, options, fields = {
        "BATCH_MATMUL": (values[:, None], others[None].astype(dtype), "BatchMatMulOptions", {}),
        "CONV_2D": (
            values[None, None, :, None],
            others[:, None, None, None],
            "Conv2DOptions",
            {"stride_h": 1, "stride_w": 1},
        ),
        "FULLY_CONNECTED": (values[:, None], others[:, None], "FullyConnectedOptions", {}),
    }.get(
        code,
        (np.repeat(values[:, None], len(others), 1), others, None if code == "PRELU" else f"{code.title()}Options", {}),
    )
    inputs = [T(x.shape, dtype, scale, zero), const(weights, scale=other_scale, zero_point=zero)]
    if code in ("CONV_2D", "FULLY_CONNECTED"):
        inputs.append(const(np.zeros(255), np.int64 if dtype == np.int16 else np.int32, scale=exact))
    return one_op(rng, code, inputs, y, options, [x], **fields)


@pytest.mark.parametrize("backend", ["reference", "cpu"])
@pytest.mark.parametrize(("code", "dtype"), [(code, dtype) for code, dtypes in DTYPES.items() for dtype in dtypes])
@pytest.mark.slow
def test_near_ties_round_as_in_litert(code, dtype, backend):
    rng = np.random.default_rng(0)
    for factor in (1.5, 3, 5, 7) if code == "DIV" else (1 / 2, 1 / 6, 1 / 10, 1.5):
        case = products_case(rng, code, dtype, factor)
        assert_same(onert_py.Session(case.model, backend).run(case.inputs), litert(case.model)(case.inputs))
