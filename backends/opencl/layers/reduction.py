"""Ops that combine the values along some axes."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from onert_py.backends.opencl.layers.base import (
    FLOATS,
    NARROW_INTEGERS,
    REDUCING,
    Argument,
    KernelRun,
    Layer,
    is_float,
    why_types_differ,
)
from onert_py.backends.opencl.layers.rescale import rescale_words
from onert_py.backends.opencl.layers.walk import Walk, broadcast_strides
from onert_py.ir import Array, Node, Op, Operand, Shape, Tensor
from onert_py.ir.shapes import Tensors
from onert_py.ops.reduction import ArgMinMax, Reduce
from onert_py.support.integers import ceil_div

REDUCING_FUNCTIONS = {"Max": "Maximum", "Mean": "Add", "Min": "Minimum", "Prod": "Mul", "Sum": "Add"}
_LONG_RUN, _SHORT_RUN = 1024, 16
"""Of values that lie together. The members of a team take short runs in turn."""
_MOST_VALUES = 2**14
_MOST_MEMBER_VALUES = 2**8
"""For a work-item by itself, and in a team. Longer reductions are done in shares, whose results are reduced in turn."""


class Reduction:
    """The walks of kernels/reduce.cl: over the axes that are kept, and over those that are reduced."""

    def __init__(self, layer: Layer[Op], shape: Shape, axes: Shape, is_fixed: bool) -> None:
        self._layer = layer
        self.kept_shape = tuple(1 if axis in axes else extent for axis, extent in enumerate(shape))
        reduced_shape = tuple(extent if axis in axes else 1 for axis, extent in enumerate(shape))
        self.count = math.prod(reduced_shape)
        reduces_rows = max((axis for axis, extent in enumerate(shape) if extent != 1), default=None) in axes
        self._along_rows = reduces_rows if is_fixed else len(shape) - 1 in axes
        # Either program is right for any shape, if it takes one value at a time where vectors do not fit.
        span = 1 if reduces_rows or self._along_rows else layer.tuning.lanes
        self._team = layer.team_for(self.count // 2)
        run_length = 1 if self._along_rows and not reduces_rows else _SHORT_RUN if self._team else _LONG_RUN
        self._kept = Walk.broadcasting([self.kept_shape, shape], span)
        self._reduced = Walk.over(reduced_shape, [broadcast_strides(shape, len(shape))], run_length)

    def launches(
        self, tensors: Tensors, defines: dict[str, object], y: Operand, x: Operand, numbers: Array, *more: Argument
    ) -> Iterator[KernelRun]:
        runs, kept_size = max(self._reduced.items, 1), math.prod(self.kept_shape)
        most = _MOST_MEMBER_VALUES * self._layer.tuning.team if self._team else _MOST_VALUES
        share = ceil_div(runs, max(ceil_div(self.count, most), 1))
        shares = ceil_div(runs, share)
        if shares == 1:
            yield self._launch(defines, share, shares, y, x, numbers, *more)
            return
        partial = self._layer.wide_scratch(tensors, (shares, kept_size))
        first = {name: value for name, value in defines.items() if name != "ROUNDING"} | {"OUTPUT": defines["NUMBER"]}
        yield self._launch(first, share, shares, partial, x, np.array([numbers[0], 1], numbers.dtype), *more)
        last = {name: value for name, value in defines.items() if name not in ("OF_SQUARES", "IS_CENTERED")}
        rest = Reduction(self._layer, (shares, kept_size), (0,), is_fixed=False)
        yield from rest.launches(tensors, last | {"INPUT": defines["NUMBER"]}, y, partial, numbers)

    def _launch(self, defines: dict[str, object], share: int, shares: int, *arguments: Argument) -> KernelRun:
        defines = defines | ({"ALONG_ROWS": 1} if self._along_rows else {})
        kept, reduced = self._kept, self._reduced
        walks: list[Argument] = [kept.table, math.prod(self.kept_shape), reduced.table, reduced.items, share]
        steps = (self.count // shares + 1) * self._layer.tuning.lanes
        return KernelRun("reduce", defines, kept.items * shares, [*walks, *arguments], steps, self._team)


class ReduceLayer(Layer[Reduce]):
    types = (*FLOATS, *NARROW_INTEGERS, "int32")
    tunable = REDUCING

    @classmethod
    def why_unsupported(cls, node: Node, op: Reduce) -> str | None:
        x, y = node.input(0).element, node.output.element
        if x.quantized and x.dtype.name in NARROW_INTEGERS:
            is_supported = y.quantized and (op.kind in ("Sum", "Mean") or (op.kind != "Prod" and x == y))
        else:
            is_supported = x == y and not x.quantized and (is_float(node.output) or op.kind != "Mean")
        return why_types_differ(node) if is_supported else f"no {op.name} kernel from {x} to {y}"

    def launches(self, tensors: Tensors) -> Iterator[KernelRun]:
        op, x, y = self.op, self.node.input(0), self.node.output
        axes = op.axes(tensors[x], tensors[self.node.input(1)])
        reduction = Reduction(self, tensors[x].shape, axes, self.has_fixed_shape(x))
        defines = self.type_defines(x, y) | {"FUNCTION": f"BINARY_{REDUCING_FUNCTIONS[op.kind]}"}
        if rescales := x.element.quantized and op.kind in ("Sum", "Mean"):
            defines["ROUNDING"] = "TWICE"
        yield from reduction.launches(tensors, defines, y, x, self._numbers(reduction.count, rescales))

    def _numbers(self, count: int, rescales: bool) -> Array:
        op, x, y = self.op, self.node.input(0).element, self.node.output.element
        if rescales:
            words = rescale_words(op.rescale(x, y, count))
            return np.array([0, count * x.zero_point, *words, y.zero_point, *y.limits], np.int64).astype(np.int32)
        lowest, highest = (-math.inf, math.inf) if x.dtype.kind == "f" else x.limits
        neutral = {"Max": lowest, "Min": highest, "Prod": 1}.get(op.kind, 0)
        return np.array([neutral, count if op.kind == "Mean" else 1], np.float32 if x.dtype.kind == "f" else np.int32)


class ArgMinMaxLayer(Layer[ArgMinMax]):
    types = (*FLOATS, *NARROW_INTEGERS, "int32")
    tunable = REDUCING

    def launches(self, tensors: Tensors) -> Iterator[KernelRun]:
        op, x, y = self.op, self.node.input(0), self.node.output
        outer, extent, inner = around(tensors[x], tensors[self.node.input(1)].ints()[0])
        defines = self.type_defines(x, y) | {"IS_MAX": int(op.kind == "Max")}
        if not is_float(x):
            defines["IS_INTEGER"] = 1
        arguments: list[Argument] = [y, x, extent, inner, int(op.last)]
        yield KernelRun("arg_extreme", defines, outer * inner, arguments, 4 * extent, self.team_for(extent))


def around(x: Tensor, axis: int) -> Shape:
    """The shape as [outer, extent of the axis, inner]."""
    at = x.axis(axis)
    return math.prod(x.shape[:at]), x.shape[at], math.prod(x.shape[at + 1 :])
