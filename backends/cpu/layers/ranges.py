"""Evenly spaced numbers."""

from __future__ import annotations

from onert_py.backends.cpu.codegen.values import F32, F64, I64, Type
from onert_py.backends.cpu.formula.tensor_values import WIDE, TensorValue
from onert_py.backends.cpu.kernels.formula import Recorder
from onert_py.backends.cpu.layers.base import NativeLayer
from onert_py.backends.cpu.planning.maps import map_calls
from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.refusal import require
from onert_py.backends.cpu.runtime.plan import Plan
from onert_py.ir import Node
from onert_py.ir.shapes import Tensors
from onert_py.ops.shape import Range


class RangeLayer(NativeLayer[Range]):
    @classmethod
    def check(cls, node: Node, op: Range) -> None:
        out = node.output.element
        is_plain = (
            out.dtype.name in WIDE and not out.quantized and node.input(0).element == out == node.input(2).element
        )
        require(is_plain, f"no kernel for {out}")

    def pack(self, expected: Tensors | None) -> None:
        out, recorder = self.node.output.element, Recorder()
        exact = F64 if Type.of(out.dtype) == F32 else I64
        start, step = (recorder.input(out.dtype).to(exact) for _ in range(2))
        self._formula = TensorValue(out, (recorder.positions().to(exact) * step + start).to(Type.of(out.dtype))).bound()

    def plan(self, tensors: Tensors) -> Plan:
        out = tensors[self.node.output]
        require(out.size < 2**31, "the positions do not fit 32 bits")
        start, step = (View(self.ref(self.node.input(at), tensors), (0,)) for at in (0, 2))
        views = [start, step, self.view(self.node.output, tensors)]
        return Plan(map_calls(self._formula, out.shape, views, self.machine.target))
