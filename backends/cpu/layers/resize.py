"""Image resizing: a Map whose inputs are found through tables of offsets."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

import numpy as np

from onert_py.backends.cpu.codegen.values import F32, I32, I64, Value
from onert_py.backends.cpu.formula.tensor_values import NARROW, TensorValue
from onert_py.backends.cpu.kernels.elementwise import Map
from onert_py.backends.cpu.kernels.formula import BoundFormula, Expr, Recorder
from onert_py.backends.cpu.layers.base import NativeLayer
from onert_py.backends.cpu.machine import parts
from onert_py.backends.cpu.planning.maps import copier, map_cycles, map_lanes
from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.refusal import require
from onert_py.backends.cpu.runtime.plan import Call, Constant, Plan, Ref
from onert_py.ir import Array, Element, Node
from onert_py.ir.shapes import Tensors
from onert_py.ops.resize import ResizeBilinear, ResizeNearest


class ResizeLayer(NativeLayer[ResizeBilinear | ResizeNearest]):
    @classmethod
    def check(cls, node: Node, op: ResizeBilinear | ResizeNearest) -> None:
        dtype = node.input(0).element.dtype
        require(dtype == node.output.element.dtype and dtype.name in (*NARROW, "float32"), f"no kernel for {dtype}")

    def plan(self, tensors: Tensors) -> Plan:
        op, x, sizes = self.op, tensors[self.node.input(0)], tensors[self.node.output].shape[1:3]
        if isinstance(op, ResizeNearest):
            row, pixel = map(op.sources, x.shape[1:3], sizes)
            return self._sampled(tensors, copier(x.dtype.itemsize), [row], [pixel], [])
        samples, weight_type = (op.integer_samples, np.int32) if x.dtype.kind == "i" else (op.samples, np.float32)
        (*rows, down), (*pixels, across) = map(samples, x.shape[1:3], sizes)
        down, across = down.astype(weight_type).reshape(-1, 1), across.astype(weight_type)
        return self._sampled(tensors, _blend(x.element), rows, pixels, [down, across])

    def _sampled(
        self,
        tensors: Tensors,
        formula: BoundFormula,
        rows: Sequence[Array],
        pixels: Sequence[Array],
        weights: list[Array],
    ) -> Plan:
        """The formula's inputs are the cell at each pair of `pixels` and `rows`, then the [row, pixel] weights."""
        x, out = self.node.input(0), self.node.output
        source, output = self.view(x, tensors), self.view(out, tensors)
        images, height, width, channels = tensors[out].shape
        row_tables, pixel_tables = (
            [Ref(Constant(indices.astype(np.int64) * stride)) for indices in axis]
            for axis, stride in zip((rows, pixels), source.strides[1:])
        )
        corners = list(product(pixel_tables, row_tables))
        epilogue_inputs = [View.broadcast(Ref(Constant(each)), each.shape, each.itemsize, 2) for each in weights]
        lanes = map_lanes(formula.code, channels, self.machine.target)
        indexed = tuple((slot, loop) for slot in range(len(corners)) for loop in (1, 2))
        kernel = Map(
            formula.code, lanes, (False,) * len(corners) + (True,) * len(epilogue_inputs), lanes == channels, indexed
        )

        def call(part: range) -> Call:
            arguments: list[Ref | int] = [formula.constants, images, len(part), width, channels]
            for pixel_table, row_table in corners:
                arguments += source.ref, source.strides[0], row_table.at(8 * part.start), pixel_table
            for side in epilogue_inputs:
                arguments += side.at(part.start).ref, 0, *side.strides
            return Call(kernel, [*arguments, output.at(0, part.start).ref, *output.strides[:3]])

        cycles = map_cycles(formula.code, tensors[out].size, self.machine.target)
        plan = Plan()
        plan.add_phase([[call(part)] for part in parts(range(height), self.machine.task_count(cycles))])
        return plan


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
