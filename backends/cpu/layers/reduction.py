"""Sums, products, means and extremes over some axes, and where the extremes lie."""

from __future__ import annotations

import math
import operator

import numpy as np

from onert_py.backends.cpu.codegen.arithmetic import PARTIAL_INTEGER_OPS
from onert_py.backends.cpu.codegen.values import F32, I32, I64, Type, Value
from onert_py.backends.cpu.convolution.pooling import NO_WEIGHTS, POOL_VECTORS
from onert_py.backends.cpu.convolution.window_op import even_runs, tile_heights, tiled_call
from onert_py.backends.cpu.formula.tensor_values import NARROW, WIDE, TensorValue, rescaled
from onert_py.backends.cpu.kernels.depthwise import Pooling
from onert_py.backends.cpu.kernels.formula import Expr, Recorder
from onert_py.backends.cpu.layers.base import NativeLayer
from onert_py.backends.cpu.planning.row_passes import AxisPasses, count_ref
from onert_py.backends.cpu.planning.spans import Span, chosen, forked, parts, shared_out
from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.refusal import require
from onert_py.backends.cpu.runtime.plan import Plan, Task
from onert_py.ir import FLOAT32, INT32, INT64, Node
from onert_py.ir.dims import is_fixed, same
from onert_py.ir.shapes import Tensors
from onert_py.ir.size_class import typical
from onert_py.ops.reduction import ArgMinMax, Reduce
from onert_py.support.integers import ceil_div


class ReduceLayer(NativeLayer[Reduce]):
    @classmethod
    def check(cls, node: Node, op: Reduce) -> None:
        x, out = node.input(0), node.output.element
        if x.element.quantized or out.quantized or x.element != out:
            require(x.element.dtype.name in NARROW and out.dtype == x.element.dtype, f"no kernel for {x.element}")
            rescales = op.kind in ("Sum", "Mean") and out.quantized
            require(x.element.quantized and (rescales or out == x.element), "no kernel to rescale")
            require(op.kind != "Prod", "no kernel for a quantized product")
        elif op.kind == "Mean" and out != FLOAT32:
            require(out.dtype.name in WIDE, f"no kernel for {out}")

    def plan(self, tensors: Tensors) -> Plan:
        x = tensors[self.node.input(0)]
        axes = self.op.axes(x, tensors[self.node.input(1)])
        count = math.prod(x.shape[axis] for axis in axes)
        require(not x.element.quantized or count * 256**x.dtype.itemsize < 2**31, "the sums could overflow")
        inner = math.prod(x.shape[axes[-1] + 1 :]) if axes else 1
        pools = self._combine != "Prod" and (x.element == FLOAT32 or x.element.quantized)
        has_columns = is_fixed(inner) and inner > 1 and same(math.prod(x.shape[axes[0] : axes[-1] + 1]), count)
        if not (pools and has_columns):
            return self._along_rows(AxisPasses(self.machine, x.shape, axes), tensors)
        shape = math.prod(x.shape[: axes[0]]), count, inner
        source = View.dense(self.ref(self.node.input(0), tensors), shape, x.dtype.itemsize)
        output = View.dense(self.ref(self.node.output, tensors), shape[::2], x.dtype.itemsize)
        return self._down_columns(shape, source, output)

    @property
    def _combine(self) -> str:
        return {"Mean": "Sum", "All": "Min", "Any": "Max"}.get(self.op.kind, self.op.kind)

    def _finished(self, total: Expr, count: int, *divisors: Expr) -> TensorValue:
        """If the count is a Dim, a float mean takes it as an input."""
        x, out = self.node.input(0).element, self.node.output.element
        if not x.quantized and x != FLOAT32:
            if self.op.kind == "Mean":
                divisor = divisors[0] if divisors else total.recorder.constant(count, np.int64)
                total = total.apply(PARTIAL_INTEGER_OPS["Div"], divisor)
            return TensorValue.stored_as(total.to(Type.of(out.dtype)), out)
        if self._combine != "Sum":
            return TensorValue(out, total)
        if not x.quantized and self.op.kind == "Mean":
            return TensorValue(
                out, total / (divisors[0].to(F32) if divisors else total.recorder.constant(count, np.float32))
            )
        if not x.quantized:
            return TensorValue(out, total)
        count = operator.index(count)
        centered = total - total.recorder.constant(count * x.zero_point, np.int32)
        return TensorValue.saturated(rescaled(centered, self.op.rescale(x, out, count), self.machine.target), out)

    def _along_rows(self, rows: AxisPasses, tensors: Tensors) -> Plan:
        x, out = self.node.input(0), self.node.output
        values = rows.read(self.view(x, tensors), x.element)
        needs_64_bits = x.element == INT64 or (x.element == INT32 and self.op.kind == "Mean")
        scalar = F32 if x.element == FLOAT32 else I64 if needs_64_bits else I32
        total = rows.fold(self._combine, scalar, lambda value: value.value().to(scalar), values)
        output = rows.column(self.ref(out, tensors), out.element)
        divisors = rows.divisors() if self.op.kind == "Mean" else []
        rows.map(
            lambda total, *n: self._finished(total.wide, rows.columns, *(x.wide for x in n)),
            total,
            *divisors,
            into=output,
        )
        return rows.plan()

    def _down_columns(self, shape: tuple[int, int, int], source: View, output: View) -> Plan:
        (outer, count, inner), recorder = shape, Recorder()
        divisors = [View(count_ref(count), (0, 0))] if self.op.kind == "Mean" and not is_fixed(count) else []
        formula = self._finished(recorder.sums(), count, *(recorder.input(np.int64) for _ in divisors)).bound()
        dtype, lanes = self.node.input(0).element.dtype, self.machine.target.lanes
        width, broadcast = POOL_VECTORS * lanes, (True,) * len(divisors)

        def task(rows: Span, columns: range) -> Task:
            starts = source.at(rows.start, 0, columns.start), output.at(rows.start, columns.start)
            read, written = (View(start.ref, (0, start.strides[0])) for start in starts)
            calls: Task = []
            for run in even_runs(columns, width, NO_WEIGHTS, 0, dtype.itemsize):
                heights, number = tile_heights(rows.size, 8 // ceil_div(run.columns, lanes), few_kernels=True)
                tile = run.columns, None, formula.code, broadcast
                kernel = chosen([Pooling(height, *tile, self._combine, dtype.name) for height in heights], number)
                views = [read, *divisors, View(written.ref.at(run.source_offset), written.strides)]
                calls.append(tiled_call(kernel, formula, run, 1, rows.size, views, [1, count, 0, source.strides[1]]))
            return calls

        tasks = self.machine.task_count(outer * count * ceil_div(inner, lanes))
        if typical(outer) >= typical(tasks):
            return Plan(shared_out(outer, tasks, lambda rows: task(rows, range(inner))))
        return Plan(forked([task(Span(0, outer), columns) for columns in parts(range(inner), typical(tasks), width)]))


class ArgMinMaxLayer(NativeLayer[ArgMinMax]):
    @classmethod
    def check(cls, node: Node, op: ArgMinMax) -> None:
        require(node.output.element in (INT32, INT64), f"no kernel for {node.output.element} indices")

    def plan(self, tensors: Tensors) -> Plan:
        op, x, out = self.op, self.node.input(0), self.node.output
        rows = AxisPasses(self.machine, tensors[x].shape, [tensors[x].axis(tensors[self.node.input(1)].ints()[0])])
        require(rows.columns < 2**31, "the positions do not fit 32 bits")
        values = rows.read(self.view(x, tensors), x.element)

        def candidate(x: TensorValue, best: TensorValue) -> Expr:
            is_best = x.wide.apply(Value.equals, best.wide)
            if x.element.dtype.kind == "f":  # a NaN wins, as in NumPy
                is_best = is_best.apply(Value.__or__, x.wide.apply(Value.differs, x.wide))
            return is_best.apply(Value.select, x.wide.recorder.positions(), -1 if op.last else 2**31 - 1)

        best = rows.fold(
            op.kind, Type.of(x.element.dtype) if x.element.dtype.name in WIDE else I32, TensorValue.value, values
        )
        found = rows.fold("Max" if op.last else "Min", I32, candidate, values, best)
        output = rows.column(self.ref(out, tensors), out.element)
        rows.map(lambda at: TensorValue(out.element, at.wide.to(Type.of(out.element.dtype))), found, into=output)
        return rows.plan()
