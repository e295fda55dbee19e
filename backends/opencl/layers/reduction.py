"""Ops that combine the values along some axes."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from onert_py.backends.opencl.layers.base import BYTES, FLOATS, Argument, KernelRun, Layer, is_float, why_types_differ
from onert_py.backends.opencl.layers.rescale import rescale_words
from onert_py.backends.opencl.layers.walk import Walk, broadcast_strides
from onert_py.ir import Array, Node, Shape, Tensor
from onert_py.ir.shapes import Tensors
from onert_py.ops.reduction import ArgMinMax, Reduce

REDUCING_FUNCTIONS = {"Max": "Maximum", "Mean": "Add", "Min": "Minimum", "Prod": "Mul", "Sum": "Add"}
_RUN_LENGTH = 1024


class Reduction:
    """The walks of kernels/reduce.cl: over the axes that are kept, and over those that are reduced."""

    def __init__(self, shape: Shape, axes: Shape, lanes: int, is_fixed: bool) -> None:
        self.kept_shape = tuple(1 if axis in axes else extent for axis, extent in enumerate(shape))
        reduced_shape = tuple(extent if axis in axes else 1 for axis, extent in enumerate(shape))
        self.count = math.prod(reduced_shape)
        reduces_rows = max((axis for axis, extent in enumerate(shape) if extent != 1), default=None) in axes
        self._along_rows = reduces_rows if is_fixed else len(shape) - 1 in axes
        # Either program is right for any shape, if it takes one value at a time where vectors do not fit.
        span = 1 if reduces_rows or self._along_rows else lanes
        run_length = 1 if self._along_rows and not reduces_rows else _RUN_LENGTH
        self._kept = Walk.broadcasting([self.kept_shape, shape], span)
        self._reduced = Walk.over(reduced_shape, [broadcast_strides(shape, len(shape))], run_length)

    def launch(self, defines: dict[str, object], *arguments: Argument) -> KernelRun:
        defines = defines | ({"ALONG_ROWS": 1} if self._along_rows else {})
        walks: list[Argument] = [self._kept.table, self._reduced.items, self._reduced.table]
        return KernelRun("reduce", defines, self._kept.items, [*walks, *arguments], is_tiled=True)


class ReduceLayer(Layer):
    types = (*FLOATS, *BYTES, "int32")

    @classmethod
    def why_unsupported(cls, node: Node) -> str | None:
        op, x, y = node.op, node.input(0).element, node.output.element
        assert isinstance(op, Reduce)
        if x.quantized and x.dtype.name in BYTES:
            is_supported = y.quantized and (op.kind in ("Sum", "Mean") or (op.kind != "Prod" and x == y))
        else:
            is_supported = x == y and not x.quantized and (is_float(node.output) or op.kind != "Mean")
        return why_types_differ(node) if is_supported else f"no {op.name} kernel from {x} to {y}"

    def launches(self, tensors: Tensors) -> Iterator[KernelRun]:
        op, x, y = self.node.op, self.node.input(0), self.node.output
        assert isinstance(op, Reduce)
        axes = op.axes(tensors[x], tensors[self.node.input(1)])
        reduction = Reduction(tensors[x].shape, axes, self.tuning.lanes, self.has_fixed_shape(x))
        defines = self.type_defines(x, y) | {"FUNCTION": f"BINARY_{REDUCING_FUNCTIONS[op.kind]}"}
        if rescales := x.element.quantized and op.kind in ("Sum", "Mean"):
            defines["ROUNDING"] = "TWICE"
        yield reduction.launch(defines, y, x, self._numbers(op, reduction.count, rescales))

    def _numbers(self, op: Reduce, count: int, rescales: bool) -> Array:
        x, y = self.node.input(0).element, self.node.output.element
        if rescales:
            words = rescale_words(op.rescale(x, y, count))
            return np.array([0, count * x.zero_point, *words, y.zero_point, *y.limits], np.int64).astype(np.int32)
        lowest, highest = (-math.inf, math.inf) if x.dtype.kind == "f" else x.limits
        neutral = {"Max": lowest, "Min": highest, "Prod": 1}.get(op.kind, 0)
        return np.array([neutral, count if op.kind == "Mean" else 1], np.float32 if x.dtype.kind == "f" else np.int32)


class ArgMinMaxLayer(Layer):
    types = (*FLOATS, *BYTES, "int16", "int32")

    def launches(self, tensors: Tensors) -> Iterator[KernelRun]:
        op, x, y = self.node.op, self.node.input(0), self.node.output
        assert isinstance(op, ArgMinMax)
        outer, extent, inner = around(tensors[x], tensors[self.node.input(1)].ints()[0])
        defines = self.type_defines(x, y) | {"IS_MAX": int(op.kind == "Max")}
        yield KernelRun("arg_extreme", defines, outer * inner, [y, x, extent, inner, int(op.last)])


def around(x: Tensor, axis: int) -> Shape:
    """The shape as [outer, extent of the axis, inner]."""
    at = x.axis(axis)
    return math.prod(x.shape[:at]), x.shape[at], math.prod(x.shape[at + 1 :])
