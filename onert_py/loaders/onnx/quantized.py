"""Quantized models. ONNX's integers are plain, and each operator is told their scales; ours carry them.

With constant scales an Identity labels the integers on the way in and out, and the compiler cancels the pairs.
Scales that are computed in the run, and the rarer types, get plain arithmetic.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from onnx import helper

from onert_py.errors import UnsupportedError
from onert_py.ir import FLOAT32, INT32, Element, Op, Operand, Quantization
from onert_py.loaders.onnx.blocks import in_blocks, is_few_bits
from onert_py.loaders.onnx.casts import cast
from onert_py.loaders.onnx.convolution import conv_of
from onert_py.loaders.onnx.layout import binary, channels_last, channels_second
from onert_py.loaders.onnx.operator import Operator, converts, integers
from onert_py.loaders.onnx.shapes import extents, reshaped
from onert_py.ops.conversion import Dequantize, Quantize
from onert_py.ops.convolution import Weighted
from onert_py.ops.dynamic_range import DynamicQuantize
from onert_py.ops.elementwise import Clamp, Unary
from onert_py.ops.gather import Gather
from onert_py.ops.matmul import BatchMatMul
from onert_py.ops.quantized import Rounding
from onert_py.ops.reshape import Identity
from onert_py.ops.shape import Range

_LABELLED_TYPES = ("int8", "uint8", "int16", "uint16", "int32")
_NARROW_LIMITS = {"int4": (-8, 7), "uint4": (0, 15), "int2": (-2, 1), "uint2": (0, 3)}
_CENTERED = Element.of(np.int16, 1)
_ONE = Operand.constant(np.ones((), np.float32))


def _label(x: Operand, scale: Operand, zero_point: Operand | None, axis: int) -> Element | None:
    """The quantized type of x, if we have one for it: only constants may have a scale for each index of an axis."""
    zero = zero_point.data if zero_point else np.zeros((), np.int64)
    if scale.data is None or zero is None or scale.element != FLOAT32 or x.element.dtype.name not in _LABELLED_TYPES:
        return None
    if max(scale.data.ndim, zero.ndim) > 1 or not (np.isfinite(scale.data) & (scale.data > 0)).all():
        return None
    scales, zeros = np.broadcast_arrays(scale.data.ravel(), zero.ravel())
    if scales.size == 1:
        return Element(x.element.dtype, Quantization.of(scales, zeros))
    if x.data is None or not x.data.ndim or scales.size != x.data.shape[axis]:
        return None
    return Element(x.element.dtype, Quantization.of(scales, zeros, axis % x.data.ndim))


def _labelled(operator: Operator, x: Operand, element: Element) -> Operand:
    if x.data is not None:
        return Operand.constant(x.data, element, x.name)
    return operator.compute(Identity(), [x], element)


def _spread(operator: Operator, parameter: Operand, x: Operand, axis: int, block: int = 0) -> Operand:
    """A scale or zero point, in a shape that broadcasts against x."""
    if parameter.shape in ((), (1,)):
        return reshaped(operator, parameter)
    if x.shape is None:
        raise UnsupportedError("a scale for each index, and an input whose rank is only known at run time")
    axis = range(len(x.shape))[axis]
    if not block:
        return reshaped(operator, parameter, -1, *[1] * (len(x.shape) - axis - 1))
    extent = reshaped(operator, extents(operator, x, axis, axis + 1))
    indices = operator.compute(Range(), [integers(0), extent, integers(1)], shape=x.shape[axis : axis + 1])
    return operator.compute(Gather(axis), [parameter, binary(operator, "Div", indices, integers(block))])


def dequantized(
    operator: Operator, x: Operand, scale: Operand, zero_point: Operand | None, axis: int = 1, block: int = 0
) -> Operand:
    """As float32."""
    if not block and (element := _label(x, scale, zero_point, axis)):
        return operator.compute(Dequantize(), [_labelled(operator, x, element)], FLOAT32)
    real = cast(operator, x, FLOAT32)
    if zero_point:
        real = binary(operator, "Sub", real, _spread(operator, cast(operator, zero_point, FLOAT32), x, axis, block))
    return binary(operator, "Mul", real, _spread(operator, cast(operator, scale, FLOAT32), x, axis, block))


def quantized(
    operator: Operator, x: Operand, scale: Operand, zero_point: Operand | None, plain: Element, axis: int = 1
) -> Operand:
    block = operator.attribute("block_size", 0)
    stored = Operand(plain, x.shape, data=x.data)  # stands in for the result, which is a constant if x is
    if x.element == FLOAT32 and not block and (element := _label(stored, scale, zero_point, axis)):
        op = Quantize(Rounding.FLOAT32_EVEN)
        if x.is_constant:  # weights, which DequantizeLinear must find constant
            return Operand.constant(np.asarray(op.evaluate(element, x.tensor)).astype(plain.dtype))
        return operator.compute(Identity(), [operator.compute(op, [x], element)], plain)
    steps = binary(operator, "Div", cast(operator, x, scale.element), _spread(operator, scale, x, axis, block))
    zero = zero_point and _spread(operator, cast(operator, zero_point, FLOAT32), x, axis, block)
    return _stored(operator, cast(operator, steps, FLOAT32), zero, plain)


def _stored(operator: Operator, steps: Operand, zero_point: Operand | None, plain: Element) -> Operand:
    """Round, add the zero point and saturate."""
    limits = plain.limits if plain.dtype.name in _LABELLED_TYPES else _NARROW_LIMITS.get(plain.dtype.name)
    if limits:
        steps = operator.compute(Unary("Round"), [steps])
    if zero_point:
        steps = binary(operator, "Add", steps, cast(operator, zero_point, FLOAT32))
    if limits:
        return cast(operator, operator.compute(Clamp(limits), [steps]), plain)
    code = helper.np_dtype_to_tensor_dtype(plain.dtype)
    return operator.apply("Cast", steps, to=code, saturate=operator.attribute("saturate", 1))


@converts("QuantizeLinear")
def quantize_linear(operator: Operator) -> Operand:
    x = operator.input(0)
    scale = operator.input(1)
    zero_point = operator.optional_input(2)
    if precision := operator.attribute("precision", 0):
        scale = cast(operator, scale, Element(helper.tensor_dtype_to_np_dtype(precision)))
    return quantized(operator, x, scale, zero_point, operator.output.element, operator.attribute("axis", 1))


@converts("DequantizeLinear", domain="com.microsoft")
@converts("DequantizeLinear")
def dequantize_linear(operator: Operator) -> Operand:
    x = operator.input(0)
    scale = operator.input(1)
    zero_point = operator.optional_input(2)
    axis, block = operator.attribute("axis", 1), operator.attribute("block_size", 0)
    element = scale.element if operator.proto.domain == "com.microsoft" else operator.output.element
    if weights := _constant_in_blocks(x, scale, zero_point, axis, block):
        return operator.compute(Dequantize(), [weights], element)
    return cast(operator, dequantized(operator, x, scale, zero_point, axis, block), element)


def _constant_in_blocks(
    x: Operand, scale: Operand, zero_point: Operand | None, axis: int, block: int
) -> Operand | None:
    zeros = zero_point.data if zero_point else 0
    if block < 1 or x.data is None or scale.data is None or zeros is None or not is_few_bits(x.data):
        return None
    is_plain = scale.data.ndim == x.data.ndim > 0 and scale.data.dtype in (np.float16, np.float32)
    return in_blocks(x.data, scale.data, zeros, axis, block) if is_plain and np.isfinite(scale.data).all() else None


@converts("DynamicQuantizeLinear")
def dynamic_quantize_linear(operator: Operator) -> Op:
    return DynamicQuantize()


def _centered(operator: Operator, x: Operand, zero_point: Operand | None, axis: int) -> Operand:
    """An operand of an integer product, with a scale of 1. Its zero point may vary along the axis."""
    if element := _label(x, _ONE, zero_point, axis):
        return _labelled(operator, x, element)
    values = cast(operator, x, INT32)
    if zero_point:
        values = binary(operator, "Sub", values, _by_axis(operator, cast(operator, zero_point, INT32), x, axis))
    return cast(operator, values, _CENTERED)


def _by_axis(operator: Operator, parameter: Operand, x: Operand, axis: int) -> Operand:
    """Matrix products may have parameters for each matrix too, which broadcast as they are."""
    return _spread(operator, parameter, x, axis) if len(parameter.shape or ()) == 1 else parameter


@converts("MatMulInteger")
def matmul_integer(operator: Operator) -> Operand:
    a = _centered(operator, operator.input(0), operator.optional_input(2), -2)
    b = _centered(operator, operator.input(1), operator.optional_input(3), -1)
    return operator.compute(BatchMatMul(), [a, b], INT32)


@converts("ConvInteger")
def conv_integer(operator: Operator) -> Operand:
    op, rank = conv_of(operator, operator.input(1))
    x, weights = (channels_last(operator, operator.input(index), rank) for index in (0, 1))
    x = _centered(operator, x, operator.optional_input(2), -1)
    weights = _centered(operator, weights, operator.optional_input(3), 0)
    return channels_second(operator, operator.compute(op, [x, weights], INT32), rank)


@converts("QLinearMatMul")
def qlinear_matmul(operator: Operator) -> Operand:
    return _requantized_product(operator, BatchMatMul(), operator.input(0), operator.input(3), -1)


@converts("QLinearConv")
def qlinear_conv(operator: Operator) -> Operand:
    weights = operator.input(3)
    op, rank = conv_of(operator, weights)
    x = channels_last(operator, operator.input(0), rank)
    return channels_second(
        operator, _requantized_product(operator, op, x, channels_last(operator, weights, rank), 0), rank
    )


def _requantized_product(operator: Operator, op: Weighted, x: Operand, weights: Operand, axis: int) -> Operand:
    """The weights may have a scale for each index of the axis."""
    (x_scale, x_zero), (scale, zero), (out_scale, out_zero) = (map(operator.input, (at, at + 1)) for at in (1, 4, 6))
    bias, plain = operator.inputs[8:], out_zero.element
    source = _label(Operand(x.element), x_scale, x_zero, 0)
    kernel = _label(weights, scale, zero, axis)
    target = _label(Operand(plain), out_scale, out_zero, 0)
    if source and kernel and target:
        inputs = [_labelled(operator, x, source), _labelled(operator, weights, kernel), *bias]
        result = operator.compute(replace(op, rounding=Rounding.FLOAT32_EVEN), inputs, target)
        return operator.compute(Identity(), [result], plain)
    inputs = [_centered(operator, x, x_zero, -2), _centered(operator, weights, zero, axis), *bias]
    sums = operator.compute(op, inputs, INT32)
    x_scale, scale, out_scale = (cast(operator, each, FLOAT32) for each in (x_scale, scale, out_scale))
    product = binary(operator, "Mul", _by_axis(operator, x_scale, x, -2), scale)
    factor = binary(operator, "Div", product, _by_axis(operator, out_scale, x, -2))
    steps = binary(operator, "Mul", cast(operator, sums, FLOAT32), factor)
    return _stored(operator, steps, _by_axis(operator, out_zero, x, -2), plain)
