"""Writing new rows into a copy of a tensor, such as a cache of keys, at places which a tensor gives."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from onert_py.backends.opencl.layers.base import IndexedLayer, KernelRun
from onert_py.backends.opencl.layers.movement import copy_launch
from onert_py.backends.opencl.layers.walk import Walk
from onert_py.ir import Array, Op, Operand, Shape, Tensor
from onert_py.ir.regions import Region
from onert_py.ir.shapes import Tensors


class _UpdateLayer(IndexedLayer[Op]):
    """Its positions count values from the start of the output."""

    host_inputs: ClassVar[tuple[int, ...]] = (2,)

    def region(self, operand: Operand, tensors: Tensors) -> Region:
        return Region.whole(operand, tensors[operand].shape)

    def placing(self, source: Region, target_strides: Shape, entry: int) -> KernelRun:
        walk, y = Walk.over(source.shape, [target_strides, source.strides], self.tuning.span), self.node.output
        arguments = walk.table, y, entry, source.operand, source.start, self.positions
        return KernelRun("copy", self.copying_defines(y) | {"IS_PLACED": 1}, walk.items, arguments)


class UpdateSliceLayer(_UpdateLayer):
    def launches(self, tensors: Tensors) -> Iterator[KernelRun]:
        x, update, y = (self.region(each, tensors) for each in (*self.node.present_inputs[:2], self.node.output))
        yield copy_launch(self, y, x)
        yield self.placing(update, y.strides, 0)

    def position_count(self, tensors: Tensors) -> int:
        return 1

    def find_positions(self, tensors: Tensors, indices: Array) -> Array:
        update, y = tensors[self.node.input(1)], self.region(self.node.output, tensors)
        axes = zip(indices.ravel().tolist(), y.shape, update.shape, y.strides)
        return np.array([sum(min(max(start, 0), whole - part) * stride for start, whole, part, stride in axes)])


class CacheUpdateLayer(_UpdateLayer):
    host_inputs = (2, 3)

    def pack(self) -> None:
        self._zero = Operand.constant(np.zeros((), self.node.output.element.dtype))

    def launches(self, tensors: Tensors) -> Iterator[KernelRun]:
        cache, rows, y = (self.region(each, tensors) for each in (*self.node.present_inputs[:2], self.node.output))
        kept, added = y[:, :, : cache.shape[2]], y[:, :, cache.shape[2] :]
        yield copy_launch(self, kept, cache)
        yield copy_launch(self, added, Region.whole(self._zero, ()).broadcast_to(added.shape))
        for entry in range(rows.shape[0]):
            yield self.placing(rows[entry, ...], y.strides[1:], entry)

    def position_count(self, tensors: Tensors) -> int:
        return tensors[self.node.output].shape[0]

    def find_positions(self, tensors: Tensors, indices: Array) -> Array:
        (batch, heads, length, depth), count = tensors[self.node.output].shape, tensors[self.node.input(1)].shape[2]
        starts = indices.ravel()
        if ((starts < 0) | (starts > length - count)).any():
            inputs = (
                Tensor.holding(x.stand_in(), x.element) for x in map(tensors.__getitem__, self.node.present_inputs)
            )
            cache, rows, _, wanted_length = inputs
            self.node.evaluate([cache, rows, Tensor.holding(indices), wanted_length])  # raises the op's own error
        return (np.arange(batch) * heads * length + starts.astype(np.int64)) * depth
