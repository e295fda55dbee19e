"""Sparse constants: a tree with a level for each axis, and for each axis of the blocks, that is dense or CSR."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from onert_py.ir import Array, Shape
from onert_py.loaders.tflite.schema import Schema


@dataclass(frozen=True)
class _Level:
    extent: int
    stride: int
    """In values of the dense tensor."""
    children: Array | None = None
    """If the level is CSR, how many of the `indices` belong to each entry of the level above."""
    indices: Array | None = None


class SparseLayout:
    """Raises ValueError if the tables contradict the shape or one another. Checking them allocates nothing large."""

    def __init__(self, sparsity: Any, shape: Shape, schema: Schema) -> None:
        self._schema = schema
        self._size = math.prod(shape)
        order = [sparsity.TraversalOrder(at) for at in range(sparsity.TraversalOrderLength())]
        blocked = [sparsity.BlockMap(at) for at in range(sparsity.BlockMapLength())]
        if sorted(order) != list(range(len(shape) + len(blocked))) or sparsity.DimMetadataLength() != len(order):
            raise ValueError("its traversal order does not name each axis once")
        extents = list(shape)
        strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        for axis in blocked:
            block = sparsity.DimMetadata(order.index(len(extents))).DenseSize()
            if not 0 <= axis < len(shape) or block < 1 or extents[axis] % block:
                raise ValueError(f"blocks of {block} do not fit axis {axis}")
            extents.append(block)
            strides.append(strides[axis])
            extents[axis] //= block
            strides[axis] *= block
        self.count = 1
        """How many values are stored."""
        self._levels: list[_Level] = []
        for at, axis in enumerate(order):
            self._add_level(sparsity.DimMetadata(at), extents[axis], strides[axis])

    def densify(self, values: Array) -> Array:
        positions = np.zeros(1, np.int64)
        for level in self._levels:
            if level.children is None or level.indices is None:
                positions = (positions[:, None] + np.arange(level.extent * bool(positions.size)) * level.stride).ravel()
            else:
                positions = positions.repeat(level.children.astype(np.intp)) + level.indices * level.stride
        dense = np.zeros(self._size, values.dtype)
        dense[positions] = values
        return dense

    def _add_level(self, table: Any, extent: int, stride: int) -> None:
        if self._schema.enum_name("DimensionType", table.Format()) == "DENSE":
            if table.DenseSize() != extent:
                raise ValueError(f"a dense level has {table.DenseSize()} entries, not {extent}")
            self._levels.append(_Level(extent, stride))
            self.count *= extent
            return
        segments = self._vector(table.ArraySegmentsType(), table.ArraySegments())
        indices = self._vector(table.ArrayIndicesType(), table.ArrayIndices())
        children = np.diff(segments)
        if segments.size != self.count + 1 or segments[0] or segments[-1] != indices.size or (children < 0).any():
            raise ValueError("its segments do not divide its indices")
        if ((indices < 0) | (indices >= extent)).any():
            raise ValueError(f"an index is outside the range 0 to {extent - 1}")
        self._levels.append(_Level(extent, stride, children, indices))
        self.count = indices.size

    def _vector(self, tag: int, table: Any) -> Array:
        name = self._schema.enum_name("SparseIndexVector", tag)
        if table is None or not name.endswith("Vector"):
            raise ValueError("a level has no segments or no indices")
        vector = self._schema.table(name)()
        vector.Init(table.Bytes, table.Pos)
        return np.array(vector.ValuesAsNumpy() if vector.ValuesLength() else [], np.int64)
