"""The normalizations, and softmax."""

from __future__ import annotations

import numpy as np

from onert_py.errors import UnsupportedError
from onert_py.ir import FLOAT32, Element, Op, Operand
from onert_py.ir.verifier import MAX_RANK
from onert_py.loaders.onnx.casts import cast
from onert_py.loaders.onnx.layout import along_last_axis, binary
from onert_py.loaders.onnx.operator import Operator, converts, integers, scalar
from onert_py.loaders.onnx.shapes import axes_from, extents, reshaped
from onert_py.ops.elementwise import Unary
from onert_py.ops.normalization import L2Normalize, LocalResponseNorm, Normalize
from onert_py.ops.reduction import Reduce
from onert_py.ops.reshape import ExpandDims, Reshape
from onert_py.ops.softmax import LogSoftmax, Softmax


def _widened(operator: Operator, x: Operand) -> Operand:
    """Squares and long sums overflow the narrow floats."""
    return x if x.element.dtype.itemsize >= 4 else cast(operator, x, FLOAT32)


def _moments(
    operator: Operator, x: Operand, axes: Operand, is_centered: bool = True
) -> tuple[Operand, Operand, Operand]:
    """The mean, the deviations from it, and the variance."""
    mean = operator.compute(Reduce("Mean", keep_dims=True), [x, axes])
    deviations = binary(operator, "Sub", x, mean) if is_centered else x
    squares = operator.compute(Unary("Square"), [deviations])
    return mean, deviations, operator.compute(Reduce("Mean", keep_dims=True), [squares, axes])


def _inverse_deviation(operator: Operator, variance: Operand) -> Operand:
    padded = binary(operator, "Add", variance, scalar(operator.attribute("epsilon", 1e-5), variance))
    return operator.compute(Unary("Rsqrt"), [padded])


def _by_channel(operator: Operator, index: int, element: Element) -> Operand:
    values = cast(operator, operator.input(index), element)
    if len(values.shape or ()) > 1:  # old opsets may have a value for each pixel too
        return values
    after_channels = binary(operator, "Sub", axes_from(operator, operator.input(0), 2), integers(1))
    return operator.compute(ExpandDims(), [reshaped(operator, values, -1), after_channels])


def _affine(operator: Operator, x: Operand, gain: Operand, offset: Operand) -> Operand:
    return cast(operator, binary(operator, "Add", binary(operator, "Mul", x, gain), offset), operator.output.element)


@converts("BatchNormalization")
def batch_normalization(operator: Operator) -> Operand:
    x = _widened(operator, operator.input(0))
    gain, offset, mean, variance = (_by_channel(operator, index, x.element) for index in range(1, 5))
    if operator.attribute("training_mode", 0):
        mean, _, variance = _moments(
            operator, x, operator.apply("Concat", integers([0]), axes_from(operator, x, 2), axis=0)
        )
        for at, current in zip(range(1, len(operator.outputs)), (mean, variance)):
            operator.outputs[at] = _running(operator, operator.input(at + 2), current)
    elif len(operator.outputs) > 1:
        raise UnsupportedError("the training outputs of opsets before 14")
    factor = binary(operator, "Mul", gain, _inverse_deviation(operator, variance))
    return _affine(operator, x, factor, binary(operator, "Sub", offset, binary(operator, "Mul", mean, factor)))


def _running(operator: Operator, old: Operand, current: Operand) -> Operand:
    momentum = operator.attribute("momentum", 0.9)
    current = cast(operator, reshaped(operator, current, -1), old.element)
    kept = binary(operator, "Mul", old, scalar(momentum, old))
    return binary(operator, "Add", kept, binary(operator, "Mul", current, scalar(1 - momentum, old)))


@converts("InstanceNormalization")
def instance_normalization(operator: Operator) -> Operand:
    """In reductions and arithmetic, which work in either layout."""
    x = _widened(operator, operator.input(0))
    _, deviations, variance = _moments(operator, x, axes_from(operator, x, 2))
    factor = binary(operator, "Mul", _inverse_deviation(operator, variance), _by_channel(operator, 1, x.element))
    return _affine(operator, deviations, factor, _by_channel(operator, 2, x.element))


def _shaped_like(operator: Operator, x: Operand, model: Operand) -> Operand:
    return operator.compute(Reshape(), [x, extents(operator, model)], shape=model.shape)


@converts("GroupNormalization")
def group_normalization(operator: Operator) -> Operand:
    x, op = operator.input(0), Normalize((-1,), operator.attribute("epsilon", 1e-5))
    rows = operator.compute(Reshape(zero_copies=True), [x, integers([0, operator.attribute("num_groups"), -1])])
    if operator.opset < 21:  # the gain and the offset are for each group
        factors = [reshaped(operator, operator.input(index), -1, 1) for index in (1, 2)]
        return _shaped_like(operator, operator.compute(op, [rows, *factors]), x)
    normal = _shaped_like(operator, operator.compute(op, [rows]), x)
    return _affine(operator, normal, _by_channel(operator, 1, x.element), _by_channel(operator, 2, x.element))


@converts("LayerNormalization", "RMSNormalization")
def layer_normalization(operator: Operator) -> Operand:
    return layer_normalization_of(operator, is_centered=operator.code == "LayerNormalization")


def layer_normalization_of(operator: Operator, is_centered: bool) -> Operand:
    """Further outputs are the mean, if it is taken off, and the inverse deviation."""
    x, axis = operator.input(0), operator.attribute("axis", -1)
    if not -MAX_RANK <= axis < (MAX_RANK if x.shape is None else len(x.shape)):
        raise ValueError(f"axis {axis} does not exist")
    if len(operator.outputs) > 1 or (axis >= 0 and x.shape is None):
        mean, inverse = statistics_of(operator, x, axis, is_centered)
        statistics = zip((mean, inverse) if is_centered else (inverse,), operator.outputs[1:])
        operator.outputs[1:] = [cast(operator, value, out.element) for value, out in statistics]
    if axis >= 0 and x.shape is None:  # the op counts its axes, which only the run can
        wide = _widened(operator, x)
        normal = binary(operator, "Mul", binary(operator, "Sub", wide, mean) if is_centered else wide, inverse)
        gain, offset = (cast(operator, operator.optional_input(at) or scalar(0, x), wide.element) for at in (1, 2))
        return _affine(operator, normal, gain, offset)
    first = axis if axis < 0 else axis - operator.rank()
    op = Normalize(tuple(range(first, 0)), operator.attribute("epsilon", 1e-5), is_centered)
    return operator.compute(op, operator.inputs, operator.output.element)


def statistics_of(operator: Operator, x: Operand, axis: int, is_centered: bool) -> tuple[Operand, Operand]:
    """The mean that is taken off, which may be 0, and the inverse deviation, over this axis and all that follow."""
    mean, _, variance = _moments(operator, _widened(operator, x), axes_from(operator, x, axis), is_centered)
    if not is_centered:
        mean = operator.apply("Expand", scalar(0, variance), extents(operator, variance))
    return mean, _inverse_deviation(operator, variance)


@converts("LpNormalization")
def lp_normalization(operator: Operator) -> Operand:
    x, axis = _widened(operator, operator.input(0)), operator.attribute("axis", -1)
    least = float(np.finfo(x.element.dtype).tiny)  # so that zeros stay zeros
    if operator.choice("p", {1: False, 2: True}, 2):
        result = along_last_axis(operator, L2Normalize(least), x, axis)
    else:
        length = operator.compute(
            Reduce("Sum", keep_dims=True), [operator.compute(Unary("Abs"), [x]), integers([axis])]
        )
        result = binary(operator, "Div", x, binary(operator, "Maximum", length, scalar(least, x)))
    return cast(operator, result, operator.output.element)


@converts("LRN")
def lrn(operator: Operator) -> Operand:
    size, alpha = operator.attribute("size"), operator.attribute("alpha", 1e-4)
    bias, beta = operator.attribute("bias", 1.0), operator.attribute("beta", 0.75)
    op = LocalResponseNorm((size - 1) // 2, size // 2, bias, alpha / size, beta)
    result = along_last_axis(operator, op, _widened(operator, operator.input(0)), 1)
    return cast(operator, result, operator.output.element)


@converts("Softmax", "LogSoftmax")
def softmax(operator: Operator) -> Operand | None:
    x = operator.input(0)
    is_half = operator.code == "Softmax" and operator.opset >= 13 and x.element.dtype == np.float16
    if is_half and x.shape and 0 < x.shape[operator.attribute("axis", -1)] <= int(np.finfo(np.float16).max):
        operator.expand()  # ONNX defines each step in float16, which is safe where the sum cannot overflow
        return None
    op = Softmax() if operator.code == "Softmax" else LogSoftmax()
    return softmax_of(operator, op, x, operator.opset)


def softmax_of(operator: Operator, op: Op, x: Operand, opset: int) -> Operand:
    """Before opset 13 it runs over the axis and all that follow."""
    axis = operator.attribute("axis", 1 if opset < 13 else -1)
    if opset >= 13 or axis == -1 or (x.shape and axis == len(x.shape) - 1):
        return along_last_axis(operator, op, x, axis)
    return _shaped_like(operator, operator.compute(op, [operator.apply("Flatten", x, axis=axis)]), x)
