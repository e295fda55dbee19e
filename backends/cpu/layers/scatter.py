"""Layers whose output is their first input with some values replaced."""

from __future__ import annotations

import math
import operator
from abc import abstractmethod
from dataclasses import replace

from onert_py.backends.cpu.layers.base import OpType
from onert_py.backends.cpu.layers.gather import checked_offsets
from onert_py.backends.cpu.layers.movement import CopyingLayer
from onert_py.backends.cpu.planning.copies import patch_tasks, whole_copy
from onert_py.backends.cpu.planning.maps import copier, map_kernel
from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.refusal import require
from onert_py.backends.cpu.runtime.plan import Call, Let, Plan
from onert_py.ir import Node
from onert_py.ir.dims import clamped, symbol
from onert_py.ir.regions import dense_strides
from onert_py.ir.shapes import Tensors
from onert_py.ops.scatter import DynamicUpdateSlice, ScatterND


class _UpdatingLayer(CopyingLayer[OpType]):
    @abstractmethod
    def update(self, tensors: Tensors) -> Plan:
        """The calls that change an output which already holds the input's values."""

    def plan(self, tensors: Tensors) -> Plan:
        plan, x = self.update(tensors), self.node.input(0)
        copy = whole_copy(tensors[x], self.ref(x, tensors), self.ref(self.node.output, tensors), self.machine)
        return replace(plan, calls=copy + plan.calls, in_place=plan.calls)


class UpdateSliceLayer(_UpdatingLayer[DynamicUpdateSlice]):
    @classmethod
    def check(cls, node: Node, op: DynamicUpdateSlice) -> None:
        starts = node.input(2)
        require(starts.is_constant or starts.element.dtype.kind == "i", f"no kernel for {starts.element} starts")
        super().check(node, op)

    def update(self, tensors: Tensors) -> Plan:
        (x, part, starts), plan = (tensors[each] for each in self.node.present_inputs), Plan()
        if starts.values is None:
            corner, size = [symbol(*starts.element.limits) for _ in x.shape], starts.dtype.itemsize
            place = self.ref(self.node.input(2), tensors)
            plan.calls += (Let(start, place.at(axis * size), size) for axis, start in enumerate(corner))
        else:
            corner = list(starts.ints())
        inside = (clamped(start, 0, whole - extent) for start, whole, extent in zip(corner, x.shape, part.shape))
        output = View.dense(self.ref(self.node.output, tensors), x.shape, x.dtype.itemsize).at(*inside)
        plan.calls += patch_tasks(part, self.ref(self.node.input(1), tensors), output, self.machine)
        return plan


class ScatterNDLayer(_UpdatingLayer[ScatterND]):
    """One thread writes the updates in order, so the last of several for one place stays."""

    @classmethod
    def check(cls, node: Node, op: ScatterND) -> None:
        require(op.combiner is None, "no kernel that combines updates")
        require(node.input(1).element.dtype.kind == "i", f"no kernel for {node.input(1).element} indices")
        super().check(node, op)

    def update(self, tensors: Tensors) -> Plan:
        (x, indices, updates), plan = (tensors[each] for each in self.node.present_inputs), Plan()
        size, depth = x.dtype.itemsize, operator.index(indices.shape[-1])
        picks, inner = math.prod(indices.shape[:-1]), math.prod(x.shape[depth:])
        offsets = checked_offsets(self, tensors, picks, x.shape[:depth], dense_strides(x.shape, size)[:depth], plan)
        formula, is_single = copier(size), not updates.rank
        kernel = map_kernel(formula.code, inner, (is_single,), self.machine.target, indexed=((1, 2),))
        read = self.ref(self.node.input(2), tensors), 0, 0, 0 if is_single else inner * size
        written = self.ref(self.node.output, tensors), 0, 0, offsets
        plan.calls.append(Call(kernel, [formula.constants, 1, 1, picks, inner, *read, *written]))
        return plan
