"""Small ONNX models of the rarer operators, all of which must be native. A capital in a shape is a dynamic extent."""

from typing import NamedTuple

import numpy as np

from tests.support.transforming import build, normal


class Example(NamedTuple):
    inputs: str
    body: str
    outputs: str = "y"
    opset: int = 20
    tolerance: float = 1e-5

    @property
    def model(self):
        return build(self.inputs, self.body, self.outputs, self.opset, **CONSTANTS)


def _bytes(*shape, dtype=np.uint8):
    return np.random.default_rng(shape).integers(0, 256, shape).astype(dtype)


CONSTANTS = {
    **{f"i{n}": n for n in range(4)},
    **{f"v{n}": [n] for n in range(4)},
    "endless": [2**63 - 1],
    "tiles": [1, 2],
    "half": 0.5,
    "overlap": [0.2],
    "floor": [-0.5],
    "off_on": [-1.0, 2.0],
    "thirds": [1, 1, 1 / 3, 1.7],
    "line_scales": [1, 1, 2.5],
    "volume_scales": [1, 1, 2, 1.5, 2],
    "sizes": [2, 3, 4, 19],
    "region": [0, 0, -0.2, 0.1, 1, 1, 0.8, 1.3],
    "b4": normal(4),
    "w3d": normal(4, 6, 3, 2, 3),
    "w3d_grouped": normal(4, 3, 2, 3, 3),
    "w3d_depthwise": normal(6, 1, 3, 3, 3),
    "up3d": normal(6, 4, 2, 3, 2),
    "up_grouped": normal(6, 2, 3, 3),
    "up_depthwise": normal(6, 1, 3),
    "q_filters": _bytes(4, 6, 3, 3),
    "q_depthwise": _bytes(6, 1, 5),
    "q_matrix": _bytes(6, 20),
    "zero": np.uint8(131),
    "other_zero": np.uint8(7),
    "scale": 0.01,
}
_ON_AXIS = [
    f"n = Cast<to = 7>(k) s = Shape<start = {axis}, end = {axis + 1}>(x) m = Mod(n, s) i = Sub(m, s)"
    for axis in range(3)
]
"""Indices from the end of an axis of x."""
_DYNAMIC = "q, s, z = DynamicQuantizeLinear(x) i = {} f = Cast<to = 1>(i) k = Mul(s, scale) y = Mul(f, k)"
_NMS = "float[2,N,4] b, float[2,3,N] s"
_IMAGE, _VOLUME = "float[2,3,H,W] x", "float[2,6,D,5,W] x"
_BOXES = "a = Abs(r) boxes = CumSum(a, i1) n = Cast<to = 7>(k) owners = Mod(n, i2)"

EXAMPLES = {
    "top-k": Example("float[3,N] x", "y, i = TopK(x, v3)", "y, i"),
    "top-k of equal bytes": Example(
        "uint8[N,40] k", "n = Cast<to = 6>(k) y, i = TopK<axis = 0, largest = 0>(n, v2)", "y, i"
    ),
    "top-k of all": Example("float[2,N,3] x", "k = Shape<start = 1, end = 2>(x) y, i = TopK<axis = 1>(x, k)", "y, i"),
    "nms": Example(_NMS, "y = NonMaxSuppression(b, s, v2, overlap, floor)"),
    "nms without limits": Example(
        _NMS, "a = Abs(b) y = NonMaxSuppression<center_point_box = 1>(a, s, endless, overlap)"
    ),
    "nms of nothing": Example(_NMS, "y = NonMaxSuppression(b, s)"),
    "non-zero": Example("float[2,N,3] x", "r = Relu(x) y = NonZero(r)"),
    "cumulative sum": Example("float[2,N,M] x", "y = CumSum<exclusive = 1, reverse = 1>(x, i1)"),
    "cumulative integers": Example("int64[3,N] x", "y = CumSum(x, i1)"),
    **{
        f"gather elements on axis {axis}": Example(
            "float[N,4,5] x, uint8[N,3,5] k", f"{indices} y = GatherElements<axis = {axis}>(x, i)"
        )
        for axis, indices in enumerate(_ON_AXIS)
    },
    **{
        f"scatter elements by {how}": Example(
            "float[3,N] x, uint8[2,M] k, float[2,M] u",
            f'{_ON_AXIS[1]} y = ScatterElements<axis = 1, reduction = "{how}">(x, i, u)',
        )
        for how in ("none", "add", "mul", "max")
    },
    "scatter rows by add": Example(
        "float[N,12] x, uint8[M,1] k, float[M,12] u", f'{_ON_AXIS[0]} y = ScatterND<reduction = "add">(x, i, u)'
    ),
    "one-hot": Example(
        "uint8[N,2] k", "n = Cast<to = 7>(k) m = Mod(n, i3) i = Sub(m, i1) y = OneHot<axis = 1>(i, i3, off_on)"
    ),
    **{
        f"{kind} of {dtype}": Example(f"{dtype}[2,N,3] x", f"y = Reduce{kind}(x, v1)")
        for kind, dtype in [("Sum", "int64"), ("Max", "int64"), ("Min", "int32"), ("Mean", "int32"), ("Prod", "float")]
    },
    "any": Example("float[N,3] x", "b = Greater(x, half) y = ReduceMax(b, v1)"),
    "integer division": Example(
        "int64[N] a, int64[N] b", "d = Add(b, i1) n = Neg(a) y = Div(n, d) m = Mod(n, d)", "y, m"
    ),
    "integer power": Example("int64[N] a, int64[N] b", "e = Mod(b, i3) y = Pow(a, e)"),
    **{
        f"resize {name}": Example(_IMAGE, f"y = Resize<{attributes}>(x, {arguments})", tolerance=1e-4)
        for name, attributes, arguments in [
            ("nearest", 'mode = "nearest"', ", thirds"),
            ("cubic", 'mode = "cubic", exclude_outside = 1', ", , sizes"),
            ("antialiased", 'mode = "linear", antialias = 1', ", , sizes"),
            (
                "cropped",
                'mode = "linear", coordinate_transformation_mode = "tf_crop_and_resize", extrapolation_value = 3.0',
                "region, , sizes",
            ),
        ]
    },
    "resize a line": Example("float[2,3,N] x", 'y = Resize<mode = "linear">(x, , line_scales)'),
    "resize a volume": Example(_VOLUME, 'y = Resize<mode = "linear">(x, , volume_scales)'),
    "resize bytes": Example("uint8[2,3,H,W] x", 'y = Resize<mode = "nearest">(x, , thirds)'),
    **{
        f"grid sample {mode} {padding}": Example(
            f"{_IMAGE}, float[2,4,M,2] g",
            "h = Mul(g, half) "
            f'y = GridSample<mode = "{mode}", padding_mode = "{padding}", align_corners = {aligns}>(x, h)',
            tolerance=1e-4,
        )
        for mode, padding, aligns in [
            ("linear", "zeros", 0),
            ("linear", "reflection", 1),
            ("nearest", "border", 0),
            ("cubic", "zeros", 1),
            ("cubic", "reflection", 0),
        ]
    },
    "grid sample a volume": Example(f"{_VOLUME}, float[2,2,3,M,3] g", "h = Mul(g, half) y = GridSample(x, h)"),
    **{
        f"roi align {name}": Example(
            "float[2,C,H,9] x, float[M,4] r, uint8[M] k",
            f"{_BOXES} y = RoiAlign<output_height = 2, output_width = 3, {attributes}>(x, boxes, owners)",
        )
        for name, attributes in [("adaptive", "spatial_scale = 1.5"), ("max", 'mode = "max", sampling_ratio = 2')]
    },
    "3-D convolution": Example(
        _VOLUME, "c = Conv<pads = [1, 0, 1, 2, 1, 0], strides = [2, 1, 1]>(x, w3d, b4) y = Relu(c)"
    ),
    "3-D convolution in groups": Example(_VOLUME, "y = Conv<group = 2, dilations = [2, 1, 1]>(x, w3d_grouped, b4)"),
    "3-D depthwise convolution": Example(
        _VOLUME, 'y = Conv<group = 6, auto_pad = "SAME_UPPER", strides = [2, 2, 2]>(x, w3d_depthwise)'
    ),
    "3-D max pool": Example(
        _VOLUME, "y = MaxPool<kernel_shape = [3, 2, 2], strides = [2, 2, 1], pads = [1, 0, 0, 1, 1, 1]>(x)"
    ),
    "3-D average pool": Example(_VOLUME, "y = AveragePool<kernel_shape = [3, 2, 2], pads = [1, 0, 1, 1, 1, 0]>(x)"),
    "3-D transposed convolution": Example(
        _VOLUME, "y = ConvTranspose<strides = [2, 1, 2], pads = [0, 1, 0, 1, 0, 0]>(x, up3d, b4)"
    ),
    "transposed convolution in groups": Example(
        "float[1,6,H,W] x", "y = ConvTranspose<group = 2, strides = [2, 3], dilations = [2, 1]>(x, up_grouped)"
    ),
    "depthwise transposed convolution": Example(
        "float[1,6,N] x",
        "y = ConvTranspose<group = 6, strides = [2], pads = [1, 1], output_padding = [1]>(x, up_depthwise)",
    ),
    **{
        f"computed weights in {groups} groups": Example(
            f"float[2,6,H,W] x, float[6,{6 // groups},3,2] w, float[6] b",
            f"y = Conv<group = {groups}, pads = [1, 0, 2, 1], strides = [2, 1]>(x, w, b)",
        )
        for groups in (1, 2, 6)
    },
    "computed bias": Example("float[1,6,N,4,4] x, float[4] b", "y = Conv(x, w3d, b)"),
    "local response norm": Example("float[1,7,H,W] x", "y = LRN<size = 5, alpha = 0.5>(x)"),
    "short-time fourier transform": Example(
        "float[2,N] x", "t = Tile(x, tiles) s = Unsqueeze(t, v2) y = STFT(s, i2, b4)"
    ),
    "complex fourier transform": Example("float[N,6,3,2] x", "y = DFT(x, , i1)"),
    "dynamic quantization": Example("float[N,6] x", "y, s, z = DynamicQuantizeLinear(x)", "y, s, z"),
    "dynamically quantized convolution": Example(
        "float[2,6,H,W] x", _DYNAMIC.format("ConvInteger<pads = [1, 1, 1, 1]>(q, q_filters, z, zero)")
    ),
    "dynamically quantized line": Example(
        "float[2,6,N] x", _DYNAMIC.format("ConvInteger<group = 6, pads = [2, 2]>(q, q_depthwise, z, zero)")
    ),
    "integer convolution": Example(
        "uint8[1,6,H,W] x", "y = ConvInteger<pads = [1, 0, 1, 0]>(x, q_filters, other_zero, zero)"
    ),
    "integer product": Example("uint8[N,6] x, uint8 z", "y = MatMulInteger(x, q_matrix, z, zero)"),
    "integer product of two inputs": Example(
        "uint8[2,N,M] a, uint8[2,M,5] b, uint8 z", "y = MatMulInteger(a, b, z, zero)"
    ),
    "float16": Example(
        "float16[N,8] x", "s = Sigmoid(x) m = Mul(s, x) t = Transpose(m) y = MatMul(m, t)", tolerance=2e-3
    ),
    "float64": Example("double[N] x", "a = Abs(x) r = Sqrt(a) y = Div(x, r)", tolerance=1e-15),
}
