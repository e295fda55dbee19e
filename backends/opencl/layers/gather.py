"""Reading rows at positions which a tensor gives."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from onert_py.backends.opencl.layers.base import IndexedLayer, KernelRun, why_types_differ
from onert_py.ir import INT32, Array, Node, Operand, Shape, Tensor
from onert_py.ir.shapes import Tensors
from onert_py.ops.gather import Gather, GatherND
from onert_py.support.integers import ceil_div


class GatherLayer(IndexedLayer):
    """Its positions are the numbers of rows."""

    host_inputs = (1,)

    @classmethod
    def why_unsupported(cls, node: Node) -> str | None:
        return why_types_differ(node)

    def launches(self, tensors: Tensors) -> Iterator[KernelRun]:
        x, y, span = self.node.input(0), self.node.output, self.tuning.span
        length = math.prod(self._split_shape(tensors)[1])
        items = tensors[y].size // length * ceil_div(length, span)
        yield KernelRun("gather", self.copying_defines(y), items, [y, x, self.positions, length, span])

    def position_count(self, tensors: Tensors) -> int:
        shape = tensors[self.node.output].shape
        return math.prod(shape[: len(shape) - len(self._split_shape(tensors)[1])])

    def find_positions(self, tensors: Tensors, indices: Array) -> Array:
        """By gathering from the numbers of the rows."""
        grid, op = self._split_shape(tensors)[0], self.node.op
        node = replace(self.node, op=replace(op, axis=len(grid) - 1) if isinstance(op, Gather) else op)
        node.outputs = [Operand(INT32)]
        numbers = np.arange(math.prod(grid), dtype=np.int32).reshape(grid)
        return node.evaluate([Tensor.holding(numbers), Tensor.holding(indices)])[0]

    def _split_shape(self, tensors: Tensors) -> tuple[Shape, Shape]:
        """The input's axes up to the last that is indexed, and those of one row."""
        op, x, indices = self.node.op, tensors[self.node.input(0)], tensors[self.node.input(1)]
        assert isinstance(op, Gather | GatherND)
        indexed = x.axis(op.axis) + 1 if isinstance(op, Gather) else op.batch_dims + indices.shape[-1]
        return x.shape[:indexed], x.shape[indexed:]
