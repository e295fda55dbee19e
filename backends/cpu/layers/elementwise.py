"""Any chain of elementwise ops, in one pass over memory."""

from __future__ import annotations

import math

import numpy as np

from onert_py.backends.cpu.codegen.values import I32, Value
from onert_py.backends.cpu.formula.builder import FormulaBuilder, may_fail
from onert_py.backends.cpu.kernels.fold import Fold
from onert_py.backends.cpu.kernels.formula import Recorder
from onert_py.backends.cpu.layers.base import NativeLayer
from onert_py.backends.cpu.planning.maps import map_tasks
from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.runtime.plan import Call, Constant, Plan, Ref
from onert_py.backends.cpu.target import TARGETS, Target
from onert_py.ir import Node, Op, Operand, Shape
from onert_py.ir.dims import is_fixed
from onert_py.ir.shapes import Tensors
from onert_py.ops.fused import members_of

_SHORT_ROW = 16
_MAX_REPEATED = 4096


class ElementwiseLayer(NativeLayer[Op]):
    @classmethod
    def check(cls, node: Node, op: Op) -> None:
        _lowered(node, TARGETS["neon"])  # every target lowers the same ops

    def pack(self, expected: Tensors | None) -> None:
        builder = _lowered(self.node, self.machine.target)
        self._formula = builder.values[self.members[-1].output].bound()
        self.operands = [*builder.inputs, self.members[-1].output]

    def takes_pitch(self, operand: Operand) -> bool:
        return not may_fail(self.node)

    def plan(self, tensors: Tensors) -> Plan:
        shape = tensors[self.operands[-1]].shape
        views = [self._view(operand, tensors, shape) for operand in self.operands]
        plan = Plan(map_tasks(self._formula, shape, views, self.machine))
        if may_fail(self.node):
            self._add_check(plan, tensors)
        return plan

    def _view(self, operand: Operand, tensors: Tensors, shape: Shape) -> View:
        """A short row of constants, such as the means of three colours, is repeated so that the rows merge."""
        data, last_two = operand.data, shape[-2:]
        is_row = data is not None and 1 < data.size < _SHORT_ROW and data.shape[-1] == data.size
        if data is None or not is_row or not is_fixed(*last_two) or math.prod(last_two) > _MAX_REPEATED:
            return self.view(operand, tensors, shape)
        repeated = np.broadcast_to(data.ravel(), last_two).copy()
        return View.broadcast(Ref(Constant(repeated)), last_two, data.itemsize, shape)

    def _add_check(self, plan: Plan, tensors: Tensors) -> None:
        right, recorder = self.node.input(1), Recorder()
        is_error = recorder.input(right.element.dtype).apply(Value.__lt__ if self.op.name == "Pow" else Value.equals, 0)
        formula = recorder.finish(is_error.to(I32, signed=False), np.int32)
        flag = self.guarded(plan)
        kernel = Fold(formula.code, "Max", I32, self.machine.target.lanes, (False,))
        plan.calls.append(Call(kernel, [formula.constants, 1, tensors[right].size, self.ref(right, tensors), 0, flag]))


def _lowered(node: Node, target: Target) -> FormulaBuilder:
    builder = FormulaBuilder(target)
    for member in members_of(node):
        builder.add(member)
    return builder
