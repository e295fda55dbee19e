"""The node tests of the installed onnx package."""

import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test import BackendTest
from onnx.backend.test.loader import load_model_tests
from onnx.reference import ReferenceEvaluator
from packaging.version import Version

from onert_py import onnx_backend
from onert_py.errors import UnsupportedError
from tests.support.depth import IS_THOROUGH

pytestmark = pytest.mark.skipif(not IS_THOROUGH, reason="onnx takes long to make them; set ALL_CASES=1")
LEAST_SHARE_PASSED = 0.85
LEFT_OUT = ["bernoulli"]  # they are random
if Version(onnx.__version__) < Version("1.24"):
    LEFT_OUT.append("maxunpool_export_with_output_shape")  # 1.24 corrected its indices


@pytest.fixture(scope="module")
def suite():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [case for case in load_model_tests(kind="node") if not any(part in case.name for part in LEFT_OUT)]


def array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def passes(case, run):
    for inputs, expected in case.data_sets:
        got = run(list(map(array, inputs)))
        try:
            BackendTest.assert_similar_outputs(list(map(array, expected)), got, case.rtol, case.atol)
        except AssertionError:
            return False
    return True


def is_reachable(case):
    """Some expected values are more precise than the operators that the case is made of."""
    evaluator = ReferenceEvaluator(case.model)
    return passes(case, lambda inputs: evaluator.run(None, dict(zip(evaluator.input_names, inputs))))


@pytest.mark.parametrize("backend", ["reference", "cpu"])
def test_each_case_is_right_or_refused_as_unsupported(suite, backend):
    passed, wrong = 0, []
    for case in suite:
        try:
            run = onnx_backend.prepare(case.model, backends=backend).run
        except UnsupportedError:
            continue
        if passes(case, run):
            passed += 1
        elif is_reachable(case):
            wrong.append(case.name)
    assert not wrong
    assert passed >= LEAST_SHARE_PASSED * len(suite)
