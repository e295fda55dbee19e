"""Gathering: a copy whose source is found through a table of offsets."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from onert_py.backends.cpu.codegen.values import I32, I64, Value
from onert_py.backends.cpu.formula.tensor_values import TensorValue
from onert_py.backends.cpu.kernels.elementwise import Map
from onert_py.backends.cpu.kernels.formula import Expr, Recorder
from onert_py.backends.cpu.layers.base import NativeLayer
from onert_py.backends.cpu.machine import parts
from onert_py.backends.cpu.planning.maps import copier, map_calls, map_cycles, map_lanes
from onert_py.backends.cpu.planning.row_passes import RowPasses
from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.refusal import require
from onert_py.backends.cpu.runtime.plan import Call, Constant, Guard, Plan, Ref, Temporary
from onert_py.backends.reference import ReferenceLayer
from onert_py.ir import INT32, INT64, Array, Node, Shape, Tensor
from onert_py.ir.shapes import Tensors
from onert_py.ops.gather import Gather, GatherND


class _Geometry(NamedTuple):
    """The input is [batch, outer, *extents, inner], the indices [batch, picks, len(extents)]."""

    batch: int
    outer: int
    extents: Shape
    inner: int
    picks: int
    item_size: int

    @property
    def strides(self) -> Shape:
        """For each of the extents, in bytes."""
        return tuple(self.item_size * self.inner * math.prod(self.extents[at + 1 :]) for at in range(len(self.extents)))

    @property
    def outer_stride(self) -> int:
        return self.strides[0] * self.extents[0]

    def batch_offsets(self) -> Array:
        return np.arange(self.batch, dtype=np.int64)[:, None] * self.outer * self.outer_stride


class GatherLayer(NativeLayer[Gather | GatherND]):
    @classmethod
    def check(cls, node: Node, op: Gather | GatherND) -> None:
        x, indices, out = node.input(0).element.dtype, node.input(1), node.output.element.dtype
        require(x == out and x.itemsize <= 8, f"no kernel for {x} to {out}")
        require(indices.is_constant or indices.element.dtype.kind == "i", f"no kernel for {indices.element} indices")

    def plan(self, tensors: Tensors) -> Plan:
        indices, plan = tensors[self.node.input(1)], Plan()
        geometry = self._geometry(tensors[self.node.input(0)], indices)
        if indices.values is None:
            offsets = self._computed_offsets(geometry, self.ref(self.node.input(1), tensors), plan)
        else:
            offsets = self._known_offsets(geometry, indices.values)

        batch, outer, _, inner, count, size = geometry
        formula, source = copier(size), self.ref(self.node.input(0), tensors)
        output = View.dense(self.ref(self.node.output, tensors), (batch, outer, count, inner), size)
        lanes = map_lanes(formula.code, inner, self.machine.target)
        kernel = Map(formula.code, lanes, (False,), lanes == inner, ((0, 2),))

        def call(entry: int, rows: range, picks: range) -> Call:
            table, start = offsets.at(8 * (entry * count + picks.start)), output.at(entry, rows.start, picks.start)
            read = source.at(rows.start * geometry.outer_stride), 0, geometry.outer_stride, table
            return Call(
                kernel, [formula.constants, 1, len(rows), len(picks), inner, *read, start.ref, *start.strides[:3]]
            )

        tasks = self.machine.task_count(map_cycles(formula.code, tensors[self.node.output].size, self.machine.target))
        rows, picks = (
            parts(range(outer), tasks if outer > count else 1),
            parts(range(count), 1 if outer > count else tasks),
        )
        plan.add_phase([[call(entry, down, across) for entry in range(batch)] for down in rows for across in picks])
        return plan

    def _geometry(self, x: Tensor, indices: Tensor) -> _Geometry:
        shared = self.op.batch_dims + indices.rank * (self.op.batch_dims < 0)
        axis, depth = (x.axis(self.op.axis), 1) if isinstance(self.op, Gather) else (shared, indices.shape[-1])
        batch, outer, inner = map(math.prod, (x.shape[:shared], x.shape[shared:axis], x.shape[axis + depth :]))
        return _Geometry(
            batch, outer, x.shape[axis : axis + depth], inner, indices.size // batch // depth, x.dtype.itemsize
        )

    def _known_offsets(self, geometry: _Geometry, indices: Array) -> Ref:
        positions, extents = indices.reshape(geometry.batch, geometry.picks, -1), np.array(geometry.extents)
        require(((positions >= -extents * self.op.from_end) & (positions < extents)).all(), "an index is out of range")
        return Ref(Constant(positions.astype(np.int64) % extents @ geometry.strides + geometry.batch_offsets()))

    def _computed_offsets(self, geometry: _Geometry, indices: Ref, plan: Plan) -> Ref:
        """A bad index trips the plan's guard, and meanwhile reads the nearest row that exists."""
        element, shape = self.node.input(1).element, (geometry.batch, geometry.picks)
        size, depth = element.dtype.itemsize, len(geometry.extents)

        def position(index: Expr, extent: Expr) -> Expr:
            index = index.to(I64)
            return index + (index >> 63).apply(Value.__and__, extent) if self.op.from_end else index

        def is_outside(index: TensorValue, extent: TensorValue) -> Expr:
            at = position(index.wide, extent.wide)
            return at.apply(Value.differs, at.clamp(0, extent.wide - 1)).to(I32, signed=False)

        rows = RowPasses(self.machine, 1, math.prod(shape) * depth)
        extents = Ref(Constant(np.tile(np.array(geometry.extents, np.int64), math.prod(shape))))
        plan.guard = Guard(plan.reserve(4, Temporary.SHARED), ReferenceLayer(self.node))
        tripped = rows.fold("Max", I32, is_outside, rows.matrix(indices, element), rows.matrix(extents, INT64))
        rows.map(lambda tripped: tripped, tripped, into=rows.column(plan.guard.word, INT32))
        rows.add_to(plan)

        recorder = Recorder()
        offset = recorder.input(np.int64)
        for extent, stride in zip(geometry.extents, geometry.strides):
            limit = recorder.constant(extent, np.int64)
            offset += position(recorder.input(element.dtype), limit).clamp(0, limit - 1) * recorder.constant(
                stride, np.int64
            )
        table = plan.reserve(8 * math.prod(shape), Temporary.SHARED)
        coordinates = [View.dense(indices.at(axis * size), shape, depth * size) for axis in range(depth)]
        views = [View(Ref(Constant(geometry.batch_offsets())), (8, 0)), *coordinates, View.dense(table, shape, 8)]
        plan.add_phase([map_calls(recorder.finish(offset, np.int64), shape, views, self.machine.target)])
        return table
