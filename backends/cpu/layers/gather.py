"""Gathering: a copy whose source is found through a table of offsets."""

from __future__ import annotations

import math
import operator
from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from onert_py.backends.cpu.codegen.values import Type
from onert_py.backends.cpu.kernels.formula import BoundFormula, Recorder
from onert_py.backends.cpu.kernels.offsets import Offsets
from onert_py.backends.cpu.kernels.tables import Multiples
from onert_py.backends.cpu.layers.base import NativeLayer
from onert_py.backends.cpu.planning.maps import copier, map_cycles, map_kernel, map_tasks
from onert_py.backends.cpu.planning.spans import Span, shared_out
from onert_py.backends.cpu.planning.tables import tabulated
from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.refusal import require
from onert_py.backends.cpu.runtime.plan import Call, Constant, Plan, Ref, Task, Temporary, repeated
from onert_py.ir import Array, Node, Op, Operand, Shape, Tensor
from onert_py.ir.dims import is_fixed, same
from onert_py.ir.regions import dense_strides
from onert_py.ir.shapes import Tensors
from onert_py.ir.size_class import typical
from onert_py.ops.gather import AlongAxis, Gather, GatherElements, GatherND
from onert_py.ops.movement import interleave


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


class GatherLayer(NativeLayer[Gather | GatherND]):
    @classmethod
    def check(cls, node: Node, op: Gather | GatherND) -> None:
        x = node.input(0).element.dtype
        indices = node.input(1)
        out = node.output.element.dtype
        require(x == out and x.itemsize <= 8, f"no kernel for {x} to {out}")
        require(indices.is_constant or indices.element.dtype.kind == "i", f"no kernel for {indices.element} indices")

    def plan(self, tensors: Tensors) -> Plan:
        indices, plan = tensors[self.node.input(1)], Plan()
        geometry = self._geometry(tensors[self.node.input(0)], indices)
        batch, outer, extents, inner, count, size = geometry
        if indices.values is None or indices.holds_dims or not is_fixed(*extents, inner):
            offsets = checked_offsets(
                self, self.node.input(1), tensors, extents, geometry.strides, self.op.from_end, plan
            )
        else:
            offsets = self._known_offsets(geometry, indices.values)
        formula, source = copier(size), self.ref(self.node.input(0), tensors)
        output = View.dense(self.ref(self.node.output, tensors), (batch, outer, count, inner), size)
        kernel = map_kernel(formula.code, inner, (False,), self.machine.target, indexed=((0, 2),))

        def task(rows: Span, picks: Span) -> Task:
            def call(entry: int) -> Task:
                table = offsets.at(8 * (entry * count + picks.start))
                start = output.at(entry, rows.start, picks.start)
                read = source.at((entry * outer + rows.start) * geometry.outer_stride), 0, geometry.outer_stride, table
                counts = 1, rows.size, picks.size, inner
                return [Call(kernel, [formula.constants, *counts, *read, start.ref, *start.strides[:3]])]

            return repeated(batch, call)

        tasks = self.machine.task_count(tensors[self.node.output].size, map_cycles(formula.code, self.machine.target))
        if typical(outer) > typical(count):
            plan.calls += shared_out(outer, tasks, lambda rows: task(rows, Span(0, count)))
        else:
            plan.calls += shared_out(count, tasks, lambda picks: task(Span(0, outer), picks))
        return plan

    def _geometry(self, x: Tensor, indices: Tensor) -> _Geometry:
        shared = self.op.batch_dims + indices.rank * (self.op.batch_dims < 0)
        axis, depth = (
            (x.axis(self.op.axis), 1) if isinstance(self.op, Gather) else (shared, operator.index(indices.shape[-1]))
        )
        batch, outer, inner = map(math.prod, (x.shape[:shared], x.shape[shared:axis], x.shape[axis + depth :]))
        return _Geometry(
            batch,
            outer,
            x.shape[axis : axis + depth],
            inner,
            math.prod(indices.shape[shared : indices.rank - isinstance(self.op, GatherND)]),
            x.dtype.itemsize,
        )

    def _known_offsets(self, geometry: _Geometry, indices: Array) -> Ref:
        positions = indices.reshape(-1, len(geometry.extents))
        extents = np.array(geometry.extents)
        require(((positions >= -extents * self.op.from_end) & (positions < extents)).all(), "an index is out of range")
        return Ref(Constant(positions.astype(np.int64) % extents @ geometry.strides))


class GatherElementsLayer(NativeLayer[GatherElements]):
    @classmethod
    def check(cls, node: Node, op: GatherElements) -> None:
        require(node.output.element.dtype.itemsize <= 8, f"no kernel for {node.output.element}")

    def plan(self, tensors: Tensors) -> Plan:
        plan, out = Plan(), tensors[self.node.output]
        offsets, size = element_offsets(self, tensors, plan), out.dtype.itemsize
        formula = copier(size)
        source = self.ref(self.node.input(0), tensors)
        output = self.ref(self.node.output, tensors)
        kernel = map_kernel(formula.code, 1, (False,), self.machine.target, indexed=((0, 2),))

        def task(picks: Span) -> Task:
            read = (source, 0, 0, offsets.at(8 * picks.start))
            written = (output.at(size * picks.start), 0, 0, size)
            return [Call(kernel, [formula.constants, 1, 1, picks.size, 1, *read, *written])]

        plan.calls += shared_out(out.size, self.machine.task_count(out.size, 2), task)
        return plan


def checked_offsets(
    layer: NativeLayer[Op],
    indices: Operand,
    tensors: Tensors,
    extents: Shape,
    strides: Shape,
    from_end: bool,
    plan: Plan,
) -> Ref:
    """In bytes, for each `len(extents)` indices. A bad one trips the plan's guard, and counts as the nearest."""
    require(indices.element.dtype.kind == "i", f"no kernel for {indices.element} indices")
    picks, flag = tensors[indices].size // len(extents), layer.guarded(plan)
    table = plan.reserve(8 * picks, Temporary.SHARED)
    kernel = Offsets(Type.of(indices.element.dtype), len(extents), from_end)
    plan.calls.append(Call(kernel, [picks, layer.ref(indices, tensors), table, flag, *interleave(extents, strides)]))
    return table


def element_offsets(layer: NativeLayer[AlongAxis], tensors: Tensors, plan: Plan) -> Ref:
    """As checked_offsets, for an op whose every index stands for its own position on the other axes."""
    x, indices = (tensors[operand] for operand in layer.node.present_inputs[:2])
    axis, strides = x.axis(layer.op.axis), dense_strides(x.shape, x.dtype.itemsize)
    along = checked_offsets(layer, layer.node.input(1), tensors, (x.shape[axis],), (strides[axis],), True, plan)
    terms = [View.dense(along, indices.shape, 8)]
    for at, (extent, stride) in enumerate(zip(indices.shape, strides)):
        if at != axis and not same(extent, 1):
            steps = tuple(8 * (each == at) for each in range(x.rank))
            terms.append(View(_multiples(plan, extent, stride), steps))
    if len(terms) == 1:
        return along
    offsets = View.dense(plan.reserve(8 * indices.size, Temporary.SHARED), indices.shape, 8)
    plan.calls += map_tasks(_sum_of(len(terms)), indices.shape, [*terms, offsets], layer.machine)
    return offsets.ref


def _multiples(plan: Plan, count: int, step: int) -> Ref:
    return tabulated(plan, lambda: np.arange(count, dtype=np.int64) * step, Multiples(), (count, step), 8 * count)


@cache
def _sum_of(count: int) -> BoundFormula:
    recorder = Recorder()
    return recorder.finish(reduce(operator.add, [recorder.input(np.int64) for _ in range(count)]), np.int64)
