"""Quantizing a float input as the model runs. The rounded values stay floats, so the usual kernels take them."""

from __future__ import annotations

from collections.abc import Generator

import numpy as np

from onert_py.backends.opencl.layers.base import Argument, KernelRun, Layer
from onert_py.backends.opencl.layers.reduction import Reduction
from onert_py.backends.opencl.layers.walk import Walk
from onert_py.ir import Node, Op, Operand, Shape
from onert_py.ir.shapes import Tensors
from onert_py.ops.convolution import FullyConnected, Weighted
from onert_py.ops.dynamic_range import LEAST_REACH, DynamicRange
from onert_py.ops.matmul import BatchMatMul


def why_unsupported_range(node: Node) -> str | None:
    quantization = node.input(1).element.quantization
    if not _rule_of(node) or not quantization or not quantization.block_size:
        return None
    if not isinstance(node.op, FullyConnected) or node.input(1).tensor.shape[-1] % quantization.block_size:
        return "an input is only quantized in whole blocks, and for a dense layer"
    return None


def rounded_input(layer: Layer[Op], node: Node, tensors: Tensors) -> Generator[KernelRun, None, Operand]:
    """The launches, if any, and then the operand that the node's products should read."""
    x, rule = node.input(0), _rule_of(node)
    if rule is None or not tensors[x].size:
        return x
    shape, axis = _rows(node, rule, tensors)
    reduction = Reduction(layer, shape, (axis,), is_fixed=False)
    rounded = layer.scratch(tensors, x.element, tensors[x].shape)
    lows, highs = (layer.wide_scratch(tensors, reduction.kept_shape) for _ in range(2))
    defines = layer.type_defines(x, x)
    for function, extremes in ("BINARY_Minimum", lows), ("BINARY_Maximum", highs):
        reducing = defines | {"OUTPUT": "float", "FUNCTION": function}
        yield from reduction.launches(tensors, reducing, extremes, x, np.array([0, 1], np.float32))
    walk = Walk.broadcasting([shape, reduction.kept_shape], layer.tuning.span)
    arguments: list[Argument] = [walk.table, rounded, x, lows, highs, LEAST_REACH]
    yield KernelRun("round_rows", defines | {"RULE": rule.name}, walk.items, arguments)
    return rounded


def _rule_of(node: Node) -> DynamicRange | None:
    assert isinstance(node.op, Weighted)
    return node.op.dynamic_range if node.input(1).element.quantized else None


def _rows(node: Node, rule: DynamicRange, tensors: Tensors) -> tuple[Shape, int]:
    """A shape for the input, and its axis along which values share a scale."""
    op, x, weights = node.op, tensors[node.input(0)], tensors[node.input(1)]
    assert weights.element.quantization
    if rule is DynamicRange.WHOLE_TENSOR:
        length = x.size
    elif isinstance(op, BatchMatMul):
        return x.shape, x.rank - 1 - op.transpose_a
    elif isinstance(op, FullyConnected):
        length = (rule is DynamicRange.BLOCKWISE and weights.element.quantization.block_size) or weights.shape[-1]
    else:
        length = x.size // x.shape[0]
    return (x.size // length, length), 1
