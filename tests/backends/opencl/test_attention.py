"""A transformer's values stay on the device. Only positions and masks are the host's."""

import numpy as np
import pytest

from onert_py import Session
from tests.loaders.onnx.test_grouped_attention import FORMS, step
from tests.support.cases import assert_same, make_case
from tests.support.contrib import oracle_of
from tests.support.depth import IS_THOROUGH

pytestmark = pytest.mark.skipif(not IS_THOROUGH, reason="each builds a dozen programs")


def backends_of(session, *ops):
    return {op: {placed.backend for placed in session.placement() if placed.op == op} for op in ops}


def assert_on_device(session, cache_op):
    ops = "BatchMatMul", "Softmax", "RoPE", cache_op
    assert backends_of(session, *ops) == {op: {"opencl"} for op in ops}


def test_grouped_attention_with_a_growing_cache():
    model = FORMS["rotary"]
    session = Session(model, "opencl;cpu")
    assert_on_device(session, "CacheUpdate")
    for sizes in (2, 0, 19), (2, 19, 1), (1, 7, 1, 40):
        values = step(model, *sizes)
        feed = {info.name: np.asarray(values[info.name], info.dtype) for info in session.inputs}
        assert_same(session.run(feed), oracle_of(model).run(None, feed), 1e-4)


def test_circle_s_attention():
    case = make_case("circle_attention-position=31")
    session = Session(case.model, "opencl;cpu")
    assert_on_device(session, "ScatterND")
    assert_same(session.run(case.inputs), case.expected(case.inputs), case.tolerance)
