"""Products of matrices that are only known in the run."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from onert_py.backends.cpu.codegen.values import I32, I64, Type
from onert_py.backends.cpu.convolution.window_op import TileRun, tile_pixels, tiled_call
from onert_py.backends.cpu.formula.tensor_values import NARROW, TensorValue, rescaled
from onert_py.backends.cpu.kernels.formula import BoundFormula, Recorder
from onert_py.backends.cpu.kernels.gemm import StridedGemm
from onert_py.backends.cpu.layers.base import NativeLayer
from onert_py.backends.cpu.machine import parts
from onert_py.backends.cpu.planning.copies import copy_calls
from onert_py.backends.cpu.planning.maps import map_calls
from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.refusal import require
from onert_py.backends.cpu.runtime.plan import Plan, Ref, Series, Task
from onert_py.backends.cpu.target import Target
from onert_py.ir import FLOAT32, INT32, Element, Node, Operand, Shape
from onert_py.ir.shapes import Tensors
from onert_py.ops.matmul import BatchMatMul
from onert_py.ops.quantized import UNBOUNDED, Rounding
from onert_py.support.integers import ceil_div, power_of_two_above, power_of_two_below

_MAX_MATRICES = 4096
"""Each has calls of its own."""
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


_Piece = tuple[Shape, range, range]
"""The index of a matrix, and some rows and columns of it."""


class BatchMatMulLayer(NativeLayer[BatchMatMul]):
    @classmethod
    def check(cls, node: Node, op: BatchMatMul) -> None:
        a, b, out, bias = node.input(0).element, node.input(1).element, node.output.element, node.optional_input(2)
        require(not bias or bias.is_constant, "the bias is computed in the run")
        if not a == b == out == FLOAT32:
            is_whole = out == INT32 and op.activation == UNBOUNDED
            for each in (a, b) if is_whole else (a, b, out):
                require(
                    each.dtype.name in NARROW and (is_whole or each.quantized), f"no kernel for {a} by {b} to {out}"
                )
                require(not each.quantization or each.quantization.per_tensor, "a scale for each channel")

    def plan(self, tensors: Tensors) -> Plan:
        plan, stack = Plan(), self._stack(tensors)
        require(math.prod(stack.batch) <= _MAX_MATRICES, "there are too many matrices")
        carrier = self._carrier(stack.depth)
        formula = self._result(carrier, stack.depth).bound()
        a = self._factor(self.node.input(0).element, stack.a, (stack.rows, stack.depth), carrier, plan)
        b = self._factor(self.node.input(1).element, stack.b, (stack.depth, stack.columns), carrier, plan)

        @cache
        def product(index: Shape, rows: range, columns: range) -> Task:
            calls: Task = []
            x = self._readable(a, (*index, rows.start, 0), (len(rows), stack.depth), carrier, calls)
            y = self._readable(b, (*index, 0, columns.start), (stack.depth, len(columns)), carrier, calls)
            z = stack.output.at(*index, rows.start, columns.start).inner(2)
            target = self.machine.target
            return calls + product_calls(formula, carrier, (x, y, z), len(rows), stack.depth, columns, target)

        plan.add_series([list(_series(share, product)) for share in self._shares(stack, carrier)])
        return plan

    def _stack(self, tensors: Tensors) -> _Stack:
        left, a = self._matrices(self.node.input(0), tensors, self.op.transpose_a, vector_axis=0)
        right, b = self._matrices(self.node.input(1), tensors, self.op.transpose_b, vector_axis=1)
        batch, (rows, depth), columns = np.broadcast_shapes(left[:-2], right[:-2]), left[-2:], right[-1]
        if math.prod(right[:-2]) == 1 and not self.op.transpose_a:  # the left matrices are then one tall one
            batch, rows = (), math.prod(left[:-1])
            a = View.dense(a.ref, (rows, depth), self.node.input(0).element.dtype.itemsize)
        size = self.node.output.element.dtype.itemsize
        output = View.dense(self.ref(self.node.output, tensors), (*batch, rows, columns), size)
        views = [View(view.ref, (0,) * len(batch) + view.strides).inner(len(batch) + 2) for view in (a, b, output)]
        return _Stack(batch, rows, depth, columns, *(view.stepping(-3) if batch else view for view in views))

    def _shares(self, stack: _Stack, carrier: Element) -> list[list[_Piece]]:
        """For each task, its pieces. Matrices are only cut if there are too few to share out evenly."""
        matrices, target = math.prod(stack.batch), self.machine.target
        cycles = matrices * stack.rows * stack.depth * ceil_div(stack.columns, target.lanes) / 2
        count = self.machine.task_count(cycles)
        cuts = count // math.gcd(count, matrices) if matrices < 4 * count else 1
        is_tall = stack.rows >= stack.columns
        row_parts = parts(range(stack.rows), cuts if is_tall else 1)
        column_parts = parts(range(stack.columns), 1 if is_tall else cuts, _tile_columns(carrier, target))
        pieces = [(at, down, across) for at in np.ndindex(stack.batch) for down in row_parts for across in column_parts]
        return [pieces[share.start : share.stop] for share in parts(range(len(pieces)), count)]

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
        if self.node.output.element == FLOAT32 or self._largest_sum(depth) <= 2**24:
            return FLOAT32
        require(self._largest_sum(depth) < 2**53, "the sums could overflow")
        return INT32 if self._largest_sum(depth) < 2**31 else Element.of(np.float64)

    def _result(self, carrier: Element, depth: int) -> TensorValue:
        sums, out, bias = Recorder().sums(), self.node.output.element, self.node.optional_input(2)
        if out == FLOAT32:
            sums = sums + sums.recorder.constant(bias.tensor.real(), np.float32) if bias else sums
            return TensorValue(out, sums.clamp(*self.op.activation))
        offsets = bias.tensor.data.astype(np.int64) if bias else np.zeros(1, np.int64)
        fits = self._largest_sum(depth) + int(np.abs(offsets).max()) < 2**31
        require(fits or out.quantized, "the sums could overflow")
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
        if element != FLOAT32:
            centered = TensorValue.stored_as(Recorder().input(element.dtype), element).centered()
            converter = TensorValue(carrier, centered.to(Type.of(carrier.dtype))).bound()
        is_in_place = not converter and view.strides[-1] in (0, carrier.dtype.itemsize)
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


def _series(pieces: list[_Piece], product: Callable[[Shape, range, range], Task]) -> Iterator[Series]:
    """The same piece of neighbouring matrices is planned once."""
    for (outer, down, across), run in groupby(pieces, lambda piece: (piece[0][:-1], piece[1], piece[2])):
        indices = [index for index, _, _ in run]
        if indices == [()]:
            yield Series(product((), down, across))
        else:
            yield Series(product((*outer, 0), down, across), range(indices[0][-1], indices[-1][-1] + 1))


def _tile_columns(carrier: Element, target: Target) -> int:
    return target.registers // 8 * target.vector_bytes // carrier.dtype.itemsize


def product_calls(
    formula: BoundFormula,
    carrier: Element,
    views: tuple[View, View, View],
    rows: int,
    depth: int,
    columns: range,
    target: Target,
) -> Task:
    """Tiles are a power of two wide, so that new sizes seldom compile. The last one moves back to fit."""
    (a, b, output), size = views, carrier.dtype.itemsize
    width = min(_tile_columns(carrier, target), power_of_two_below(len(columns)))
    whole, rest = divmod(len(columns), width)
    tail = min(max(power_of_two_above(rest), target.lanes), width)
    calls = []
    for first, span, count in [(0, width, whole), (len(columns) - tail, tail, 1)][: 2 if rest else 1]:
        vectors = ceil_div(span, target.lanes) * size // 4
        pixels = tile_pixels(rows, min((target.registers - 2) // vectors - 1, _MOST_ROWS), few_kernels=True)
        kernel = StridedGemm(pixels, span, None, formula.code, (), Type.of(carrier.dtype))
        run = TileRun(columns.start + first, span, count, b.ref.at(first * size), span * size)
        images = [View(view.ref, (0, view.strides[0])) for view in (a, output.at(0, first))]
        calls.append(tiled_call(kernel, formula, run, 1, rows, images, [depth, b.strides[0]]))
    return calls
