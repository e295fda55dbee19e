"""Reading and writing rows at positions which a tensor gives."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from onert_py.backends.opencl.layers.base import IndexedLayer, KernelRun, why_types_differ
from onert_py.backends.opencl.layers.movement import copy_launch
from onert_py.ir import INT32, Array, Node, Op, Operand, Shape, Tensor
from onert_py.ir.regions import Region
from onert_py.ir.shapes import Tensors
from onert_py.ops.gather import Gather, GatherND, coordinates
from onert_py.ops.scatter import ScatterND
from onert_py.support.integers import ceil_div


class GatherLayer(IndexedLayer[Gather | GatherND]):
    """Its positions are the numbers of rows."""

    host_inputs = (1,)

    @classmethod
    def why_unsupported(cls, node: Node, op: Op) -> str | None:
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
        grid, op = self._split_shape(tensors)[0], self.op
        node = replace(self.node, op=replace(op, axis=len(grid) - 1) if isinstance(op, Gather) else op)
        node.outputs = [Operand(INT32)]
        numbers = np.arange(math.prod(grid), dtype=np.int32).reshape(grid)
        return node.evaluate([Tensor.holding(numbers), Tensor.holding(indices)])[0]

    def _split_shape(self, tensors: Tensors) -> tuple[Shape, Shape]:
        """The input's axes up to the last that is indexed, and those of one row."""
        op = self.op
        x = tensors[self.node.input(0)]
        indices = tensors[self.node.input(1)]
        indexed = x.axis(op.axis) + 1 if isinstance(op, Gather) else op.batch_dims + indices.shape[-1]
        return x.shape[:indexed], x.shape[indexed:]


class ScatterLayer(IndexedLayer[ScatterND]):
    """Its positions are the numbers of the output's rows."""

    host_inputs = (1,)

    @classmethod
    def why_unsupported(cls, node: Node, op: ScatterND) -> str | None:
        return "updates can only replace values, and not be combined with them" if op.combiner else None

    def launches(self, tensors: Tensors) -> Iterator[KernelRun]:
        (x, indices, updates), y, span = self.node.present_inputs, self.node.output, self.tuning.span
        shape, count = tensors[y].shape, self.position_count(tensors)
        yield copy_launch(self, Region.whole(y, shape), Region.whole(x, shape))
        length = math.prod(shape[tensors[indices].shape[-1] :])
        if tensors[updates].size != count * length:
            single = Region.whole(updates, ())
            updates = self.scratch(tensors, y.element, (count, length))
            yield copy_launch(self, Region.whole(updates, (count, length)), single.broadcast_to((count, length)))
        defines = self.copying_defines(y) | {"SCATTERS": 1}
        yield KernelRun("gather", defines, count * ceil_div(length, span), [y, updates, self.positions, length, span])

    def position_count(self, tensors: Tensors) -> int:
        return math.prod(tensors[self.node.input(1)].shape[:-1])

    def find_positions(self, tensors: Tensors, indices: Array) -> Array:
        """Of several updates for one row, only the last is made, since work-items have no order."""
        op, grid = self.op, tensors[self.node.output].shape[: indices.shape[-1]]
        with self.node.blamed():
            rows = np.ravel(np.ravel_multi_index(coordinates(indices, grid, op.from_end), grid, mode="wrap"))
        distinct, last_from_end = np.unique(rows[::-1], return_index=True)
        positions = np.full(rows.size, -1)
        positions[::-1][last_from_end] = distinct
        return positions
