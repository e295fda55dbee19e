"""The convolutions and pools that backends lack, in terms of the 2-D ones and of matrix products."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from dataclasses import replace
from functools import reduce

from onert_py.compiler.spelling.terms import Extent, Speller, Term, require, spells
from onert_py.ir import DYNAMIC, FLOAT32, INT32, Shape
from onert_py.ops.convolution import Conv, FullyConnected, TransposeConv, Weighted
from onert_py.ops.matmul import BatchMatMul
from onert_py.ops.movement import Dilate
from onert_py.ops.patches import Patches
from onert_py.ops.pooling import Pool
from onert_py.ops.quantized import UNBOUNDED
from onert_py.ops.slicing import Reverse
from onert_py.ops.window import Window

_MOST_TAPS = 4096


def _product(extents: Iterable[Extent]) -> Extent:
    return reduce(operator.mul, extents)


def _kernel(weights: Term) -> Shape:
    kernel = weights.declared[1:-1]
    require(kernel and min(kernel) > 0 and math.prod(kernel) <= _MOST_TAPS)
    return kernel


def _finished(speller: Speller, op: Weighted, sums: Term, bias: Term | None) -> Term:
    require(speller.element == FLOAT32 or (speller.element == INT32 and op.activation == UNBOUNDED))
    return (sums + bias.reshape(-1).real() if bias else sums).clamp(op.activation)


def _patches(speller: Speller, x: Term, kernel: Shape, window: Window) -> Term:
    return speller.apply(Patches(kernel, window), x, speller.constant(x.element.zero_point, x.element))


def _times_rows(speller: Speller, op: Weighted, x: Term, weights: Term, bias: Term | None) -> Term:
    """A dense layer whose weights may be computed."""
    product = BatchMatMul(transpose_b=True, activation=op.activation, rounding=op.rounding)
    return speller.apply(product, x, weights, bias, element=speller.element)


def _is_plain(op: Weighted, x: Term, weights: Term) -> bool:
    """Whether the weights can be rearranged and multiplied like any other tensor."""
    scales = weights.element.quantization
    return not op.dynamic_range and (x.element.quantized and scales.per_tensor if scales else x.element == FLOAT32)


@spells(BatchMatMul)
def with_computed_bias(speller: Speller, op: Weighted, a: Term, b: Term, bias: Term | None = None) -> Term:
    require(bias and not bias.operand.is_constant)
    return _finished(speller, op, speller.apply(replace(op, activation=UNBOUNDED), a, b, element=speller.element), bias)


@spells(FullyConnected)
def dense(speller: Speller, op: FullyConnected, x: Term, weights: Term, bias: Term | None = None) -> Term:
    if weights.operand.is_constant:
        return with_computed_bias(speller, op, x, weights, bias)
    require(_is_plain(op, x, weights) and weights.rank == 2)
    return _times_rows(speller, op, x if op.keep_dims else x.reshape(-1, weights.shape[1]), weights, bias)


@spells(Conv)
def convolution(speller: Speller, op: Conv, x: Term, weights: Term, bias: Term | None = None) -> Term:
    require(x.rank == weights.rank == len(op.window.strides) + 2)
    groups = op.groups or x.shape[-1] // weights.shape[-1]
    if weights.operand.is_constant and isinstance(groups, int):
        if x.rank > 4:
            return _with_one_axis_less(speller, replace(op, groups=groups), x, weights, bias)
        return with_computed_bias(speller, op, x, weights, bias)
    require(_is_plain(op, x, weights))
    patches = _patches(speller, x, _kernel(weights), op.window)
    taps = math.prod(_kernel(weights))
    pixels, (outputs, *_, depth) = patches.shape[: x.rank - 1], weights.shape
    if groups == 1:
        return _times_rows(speller, op, patches.reshape(*pixels, taps * depth), weights.reshape(outputs, -1), bias)
    if depth == 1 and groups == outputs and speller.element == FLOAT32:
        products = patches.reshape(*pixels, taps, outputs) * weights.reshape(outputs, taps).transpose((1, 0))
        return _finished(speller, op, products.reduce("Sum", -2), bias)
    by_group = patches.reshape(_product(pixels), taps, groups, depth).transpose((2, 0, 1, 3))
    factors = by_group.reshape(groups, _product(pixels), taps * depth), weights.reshape(groups, -1, taps * depth)
    sums = speller.apply(BatchMatMul(transpose_b=True), *factors, element=speller.element)
    return _finished(speller, op, sums.transpose((1, 0, 2)).reshape(*pixels, outputs), bias)


def _with_one_axis_less(speller: Speller, op: Conv, x: Term, weights: Term, bias: Term | None) -> Term:
    """The first axis joins the batch, and the kernel's taps along it become channels."""
    taps, *kernel = _kernel(weights)
    outputs, depth, scales = weights.declared[0], weights.declared[-1], weights.element.quantization
    require(not op.dynamic_range and (not scales or scales.per_tensor or (scales.axis, scales.block_size) == (0, 0)))
    slabs = _patches(speller, x, (taps, *[1] * len(kernel)), op.window.first_only(x.rank - 2))
    images, slices, *extents = slabs.shape[: x.rank - 1]
    stacked = slabs.reshape(images * slices, *extents, taps * x.shape[-1])
    inner = replace(op, window=op.window.after_first())
    if op.groups == 1:
        filters = weights.transpose((0, *range(2, x.rank - 1), 1, x.rank - 1)).reshape(outputs, *kernel, taps * depth)
        result = speller.apply(inner, stacked, filters, bias, element=speller.element)
        return result.reshape(images, slices, *result.shape[1:])
    require(x.element == weights.element == FLOAT32)
    filters = weights.transpose((1, 0, *range(2, x.rank))).reshape(taps * outputs, *kernel, depth)
    by_tap = speller.apply(replace(inner, groups=taps * op.groups, activation=UNBOUNDED), stacked, filters)
    return _finished(
        speller, op, by_tap.reshape(images, slices, *by_tap.shape[1:-1], taps, outputs).reduce("Sum", -2), bias
    )


@spells(TransposeConv)
def transpose_convolution(
    speller: Speller, op: TransposeConv, x: Term, weights: Term, bias: Term | None = None, shape: Term | None = None
) -> Term:
    """An ordinary one with the kernel mirrored, over the input with zeros between its pixels."""
    require(not op.dynamic_range and x.rank == weights.rank == len(op.window.strides) + 2)
    kernel, window, zero = _kernel(weights), op.window, x.element.zero_point
    if shape:
        require(shape.operand.is_constant and DYNAMIC not in x.declared[1:-1])
        extents, wanted = x.declared[1:-1], shape.operand.tensor.ints()[1:-1]
    else:  # the padding is then the same for any extents
        extents = (1,) * len(kernel)
        wanted = op.natural_extents(extents, kernel)
    amounts = [
        (span - 1 - cut, size + cut - (extent - 1) * stride - 1)
        for span, (cut, _), size, extent, stride in zip(
            window.spans(kernel), window.pads(wanted, kernel), wanted, extents, window.strides
        )
    ]
    if min(x.declared[1:-1]) < 1:  # an empty axis has no gaps to fill, so each gets one more pixel, of zeros
        x = x.padded([(0, 0), *[(0, 1)] * len(kernel)], zero)
        amounts = [(before, after - stride) for (before, after), stride in zip(amounts, window.strides)]
    spread = speller.apply(Dilate(), x, speller.constant([1, *window.strides, 1]), speller.constant(zero, x.element))
    mirrored = speller.apply(Reverse(), weights, speller.constant(range(1, x.rank - 1)))
    conv = Conv(Window.valid((1,) * len(kernel), window.dilations), activation=op.activation, rounding=op.rounding)
    return speller.apply(conv, spread.padded([(0, 0), *amounts], zero), mirrored, bias, element=speller.element)


@spells(Pool)
def pool(speller: Speller, op: Pool, x: Term) -> Term:
    if op.kind == "L2":
        require(x.element == FLOAT32)
        means = speller.apply(replace(op, kind="Average", activation=UNBOUNDED), x.unary("Square"))
        return means.unary("Sqrt").clamp(op.activation)
    require(x.rank == len(op.kernel) + 2 > 4 and (op.kind == "Max" or x.element == FLOAT32))
    images, slices, *extents, channels = x.shape
    within = replace(op, kernel=op.kernel[1:], window=op.window.after_first(), activation=UNBOUNDED)
    pooled = speller.apply(within, x.reshape(images * slices, *extents, channels))
    across = replace(op, kernel=(op.kernel[0], 1), window=op.window.first_only(2))
    counts = pooled.shape[1:-1]
    result = speller.apply(across, pooled.reshape(images, slices, _product(counts), channels), element=speller.element)
    return result.reshape(images, result.shape[1], *counts, channels)
