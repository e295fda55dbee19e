"""Softmax and its logarithm."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from onert_py.backends.opencl.layers.base import BYTES, FLOATS, Argument, KernelRun, Layer, is_float
from onert_py.backends.opencl.layers.reduction import around
from onert_py.ir import Node
from onert_py.ir.shapes import Tensors
from onert_py.ops.softmax import LogSoftmax, Softmax


class SoftmaxLayer(Layer):
    types = (*FLOATS, *BYTES)

    @classmethod
    def why_unsupported(cls, node: Node) -> str | None:
        op, x, y = node.op, node.input(0), node.output
        assert isinstance(op, Softmax | LogSoftmax)
        if not op.beta > 0:
            return "beta must be positive"
        of_integers = isinstance(op, Softmax) and x.element.quantized and y.element.quantized
        if (is_float(x) and is_float(y)) or (of_integers and y.element.dtype.itemsize <= 2):
            return None
        return f"no {op.name} kernel from {x.element} to {y.element}"

    def launches(self, tensors: Tensors) -> Iterator[KernelRun]:
        op, x, y = self.node.op, self.node.input(0), self.node.output
        assert isinstance(op, Softmax | LogSoftmax)
        outer, extent, inner = around(tensors[x], op.axis)
        defines = self.type_defines(x, y)
        if is_float(x):
            defines["IS_LOG"] = int(isinstance(op, LogSoftmax))
            arguments: list[Argument] = [y, x, extent, inner, float(op.beta)]
            yield KernelRun("softmax", defines, outer * self.slices(inner), arguments, is_tiled=True)
        else:
            powers = op.exp_table(x.element).astype(np.int32)
            yield KernelRun("integer_softmax", defines, outer * inner, [y, x, extent, inner, powers, *y.element.limits])
