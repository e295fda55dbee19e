"""Layers whose output is their first input with values replaced at indices."""

from __future__ import annotations

import math
import operator
from dataclasses import replace
from functools import cache
from typing import cast

from onert_py.backends.cpu.formula.tensor_values import WIDE
from onert_py.backends.cpu.kernels.elementwise import Map
from onert_py.backends.cpu.kernels.fold import COMBINE
from onert_py.backends.cpu.kernels.formula import BoundFormula, Recorder
from onert_py.backends.cpu.layers.base import NativeLayer
from onert_py.backends.cpu.layers.gather import checked_offsets, element_offsets
from onert_py.backends.cpu.layers.movement import CopyingLayer
from onert_py.backends.cpu.planning.copies import whole_copy
from onert_py.backends.cpu.planning.maps import copier, map_kernel
from onert_py.backends.cpu.refusal import require
from onert_py.backends.cpu.runtime.plan import Call, Plan
from onert_py.ir import Node, Operand
from onert_py.ir.dims import common_factor
from onert_py.ir.regions import dense_strides
from onert_py.ir.shapes import Tensors
from onert_py.ops.gather import AlongAxis
from onert_py.ops.scatter import ScatterElements, ScatterND


class ScatterLayer(CopyingLayer[ScatterND | ScatterElements]):
    """One thread writes the updates in order, so the last of several for one place stays."""

    takes_empty = True

    @classmethod
    def check(cls, node: Node, op: ScatterND | ScatterElements) -> None:
        dtype = node.output.element.dtype
        require(op.combiner is None or dtype.name in WIDE, f"no kernel that combines {dtype}")
        require(node.input(1).element.dtype.kind == "i", f"no kernel for {node.input(1).element} indices")
        super().check(node, op)

    def updated_input(self) -> Operand:
        return self.node.input(0)

    def plan(self, tensors: Tensors) -> Plan:
        plan, x = self._update(tensors), self.node.input(0)
        copy = whole_copy(tensors[x], self.ref(x, tensors), self.ref(self.node.output, tensors), self.machine)
        return replace(plan, calls=copy + plan.calls, in_place=plan.calls)

    def _update(self, tensors: Tensors) -> Plan:
        """The calls that change an output which already holds the input's values."""
        (x, indices, updates) = (tensors[each] for each in self.node.present_inputs)
        plan = Plan()
        if not updates.size:
            return plan
        require(indices.size > 0, "there are no indices")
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
