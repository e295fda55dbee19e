"""Layers whose output is their first input with a box of it overwritten or added, as a cache gets new rows."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from onert_py.backends.cpu.codegen.values import Type
from onert_py.backends.cpu.kernels.offsets import Offsets
from onert_py.backends.cpu.layers.strided import StridedLayer
from onert_py.backends.cpu.planning.copies import copy_tasks
from onert_py.backends.cpu.planning.maps import has_values
from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.refusal import require
from onert_py.backends.cpu.runtime.plan import Call, Constant, Let, Plan, Ref, Task, Temporary, repeated, when
from onert_py.ir import Node, Op, Operand, Shape
from onert_py.ir.dims import MAX_EXTENT, clamped, symbol
from onert_py.ir.shapes import Tensors
from onert_py.ops.attention import CacheUpdate
from onert_py.ops.fused import members_of
from onert_py.ops.movement import Concat


class CacheLayer(StridedLayer):
    """For DynamicUpdateSlice, CacheUpdate, and a Concat of two."""

    takes_empty = True

    @classmethod
    def check(cls, node: Node, op: Op) -> None:
        core = members_of(node)[-1]
        require(core.output.element.dtype.itemsize <= 8, f"no copy kernel for {core.output.element.dtype}")
        if starts := core.optional_input(2):
            require(starts.is_constant or starts.element.dtype.kind == "i", f"no kernel for {starts.element} starts")

    def updated_input(self) -> Operand | None:
        return None if self.members[-1].input(0).is_constant else self.node.input(0)

    def plan(self, tensors: Tensors) -> Plan:
        plan, core = Plan(), self.members[-1]
        old, shape = tensors[core.input(0)].shape, tensors[core.input(1)].shape
        source, output = (self._whole(x, tensors) for x in (core.input(0), core.output))
        # Its strides would mean nothing if it were empty, and then nothing is read.
        patch = self.plain(core.input(1), tensors, plan).view() if all(shape) else output
        assert patch
        if isinstance(core.op, Concat):
            axis = tensors[core.output].axis(core.op.axis)
            plan.calls += self._copy(shape, patch, output.at(*[0] * axis, old[axis]))
        elif isinstance(core.op, CacheUpdate):
            self._add_rows(patch, output, tensors, plan)
        else:
            self._add_slice(patch, output, tensors, plan)
        in_place = plan.calls if self.updated_input() else None
        return replace(plan, calls=self._copy(old, source, output) + plan.calls, in_place=in_place)

    def _whole(self, operand: Operand, tensors: Tensors) -> View:
        room = tensors.rooms.get(operand, tensors[operand].shape)
        return View.dense(self.ref(operand, tensors), room, operand.element.dtype.itemsize)

    def _copy(self, shape: Shape, source: View, output: View) -> Task:
        size = self.node.output.element.dtype.itemsize
        return when(has_values(shape), lambda: copy_tasks(shape, source, output, size, self.machine))

    def _add_slice(self, patch: View, output: View, tensors: Tensors, plan: Plan) -> None:
        core = self.members[-1]
        x, part, starts = (tensors[each] for each in core.present_inputs)
        if starts.values is None:
            corner, size = [symbol(*starts.element.limits) for _ in x.shape], starts.dtype.itemsize
            place = self.ref(core.input(2), tensors)
            plan.calls += (Let(start, place.at(axis * size), size) for axis, start in enumerate(corner))
        else:
            corner = list(starts.ints())
        inside = (clamped(start, 0, whole - extent) for start, whole, extent in zip(corner, x.shape, part.shape))
        plan.calls += self._copy(part.shape, patch, output.at(*inside))

    def _add_rows(self, patch: View, output: View, tensors: Tensors, plan: Plan) -> None:
        core = self.members[-1]
        (batch, heads, count, depth) = tensors[core.input(1)].shape
        kept = tensors[core.input(0)].shape[2]
        capacity, starts = tensors[core.output].shape[2], core.input(2)
        zero = View(Ref(Constant(np.zeros((), core.output.element.dtype))), (0,) * 4)
        plan.calls += self._copy((batch, heads, capacity - kept, depth), zero, output.at(0, 0, kept))
        checked = plan.reserve(8 * batch, Temporary.SHARED)
        kernel = Offsets(Type.of(starts.element.dtype), 1, False)
        arguments: list[Ref | int] = [batch, self.ref(starts, tensors), checked, self.guarded(plan)]
        plan.calls.append(Call(kernel, [*arguments, capacity - count + 1, 1]))

        def entry(at: int) -> Task:
            start = symbol(0, MAX_EXTENT)
            rows = self._copy((heads, count, depth), patch.at(at).inner(3), output.at(at, 0, start).inner(3))
            return [Let(start, checked.at(8 * at)), *rows]

        plan.calls += repeated(batch, entry, unrolled=1)
