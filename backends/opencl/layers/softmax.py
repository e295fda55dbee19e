"""Softmax and its logarithm."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from onert_py.backends.opencl.layers.base import FLOATS, NARROW_INTEGERS, REDUCING, Argument, KernelRun, Layer, is_float
from onert_py.backends.opencl.layers.reduction import around
from onert_py.backends.opencl.layers.rescale import rescale_words
from onert_py.ir import Node
from onert_py.ir.shapes import Tensors
from onert_py.ops.softmax import LogSoftmax, Softmax

_STEPS = 16
"""For each value: three loads and two exponentials."""


class SoftmaxLayer(Layer[Softmax | LogSoftmax]):
    types = (*FLOATS, *NARROW_INTEGERS)
    tunable = REDUCING

    @classmethod
    def why_unsupported(cls, node: Node, op: Softmax | LogSoftmax) -> str | None:
        x, y = node.input(0), node.output
        if not op.beta > 0:
            return "beta must be positive"
        of_integers = isinstance(op, Softmax) and x.element.quantized and y.element.quantized
        fits = y.element.dtype == np.int16 if x.element.dtype == np.int16 else y.element.dtype.itemsize <= 2
        if (is_float(x) and is_float(y)) or (of_integers and fits):
            return None
        return f"no {op.name} kernel from {x.element} to {y.element}"

    def launches(self, tensors: Tensors) -> Iterator[KernelRun]:
        op, x, y = self.op, self.node.input(0), self.node.output
        outer, extent, inner = around(tensors[x], op.axis)
        defines = self.type_defines(x, y)
        if is_float(x):
            defines["IS_LOG"] = int(isinstance(op, LogSoftmax))
            arguments: list[Argument] = [y, x, extent, inner, float(op.beta)]
            vectors = self.slices(extent) if inner == 1 else extent
            steps = _STEPS * vectors * self.tuning.lanes
            yield KernelRun("softmax", defines, outer * self.slices(inner), arguments, steps, self.team_for(vectors))
            return
        if isinstance(op, Softmax) and x.element.dtype == np.int16:
            rescale, exponentials, reciprocals = op.int16_tables(x.element)
            defines["ROUNDING"] = rescale.rounding.name
            table = np.concatenate([np.ravel(rescale_words(rescale)), exponentials, reciprocals])
        else:
            table = op.exp_table(x.element)
        arguments = [y, x, extent, inner, table.astype(np.int32), *y.element.limits]
        yield KernelRun("integer_softmax", defines, outer * inner, arguments, _STEPS * extent, self.team_for(extent))
