"""ONNX Runtime's quantized operators, with that runtime as the oracle."""

import numpy as np
import pytest

from onert_py import Session, UnsupportedError
from tests.support.contrib import BACKENDS, assert_agrees, stored
from tests.support.transforming import build, normal

CONSTANTS = {
    "signed": stored("int8", 6, 5),
    "unsigned": stored("uint8", 6, 5),
    "stack": stored("uint8", 4, 6, 5),
    "scale": np.float32(0.02),
    "scales": np.linspace(0.01, 0.03, 5),
    "stack_scales": 0.01 + np.abs(normal(4, 1, 5)) / 50,
    "zero": np.uint8(60),
    "zeros": stored("int8", 5) // 8,
    "bias": normal(5),
    "kernel": stored("int8", 5, 6, 3, 2),
    "no_zero": np.int8(0),
    "int_bias": stored("int32", 5),
    "coarse": np.float32(0.2),
    "axes": [1, 2],
}
IMAGES = [{"x": normal(batch, 4, rows, 6), "q": stored("uint8", batch, 4, rows, 6)} for batch, rows in [(2, 5), (1, 3)]]
QUANTIZE = "q, s, z = DynamicQuantizeLinear(x)"


@BACKENDS
@pytest.mark.parametrize(
    "body",
    [
        "y = com.microsoft.DynamicQuantizeMatMul(x, signed, scale)",
        "y = com.microsoft.DynamicQuantizeMatMul(x, unsigned, scale, zero, bias)",
        "y = com.microsoft.DynamicQuantizeMatMul(x, signed, scales, zeros, bias)",
        f"{QUANTIZE} y = com.microsoft.MatMulIntegerToFloat(q, signed, s, scales, z, zeros, bias)",
        f"{QUANTIZE} y = com.microsoft.MatMulIntegerToFloat(q, unsigned, scale, s, z, zero)",
    ],
)
def test_a_dynamically_quantized_product_is_one_dense_layer(body, backend):
    assert assert_agrees(build("float[N,4,H,6] x", body, **CONSTANTS), backend, IMAGES) == ["FullyConnected"]


@BACKENDS
@pytest.mark.parametrize(
    ("inputs", "call"),
    [
        ("float[N,4,H,6] x", "DynamicQuantizeMatMul(x, stack, stack_scales, , bias)"),
        ("uint8[N,4,H,6] q", "MatMulIntegerToFloat(q, signed, coarse, scales)"),
        ("uint8[N,4,H,6] q", "MatMulIntegerToFloat(q, stack, coarse, scale, zero, zero, bias)"),
    ],
)
def test_other_integer_products(inputs, call, backend):
    assert_agrees(build(inputs, f"y = com.microsoft.{call}", **CONSTANTS), backend, IMAGES, native=False)


@BACKENDS
def test_a_product_of_16_bit_integers(backend):
    model = build("int16[N,6] x", "y = com.microsoft.MatMulInteger16(x, w)", w=99 * stored("int16", 6, 5))
    assert_agrees(model, backend, [{"x": 99 * stored("int16", 3, 6)}], atol=0, native=False)


@BACKENDS
@pytest.mark.parametrize(
    ("call", "op"),
    [
        (
            "QLinearConv<channels_last = 1, pads = [1, 0, 1, 1], strides = [1, 2]>"
            "(q, scale, zero, kernel, scales, no_zero, coarse, zero, int_bias)",
            "Conv2D",
        ),
        ("NhwcMaxPool<kernel_shape = [3, 2], strides = [2, 2], ceil_mode = 1>(q)", "MaxPool2D"),
        ('NhwcMaxPool<kernel_shape = [2, 2], auto_pad = "SAME_LOWER">(q)', "MaxPool2D"),
    ],
)
def test_channels_last_operators_need_no_transpose(call, op, backend):
    model = build("uint8[N,4,H,6] q", f"y = com.microsoft.{call}", **CONSTANTS)
    assert [each for each in assert_agrees(model, backend, IMAGES) if each != "Identity"] == [op]


@BACKENDS
def test_a_quantized_convolution_with_its_channels_second(backend):
    body = "y = com.microsoft.QLinearConv(q, scale, zero, kernel, scale, no_zero, coarse, zero)"
    assert_agrees(build("uint8[N,6,4,4] q", body, **CONSTANTS), backend, [{"q": stored("uint8", 2, 6, 4, 4)}])


@BACKENDS
@pytest.mark.parametrize("keep", [0, 1])
def test_a_quantized_mean_is_its_qdq_group(keep, backend):
    """ONNX Runtime defines the operator, but has no kernel for it."""
    fused = f"y = com.microsoft.QLinearReduceMean<axes = [1, 2], keepdims = {keep}>(q, coarse, zero, odd, zero)"
    group = f"""
        real = DequantizeLinear(q, coarse, zero)  mean = ReduceMean<keepdims = {keep}>(real, axes)
        y = QuantizeLinear(mean, odd, zero)"""
    model, twin = (build("uint8[N,4,H,6] q", body, odd=0.0371, **CONSTANTS) for body in (fused, group))
    assert_agrees(model, backend, IMAGES, twin=twin)


@BACKENDS
@pytest.mark.parametrize("levels", [0, 1])
def test_weights_of_bitsandbytes(levels, backend):
    body = f"y = com.microsoft.MatMulBnb4<K = 6, N = 11, block_size = 16, quant_type = {levels}>(x, codes, bias)"
    codes = (np.arange(33) * 37).astype(np.uint8)
    assert_agrees(build("float[N,4,H,6] x", body, codes=codes, **CONSTANTS), backend, IMAGES, atol=1e-6)


def lstm(attributes, optional="", dtype="int8", per_row=False, inputs=""):
    count = 2 if "bidirectional" in attributes else 1
    shape = (count, 12) if per_row else (count,)
    constants = {
        "w": stored(dtype, count, 4, 12),
        "r": stored(dtype, count, 3, 12),
        "b": normal(count, 24),
        "p": normal(count, 9),
        "w_scale": 0.01 + np.abs(normal(*shape)) / 100,
        "r_scale": 0.02 - np.abs(normal(*shape)) / 200,
        "zero": np.full(shape, 64 * (dtype == "uint8"), dtype),
    }
    arguments = ", ".join(name if name in optional.split() else "" for name in ("b", "lengths", "h", "c", "p"))
    call = f"DynamicQuantizeLSTM<hidden_size = 3, {attributes}>(x, w, r, {arguments}, w_scale, zero, r_scale, zero)"
    outputs = "y, last_h, last_c"
    return build(f"float[S,N,4] x {inputs}", f"{outputs} = com.microsoft.{call}", outputs, **constants)


SEQUENCES = [
    {"x": normal(steps, batch, 4), "h": normal(2, batch, 3), "c": normal(2, batch, 4)[..., :3], "lengths": lengths}
    for steps, batch, lengths in [(5, 2, [5, 3]), (1, 1, [1])]
]


@BACKENDS
@pytest.mark.parametrize(
    ("attributes", "options"),
    [
        ('direction = "reverse"', {"optional": "b", "dtype": "uint8"}),
        (
            'direction = "bidirectional", clip = 1.5',
            {"optional": "b h c p", "per_row": True, "inputs": ", float[2,N,3] h, float[2,N,3] c"},
        ),
        ("input_forget = 1", {"optional": "b p", "per_row": True}),
        ("input_forget = 1", {"dtype": "uint8"}),
        ('activations = ["HardSigmoid", "Relu", "Tanh"], activation_alpha = [0.3], activation_beta = [0.4]', {}),
    ],
)
def test_a_dynamically_quantized_lstm(attributes, options, backend):
    assert_agrees(lstm(attributes, **options), backend, SEQUENCES)


def test_a_dynamically_quantized_lstm_with_sequences_that_end_early():
    model = lstm('direction = "bidirectional"', "b lengths", inputs=", int32[N] lengths")
    assert_agrees(model, "cpu", SEQUENCES, atol=0.01, native=False)  # the rows that have ended widen the range


def test_a_quantized_lstm_needs_constant_weights():
    body = "y = com.microsoft.DynamicQuantizeLSTM<hidden_size = 1>(x, w, w, , , , , , scale, no_zero, scale, no_zero)"
    with pytest.raises(UnsupportedError, match="weights computed at run time"):
        Session(build("float[S,N,1] x, int8[1,1,4] w", body, **CONSTANTS))
