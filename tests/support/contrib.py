"""Graphs of ONNX Runtime's own operators, whose results it gives."""

import numpy as np
import onnxruntime
import pytest

from onert_py import Session
from tests.support.transforming import assert_close

BACKENDS = pytest.mark.parametrize("backend", ["reference", "cpu"])


def stored(dtype, *shape):
    """Values of 7 bits, since full-range weights overflow ONNX Runtime's own kernels on CPUs without VNNI."""
    low = -64 if np.dtype(dtype).kind == "i" else 0
    return np.random.default_rng(shape).integers(low, low + 128, shape).astype(dtype)


def oracle_of(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options)


def assert_agrees(model, backend, feeds, atol=1e-5, native=True, twin=None):
    """One session runs all feeds, and takes from each what it has inputs for. The oracle runs the twin, if given."""
    session, oracle = Session(model, backend), oracle_of(twin or model)
    for arrays in feeds:
        feed = {info.name: np.asarray(arrays[info.name], info.dtype) for info in session.inputs}
        assert_close(session.run(feed), oracle.run(None, feed), atol)
    if native and backend == "cpu":
        assert [placed.op for placed in session.placement() if placed.backend == "reference"] == []
    return [placed.op for placed in session.placement()]
