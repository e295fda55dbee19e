"""ONNX models written in ONNX's text syntax, and ONNX Runtime as their oracle."""

import numpy as np
import onnx
import onnxruntime

import onert_py


def parse(text, opset=18):
    imports = f'"" : {opset}, "local" : 1, "com.example" : 3'
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> {text}")


def session_of(text, backend="reference", opset=18, **options):
    return onert_py.Session(parse(text, opset).SerializeToString(), backend, **options)


def assert_matches_onnx_runtime(text, runs, backend, opset=18, **arguments):
    """`runs` holds the inputs of each of several runs of one session."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    oracle = onnxruntime.InferenceSession(parse(text, opset).SerializeToString(), options)
    session = session_of(text, backend, opset, **arguments)
    for inputs in runs:
        feed = {info.name: np.asarray(x, info.dtype) for info, x in zip(session.inputs, inputs, strict=True)}
        for got, want in zip(session.run(feed), oracle.run(None, feed), strict=True):
            assert (got.dtype, got.shape) == (want.dtype, want.shape)
            np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)
    return session
