"""Convolution, pooling and matrix products."""

from __future__ import annotations

from dataclasses import replace

from onert_py.errors import UnsupportedError
from onert_py.ir import INT64, Op, Operand, Shape
from onert_py.loaders.onnx.declare import is_static
from onert_py.loaders.onnx.layout import binary, channels_last, on_channels_last, transposed
from onert_py.loaders.onnx.operator import Operator, converts, scalar
from onert_py.loaders.onnx.shapes import axes_from, reshaped
from onert_py.ops.convolution import Conv, TransposeConv
from onert_py.ops.elementwise import Unary
from onert_py.ops.grid_sampling import DeformConv
from onert_py.ops.matmul import BatchMatMul
from onert_py.ops.pooling import LpPool, MaxPoolIndices, MaxUnpool, Pool
from onert_py.ops.reduction import Reduce
from onert_py.ops.window import Window

_PADDINGS = {"NOTSET": None, "": None, "VALID": None, "SAME_UPPER": "same", "SAME_LOWER": "same_lower"}


def window_of(operator: Operator, count: int) -> Window:
    """For that many axes."""
    strides, dilations = (operator.attribute(name, (1,) * count) for name in ("strides", "dilations"))
    pads = operator.attribute("pads", (0,) * 2 * count)
    if not count or not len(strides) == len(dilations) == len(pads) / 2 == count:
        raise ValueError(f"its strides, dilations and pads do not fit {count} axes")
    if same := operator.choice("auto_pad", _PADDINGS, "NOTSET"):
        return Window(strides, dilations, "same" if same == "same" else "same_lower")
    return Window(strides, dilations, tuple(zip(pads, pads[count:])), bool(operator.attribute("ceil_mode", 0)))


def conv_of(operator: Operator, weights: Operand) -> tuple[Conv, int]:
    """The op, and the rank of its tensors."""
    kernel = operator.attribute("kernel_shape", ())
    rank = len(weights.shape) if weights.shape else len(kernel) + 2 if kernel else operator.rank()
    groups = operator.attribute("group", 1)
    depth = (weights.shape or ())[1:2]
    if groups < 1:
        raise ValueError(f"it cannot have {groups} groups")
    return Conv(window_of(operator, rank - 2), depthwise=groups > 1 and depth == (1,), groups=groups), rank


@converts("Conv")
def conv(operator: Operator) -> Operand:
    weights = operator.input(1)
    op, rank = conv_of(operator, weights)
    x = operator.input(0)
    return on_channels_last(operator, op, [x, channels_last(operator, weights, rank), *operator.inputs[2:]], rank)


@converts("ConvTranspose")
def conv_transpose(operator: Operator) -> Operand:
    x = operator.input(0)
    weights = operator.input(1)
    groups = operator.attribute("group", 1)
    if not weights.shape or not is_static(weights.shape):
        raise UnsupportedError("weights whose shape is only known at run time")
    rank, (channels, outputs, *kernel) = len(weights.shape), weights.shape
    if groups == 1:
        weights = transposed(operator, weights, (1, *range(2, rank), 0))
    else:
        by_group = reshaped(operator, weights, groups, channels // groups, outputs, *kernel)
        by_output = transposed(operator, by_group, (0, *range(2, rank + 1), 1))
        weights = reshaped(operator, by_output, groups * outputs, *kernel, channels // groups)
    return on_channels_last(
        operator, _transpose_conv(operator, tuple(kernel)), [x, weights, *operator.inputs[2:]], rank
    )


def _transpose_conv(operator: Operator, kernel: Shape) -> TransposeConv:
    window = window_of(operator, len(kernel))
    extra = operator.attribute("output_padding", (0,) * len(kernel))
    wanted = operator.attribute("output_shape", ())[-len(kernel) :]
    if not wanted and not isinstance(window.padding, str):
        return TransposeConv(window, extra)
    # 'Same' multiplies each extent by its stride, and cuts the same amount off whatever the extent.
    extents = (operator.input(0).shape or ())[2:] if wanted else (1,) * len(kernel)
    if not extents or not is_static(extents):
        raise UnsupportedError("output_shape and an image size that is only known at run time")
    axes = zip(extents, window.strides, window.spans(kernel), extra, wanted or window.strides, strict=True)
    totals = [(extent - 1) * stride + span + more - size for extent, stride, span, more, size in axes]
    cuts = [max(total, 0) for total in totals]
    befores = [(cut + (window.padding != "same")) // 2 for cut in cuts]
    padding = tuple((before, cut - before) for before, cut in zip(befores, cuts))
    return TransposeConv(replace(window, padding=padding), tuple(e + c - t for e, c, t in zip(extra, cuts, totals)))


@converts("DeformConv")
def deform_conv(operator: Operator) -> Op:
    return DeformConv(window_of(operator, operator.rank(1) - 2), operator.attribute("offset_group", 1))


def _kernel_and_window(operator: Operator) -> tuple[Shape, Window]:
    kernel = operator.attribute("kernel_shape")
    return kernel, window_of(operator, len(kernel))


def average_pool_of(operator: Operator) -> Pool:
    kernel, window = _kernel_and_window(operator)
    counts_padding = bool(operator.attribute("count_include_pad", 0))
    if counts_padding and window.ceil_mode and max(window.dilations) > 1:
        # Runtimes disagree on whether the overhang counts. Without dilations PyTorch settles it: it does not.
        raise UnsupportedError("dilations, ceil_mode and count_include_pad together")
    return Pool("Average", kernel, window, counts_padding=counts_padding)


@converts("AveragePool")
def average_pool(operator: Operator) -> Operand:
    op = average_pool_of(operator)
    return on_channels_last(operator, op, operator.inputs, len(op.kernel) + 2)


@converts("MaxPool")
def max_pool(operator: Operator) -> Operand:
    kernel, window = _kernel_and_window(operator)
    if operator.wants(1):
        op = MaxPoolIndices(kernel, window, column_major=bool(operator.attribute("storage_order", 0)))
        operator.outputs[1] = operator.compute(op, operator.inputs, INT64)
    return on_channels_last(operator, Pool("Max", kernel, window), operator.inputs, len(kernel) + 2)


@converts("LpPool")
def lp_pool(operator: Operator) -> Operand:
    op = LpPool(*_kernel_and_window(operator), operator.attribute("p", 2))
    return on_channels_last(operator, op, operator.inputs, len(op.kernel) + 2)


@converts("MaxUnpool")
def max_unpool(operator: Operator) -> Op:
    return MaxUnpool(*_kernel_and_window(operator))


def over_pixels(operator: Operator, kind: str, x: Operand) -> Operand:
    return operator.compute(Reduce(kind, keep_dims=True), [x, axes_from(operator, x, 2)])


@converts("GlobalAveragePool", "GlobalMaxPool")
def global_pool(operator: Operator) -> Operand:
    return over_pixels(operator, "Max" if "Max" in operator.code else "Mean", operator.input(0))


@converts("GlobalLpPool")
def global_lp_pool(operator: Operator) -> Operand:
    x, p = operator.input(0), operator.attribute("p", 2)
    powers = binary(operator, "Pow", operator.compute(Unary("Abs"), [x]), scalar(p, x))
    return binary(operator, "Pow", over_pixels(operator, "Sum", powers), scalar(1 / p, x))


@converts("MatMul")
def matmul(operator: Operator) -> Op:
    return BatchMatMul()


@converts("Gemm")
def gemm(operator: Operator) -> Operand:
    a, b, c = operator.input(0), operator.input(1), operator.optional_input(2)
    return general_product(operator, a, b, c, operator.attribute("beta", 1.0))


def general_product(operator: Operator, a: Operand, b: Operand, c: Operand | None, beta: float) -> Operand:
    op = BatchMatMul(bool(operator.attribute("transA", 0)), bool(operator.attribute("transB", 0)))
    alpha = operator.attribute("alpha", 1.0)
    columns = (b.shape or (-1, -1))[0 if op.transpose_b else -1]
    if a.element.dtype.kind in "iu" and (alpha % 1 or beta % 1):
        raise UnsupportedError("integers and a fractional alpha or beta")
    if c and alpha == beta == 1 and columns > 0 and c.shape in ((columns,), (1, columns)):
        return operator.compute(op, [a, b, c])
    result = operator.compute(op, [a, b])
    if alpha != 1:
        result = binary(operator, "Mul", result, scalar(alpha, a))
    if c and beta:
        result = binary(operator, "Add", result, c if beta == 1 else binary(operator, "Mul", c, scalar(beta, c)))
    return result
