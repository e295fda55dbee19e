"""Converters for layers with weights or windows."""

from __future__ import annotations

import struct
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from onert_py.errors import UnsupportedError
from onert_py.ir import Op, Operand, Shape
from onert_py.loaders.tflite.activation import emit_activated
from onert_py.loaders.tflite.operator import Operator, converts, integers
from onert_py.loaders.tflite.packed import GGML_BLOCK
from onert_py.ops.convolution import Conv, FullyConnected, TransposeConv
from onert_py.ops.dynamic_range import DynamicRange
from onert_py.ops.matmul import BatchMatMul, Einsum
from onert_py.ops.movement import Transpose
from onert_py.ops.pooling import Pool
from onert_py.ops.quantized import Rounding
from onert_py.ops.resize import ResizeBilinear, ResizeNearest
from onert_py.ops.window import Window

_POOLS: dict[str, Literal["Average", "Max", "L2"]] = {
    "AVERAGE_POOL_2D": "Average",
    "MAX_POOL_2D": "Max",
    "L2_POOL_2D": "L2",
}
_SHUFFLED_BLOCKS = {"SHUFFLED4x16INT8": (4, 16), "SHUFFLED16x1FLOAT32": (16, 1)}


def _window(operator: Operator, options: Any, axes: str = "HW", dilated: bool = True) -> Window:
    strides = tuple(getattr(options, f"Stride{axis}")() for axis in axes)
    dilations = tuple(getattr(options, f"Dilation{axis}Factor")() if dilated else 1 for axis in axes)
    is_same = operator.one_of("Padding", options.Padding(), "SAME", "VALID") == "SAME"
    return Window(strides, dilations, "same") if is_same else Window.valid(strides, dilations)


def _has_narrow_sums(operator: Operator, options: Any, x: Operand, bias: Operand | None) -> bool:
    """Whether int16 values are summed in 32 bits and not 64. The bias has the sums' type; so does an option, if set."""
    declared = options.QuantizedBiasType()
    if x.element.dtype != np.int16:
        return False
    if not declared:
        return bias is not None and bias.element.dtype == np.int32
    dtype = np.dtype(operator.one_of("TensorType", declared, "INT32", "INT64").lower())
    if bias and bias.element.dtype != dtype:
        raise ValueError(f"its quantized_bias_type is {dtype}, but its bias is {bias.element.dtype}")
    return dtype == np.int32


def _rounding(x: Operand, narrow_sums: bool = False) -> Rounding:
    return Rounding.ONCE_15_BIT if x.element.dtype == np.int16 and not narrow_sums else Rounding.TWICE


def _dynamic_range(x: Operand, weights: Operand, asymmetric: bool) -> DynamicRange | None:
    quantization = weights.element.quantization
    if x.element.dtype != np.float32 or weights.element.dtype != np.int8 or not quantization or quantization.block_size:
        return None
    return DynamicRange.ASYMMETRIC if asymmetric else DynamicRange.SYMMETRIC


def _rule_for_blocks(operator: Operator) -> DynamicRange | None:
    """LiteRT quantizes whole rows whatever the options say. onert leaves it to ggml, which goes block by block."""
    x, weights = operator.input(0).element, operator.input(1).element
    blocks = weights.quantization
    if x.dtype != np.float32 or weights.dtype != np.int8 or not blocks or not blocks.block_size:
        return None
    if blocks.block_size % GGML_BLOCK:  # neither runtime has kernels for these, so there is no rounding to follow
        return None
    if operator.schema.is_circle:
        return DynamicRange.BLOCKWISE
    return DynamicRange.ASYMMETRIC if blocks.bits == 4 else None


def _weights(operator: Operator) -> Operand:
    """Early converters declared the int8 weights of a float layer as uint8."""
    weights = operator.input(1)
    element, data = weights.element, weights.data
    mislabelled = operator.input(0).element.dtype == np.float32 and element.dtype == np.uint8
    if data is None or not mislabelled or not element.quantization or element.quantization.zero_points.any():
        return weights
    return Operand.constant(data.view(np.int8), replace(element, dtype=np.dtype(np.int8)), weights.name)


def _outputs_first(operator: Operator, weights: Operand, order: Shape) -> Operand:
    quantization = weights.element.quantization
    element = replace(weights.element, quantization=quantization and replace(quantization, axis=0))
    return operator.compute(Transpose(), [weights, integers(order)], element)


@converts("CONV_2D")
def conv_2d(operator: Operator) -> None:
    options = operator.options("Conv2DOptions")
    x = operator.input(0)
    weights = _weights(operator)
    bias = operator.optional_input(2)
    quantization = weights.element.quantization
    per_channel = bool(quantization and np.ptp(quantization.scales))
    grouped = (x.shape or ())[-1:] != (weights.shape or ())[-1:]
    dynamic_range = _dynamic_range(x, weights, asymmetric=per_channel or grouped)
    rounding = _rounding(x, _has_narrow_sums(operator, options, x, bias))
    op = Conv(_window(operator, options), rounding=rounding, dynamic_range=dynamic_range)
    emit_activated(operator, op, options.FusedActivationFunction(), [x, weights, bias])


@converts("DEPTHWISE_CONV_2D")
def depthwise_conv_2d(operator: Operator) -> None:
    options = operator.options("DepthwiseConv2DOptions")
    x = operator.input(0)
    weights = _outputs_first(operator, operator.input(1), (3, 1, 2, 0))
    dynamic_range = _dynamic_range(x, weights, asymmetric=True)
    op = Conv(_window(operator, options), depthwise=True, rounding=_rounding(x), dynamic_range=dynamic_range)
    emit_activated(operator, op, options.FusedActivationFunction(), [x, weights, operator.optional_input(2)])


@converts("CONV_3D")
def conv_3d(operator: Operator) -> None:
    options = operator.options("Conv3DOptions")
    inputs = operator.input(0), _outputs_first(operator, operator.input(1), (4, 0, 1, 2, 3)), operator.optional_input(2)
    emit_activated(operator, Conv(_window(operator, options, "DHW")), options.FusedActivationFunction(), inputs)


@converts("TRANSPOSE_CONV")
def transpose_conv(operator: Operator) -> None:
    options = operator.options("TransposeConvOptions")
    shape, weights, x, bias = *map(operator.input, range(3)), operator.optional_input(3)
    window = _window(operator, options, dilated=False)
    dynamic_range = _dynamic_range(x, weights, asymmetric=True)
    rounding = _rounding(x, _has_narrow_sums(operator, options, x, bias))
    op = TransposeConv(window, rounding=rounding, dynamic_range=dynamic_range)
    emit_activated(operator, op, options.FusedActivationFunction(), [x, weights, bias, shape])


@converts("CONV_3D_TRANSPOSE")
def conv_3d_transpose(operator: Operator) -> None:
    options = operator.options("Conv3DOptions")
    weights = _outputs_first(operator, operator.input(1), (3, 0, 1, 2, 4))
    inputs = operator.input(2), weights, operator.optional_input(3), operator.input(0)
    emit_activated(
        operator, TransposeConv(_window(operator, options, "DHW")), options.FusedActivationFunction(), inputs
    )


@converts("Convolution2DTransposeBias")
def mediapipe_transpose_conv(operator: Operator) -> Op:
    """The options are a C struct: padding (1 for same), then the strides across and down."""
    if len(operator.custom_options) < struct.calcsize("<3i"):
        raise ValueError("its options lack the padding and strides")
    padding, across, down = struct.unpack_from("<3i", operator.custom_options)
    return TransposeConv(Window((down, across), (1, 1), "same") if padding == 1 else Window.valid((down, across)))


@converts("FULLY_CONNECTED")
def fully_connected(operator: Operator) -> None:
    options = operator.options("FullyConnectedOptions")
    x = operator.input(0)
    weights = _weights(operator)
    rounding = Rounding.FLOAT64_AWAY
    layout = operator.schema.enum_name("FullyConnectedOptionsWeightsFormat", options.WeightsFormat())
    if layout != "DEFAULT":
        weights, rounding = _unshuffled(weights, layout), Rounding.TWICE
    dynamic_range = _dynamic_range(x, weights, options.AsymmetricQuantizeInputs()) or _rule_for_blocks(operator)
    bias = operator.optional_input(2)
    narrow_sums = _has_narrow_sums(operator, options, x, bias)
    op = FullyConnected(options.KeepNumDims(), rounding=rounding, dynamic_range=dynamic_range, narrow_sums=narrow_sums)
    emit_activated(operator, op, options.FusedActivationFunction(), [x, weights, bias])


def _unshuffled(weights: Operand, layout: str) -> Operand:
    """The file holds them block by block, and uint8 ones with the top bit flipped."""
    if layout not in _SHUFFLED_BLOCKS or weights.data is None:
        raise UnsupportedError(f"weights in the format {layout}{'' if weights.is_constant else ' that are computed'}")
    (rows, columns), (height, width) = weights.data.shape, _SHUFFLED_BLOCKS[layout]
    data = weights.data.reshape(rows // height, columns // width, height, width).swapaxes(1, 2).reshape(rows, columns)
    return Operand.constant(data ^ np.uint8(128) if data.dtype == np.uint8 else data, weights.element, weights.name)


@converts("BATCH_MATMUL")
def batch_matmul(operator: Operator) -> Op:
    options, a = operator.options("BatchMatMulOptions"), operator.input(0)
    dynamic_range = _dynamic_range(a, operator.input(1), options.AsymmetricQuantizeInputs())
    adjoints = (
        (options.AdjointLhs(), options.AdjointRhs()) if operator.schema.is_circle else (options.AdjX(), options.AdjY())
    )
    return BatchMatMul(*adjoints, rounding=_rounding(a), dynamic_range=dynamic_range)


@converts("BatchMatMulV2")
def batch_matmul_v2(operator: Operator) -> Op:
    options = operator.custom_map
    return BatchMatMul(bool(options.get("adj_x")), bool(options.get("adj_y")))


@converts("Einsum")
def einsum(operator: Operator) -> Op:
    return Einsum(str(operator.custom_map.get("equation", "")))


@converts(*_POOLS)
def pool_2d(operator: Operator) -> None:
    options = operator.options("Pool2DOptions")
    kernel = options.FilterHeight(), options.FilterWidth()
    op = Pool(_POOLS[operator.code], kernel, _window(operator, options, dilated=False))
    emit_activated(operator, op, options.FusedActivationFunction())


@converts("RESIZE_BILINEAR")
def resize_bilinear(operator: Operator) -> Op:
    options = operator.options("ResizeBilinearOptions")
    return ResizeBilinear(options.AlignCorners(), options.HalfPixelCenters())


@converts("RESIZE_NEAREST_NEIGHBOR")
def resize_nearest(operator: Operator) -> Op:
    options = operator.options("ResizeNearestNeighborOptions")
    return ResizeNearest(options.AlignCorners(), options.HalfPixelCenters())
