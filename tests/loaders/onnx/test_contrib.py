"""ONNX Runtime's fused and legacy float operators, with that runtime as the oracle."""

import numpy as np
import onnx
import onnxruntime
import pytest

from onert_py import ModelError, Session, UnsupportedError
from tests.support.contrib import BACKENDS, assert_agrees
from tests.support.transforming import build, normal

CONSTANTS = {
    "w": normal(4, 2, 3, 3),
    "dense": normal(6, 6),
    "stack": normal(4, 5, 3),
    "four": normal(4),
    "gain": normal(6),
    "shift": normal(7)[:6],
    "bias": normal(8)[:6],
    "plane": normal(5, 6),
    "starts": [1, -4],
    "ends": [3, 100],
    "axes": [1, -1],
}
IMAGES = [{"x": normal(batch, 4, 5, 6)} for batch in (2, 1)]
ROWS = [{"x": normal(batch, 6)} for batch in (3, 1)]
SEQUENCES = [
    {"x": normal(batch, steps, 6), "skip": normal(batch, steps, 7)[..., :6]} for batch, steps in [(2, 5), (1, 3)]
]


def on_images(body, opset=13):
    return build("float[N,4,5,6] x", body, opset=opset, **CONSTANTS)


def on_sequences(body, outputs="y"):
    return build("float[N,S,6] x, float[N,S,6] skip", body, outputs, 14, **CONSTANTS)


@BACKENDS
@pytest.mark.parametrize(
    "body",
    [
        "Gelu(x)",
        "BiasGelu(x, bias)",
        "FastGelu(x)",
        "FastGelu(x, bias)",
        "QuickGelu(x)",
        "QuickGelu<alpha = 1.0>(x)",
        'FusedConv<group = 2, activation = "Relu", strides = [2, 1]>(x, w)',
        'FusedConv<group = 2, activation = "Tanh", auto_pad = "SAME_UPPER">(x, w, four, x)',
        'FusedConv<group = 2, activation = "Clip", activation_params = [-1.0, 0.5], pads = [1, 1, 1, 1]>(x, w, , x)',
        'FusedConv<group = 2, activation = "HardSigmoid", activation_params = [0.1, 0.4]>(x, w, four)',
        'FusedConv<group = 2, activation = "LeakyRelu", activation_params = [0.3], dilations = [2, 1]>(x, w, four)',
        "FusedConv<group = 2, kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(x, w, four, x)",
        "FusedMatMul<alpha = 0.5, transB = 1>(x, x)",
        "FusedMatMul<transA = 1>(x, stack)",
        "FusedMatMul<transB = 1, alpha = -2.0>(x, gain)",
        "FusedMatMul<transBatchA = 1, transBatchB = 1, transA = 1>(x, x)",
        "FusedMatMul<transBatchA = 1, transBatchB = 1, transB = 1>(x, x)",
        "TransposeMatMul<transB = 1, alpha = 3.0>(x, dense)",
    ],
)
def test_fused_operators(body, backend):
    assert_agrees(on_images(f"y = com.microsoft.{body}"), backend, IMAGES)


@BACKENDS
@pytest.mark.parametrize(
    "attributes",
    [
        'activation = "Relu", transB = 1',
        'activation = "Sigmoid", alpha = 0.5, beta = 2.0',
        'activation = "Softsign"',
        'activation = "LeakyRelu", activation_alpha = 0.2',
        'activation = "Selu", activation_alpha = 1.5, activation_gamma = 0.7',
        'activation = "HardSigmoid", activation_alpha = 0.1, activation_beta = 0.3',
        'activation = "ScaledTanh", activation_alpha = 2.0, activation_beta = 0.3',
    ],
)
@pytest.mark.slow
def test_fused_gemm(attributes, backend):
    body = f"y = com.microsoft.FusedGemm<{attributes}>(x, dense, bias)"
    assert_agrees(build("float[N,6] x", body, **CONSTANTS), backend, ROWS)


@BACKENDS
@pytest.mark.parametrize(
    ("outputs", "call"),
    [
        ("y", "LayerNormalization(x, gain, shift)"),
        ("y, mean, inverse", "LayerNormalization<epsilon = 0.5, stash_type = 1>(x, gain)"),
        ("y", "SimplifiedLayerNormalization<axis = 2>(x, gain)"),
        ("y, inverse", "SimplifiedLayerNormalization<epsilon = 0.5>(x, gain)"),
        ("y", "com.microsoft.SkipLayerNormalization(x, skip, gain)"),
        ("y, , , total", "com.microsoft.SkipLayerNormalization<epsilon = 0.5>(x, skip, gain, shift, bias)"),
        ("y, mean, inverse", "com.microsoft.SkipLayerNormalization<epsilon = 0.5>(x, skip, gain, , bias)"),
        ("y", "com.microsoft.SkipSimplifiedLayerNormalization(x, skip, gain)"),
        ("y, mean, inverse, total", "com.microsoft.SkipSimplifiedLayerNormalization(x, skip, gain, bias)"),
    ],
)
def test_normalizations(outputs, call, backend):
    assert_agrees(on_sequences(f"{outputs} = {call}", outputs.replace(" ,", "")), backend, SEQUENCES)


@BACKENDS
@pytest.mark.parametrize(
    "body",
    [
        "Affine<alpha = 2.0, beta = -0.5>(x)",
        "ScaledTanh<alpha = 2.0, beta = -0.5>(x)",
        "ParametricSoftplus<alpha = 2.0, beta = -0.5>(x)",
        "ThresholdedRelu<alpha = 0.3>(x)",
        "Scale<scale = 3.0>(x)",
        "ImageScaler<scale = 3.0, bias = [1.0, 2.0, 3.0, 4.0]>(x)",
        "Crop<border = [1, 2, 0, 1]>(x)",
        "Crop<border = [2, 1, 1, 0], scale = [2, 3]>(x)",
        "DynamicSlice(x, starts, ends, axes)",
        "MeanVarianceNormalization(x)",
        "MeanVarianceNormalization<across_channels = 1, normalize_variance = 0>(x)",
        "LayerNormalization<axis = 2>(x, plane, plane)",
    ],
)
def test_operators_that_the_standard_lacks_at_an_old_opset(body, backend):
    assert_agrees(on_images(f"y = {body}", opset=8), backend, IMAGES, native="Softplus" not in body)


def test_the_parts_of_fused_operators_fuse_again():
    body = """
        product = com.microsoft.FusedMatMul<alpha = 0.5>(x, dense)
        y = com.microsoft.SkipLayerNormalization(product, skip, gain, shift, bias)"""
    assert assert_agrees(on_sequences(body), "reference", SEQUENCES) == ["FullyConnected", "Add", "Normalize"]


def test_a_model_that_the_optimizer_saved(tmp_path):
    body = """
        c = Conv<group = 2, pads = [1, 1, 1, 1]>(x, w, four)  r = LeakyRelu(c)  s = Sigmoid(r)  gated = Mul(r, s)
        t = Transpose<perm = [0, 1, 3, 2]>(gated)  y = MatMul(t, x)"""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(saved := tmp_path / "optimized.onnx")
    onnxruntime.InferenceSession(on_images(body), options)
    assert {node.domain for node in onnx.load(saved).graph.node} == {"com.microsoft"}
    assert_agrees(saved.read_bytes(), "cpu", IMAGES, twin=on_images(body))


@pytest.mark.parametrize(
    ("error", "body", "message"),
    [
        (UnsupportedError, "y = com.microsoft.Gelu<fast = 1>(x)", "Gelu with the attribute fast"),
        (UnsupportedError, "y = com.microsoft.Gelu(x, bias)", "an input at position 1"),
        (UnsupportedError, "y, z = com.microsoft.Gelu(x)", "an output at position 1"),
        (UnsupportedError, 'y = com.microsoft.FusedConv<activation = "Cos">(x, w)', "activation='Cos'"),
        (UnsupportedError, 'y = com.microsoft.FusedGemm<activation = "Relu", activation_beta = 1.0>(x, w)', "beta for"),
        (UnsupportedError, "y = LayerNormalization<stash_type = 7>(x, gain)", "stash_type=7"),
        (UnsupportedError, "y = Gelu(x)", "Gelu"),
        (ModelError, 'y = com.microsoft.QuickGelu<alpha = "steep">(x)', "alpha must be of type float"),
        (ModelError, 'y = com.microsoft.FusedConv<activation = "Clip">(x, w)', "takes 2 activation_params, not 0"),
        (ModelError, "y = com.microsoft.FusedMatMul<transBatchB = 1>(x, dense)", "three or more axes"),
        (ModelError, "y = ScaledTanh<alpha = 1.0>(x)", "needs both alpha and beta"),
        (ModelError, "y = Crop<border = [1, 1]>(x)", "four borders"),
    ],
)
def test_what_cannot_be_followed_is_named(error, body, message):
    with pytest.raises(error, match=message):
        Session(on_images(body))


def test_a_layout_for_one_machine_is_refused_with_the_cure():
    model = onnx.load_from_string(on_images("y = com.microsoft.nchwc.ReorderInput(x)"))
    model.opset_import.add(domain="com.microsoft.nchwc", version=1)
    with pytest.raises(UnsupportedError, match="save the model with ORT_ENABLE_EXTENDED"):
        Session(model.SerializeToString())


def test_a_normalization_has_the_type_of_its_gain():
    body = "y = SimplifiedLayerNormalization(x, gain)"
    model = build("float16[N,6] x", body, opset=14, gain=CONSTANTS["gain"])
    wide = build("float16[N,6] x", f"wide = Cast<to = 1>(x) {body.replace('(x', '(wide')}", opset=14, **CONSTANTS)
    assert_agrees(model, "reference", ROWS, twin=wide)
    assert Session(model).outputs[0].dtype == np.float32
