"""Any chain of elementwise ops, in one pass over memory."""

from __future__ import annotations

from onert_py.backends.cpu.formula.builder import FormulaBuilder
from onert_py.backends.cpu.layers.base import NativeLayer
from onert_py.backends.cpu.planning.maps import map_tasks
from onert_py.backends.cpu.runtime.plan import Plan
from onert_py.backends.cpu.target import TARGETS, Target
from onert_py.ir import Node, Op
from onert_py.ir.shapes import Tensors
from onert_py.ops.fused import members_of


class ElementwiseLayer(NativeLayer[Op]):
    @classmethod
    def check(cls, node: Node, op: Op) -> None:
        _lowered(node, TARGETS["neon"])  # every target lowers the same ops

    def pack(self, expected: Tensors | None) -> None:
        builder = _lowered(self.node, self.machine.target)
        self._formula = builder.values[self.members[-1].output].bound()
        self.operands = [*builder.inputs, self.members[-1].output]

    def plan(self, tensors: Tensors) -> Plan:
        shape = tensors[self.operands[-1]].shape
        views = [self.view(operand, tensors, shape) for operand in self.operands]
        return Plan(map_tasks(self._formula, shape, views, self.machine))


def _lowered(node: Node, target: Target) -> FormulaBuilder:
    builder = FormulaBuilder(target)
    for member in members_of(node):
        builder.add(member)
    return builder
