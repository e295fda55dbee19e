"""Products of matrices that are only known in the run."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from onert_py.backends.cpu.codegen.values import F32, I32, I64, Type
from onert_py.backends.cpu.convolution.window_op import TileRun, tile_heights, tiled_call
from onert_py.backends.cpu.formula.tensor_values import NARROW, TensorValue, rescaled
from onert_py.backends.cpu.kernels.fold import Fold
from onert_py.backends.cpu.kernels.formula import BoundFormula, Recorder
from onert_py.backends.cpu.kernels.gemm import STRETCH, StridedGemm
from onert_py.backends.cpu.layers.base import NativeLayer
from onert_py.backends.cpu.planning.copies import copy_calls
from onert_py.backends.cpu.planning.maps import map_calls
from onert_py.backends.cpu.planning.spans import Span, chosen, fitting, shared_out
from onert_py.backends.cpu.planning.views import View, unravelled
from onert_py.backends.cpu.refusal import require
from onert_py.backends.cpu.runtime.plan import Call, Plan, Ref, Task, repeated, when
from onert_py.backends.cpu.target import Target
from onert_py.ir import FLOAT32, INT32, Element, Node, Operand, Shape
from onert_py.ir.dims import bounds, is_fixed, minimum, reaches, same
from onert_py.ir.regions import broadcast_strides
from onert_py.ir.shapes import Tensors
from onert_py.ir.size_class import typical
from onert_py.ir.types import broadcast_shapes
from onert_py.ops.matmul import BatchMatMul
from onert_py.ops.quantized import UNBOUNDED, Rounding
from onert_py.support.integers import ceil_div, power_of_two_above, power_of_two_below

_FLOAT64 = Element.of(np.float64)
_MOST_ROWS = 8
"""Each row of a tile takes a general register."""


class _Factor(NamedTuple):
    view: View
    """As [*batch, rows, columns], after any transposition."""
    converter: BoundFormula | None
    """From integers to the type of the sums."""
    scratch: Ref | None
    """Room for a copy, if the kernel cannot read the factor where it lies."""


class _Stack(NamedTuple):
    """The products to compute. The views are [*batch, rows, columns] of their matrices, after any transposition."""

    batch: Shape
    rows: int
    depth: int
    columns: int
    a: View
    b: View
    output: View


class BatchMatMulLayer(NativeLayer[BatchMatMul]):
    @classmethod
    def check(cls, node: Node, op: BatchMatMul) -> None:
        a = node.input(0).element
        b = node.input(1).element
        out = node.output.element
        bias = node.optional_input(2)
        require(not bias or bias.is_constant, "the bias is computed in the run")
        require(not (bias and bias.element.dtype.kind == "f" and out.quantized), "no kernel for a real bias")
        if a == b == out == _FLOAT64:
            require(not bias and op.activation == UNBOUNDED, "no kernel for a bias or an activation in float64")
        elif not a == b == out == FLOAT32:
            is_whole = out == INT32 and op.activation == UNBOUNDED
            for each in (a, b) if is_whole else (a, b, out):
                fits = (
                    each.dtype.name in (*NARROW, "int32") if is_whole else each.dtype.name in NARROW and each.quantized
                )
                require(fits, f"no kernel for {a} by {b} to {out}")
                require(not each.quantization or each.quantization.per_tensor, "a scale for each channel")

    def plan(self, tensors: Tensors) -> Plan:
        plan, stack, target = Plan(), self._stack(tensors), self.machine.target
        carrier = self._carrier(stack.depth)
        formula = self._result(carrier, stack.depth).bound()
        a = self._factor(self.node.input(0).element, stack.a, (stack.rows, stack.depth), carrier, plan)
        b = self._factor(self.node.input(1).element, stack.b, (stack.depth, stack.columns), carrier, plan)

        def product(rows: Span, columns: Span, matrix: int) -> Task:
            index = unravelled(matrix, stack.batch)
            z = stack.output.at(*index, rows.start, columns.start).inner(2)

            def in_tiles() -> Task:
                calls: Task = []
                x = self._readable(a, (*index, rows.start, 0), (rows.size, stack.depth), carrier, calls)
                y = self._readable(b, (*index, 0, columns.start), (stack.depth, columns.size), carrier, calls)
                return calls + product_calls(formula, carrier, (x, y, z), rows.size, stack.depth, columns, target)

            def as_dots() -> Task:
                x, y = stack.a.at(*index, rows.start), stack.b.at(*index, 0, columns.start)
                return [_dots_call(x.ref, y, z.ref, stack.depth, columns.size, target)]

            is_one_row = reaches(1, rows.size) if self._has_plain_dots(stack) else 0
            return when(is_one_row, as_dots) + when(1 - is_one_row, in_tiles)

        plan.calls += self._shared_out(stack, carrier, product)
        return plan

    def _shared_out(self, stack: _Stack, carrier: Element, product: Callable[[Span, Span, int], Task]) -> Task:
        """Matrices are only cut if there are too few to share out evenly."""
        matrices, target, threads = math.prod(stack.batch), self.machine.target, self.machine.threads
        count = self.machine.task_count(
            matrices * stack.rows * stack.depth * ceil_div(stack.columns, target.lanes), 0.5
        )
        rows, columns = Span(0, stack.rows), Span(0, stack.columns)

        def task(own: Span, rows: Span, columns: Span) -> Task:
            return repeated(own.size, lambda at: product(rows, columns, own.start + at), unrolled=1)

        every = Span(0, matrices)
        if typical(matrices) % threads == 0 or typical(matrices) >= 4 * threads:
            return shared_out(matrices, count, lambda part: task(part, rows, columns))
        if typical(stack.rows) >= typical(stack.columns):
            return shared_out(stack.rows, count, lambda part: task(every, part, columns))
        return shared_out(stack.columns, count, lambda part: task(every, rows, part), _tile_columns(carrier, target))

    def _has_plain_dots(self, stack: _Stack) -> bool:
        """Whether each result is just the sum of the products of two contiguous runs of floats."""
        is_bare = self.node.output.element == FLOAT32 and len(self.node.present_inputs) == 2
        return (
            is_bare
            and self.op.activation == UNBOUNDED
            and same(stack.a.strides[-1], 4)
            and same(stack.b.strides[-2], 4)
        )

    def _stack(self, tensors: Tensors) -> _Stack:
        left, a = self._matrices(self.node.input(0), tensors, self.op.transpose_a, vector_axis=0)
        right, b = self._matrices(self.node.input(1), tensors, self.op.transpose_b, vector_axis=1)
        batch, (rows, depth), columns = broadcast_shapes(left[:-2], right[:-2]), left[-2:], right[-1]
        if same(math.prod(right[:-2]), 1) and not self.op.transpose_a:  # the left matrices are then one tall one
            batch, rows = (), math.prod(left[:-1])
            a = View.dense(a.ref, (rows, depth), self.node.input(0).element.dtype.itemsize)
        size = self.node.output.element.dtype.itemsize
        output = View.dense(self.ref(self.node.output, tensors), (*batch, rows, columns), size)
        a, b = (_in_batch(view, shape[:-2], batch) for view, shape in ((a, left), (b, right)))
        return _Stack(batch, rows, depth, columns, a, b, output)

    def _matrices(self, operand: Operand, tensors: Tensors, transpose: bool, vector_axis: int) -> tuple[Shape, View]:
        shape = list(tensors[operand].shape)
        if len(shape) == 1:
            shape.insert(vector_axis, 1)
        ref, (*outer, down, across) = View.broadcast(
            self.ref(operand, tensors), tuple(shape), operand.element.dtype.itemsize
        )
        if transpose:
            return (*shape[:-2], shape[-1], shape[-2]), View(ref, (*outer, across, down))
        return tuple(shape), View(ref, (*outer, down, across))

    def _largest_sum(self, depth: int) -> int:
        elements = (operand.element for operand in self.node.present_inputs[:2])
        return depth * math.prod(max(abs(limit - x.zero_point) for limit in x.limits) for x in elements)

    def _carrier(self, depth: int) -> Element:
        """The fastest type that holds the sums exactly."""
        if self.node.output.element.dtype.kind == "f":
            return self.node.output.element
        if self._largest_sum(depth) <= 2**24:
            return FLOAT32
        if self.node.output.element == INT32:  # plain sums may wrap
            return INT32
        require(self._largest_sum(depth) < 2**53, "the sums could overflow")
        return INT32 if self._largest_sum(depth) < 2**31 else _FLOAT64

    def _result(self, carrier: Element, depth: int) -> TensorValue:
        sums = Recorder().sums()
        out = self.node.output.element
        bias = self.node.optional_input(2)
        if out.dtype.kind == "f":
            sums = sums + sums.recorder.constant(bias.tensor.real(), np.float32) if bias else sums
            return TensorValue(out, sums.clamp(*self.op.activation))
        offsets = bias.tensor.data.astype(np.int64) if bias else np.zeros(1, np.int64)
        fits = not out.quantized or self._largest_sum(depth) + int(np.abs(offsets).max()) < 2**31
        # Rounding twice starts by wrapping the sums to 32 bits.
        dtype = np.int32 if fits or self.op.rounding is Rounding.TWICE else np.float64
        sums = sums.to(I64).to(I32) if dtype is np.int32 and carrier.dtype.itemsize == 8 else sums.to(Type.of(dtype))
        sums = sums + sums.recorder.constant(offsets, dtype) if bias else sums
        if not out.quantized:
            return TensorValue(out, sums)
        rescale = self.op.rescale(self.node.input(0).element, self.node.input(1).element, out)
        return TensorValue.saturated(rescaled(sums, rescale, self.machine.target), out, self.op.activation)

    def _factor(self, element: Element, view: View, shape: Shape, carrier: Element, plan: Plan) -> _Factor:
        converter = None
        if element.dtype.kind != "f":
            centered = TensorValue.stored_as(Recorder().input(element.dtype), element).centered()
            converter = TensorValue(carrier, centered.to(Type.of(carrier.dtype))).bound()
        is_in_place = not converter and any(same(view.strides[-1], n) for n in (0, carrier.dtype.itemsize))
        return _Factor(
            view, converter, None if is_in_place else plan.reserve(math.prod(shape) * carrier.dtype.itemsize)
        )

    def _readable(self, factor: _Factor, start: Shape, shape: Shape, carrier: Element, calls: Task) -> View:
        """A part of one matrix, with contiguous rows of the carrier's type. Adds the calls that make it so."""
        view, size = factor.view.at(*start).inner(2), carrier.dtype.itemsize
        if factor.scratch is None:
            return view
        copy = View.dense(factor.scratch, shape, size)
        if factor.converter:
            calls += map_calls(factor.converter, shape, [view, copy], self.machine.target)
        else:
            calls += copy_calls(shape, view, copy, size, self.machine.target)
        return copy


def _in_batch(matrices: View, own: Shape, batch: Shape) -> View:
    outer = broadcast_strides(own, matrices.strides[:-2], batch) if batch else ()
    return View(matrices.ref, (*outer, *matrices.strides[-2:]))


def _dots_call(row: Ref, matrix: View, output: Ref, depth: int, columns: int, target: Target) -> Call:
    """One row times a matrix that lies transposed, as a new token's query times the keys. Nothing need be copied."""
    formula = _products()
    kernel = Fold(formula.code, "Sum", F32, 2 * target.lanes, (False, False))
    return Call(kernel, [formula.constants, columns, depth, row, 0, matrix.ref, matrix.strides[-1], output])


@cache
def _products() -> BoundFormula:
    recorder = Recorder()
    return recorder.finish(recorder.input(np.float32) * recorder.input(np.float32), np.float32)


def _tile_columns(carrier: Element, target: Target) -> int:
    return target.registers // 8 * target.vector_bytes // carrier.dtype.itemsize


def product_calls(
    formula: BoundFormula,
    carrier: Element,
    views: tuple[View, View, View],
    rows: int,
    depth: int,
    columns: Span,
    target: Target,
) -> Task:
    """Tiles are a power of two wide, so that few kernels serve all sizes. The last one moves back to fit."""
    (a, b, output), size = views, carrier.dtype.itemsize

    def call(first: int, width: int, count: int) -> Task:
        vectors = ceil_div(width, target.lanes) * size // 4
        heights, number = tile_heights(rows, min((target.registers - 2) // vectors - 1, _MOST_ROWS), few_kernels=True)
        tile = width, None, formula.code, (), Type.of(carrier.dtype)
        is_deep = carrier == FLOAT32 and bounds(depth)[1] > 2 * STRETCH
        kernel = chosen([StridedGemm(height, *tile, is_deep) for height in heights], number)
        run = TileRun(columns.start + first, width, count, b.ref.at(first * size), width * size)
        images = [View(view.ref, (0, view.strides[0])) for view in (a, output.at(0, first))]
        return [tiled_call(kernel, formula, run, 1, rows, images, [depth, b.strides[0]])]

    def in_tiles(width: int) -> Task:
        whole, rest = divmod(columns.size, width)
        tail = min(max(power_of_two_above(bounds(rest)[1]), target.lanes), width)
        return call(0, width, whole) + when(rest, lambda: call(columns.size - tail, tail, 1))

    widest = _tile_columns(carrier, target)
    if is_fixed(columns.size):
        return in_tiles(min(widest, power_of_two_below(columns.size)))
    widths, number = fitting(columns.size, (1, min(4, widest), widest))
    is_chosen = [minimum(reaches(number, at), reaches(at, number)) for at in range(len(widths))]
    return [each for width, test in zip(widths, is_chosen) for each in when(test, partial(in_tiles, width))]
