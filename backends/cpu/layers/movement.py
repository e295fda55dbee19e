"""Copies: every op that rearranges values, and access to variables."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import Any

from onert_py.backends.cpu.layers.base import NativeLayer, OpType
from onert_py.backends.cpu.machine import BYTES_PER_CYCLE, parts
from onert_py.backends.cpu.planning.copies import copy_calls, copy_tasks
from onert_py.backends.cpu.planning.maps import axis_to_share, copier, map_tasks
from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.refusal import require
from onert_py.backends.cpu.runtime.plan import Plan, Ref, Task, Variable
from onert_py.exec.copies import Copy, copies_of
from onert_py.ir import Node, Operand, Shape
from onert_py.ir.regions import Region, dense_strides
from onert_py.ir.shapes import Tensors
from onert_py.ops.movement import Movement
from onert_py.ops.state import VariableAccess


class _Copying(NativeLayer[OpType]):
    @classmethod
    def check(cls, node: Node, op: Any) -> None:
        dtype = (node.outputs or node.present_inputs)[0].element.dtype
        require(dtype.itemsize <= 8, f"no copy kernel for {dtype}")


class MovementLayer(_Copying[Movement]):
    def plan(self, tensors: Tensors) -> Plan:
        refs = {operand: self.ref(operand, tensors) for operand in (*self.node.present_inputs, *self.node.outputs)}
        size = self.node.output.element.dtype.itemsize

        def view(region: Region) -> View:
            return View(refs[region.operand].at(region.start * size), tuple(step * size for step in region.strides))

        def calls(copies: Iterable[Copy]) -> Task:
            target = self.machine.target
            return [
                call
                for x in copies
                for call in copy_calls(x.target.shape, view(x.source), view(x.target), size, target)
            ]

        plan, copies, shape = Plan(), list(copies_of(self.node, tensors)), tensors[self.node.output].shape
        count = self.machine.task_count(math.prod(shape) * size / BYTES_PER_CYCLE)
        if count > 1 and len(copies) > 1 and all(_fills_a_box(copy, self.node.output, shape) for copy in copies):
            # The pieces of a pad or a concat share cache lines, so one thread writes all those of a band.
            axis = axis_to_share(shape, count)
            bands = parts(range(shape[axis]), count)
            plan.add_phase([calls(_within(band, axis, shape[axis], copies)) for band in bands])
        else:
            for copy in copies:
                plan.add_phase(copy_tasks(copy.target.shape, view(copy.source), view(copy.target), size, self.machine))
        return plan


def _fills_a_box(copy: Copy, output: Operand, shape: Shape) -> bool:
    """Whether the copy writes a range of each of the output's own axes, and reads none of the output."""
    dense = dense_strides(shape)
    return copy.target.operand is output and copy.target.strides == dense and copy.source.operand is not output


def _within(band: range, axis: int, extent: int, boxes: Iterable[Copy]) -> Iterator[Copy]:
    """The parts of these copies that write into a band of the output."""
    for box in boxes:
        first = box.target.start // box.target.strides[axis] % extent
        own = (*[slice(None)] * axis, slice(max(band.start - first, 0), max(band.stop - first, 0)))
        if box.target[own].size:
            yield Copy(box.target[own], box.source[own])


class VariableLayer(_Copying[VariableAccess]):
    @classmethod
    def check(cls, node: Node, op: VariableAccess) -> None:
        require(all(op.shape), "the variable is empty")  # unlike other ops, it could not fall back when bound
        super().check(node, op)

    def plan(self, tensors: Tensors) -> Plan:
        (operand,) = self.node.outputs or self.node.present_inputs
        views = [View(ref, (1,)) for ref in (Ref(Variable(self.op.variable)), self.ref(operand, tensors))]
        plan = Plan()
        order = 1 if self.node.outputs else -1
        plan.add_phase(map_tasks(copier(1), (tensors[operand].nbytes,), views[::order], self.machine))
        return plan
