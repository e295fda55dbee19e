"""Layer, instance, RMS and L2 normalization."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from onert_py.backends.opencl.layers.base import FLOATS, REDUCING, Argument, KernelRun, Layer
from onert_py.backends.opencl.layers.reduction import Reduction
from onert_py.backends.opencl.layers.walk import Walk
from onert_py.ir import Node, Op, Operand
from onert_py.ir.shapes import Tensors
from onert_py.ops.normalization import L2Normalize, Normalize


class NormalizationLayer(Layer[Normalize | L2Normalize]):
    """Reduces to the means, then to the squared distances from them, and then scales."""

    types = FLOATS
    tunable = REDUCING | Layer.tunable

    @classmethod
    def why_unsupported(cls, node: Node, op: Op) -> str | None:
        elements = {operand.element for operand in (*node.present_inputs, node.output)}
        return None if len(elements) == 1 else "its inputs and output must have one type"

    def pack(self) -> None:
        dtype = self.node.output.element.dtype
        self._gain = self.node.optional_input(1) or Operand.constant(np.ones((), dtype))
        self._offset = self.node.optional_input(2) or Operand.constant(np.zeros((), dtype))

    def launches(self, tensors: Tensors) -> Iterator[KernelRun]:
        op, x, y = self.op, self.node.input(0), self.node.output
        axes = op.axes if isinstance(op, Normalize) else (-1,)
        reduction = Reduction(self, tensors[x].shape, tuple(map(tensors[x].axis, axes)), self.has_fixed_shape(x))
        means, squares = (self.wide_scratch(tensors, reduction.kept_shape) for _ in range(2))

        defines = self.type_defines(x, y)
        summing = defines | {"OUTPUT": "float", "FUNCTION": "BINARY_Add"}
        numbers = np.array([0, reduction.count if isinstance(op, Normalize) else 1], np.float32)
        if isinstance(op, L2Normalize):
            defines["TO_UNIT_LENGTH"] = 1
        elif op.centered:
            yield from reduction.launches(tensors, summing, means, x, numbers)
            defines["IS_CENTERED"] = summing["IS_CENTERED"] = 1
        yield from reduction.launches(tensors, summing | {"OF_SQUARES": 1}, squares, x, numbers, means)

        walk = Walk.broadcasting(
            [tensors[each].shape for each in (x, means, self._gain, self._offset)], self.tuning.span
        )
        arguments: list[Argument] = [walk.table, y, x, means, squares, self._gain, self._offset, float(op.epsilon)]
        yield KernelRun("normalization", defines, walk.items, arguments)
