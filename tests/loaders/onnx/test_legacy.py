"""Opsets before 7, for most of which ONNX Runtime has no kernels. Formulas are the oracle."""

import numpy as np
import onnx
import pytest

from onert_py.errors import UnsupportedError
from onert_py.loaders.onnx.legacy import CURRENT_OPSET, is_outdated
from onert_py.loaders.onnx.operator import CONVERTERS
from tests.support.onnx_text import session_of

X = np.random.default_rng(0).standard_normal((2, 3, 4, 3), np.float32)
V = np.float32([1, 2, 3])
BY_CHANNEL = V[:, None, None]
ROWS = X.reshape(-1, 3)
CONSTANTS = "<float[3] v = {1, 2, 3}, float[2] sizes = {1, 3}, float two = {2}>"
CASES = [
    (6, "y = Add<broadcast = 1, axis = 1>(x, v)", X + BY_CHANNEL),
    (6, "y = Sub<broadcast = 1>(x, v)", X - V),
    (1, "y = Div<broadcast = 1, axis = 3, consumed_inputs = [0, 0]>(x, v)", X / V),
    (1, "y = Pow<broadcast = 1, axis = 0>(x, two)", X * X),
    (1, 'a = Less<broadcast = 1, axis = 1>(x, v)  y = Cast<to = "FLOAT">(a)', X < BY_CHANNEL),
    (6, "y = PRelu(x, v)", np.where(X < 0, X * BY_CHANNEL, X)),
    (1, "a = Relu<consumed_inputs = [0]>(x)  y = Sum<consumed_inputs = [0]>(a, x)", X.clip(0) + X),
    (1, "y = Clip<max = 0.5>(x)", X.clip(None, 0.5)),
    (1, "y = Selu(x)", 1.0507 * np.where(X < 0, 1.6732 * np.expm1(X), X)),
    (6, "y, mask = Dropout<is_test = 1>(x)", X),
    (
        1,
        "y = BatchNormalization<is_test = 1, epsilon = 0.0, consumed_inputs = [0, 0, 0, 1, 1]>(x, v, v, v, v)",
        (X - BY_CHANNEL) * np.sqrt(BY_CHANNEL) + BY_CHANNEL,
    ),
    (4, "a = Reshape<shape = [-1, 3]>(x)  y = Gemm<broadcast = 1, transA = 1>(a, a, v)", ROWS.T @ ROWS + V),
    (4, "y = Reshape<shape = [0, -1]>(x)", X.reshape(2, -1)),
    (1, "y = Concat(x, x)", np.concatenate([X, X], 1)),
    (1, "y = Pad<paddings = [0, 0, 1, 0, 0, 0, 2, 1]>(x)", np.pad(X, [(0, 0), (0, 0), (1, 2), (0, 1)])),
    (1, "a, y = Split<axis = 2>(x, sizes)", X[:, :, 1:]),
    (1, "y = Tile(x, two, two)", np.tile(X, (1, 1, 2, 1))),
    (6, "y = Upsample<height_scale = 2.0, width_scale = 3.0>(x)", X.repeat(2, 2).repeat(3, 3)),
    (1, "y = GlobalLpPool<p = 1.0>(x)", np.abs(X).sum((2, 3), keepdims=True)),
    (1, "y = AveragePool<kernel_shape = [4, 3]>(x)", X.mean((2, 3), keepdims=True)),
]


def session_for(opset, body):
    return session_of(f"g (float[N, 3, 4, 3] x) => (float[] y) {CONSTANTS} {{ {body} }}", opset=opset)


@pytest.mark.parametrize(("opset", "body", "want"), CASES, ids=[case[1] for case in CASES])
def test_old_forms(opset, body, want):
    (got,) = session_for(opset, body).run([X])
    assert got.shape == want.shape
    np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5)


def test_training_is_refused():
    with pytest.raises(UnsupportedError, match="is_test=0; export the model for inference"):
        session_for(6, "y = Dropout<is_test = 0>(x)")


def test_every_outdated_operator_has_a_successor_that_runs():
    names = {schema.name for schema in onnx.defs.get_all_schemas_with_history() if not schema.domain}
    outdated = [name for name in names if is_outdated(onnx.NodeProto(op_type=name), 1)]
    assert len(outdated) > 40
    for name in outdated:
        assert ("", name) in CONVERTERS or onnx.defs.get_schema(name, CURRENT_OPSET).has_function
