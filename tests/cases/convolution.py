import struct

import numpy as np

from tests.support.cases import Case, activations, cases, one_op, random_values
from tests.support.models import ModelBuilder, T, const
from tests.support.oracles import litert

SAME, VALID = 0, 1
NONE, RELU, RELU_N1_TO_1, RELU6 = range(4)
TYPES = [np.float32, np.uint8, np.int8, np.int16]


def weights_and_bias(rng, x, shape, axis=0, per_channel=True):
    """Constants of the types that go with the input `x`, scaled so that the sums stay near its range."""
    channels = shape[axis]
    spread = np.sqrt(channels / np.prod(shape))
    if x.scale is None:
        return const(random_values(rng, shape) * np.float32(spread)), const(random_values(rng, channels))
    if x.dtype == np.uint8:
        weights = const(random_values(rng, shape, np.uint8), scale=spread / 100, zero_point=int(rng.integers(100, 156)))
    else:
        scales = rng.uniform(0.5, 1.5, channels if per_channel else 1) * spread / 100
        weights = const(rng.integers(-127, 128, shape), np.int8, scale=scales, axis=axis if per_channel else 0)
    bias_scales = np.float32(x.scale) * np.float32(weights.scale)
    bias = rng.standard_normal(channels) / bias_scales
    return weights, const(bias, np.int64 if x.dtype == np.int16 else np.int32, scale=bias_scales)


def window_fields(stride, dilation, padding, activation):
    (stride_h, stride_w), (dilation_h, dilation_w) = np.broadcast_to(stride, 2), np.broadcast_to(dilation, 2)
    return {
        "stride_h": stride_h,
        "stride_w": stride_w,
        "dilation_h_factor": dilation_h,
        "dilation_w_factor": dilation_w,
        "padding": padding,
        "fused_activation_function": activation,
    }


WINDOWS = [
    {},
    {"kernel": (1, 1), "activation": RELU6},
    {"stride": 2, "activation": RELU},
    {"kernel": (5, 2), "stride": (1, 3), "padding": VALID},
    {"dilation": (2, 3), "activation": RELU_N1_TO_1},
]


@cases(
    *({"dtype": dtype, **window} for dtype in TYPES for window in WINDOWS),
    {"groups": 2},
    {"groups": 3, "dtype": np.int8},
)
def conv_2d(
    rng, dtype=np.float32, shape=(2, 9, 11, 6), outputs=18, kernel=(3, 3), stride=1, dilation=1, padding=SAME,
    activation=NONE, groups=1,
):  # fmt: skip
    x = activations(rng, shape, dtype)
    inputs = [x, *weights_and_bias(rng, x, (outputs, *kernel, shape[3] // groups))]
    fields = window_fields(stride, dilation, padding, activation)
    return one_op(rng, "CONV_2D", inputs, activations(rng, (1, 1, 1, outputs), dtype), "Conv2DOptions", **fields)


@cases(*({"dtype": dtype, **window} for dtype in TYPES for window in [*WINDOWS, {"multiplier": 3}]))
def depthwise_conv_2d(
    rng, dtype=np.float32, shape=(2, 9, 11, 19), multiplier=1, kernel=(3, 3), stride=1, dilation=1, padding=SAME,
    activation=NONE,
):  # fmt: skip
    x, outputs = activations(rng, shape, dtype), shape[3] * multiplier
    inputs = [x, *weights_and_bias(rng, x, (1, *kernel, outputs), axis=3)]
    fields = window_fields(stride, dilation, padding, activation) | {"depth_multiplier": multiplier}
    y = activations(rng, (1, 1, 1, outputs), dtype)
    return one_op(rng, "DEPTHWISE_CONV_2D", inputs, y, "DepthwiseConv2DOptions", **fields)


@cases(
    *(
        {"dtype": dtype, **variant}
        for dtype in TYPES
        for variant in [{}, {"shape": (1, 37), "activation": RELU}, {"keep_dims": True}, {"biased": False}]
    ),
    {"dtype": np.int8, "per_channel": True},
)
def fully_connected(
    rng, dtype=np.float32, shape=(2, 5, 37), outputs=21, keep_dims=False, biased=True, activation=NONE,
    per_channel=False,
):  # fmt: skip
    x = activations(rng, shape, dtype)
    weights, bias = weights_and_bias(rng, x, (outputs, shape[-1]), per_channel=per_channel)
    inputs, y = [x, weights, bias if biased else None], activations(rng, (1, outputs), dtype)
    fields = {"keep_num_dims": keep_dims, "fused_activation_function": activation}
    return one_op(rng, "FULLY_CONNECTED", inputs, y, "FullyConnectedOptions", **fields)


@cases(
    *(
        {"dtype": dtype, **variant}
        for dtype in TYPES
        for variant in [
            {},
            {"size": (9, 13), "activation": RELU},
            {"size": (11, 15), "padding": VALID, "biased": False},
        ]
    ),
    {"kernel": (2, 2)},
    {"kernel": (1, 4), "stride": (2, 1), "size": (10, 7)},
)
def transpose_conv(
    rng, dtype=np.float32, size=(10, 14), kernel=(3, 3), stride=(2, 2), padding=SAME, activation=NONE, biased=True
):
    x = activations(rng, (2, 5, 7, 6), dtype)
    weights, bias = weights_and_bias(rng, x, (18, *kernel, 6))
    inputs = [const([2, *size, 18]), weights, x, *[bias] * biased]
    fields = {"stride_h": stride[0], "stride_w": stride[1], "padding": padding, "fused_activation_function": activation}
    return one_op(
        rng, "TRANSPOSE_CONV", inputs, activations(rng, (1, 1, 1, 18), dtype), "TransposeConvOptions", **fields
    )


@cases(
    *(
        {"code": code, "sums": sums, "biased": biased, "depth": depth}
        for code in ("CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED")
        for sums, biased, depth in [
            ("int32", True, 8),
            ("int32", False, 8),
            ("int32", False, 2048),
            ("int64", False, 2048),
        ]
        if biased or code != "CONV_2D"  # LiteRT wants a bias there
    )
)
def quantized_bias_type(rng, code, sums, biased, depth):
    """Sums of 32 bits round differently. The deep ones wrap, and so do those with the last bias."""
    pixels, kernel = ((256,), ()) if code == "FULLY_CONNECTED" else ((1, 16, 16), (1, 1))
    x, y = T((*pixels, depth), np.int16, 0.001), T((*pixels, 4), np.int16, depth / 800)
    scales = np.float32([0.01, 0.013, 0.017, 0.011])
    weights = const(rng.integers(0, 128, (4, *kernel, depth)), np.int8, scale=scales)
    bias = [const([-900, 0, 77, 2**31 - 9], sums, scale=scales * np.float32(x.scale))] * biased
    inputs, options = {
        "CONV_2D": ([x, weights], "Conv2DOptions"),
        "TRANSPOSE_CONV": ([const(y.shape), weights, x], "TransposeConvOptions"),
        "FULLY_CONNECTED": ([x, weights], "FullyConnectedOptions"),
    }[code]
    fields = {"quantized_bias_type": {"int32": 2, "int64": 4}[sums]} | (
        {"stride_h": 1, "stride_w": 1} if kernel else {}
    )
    return one_op(rng, code, inputs + bias, y, options, [rng.integers(0, 2**15, x.shape, np.int16)], **fields)


@cases({"padding": SAME}, {"padding": VALID})
def mediapipe_transpose_conv(rng, padding):
    x, size = T((1, 4, 6, 5)), (8, 12) if padding == SAME else (9, 13)
    weights, bias = weights_and_bias(rng, x, (7, 3, 3, 5))
    case = one_op(rng, "Convolution2DTransposeBias", [x, weights, bias], T(), struct.pack("<3i", padding + 1, 2, 2))
    inputs, fields = [const([1, *size, 7]), weights, x, bias], {"stride_h": 2, "stride_w": 2, "padding": padding}
    case.expected = litert(one_op(rng, "TRANSPOSE_CONV", inputs, T(), "TransposeConvOptions", **fields).model)
    return case


@cases(*({"transposed": transposed, "padding": padding} for transposed in (False, True) for padding in (SAME, VALID)))
def conv_3d(rng, transposed, padding):
    x, weights, bias = T((2, 4, 5, 6, 3)), const(random_values(rng, (2, 3, 3, 3, 3))), const(random_values(rng, 3))
    fields = window_fields((1, 2), 1, padding, RELU) | {"stride_d": 2, "dilation_d_factor": 1}
    if not transposed:
        return one_op(rng, "CONV_3D", [x, weights, bias], T(), "Conv3DOptions", **fields)
    shape = const([2, 8, 5, 12, 3] if padding == SAME else [2, 8, 7, 13, 3])
    return one_op(rng, "CONV_3D_TRANSPOSE", [shape, weights, x, bias], T(), "Conv3DOptions", **fields)


@cases(
    *({"code": "CONV_2D", "per_channel": per_channel} for per_channel in (False, True)),
    {"code": "DEPTHWISE_CONV_2D"},
    *({"code": "FULLY_CONNECTED", "per_channel": p, "asymmetric": a} for p in (False, True) for a in (False, True)),
)
def hybrid(rng, code, per_channel=True, asymmetric=False):
    window = window_fields(1, 1, SAME, RELU)
    shape, axis, options, fields = {
        "CONV_2D": ((18, 3, 3, 18), 0, "Conv2DOptions", window),
        "DEPTHWISE_CONV_2D": ((1, 3, 3, 18), 3, "DepthwiseConv2DOptions", window | {"depth_multiplier": 1}),
        "FULLY_CONNECTED": ((18, 36), 0, "FullyConnectedOptions", {"asymmetric_quantize_inputs": asymmetric}),
    }[code]
    weights, _ = weights_and_bias(rng, T((), np.int8, 1), shape, axis, per_channel)
    return one_op(rng, code, [T((2, 4, 5, 18)), weights, const(random_values(rng, 18))], T(), options, **fields)


@cases({})
def shuffled_fully_connected(rng):
    x, y = T((4, 32), np.uint8, 1 / 128, 128), T((4, 8), np.int16, 2**-12)
    weights = const(rng.integers(0, 128, (8, 32)), np.uint8, scale=0.003, zero_point=128)
    bias = const(rng.integers(-999, 999, 8), np.int32, scale=0.003 / 128)
    builder = ModelBuilder()
    builder.inputs = [x]
    builder.add(
        "FULLY_CONNECTED", [x, weights, bias], [y, T(x.shape, np.uint8)], "FullyConnectedOptions", weights_format=1
    )
    return Case(builder.build(y), [random_values(rng, x.shape, x.dtype)])
