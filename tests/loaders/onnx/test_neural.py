"""The neural operators against ONNX Runtime, with what the node tests leave out: constant weights, and rare options."""

import numpy as np
import pytest

from tests.support.transforming import assert_like_onnx_runtime, build, normal

BACKENDS = pytest.mark.parametrize("backend", ["reference", "cpu"])
CONSTANTS = {
    "w": normal(4, 2, 3, 2),
    "v": normal(4),
    "positive": np.abs(normal(4)) + 1,
    "pair": normal(2),
    "up": [1.0, 1.0, 2.5, 2.0],
    "down": [1.0, 1.0, 0.6, 0.5],
    "grid": 1.5 * normal(3, 4, 5, 2),
    "boxes": [[-2.0, 1.0, 4.5, 9.0], [1.0, 1.0, 1.2, 3.0]],
    "owners": [2, 0],
}
IMAGE_BODIES = [
    (11, 'y = Conv<group = 2, auto_pad = "SAME_LOWER", strides = [2, 1]>(x, w, v)'),
    (11, "y = Conv<group = 2, pads = [0, 1, 2, 0], dilations = [2, 1]>(x, w)"),
    (11, "y = ConvTranspose<group = 2, strides = [2, 2], pads = [1, 0, 0, 1], output_padding = [1, 0]>(x, w, v)"),
    (11, 'y = ConvTranspose<strides = [2, 2], auto_pad = "SAME_UPPER">(x, w, pair)'),
    (11, 'y = ConvTranspose<strides = [2, 1], auto_pad = "SAME_LOWER">(x, w)'),
    (11, "y = ConvTranspose<strides = [2, 2], output_shape = [14, 11]>(x, w)"),
    (12, "m, y = MaxPool<kernel_shape = [3, 2], strides = [2, 2], pads = [1, 0, 1, 1], ceil_mode = 1>(x)"),
    (12, "m, y = MaxPool<kernel_shape = [2, 2], storage_order = 1>(x)"),
    (
        12,
        "m, i = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x) s = Shape(x) "
        "y = MaxUnpool<kernel_shape = [2, 2], strides = [2, 2]>(m, i, s)",
    ),
    (
        19,
        "y = AveragePool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1], "
        "ceil_mode = 1, count_include_pad = 1>(x)",
    ),
    (18, "y = LpPool<kernel_shape = [2, 3], strides = [2, 2], p = 3, ceil_mode = 1>(x)"),
    (18, "y = GlobalLpPool<p = 3>(x)"),
    (7, "y = BatchNormalization(x, v, v, v, positive)"),
    (7, "y = InstanceNormalization(x, v, positive)"),
    (21, "y = GroupNormalization<num_groups = 2>(x, v, positive)"),
    (7, "y = LpNormalization<axis = 1>(x)"),
    (7, "y = LpNormalization<axis = -2, p = 1>(x)"),
    (7, "y = LRN<size = 3, alpha = 0.5>(x)"),
    (11, "y = Softmax(x)"),
    (11, "y = LogSoftmax<axis = -2>(x)"),
    (13, "y = Softmax<axis = -3>(x)"),
    (7, "y = Upsample<scales = [1.0, 1.0, 2.0, 3.0]>(x)"),
    (9, 'y = Upsample<mode = "linear">(x, up)'),
    (10, "y = Resize(x, down)"),
    (10, "y = Resize(x, up)"),
    (11, 'y = Resize<mode = "cubic", coordinate_transformation_mode = "pytorch_half_pixel">(x, v, up)'),
    (18, 'y = Resize<mode = "linear", antialias = 1, exclude_outside = 1>(x, , down)'),
    (16, 'y = GridSample<padding_mode = "reflection">(x, grid)'),
    (20, 'y = GridSample<mode = "cubic", padding_mode = "border", align_corners = 1>(x, grid)'),
    (10, "y = RoiAlign<output_height = 2, output_width = 3>(x, boxes, owners)"),
    (16, "y = RoiAlign<output_height = 2, spatial_scale = 0.5>(x, boxes, owners)"),
]


@BACKENDS
@pytest.mark.parametrize(("opset", "body"), IMAGE_BODIES)
@pytest.mark.slow
def test_images(opset, body, backend):
    assert_like_onnx_runtime(build("float[N,4,7,6] x", body, opset=opset, **CONSTANTS), backend)


@BACKENDS
@pytest.mark.parametrize(
    ("code", "attributes", "extras"),
    [
        ("LSTM", "", ", b, lengths, h, h, p"),
        ("LSTM", ", input_forget = 1", ", b, , h, h, p"),
        ("LSTM", ", clip = 0.5", ", b"),
        (
            "LSTM",
            ', activations = ["HardSigmoid", "Relu", "Softsign", "Sigmoid", "Tanh", "Tanh"], '
            "activation_alpha = [0.3], activation_beta = [0.4]",
            "",
        ),
        ("GRU", "", ", b, lengths, h"),
        ("GRU", ", linear_before_reset = 1, clip = 0.5", ", b"),
        ("RNN", ', activations = ["Relu", "Tanh"]', ", b, lengths, h"),
    ],
)
@pytest.mark.slow
def test_recurrent_layers(code, attributes, extras, backend):
    rows = 4 * {"LSTM": 4, "GRU": 3, "RNN": 1}[code]
    outputs = "y, last, cell" if code == "LSTM" else "y, last"
    body = f'{outputs} = {code}<hidden_size = 4, direction = "bidirectional"{attributes}>(x, w, r{extras})'
    weights = {"w": normal(2, rows, 2), "r": normal(2, rows, 4) / 2, "b": normal(2, 2 * rows), "p": normal(2, 12)}
    model = build("float[5,N,2] x", body, outputs, h=normal(2, 3, 4), lengths=np.int32([5, 2, 3]), **weights)
    assert_like_onnx_runtime(model, backend)
