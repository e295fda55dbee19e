"""Pooling."""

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
from onert_py.backends.opencl.layers.window import why_unsupported_window, window_axes
from onert_py.ir import Node
from onert_py.ir.shapes import Tensors
from onert_py.ops.pooling import Pool
from onert_py.ops.quantized import stored_bounds

_MOST_CELLS_ALONE = 64
"""A larger window is shared by a team."""


class PoolLayer(Layer[Pool]):
    types = (*FLOATS, *NARROW_INTEGERS)
    tunable = REDUCING

    @classmethod
    def why_unsupported(cls, node: Node, op: Pool) -> str | None:
        largest_sum = math.prod(op.kernel) << (8 * node.input(0).element.dtype.itemsize)
        if not is_float(node.input(0)) and (op.kind == "L2" or largest_sum > 2**31):
            return "its sums do not fit integers"
        return why_unsupported_window(op.window) or why_types_differ(node)

    def launches(self, tensors: Tensors) -> Iterator[KernelRun]:
        op, x, y = self.op, self.node.input(0), self.node.output
        extents, (*pixels, channels) = tensors[x].shape[1:-1], tensors[y].shape
        defines = self.type_defines(x, y) | {"KIND": op.kind}
        if is_float(x):
            numbers = np.array([-np.inf if op.kind == "Max" else 0, *op.activation], np.float32)
        else:
            defines["IS_INTEGER"] = 1
            start = x.element.limits[0] if op.kind == "Max" else 0
            numbers = np.array([start, *stored_bounds(y.element, op.activation)], np.int32)
        axes = window_axes(op.window, extents, tuple(pixels[1:]), op.kernel)
        counts = np.ones(1, np.int32) if op.kind == "Max" else op.cell_counts(extents).astype(np.int32)
        cells = math.prod(op.kernel)
        team = self.team_for(cells) if cells > _MOST_CELLS_ALONE else 0
        arguments: list[Argument] = [y, x, axes, channels, counts, numbers]
        items = math.prod(pixels) * self.slices(channels)
        yield KernelRun("pool", defines, items, arguments, cells * self.tuning.lanes, team)
