"""Layers whose output is their first input with some values replaced."""

from __future__ import annotations

import math
import operator
from abc import abstractmethod
from dataclasses import replace
from functools import cache
from typing import cast

from onert_py.backends.cpu.formula.tensor_values import WIDE
from onert_py.backends.cpu.kernels.elementwise import Map
from onert_py.backends.cpu.kernels.fold import COMBINE
from onert_py.backends.cpu.kernels.formula import BoundFormula, Recorder
from onert_py.backends.cpu.layers.base import NativeLayer, OpType
from onert_py.backends.cpu.layers.gather import checked_offsets, element_offsets
from onert_py.backends.cpu.layers.movement import CopyingLayer
from onert_py.backends.cpu.planning.copies import patch_tasks, whole_copy
from onert_py.backends.cpu.planning.maps import copier, map_kernel
from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.refusal import require
from onert_py.backends.cpu.runtime.plan import Call, Let, Plan
from onert_py.ir import Node
from onert_py.ir.dims import clamped, common_factor, symbol
from onert_py.ir.regions import dense_strides
from onert_py.ir.shapes import Tensors
from onert_py.ops.gather import AlongAxis
from onert_py.ops.scatter import DynamicUpdateSlice, ScatterElements, ScatterND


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


class ScatterLayer(_UpdatingLayer[ScatterND | ScatterElements]):
    """One thread writes the updates in order, so the last of several for one place stays."""

    @classmethod
    def check(cls, node: Node, op: ScatterND | ScatterElements) -> None:
        dtype = node.output.element.dtype
        require(op.combiner is None or dtype.name in WIDE, f"no kernel that combines {dtype}")
        require(node.input(1).element.dtype.kind == "i", f"no kernel for {node.input(1).element} indices")
        super().check(node, op)

    def update(self, tensors: Tensors) -> Plan:
        (x, indices, updates), plan = (tensors[each] for each in self.node.present_inputs), Plan()
        size = x.dtype.itemsize
        if isinstance(self.op, ScatterElements):
            picks, inner = indices.size, 1
            offsets = element_offsets(cast(NativeLayer[AlongAxis], self), tensors, plan)
        else:
            depth = operator.index(indices.shape[-1])
            picks, inner = math.prod(indices.shape[:-1]), math.prod(x.shape[depth:])
            axes = x.shape[:depth], dense_strides(x.shape, size)[:depth]
            offsets = checked_offsets(self, self.node.input(1), tensors, *axes, self.op.from_end, plan)
        is_single, target = not updates.rank, self.machine.target
        read = self.ref(self.node.input(2), tensors), 0, 0, 0 if is_single else inner * size
        written = self.ref(self.node.output, tensors), 0, 0, offsets
        if self.op.combiner is None:
            formula = copier(size)
            kernel = map_kernel(formula.code, inner, (is_single,), target, indexed=((1, 2),))
            plan.calls.append(Call(kernel, [formula.constants, 1, 1, picks, inner, *read, *written]))
        else:
            formula = _combination(self.op.combiner, x.dtype.name)
            lanes = math.gcd(common_factor(inner), target.lanes)  # vectors that overlapped would combine twice
            kernel = Map(formula.code, lanes, (False, is_single), False, indexed=((0, 2), (2, 2)))
            plan.calls.append(Call(kernel, [formula.constants, 1, 1, picks, inner, *written, *read, *written]))
        return plan


@cache
def _combination(combiner: str, dtype: str) -> BoundFormula:
    recorder = Recorder()
    return recorder.finish(recorder.input(dtype).apply(COMBINE[combiner], recorder.input(dtype)), dtype)
