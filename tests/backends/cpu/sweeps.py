"""Cases at the sizes round every tile edge. For each dtype, a sweep takes every value of each of its axes."""

import zlib
from dataclasses import replace
from importlib import import_module

import numpy as np

from tests.backends.cpu.machines import Setup
from tests.backends.cpu.networks import ACTIVATIONS, Network
from tests.cases.convolution import NONE, RELU, SAME, VALID, fully_connected, weights_and_bias, window_fields
from tests.support.cases import Case
from tests.support.models import T, const

DTYPES = ["float32", "uint8", "int8", "int16"]
FUSIONS = ["ElementwiseFusion", "EpilogueFusion", "ChannelwiseFusion", "DepthFirstFusion"]
_SWEEPS = {}


def round_the_registers(lanes):
    return [1, 2, 3, lanes - 1, lanes, lanes + 1, 2 * lanes - 1, 2 * lanes, 2 * lanes + 1, 3 * lanes, 3 * lanes + 2,
            4 * lanes - 1, 4 * lanes, 4 * lanes + 1, 8 * lanes + 3]  # fmt: skip


PIXELS = [1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 13, 14, 15, 17, 29]
DEPTHS = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 23, 32, 33, 70]
WINDOWS = {
    "kernel": [(3, 3), (3, 3), (5, 5), (1, 7), (2, 2), (4, 3), (1, 1), (9, 1), (14, 2)],
    "stride": [(1, 1), (1, 1), (2, 2), (1, 3), (3, 2)],
    "padding": [SAME, SAME, VALID],
    "activation": ACTIVATIONS,
}
DILATIONS = [(1, 1), (1, 1), (2, 2), (1, 3), (3, 1)]


def sweep(dtypes=DTYPES, **axes):
    """Register `make(network, **one value of each axis)`. An axis may be a function of the target's lanes."""

    def register(make):
        count = max(len(values(4) if callable(values) else values) for values in axes.values())
        for dtype in dtypes:
            _SWEEPS.update({f"{make.__name__}-{dtype}-{index}": (make, dtype, axes, index) for index in range(count)})
        return make

    return register


def sweep_names():
    import_module("tests.backends.cpu.composed_sweeps")
    return list(_SWEEPS)


def sweep_case(name, target):
    """The case, and how to run it. Each target gets other pairings of the axes' values."""
    make, dtype, axes, index = _SWEEPS[name]
    order = np.random.default_rng(zlib.crc32(f"{make.__name__} {dtype} {target.name}".encode()))
    settings = {"threads": [1, 2, 3], "cache_bytes": [1 << 20, 1 << 14, 1 << 11, 64], "disabled": [()]}
    settings |= {"small_weights": [False], "is_out_of_order": [False, True] if target.has("dotprod") else [False]}
    chosen = {}
    for axis, values in (settings | axes).items():
        values = values(target.lanes) if callable(values) else values
        chosen[axis] = values[order.permutation(len(values))[index % len(values)]]
    setup = Setup(target.name, **{axis: chosen.pop(axis) for axis in settings})
    return make(Network(np.dtype(dtype).type, [order.integers(2**32), index]), **chosen), setup


def _image_for(network, pixels, channels, kernel, stride, padding, dilation=(1, 1), **_):
    """An input that gives rows of `pixels` outputs."""
    outputs = np.array([network.pick([1, 2, 5, 9]), pixels])
    spare = [network.rng.integers(step) for step in stride]
    extents = (outputs - 1) * stride + 1 + spare + (padding == VALID) * (np.array(kernel) - 1) * dilation
    return network.image(network.pick([1, 1, 2, 3]), *extents.tolist(), channels)


@sweep(pixels=PIXELS, depth=DEPTHS, outputs=round_the_registers, activation=ACTIVATIONS)
def pointwise(network, pixels, depth, outputs, activation):
    return network.case(network.filter(network.image(1, 1, pixels, depth), outputs, activation=activation))


@sweep(pixels=PIXELS, depth=DEPTHS, outputs=round_the_registers, groups=[1, 1, 1, 2, 3], dilation=DILATIONS, **WINDOWS)
def convolution(network, pixels, depth, outputs, groups, **window):
    x = _image_for(network, pixels, depth * groups, **window)
    return network.case(network.filter(x, outputs * groups, groups, **window))


@sweep(
    DTYPES[:3],
    extents=[(3, 40), (30, 2), (12, 12), (13, 16), (14, 19), (15, 17), (22, 9), (6, 10)],
    depth=[47, 48, 49, 64, 67],
    outputs=[48, 63, 64, 65],
    padding=[SAME, VALID],
    residual=[False, True],
)
def winograd(network, extents, depth, outputs, padding, residual):
    """Large enough that the cost rule takes Winograd's method, with squares of either size."""
    x = network.image(network.pick([1, 2]), *(extent + 2 * (padding == VALID) for extent in extents), depth)
    y = network.filter(x, outputs, kernel=(3, 3), padding=padding, activation=network.pick([NONE, RELU]))
    return replace(network.case(network.sum(y, network.image(*y.shape)) if residual else y), tolerance=5e-5)


@sweep(["uint8", "int8"], depth=[32, 115, 116, 229, 230], level=[128, 28, 128, 27])
def winograd_limits(network, depth, level):
    """Transformed values at their largest, and sums on both sides of the limit up to which they can be recovered."""
    dtype, limits, outputs = network.dtype, np.iinfo(network.dtype), 32
    low, high = (1, 255) if dtype == np.uint8 else (-127, 127)
    data = network.rng.choice([low, high], (outputs, 3, 3, 1)).repeat(depth, axis=3)
    data[0], data[1] = low, high
    weights = const(data, dtype, scale=1.0, zero_point=level * (dtype == np.uint8))
    x = network.input((1, 16, 19, depth), dtype, 1.0, limits.min + 100)
    y = T((1, 16, 19, outputs), dtype, 2000.0 * depth, limits.min + 128)
    bias = const(np.arange(outputs) * 999, np.int32, scale=1.0)
    network.add("CONV_2D", [x, weights, bias], y, "Conv2DOptions", **window_fields(1, 1, SAME, NONE))
    values = network.rng.choice([limits.min, limits.max], (1, 16, 19, 1)).repeat(depth, axis=3).astype(dtype)
    values[0, :3], values[0, -3:] = limits.min, limits.max
    return Case(network.build(y), [values])


@sweep(DTYPES[:3], depth=[7, 16, 41], outputs=[3, 37, 70], kernel=[(1, 1), (2, 3)], small_weights=[True])
def small_weights(network, depth, outputs, kernel):
    """Floats that float16 holds, subnormal ones too, and bytes whose zero point is near one end."""
    x = network.image(1, 5, 9, depth)
    weights, bias = weights_and_bias(network.rng, x, (outputs, *kernel, depth))
    if network.dtype == np.float32:
        weights.data.flat[::3] *= 1e-4
        weights.data[...] = weights.data.astype(np.float16)
    elif network.dtype == np.uint8:
        weights = replace(weights, zero_point=network.pick([0, 9, 250]))
    y, fields = network.result((1, 5, 9, outputs)), window_fields(1, 1, SAME, NONE)
    return network.case(network.add("CONV_2D", [x, weights, bias], y, "Conv2DOptions", **fields))


@sweep(["int8"], pixels=[2, 5, 13], outputs=[9, 16, 29], code=["HARD_SWISH", "GELU"], groups=[1, None])
def table_epilogue(network, pixels, outputs, code, groups):
    """A table in an epilogue, with a residual after it."""
    x = network.image(1, 19, pixels, outputs)
    return network.case(network.sum(x, network.apply(code, network.filter(x, outputs, groups, (3, 3)))))


@sweep(pixels=PIXELS, channels=round_the_registers, multiplier=[1, 1, 1, 1, 2], dilation=DILATIONS, **WINDOWS)
def depthwise(network, pixels, channels, multiplier, **window):
    x = _image_for(network, pixels, channels, **window)
    return network.case(network.filter(x, channels * multiplier, None, **window))


@sweep(pixels=PIXELS, channels=round_the_registers, kind=["MAX", "AVERAGE"], **WINDOWS)
def pool(network, pixels, channels, kind, **window):
    return network.case(network.pool(_image_for(network, pixels, channels, **window), kind, **window))


@sweep(rows=[1, 1, 2, 3, 4, 7, 15], depth=DEPTHS, outputs=round_the_registers, biased=[True, False])
def matrix(network, rows, depth, outputs, biased):
    return fully_connected(network.rng, network.dtype, (rows, depth), outputs, biased=biased)


@sweep(["float32"], rows=[1, 2, 5, 15], depth=DEPTHS, outputs=round_the_registers, asymmetric=[True, False])
def dynamic_range(network, rows, depth, outputs, asymmetric):
    weights, _ = weights_and_bias(network.rng, T((), np.int8, 1), (outputs, depth))
    inputs, y = [network.image(rows, depth), weights, network.constant(outputs)], T((rows, outputs))
    options = {"options": "FullyConnectedOptions", "asymmetric_quantize_inputs": asymmetric}
    return network.case(network.add("FULLY_CONNECTED", inputs, y, **options))


@sweep(
    pixels=PIXELS,
    outputs=round_the_registers,
    kernel=[(3, 3), (2, 2), (4, 4), (2, 5)],
    stride=[(2, 2), (1, 1), (2, 3)],
    padding=[SAME, VALID],
)
def transposed(network, pixels, outputs, kernel, stride, padding):
    x = network.image(network.pick([1, 2]), 3, pixels, network.pick(DEPTHS[:10]))
    extents = np.multiply(x.shape[1:3], stride) + (padding == VALID) * np.maximum(np.subtract(kernel, stride), 0)
    y = network.result((x.shape[0], *extents.tolist(), outputs))
    weights, bias = weights_and_bias(network.rng, x, (outputs, *kernel, x.shape[3]))
    fields = {"stride_h": stride[0], "stride_w": stride[1], "padding": padding}
    return network.case(
        network.add("TRANSPOSE_CONV", [const(y.shape), weights, x, bias], y, "TransposeConvOptions", **fields)
    )


@sweep(columns=round_the_registers, code=["ADD", "SUB", "MUL"], other=["same", "row", "column", "scalar"])
def elementwise(network, columns, code, other):
    shape = {"same": (3, 5, columns), "row": (columns,), "column": (3, 1, 1), "scalar": ()}[other]
    y = network.binary(code, network.image(3, 5, columns), network.image(*shape), network.pick(ACTIVATIONS))
    return network.case(y if network.dtype == np.int16 else network.apply("HARD_SWISH", y))


@sweep(columns=[2, 3, 15], code=["ADD", "MUL"])
def constant_row(network, columns, code):
    return network.case(network.binary(code, network.image(2, 3, 11, columns), network.constant(columns)))


@sweep(columns=round_the_registers, code=["MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"], axes=[(1, 2), (3,), (0,)])
def reduction(network, columns, code, axes):
    x = network.image(network.pick([1, 2, 9]), 3, 5, columns)
    y = replace(x if "REDUCE" in code else network.result(()), shape=tuple(np.delete(x.shape, axes).tolist()))
    return network.case(network.add(code, [x, const(axes)], y, "ReducerOptions"))


@sweep(DTYPES[:3], columns=round_the_registers, rows=[1, 2, 7, 300], beta=[1, 0.3])
def softmax(network, columns, rows, beta):
    x = network.image(rows, columns)
    y = replace(x, scale=1 / 256, zero_point=np.iinfo(x.dtype).min) if x.scale else replace(x)
    return network.case(network.add("SOFTMAX", [x], y, "SoftmaxOptions", beta=beta))


@sweep(
    channels=round_the_registers, code=["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"], size=[(8, 10), (3, 1), (7, 13)]
)
def resize(network, channels, code, size):
    x, options = network.image(2, 4, 5, channels), f"{code.title().replace('_', '')}Options"
    y, mode = replace(x, shape=(2, *size, channels)), network.pick(["align_corners", "half_pixel_centers"])
    return network.case(network.add(code, [x, const(size)], y, options, **{mode: network.pick([True, False])}))


@sweep(["float32", "int8", "int16"], channels=round_the_registers, order=[(0, 3, 1, 2), (0, 2, 1, 3), (3, 2, 1, 0)])
def movement(network, channels, order):
    x, padded_shape = network.image(2, 3, 5, channels), (2, 6, 6, 2 * channels + 1)
    joined = replace(x, shape=(2, 3, 5, 2 * channels))
    network.add("CONCATENATION", [x, x], joined, "ConcatenationOptions", axis=3)
    padded = network.add("PAD", [joined, const([[0, 0], [1, 2], [1, 0], [0, 1]])], replace(x, shape=padded_shape))
    y = replace(x, shape=tuple(padded_shape[axis] for axis in order))
    return network.case(joined, padded, network.add("TRANSPOSE", [padded, const(order)], y))


@sweep(channels=round_the_registers, disabled=[(), (), (), *((name,) for name in FUSIONS), tuple(FUSIONS)])
def chain(network, channels):
    extents = network.pick([(26, 7), (9, 12), (31, 3), (5, 17)])
    tensors = [network.image(network.pick([1, 1, 2]), *extents, channels)]
    for _ in range(network.pick([3, 5, 7])):
        tensors.append(network.random_step(tensors[-1], tensors, [3, channels, 2 * channels + 1]))
    return replace(network.case(*dict.fromkeys([tensors[-1], network.pick(tensors[1:])])), tolerance=1e-4)


@sweep(channels=[8, 19, 40], kernel=[(3, 3), (5, 5)], stride=[(1, 1), (1, 1), (2, 2)])
def inverted_residual(network, channels, kernel, stride):
    x = network.image(1, 25, 9, channels)
    wide = network.filter(x, 3 * channels, activation=RELU)
    y = network.filter(network.filter(wide, 3 * channels, None, kernel, RELU, stride=stride), channels)
    return network.case(network.sum(x, y) if y.shape == x.shape else y)


_UNARY = "ABS ELU GELU HARD_SWISH LOGISTIC RELU RELU6 ROUND RSQRT SQRT TANH"


@sweep(
    ["float32"],
    code=[*_UNARY.split(), "MAXIMUM", "MINIMUM", "DIV", "conv", "depthwise", "pool", "SOFTMAX", "REDUCE_MAX"],
)
def not_finite(network, code):
    """NaN and infinity reach the outputs that depend on them, and no others."""
    x = network.image(1, 6, 7, 19)
    if code in ("conv", "depthwise"):
        y = network.filter(x, 19, 1 if code == "conv" else None, (2, 2), RELU)
    elif code == "pool":
        y = network.pool(x, "MAX", (2, 2))
    elif code == "SOFTMAX":
        y = network.add(code, [x], replace(x), "SoftmaxOptions", beta=1)
    elif code == "REDUCE_MAX":
        y = network.add(code, [x, const([3])], T((1, 6, 7)), "ReducerOptions")
    else:
        y = network.apply(code, x, *([] if code in _UNARY.split() else [network.image(*x.shape)]))
    case = network.case(y)
    for values in case.inputs:
        values.flat[network.rng.choice(values.size, 6, replace=False)] = [np.nan, np.inf, -np.inf] * 2
    return case


def _weighted(network, kind, x, weights, bias, y, activation=NONE):
    """One operator whose window covers all the rows of `x`. The weights are [outputs, rows, 1, depth]."""
    fields = {"fused_activation_function": activation}
    window = {"stride_h": 1, "stride_w": 1, "dilation_h_factor": 1, "dilation_w_factor": 1, "padding": VALID}
    code, options, data = {
        "conv": ("CONV_2D", "Conv2DOptions", weights.data),
        "depthwise": ("DEPTHWISE_CONV_2D", "DepthwiseConv2DOptions", weights.data[..., :1].swapaxes(0, 3)),
        "matrix": ("FULLY_CONNECTED", "FullyConnectedOptions", weights.data[:, 0, 0]),
    }[kind]
    weights = replace(weights, shape=data.shape, data=data, axis=3 * (kind == "depthwise" and np.ndim(weights.scale)))
    bias = const(bias, np.int64 if x.dtype == np.int16 else np.int32, scale=x.scale * np.array(weights.scale))
    network.inputs.append(x)
    fields |= {} if kind == "matrix" else window
    return network.build(network.add(code, [x, weights, bias], y, options, **fields))


KINDS = ["conv", "depthwise", "matrix"]


@sweep(DTYPES[1:], variant=[(kind, zero) for kind in KINDS for zero in ("low", "middle", "high")])
def extremes(network, variant):
    """The largest products, which a saturating 16-bit sum of pairs would get wrong."""
    (kind, zero), dtype, limits = variant, network.dtype, np.iinfo(network.dtype)
    level = {"low": 0, "middle": 128, "high": 255}[zero]
    stored, ends = (np.uint8, (0, 255)) if dtype == np.uint8 else (np.int8, (-127, 127))
    data = np.broadcast_to(np.resize(ends, (35, 1, 1, 1)), (35, 9, 1, 35))
    weights = const(data, stored, scale=1.0, zero_point=level * (dtype == np.uint8))
    x = T((1, 9, 6, 35), dtype, 1.0, 0 if dtype == np.int16 else limits.min + level)
    terms = {"conv": 9 * 35, "depthwise": 9, "matrix": 35}[kind]
    y = T((1, 1, 1, 35), dtype, terms * 530.0, 128 * (dtype == np.uint8))
    values = np.broadcast_to(np.resize([limits.max, limits.min, limits.max], (6, 1)), x.shape).astype(dtype)
    return Case(_weighted(network, kind, x, weights, np.arange(35) * 999, y), [values])


def _byte_weights(rng, shape, pattern):
    """Signed bytes. A number is the distance between two weights of -128, which on plain NEON may share 16 bits."""
    if pattern == "sparse":  # on x86, a few pairs saturate
        values = rng.integers(-40, 41, shape).reshape(shape[0], -1)
        for output, start in rng.integers(values.shape, size=(shape[0] // 4, 2)):
            values[output, start : start + 3] = rng.choice([-128, 127])
        return values.reshape(shape)
    values = rng.choice([-127, -127, 127], shape).reshape(shape[0], -1)
    if pattern == "lone":
        values[:, ::5] = -128
    else:
        values[:, [0, pattern]] = -128
    return values.reshape(shape)


@sweep(
    ["uint8", "int8"],
    variant=[
        *(("conv", pattern, 57) for pattern in ("lone", "sparse", 8)),
        *(("pointwise", pattern, depth) for pattern, depth in (("lone", 92), ("sparse", 256), (2, 12))),
        *(("depthwise", pattern, 1) for pattern in ("lone", 1, 3)),
    ],
    level=[1, 100, 157, 255],
)
def extremes_of_bytes(network, variant, level):
    """Weights and inputs at both ends, -128 among them. Those of uint8 have a zero point that is not in the middle."""
    (kind, pattern, depth), dtype, limits = variant, network.dtype, np.iinfo(network.dtype)
    outputs, kernel = 67, (1, 1) if kind == "pointwise" else (3, 3)
    data = _byte_weights(network.rng, (outputs, *kernel, depth), pattern) + (limits.min + 128)
    if kind == "depthwise":
        data, depth = data.swapaxes(0, 3), outputs
    weights = const(data, dtype, scale=1.0, zero_point=level * (dtype == np.uint8))
    x = network.input((1, 9, 11, depth), dtype, 1.0, limits.min + 90)
    y = T((1, 9, 11, outputs), dtype, 200.0 * data.size / outputs, limits.min + 128)
    bias = const(np.arange(outputs) * 99, np.int32, scale=1.0)
    code, options = ("DEPTHWISE_CONV_2D", "DepthwiseConv2D") if kind == "depthwise" else ("CONV_2D", "Conv2D")
    network.add(code, [x, weights, bias], y, f"{options}Options", **window_fields(1, 1, SAME, NONE))
    values = network.rng.choice([limits.min, limits.max], x.shape).astype(dtype)
    values[0, :3], values[0, -3:] = limits.min, limits.max
    return Case(network.build(y), [values])


@sweep(["uint8", "int8"], shifts=[(1, 1), (1, 7), (1, 8), (5, 11), (9, 9), (14, 20), (17, 23)], rule=[NONE, RELU])
def extremes_of_shifts(network, shifts, rule):
    """Sums at and beside ties, and far out of range, for shifts round the limits of finishing in 16 bits."""
    dtype, middle, rng = network.dtype, 128 * (network.dtype == np.uint8), network.rng
    counts = np.resize(shifts[-1:] if middle else shifts, 48)
    scales = 2.0 ** -(counts + 1)
    ties = (2 * rng.integers(-130, 130, 48) + 1) << counts
    bias = np.where(np.arange(48) < 40, ties, rng.choice([-(2**31) + 99, 2**31 - 99], 48)).clip(
        -(2**31) + 99, 2**31 - 99
    )
    data = np.full((48, 1, 1, 1), middle + 1)
    weights = const(data, np.uint8, scale=scales[0], zero_point=128) if middle else const(data, np.int8, scale=scales)
    x, y = T((1, 1, 9, 1), dtype, 1.0, middle), T((1, 1, 9, 48), dtype, 1.0, middle + network.pick([-128, -7, 127]))
    values = (np.arange(-4, 5) + middle).astype(dtype).reshape(x.shape)
    return Case(_weighted(network, "conv", x, weights, bias, y, rule), [values])


@sweep(["int8", "int16"], scale=[1 / 255, 0.3, 1 - 2.0**-24, 2.0**-59, 1e-25, 1e17])
def extremes_of_quantizing(network, scale):
    """Where a product with the reciprocal would round the other way than the quotient."""
    x, scale = network.input((4, 300), np.float32), float(np.float32(scale))
    ties = (np.arange(-150, 150) + 0.5).astype(np.float32) * np.float32(scale)
    far = np.resize(np.float32([np.inf, -np.inf, 3e38, -3e38, 1e-45, 0]), 300)
    values = np.stack([np.nextafter(ties, -np.inf), ties, np.nextafter(ties, np.inf), far])
    return Case(network.build(network.add("QUANTIZE", [x], T(x.shape, network.dtype, scale, 0))), [values])


@sweep(DTYPES[1:], variant=[(kind, factors, rule) for kind in KINDS for factors in range(3) for rule in (NONE, RELU)])
def rounding(network, variant):
    """Small sums times powers of two, which makes many ties, and times multipliers above 1."""
    (kind, factors, activation), dtype = variant, network.dtype
    scales = np.resize([[0.5, 0.25, 0.125], [0.25, 1 / 32, 0.375], [1.5, 1, 4, 0.5, 2.7]][factors], 19)
    middle = 128 * (dtype == np.uint8)
    data = network.rng.integers(-3, 4, (19, 2, 1, 19)) + middle
    weights = const(data, np.uint8, scale=scales[0], zero_point=128) if middle else const(data, np.int8, scale=scales)
    x, y = T((1, 2, 23, 19), dtype, 1.0, middle), T((1, 1, 1, 19), dtype, 1.0, 0 if dtype == np.int16 else middle - 7)
    values = (network.rng.integers(-5, 6, x.shape) + middle).astype(dtype)
    return Case(_weighted(network, kind, x, weights, network.rng.integers(-9, 9, 19), y, activation), [values])


@sweep(DTYPES[1:], variant=[(code, scale) for code in ("ADD", "SUB", "MUL") for scale in (4.0, 0.25)])
def binary_rounding(network, variant):
    (code, scale), limits = variant, np.iinfo(network.dtype)
    values = np.linspace(limits.min, limits.max, 256).astype(network.dtype)
    middle = 128 * (network.dtype == np.uint8)
    a, b = (network.input(shape, network.dtype, step, middle) for shape, step in (((256, 1), 1.0), ((256,), 0.5)))
    y = network.add(code, [a, b], T((256, 256), network.dtype, scale, middle), f"{code.title()}Options")
    return Case(network.build(y), [values[:, None], values])
