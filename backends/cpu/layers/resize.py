"""Image resizing: a Map whose inputs are found through tables of offsets."""

from __future__ import annotations

import math
from functools import partial
from itertools import product

import numpy as np

from onert_py.backends.cpu.codegen.values import F32, I32, I64, Value
from onert_py.backends.cpu.formula.tensor_values import NARROW, TensorValue
from onert_py.backends.cpu.kernels.formula import BoundFormula, Expr, Recorder
from onert_py.backends.cpu.kernels.tables import ResizeSamples
from onert_py.backends.cpu.layers.base import NativeLayer
from onert_py.backends.cpu.planning.maps import copier, map_cycles, map_kernel
from onert_py.backends.cpu.planning.spans import Span, shared_out
from onert_py.backends.cpu.planning.tables import tabulated
from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.refusal import require
from onert_py.backends.cpu.runtime.plan import Call, Plan, Ref, Task
from onert_py.ir import Array, Element, Node, Operand
from onert_py.ir.shapes import Tensors
from onert_py.ops.resize import ResizeBilinear, ResizeNearest


class ResizeLayer(NativeLayer[ResizeBilinear | ResizeNearest]):
    @classmethod
    def check(cls, node: Node, op: ResizeBilinear | ResizeNearest) -> None:
        dtype = node.input(0).element.dtype
        require(dtype == node.output.element.dtype and dtype.name in (*NARROW, "float32"), f"no kernel for {dtype}")

    def takes_pitch(self, operand: Operand) -> bool:
        return True

    def plan(self, tensors: Tensors) -> Plan:
        x, shape = tensors[self.node.input(0)], tensors[self.node.output].shape
        source = self.view(self.node.input(0), tensors)
        output = self.view(self.node.output, tensors)
        formula = copier(x.dtype.itemsize) if isinstance(self.op, ResizeNearest) else _blend(x.element)
        taps = range(1 if isinstance(self.op, ResizeNearest) else 2)
        plan = Plan()
        tables = {axis: self._table(plan, x.shape[axis], source.strides[axis], shape[axis]) for axis in (1, 2)}
        rows, pixels = ([table.at(8 * tap * shape[axis]) for tap in taps] for axis, table in tables.items())
        corners = list(product(pixels, rows))
        strides = [(4, 0), (0, 4)] if len(taps) > 1 else []
        weights = [View(tables[axis].at(16 * shape[axis]), each) for axis, each in zip(tables, strides)]
        indexed = tuple((slot, loop) for slot in range(len(corners)) for loop in (1, 2))
        broadcast = (False,) * len(corners) + (True,) * len(weights)
        kernel = map_kernel(formula.code, shape[3], broadcast, self.machine.target, indexed)

        def task(part: Span) -> Task:
            """The formula's inputs are the cell at each corner, then the weights down and across."""
            arguments: list[Ref | int] = [formula.constants, shape[0], part.size, *shape[2:]]
            for pixel_table, row_table in corners:
                arguments += source.ref, source.strides[0], row_table.at(8 * part.start), pixel_table
            for view in weights:
                arguments += view.at(part.start).ref, 0, *view.strides
            return [Call(kernel, [*arguments, output.at(0, part.start).ref, *output.strides[:3]])]

        count = self.machine.task_count(math.prod(shape), map_cycles(formula.code, self.machine.target))
        plan.calls += shared_out(shape[1], count, task)
        return plan

    def _table(self, plan: Plan, extent: int, stride: int, count: int) -> Ref:
        op = self.op
        if isinstance(op, ResizeNearest):
            kind, step = "nearest", op.step(extent, count)
        elif self._is_signed:
            kind, step = "integer", (op.integer_step(extent, count), 1024)
        else:
            kind, step = "float", op.step(extent, count)
        kernel, values = ResizeSamples(kind, op.align_corners, op.half_pixel_centers), self._samples
        return tabulated(
            plan, partial(values, extent, stride, count), kernel, (extent, stride, count, *step), 20 * count
        )

    def _samples(self, extent: int, stride: int, count: int) -> Array:
        """As ResizeSamples writes them."""
        if isinstance(self.op, ResizeNearest):
            return self.op.sources(extent, count) * stride
        first, second, weights = (self.op.integer_samples if self._is_signed else self.op.samples)(extent, count)
        parts = first * stride, second * stride, weights.astype(np.int32 if self._is_signed else np.float32)
        return np.concatenate([part.view(np.uint8) for part in parts])

    @property
    def _is_signed(self) -> bool:
        return self.node.output.element.dtype.kind == "i"


def _blend(element: Element) -> BoundFormula:
    recorder = Recorder()
    corners = [TensorValue.stored_as(recorder.input(element.dtype), element).wide for _ in range(4)]
    down, across = (recorder.input(np.int32 if element.dtype.kind == "i" else np.float32) for _ in range(2))
    if element.dtype.kind == "f":
        left, right = (_between(top, bottom, down) for top, bottom in (corners[:2], corners[2:]))
        return TensorValue(element, _between(left, right, across)).bound()
    if element.dtype.kind == "u":  # ties depend on this very order of operations
        weights = product((across.apply(Value.__rsub__, 1), across), (down.apply(Value.__rsub__, 1), down))
        a, b, c, d = (cell.to(F32) * row * pixel for cell, (pixel, row) in zip(corners, weights))
        return TensorValue(element, (a + b + c + d + 0.5).to(I32)).bound()
    left, right = ((top << 10) + (bottom - top) * down for top, bottom in (corners[:2], corners[2:]))
    scalar, bits = (I32, 32) if element.dtype.itemsize == 1 else (I64, 64)
    total = (left.to(scalar) << 10) + (right - left).to(scalar) * across.to(scalar)
    return TensorValue(element, ((total + (total >> (bits - 1)) + 2**19) >> 20).to(I32)).bound()


def _between(first: Expr, second: Expr, weight: Expr) -> Expr:
    return second.apply(Value.fma, weight, first * weight.apply(Value.__rsub__, 1))
