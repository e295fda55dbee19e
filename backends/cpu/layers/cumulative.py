"""Running sums and products along an axis."""

from __future__ import annotations

import math

from onert_py.backends.cpu.codegen.values import Type
from onert_py.backends.cpu.kernels.scan import Scan
from onert_py.backends.cpu.layers.base import NativeLayer
from onert_py.backends.cpu.planning.spans import Span, chosen, fitting, shared_out
from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.refusal import require
from onert_py.backends.cpu.runtime.plan import Call, Plan, Task
from onert_py.ir import Node
from onert_py.ir.shapes import Tensors
from onert_py.ops.reduction import CumProd, CumSum


class CumulativeLayer(NativeLayer[CumSum]):
    @classmethod
    def check(cls, node: Node, op: CumSum) -> None:
        out = node.output.element
        require(out == node.input(0).element and not out.quantized, f"no kernel for {out}")

    def plan(self, tensors: Tensors) -> Plan:
        op, x = self.op, tensors[self.node.input(0)]
        axis = x.axis(tensors[self.node.input(1)].ints()[0])
        shape = blocks, steps, columns = math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :])
        source, output = (
            View.dense(self.ref(each, tensors), shape, x.dtype.itemsize)
            for each in (self.node.input(0), self.node.output)
        )
        first, step = (steps - 1, -source.strides[1]) if op.reverse else (0, source.strides[1])
        widths, number = fitting(columns, (1, 4, 2 * self.machine.target.lanes))
        kind = "Prod" if isinstance(op, CumProd) else "Sum"
        kernel = chosen([Scan(kind, Type.of(x.dtype, lanes), op.exclusive) for lanes in widths], number)

        def task(part: Span) -> Task:
            starts = (view.at(part.start, first).ref for view in (source, output))
            return [Call(kernel, [part.size, steps, columns, *starts, source.strides[0], step])]

        return Plan(shared_out(blocks, self.machine.task_count(x.size), task))
