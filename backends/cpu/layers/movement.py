"""Copies: every op that rearranges values, and access to variables."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

from onert_py.backends.cpu.layers.base import NativeLayer, OpType
from onert_py.backends.cpu.machine import BYTES_PER_CYCLE
from onert_py.backends.cpu.planning.copies import copy_calls, copy_tasks
from onert_py.backends.cpu.planning.maps import axis_to_share, copier, map_tasks
from onert_py.backends.cpu.planning.spans import Span, shared_out
from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.refusal import require
from onert_py.backends.cpu.runtime.plan import Plan, Ref, Task, Variable
from onert_py.exec.copies import Copy, copies_of
from onert_py.ir import Node, Operand, Shape
from onert_py.ir.dims import maximum, minimum, same
from onert_py.ir.regions import dense_strides
from onert_py.ir.shapes import Tensors
from onert_py.ops.movement import Concat, Movement, Pack, Transpose
from onert_py.ops.slicing import Slice, Split, StridedSlice, Unpack
from onert_py.ops.state import VariableAccess


class CopyingLayer(NativeLayer[OpType]):
    @classmethod
    def check(cls, node: Node, op: Any) -> None:
        dtype = (node.outputs or node.present_inputs)[0].element.dtype
        require(dtype.itemsize <= 8, f"no copy kernel for {dtype}")


class MovementLayer(CopyingLayer[Movement]):
    takes_empty = True

    def takes_pitch(self, operand: Operand) -> bool:
        return isinstance(self.op, Concat | Pack | Slice | Split | StridedSlice | Transpose | Unpack)  # they only index

    def plan(self, tensors: Tensors) -> Plan:
        data = [x for at, x in enumerate(self.node.inputs) if x and at not in self.op.shape_inputs]
        refs = {operand: self.ref(operand, tensors) for operand in (*data, *self.node.outputs)}
        size = self.node.output.element.dtype.itemsize

        def walk(copy: Copy) -> tuple[Shape, View, View, int]:
            source, target = (
                View(refs[x.operand].at(x.start * size), tuple(step * size for step in x.strides)) for x in copy[::-1]
            )
            return copy.target.shape, source, target, size

        copies, shape = list(copies_of(self.node, tensors)), tensors[self.node.output].shape
        count = self.machine.task_count(math.prod(shape), size / BYTES_PER_CYCLE)
        if same(count, 1) or len(copies) < 2 or not all(_fills_a_box(x, self.node.output, shape) for x in copies):
            return Plan([call for copy in copies for call in copy_tasks(*walk(copy), self.machine)])
        axis = axis_to_share(shape, count)

        def task(band: Span) -> Task:
            """The pieces of a pad or a concat share cache lines, so one thread writes all those of a band."""
            pieces = (_within(band, axis, shape[axis], copy) for copy in copies)
            return [call for piece in pieces for call in copy_calls(*walk(piece), self.machine.target)]

        return Plan(shared_out(shape[axis], count, task))


def _fills_a_box(copy: Copy, output: Operand, shape: Shape) -> bool:
    """Whether the copy writes a range of each of the output's own axes, and reads none of the output."""
    is_dense = len(copy.target.strides) == len(shape) and all(map(same, copy.target.strides, dense_strides(shape)))
    return copy.target.operand is output and is_dense and copy.source.operand is not output


def _within(band: Span, axis: int, extent: int, box: Copy) -> Copy:
    """The part of the copy that writes into a band of the output."""
    first = box.target.start // box.target.strides[axis] % extent
    start = maximum(band.start - first, 0)
    size = minimum(band.stop - first, box.target.shape[axis]) - start
    shape = (*box.target.shape[:axis], size, *box.target.shape[axis + 1 :])
    return Copy(*(replace(x, shape=shape, start=x.start + start * x.strides[axis]) for x in box))


class VariableLayer(CopyingLayer[VariableAccess]):
    @classmethod
    def check(cls, node: Node, op: VariableAccess) -> None:
        require(all(op.shape), "the variable is empty")  # unlike other ops, it could not fall back when bound
        super().check(node, op)

    def plan(self, tensors: Tensors) -> Plan:
        (operand,) = self.node.outputs or self.node.present_inputs
        views = [View(ref, (1,)) for ref in (Ref(Variable(self.op.variable)), self.ref(operand, tensors))]
        order = 1 if self.node.outputs else -1
        return Plan(
            map_tasks(
                copier(1), (math.prod(self.op.shape) * operand.element.dtype.itemsize,), views[::order], self.machine
            )
        )
