"""Ops that make several passes along each row of a matrix, such as softmax. The passes share a band in cache."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from onert_py.backends.cpu.codegen.values import F32, Type
from onert_py.backends.cpu.formula.tensor_values import TensorValue
from onert_py.backends.cpu.kernels.fold import Fold
from onert_py.backends.cpu.kernels.formula import BoundFormula, Expr, Recorder
from onert_py.backends.cpu.machine import Machine
from onert_py.backends.cpu.planning.copies import copy_tasks
from onert_py.backends.cpu.planning.maps import map_calls, map_cycles
from onert_py.backends.cpu.planning.spans import Span, in_pieces, shared_out
from onert_py.backends.cpu.planning.views import View, merged
from onert_py.backends.cpu.runtime.plan import Call, Constant, Plan, Ref, Task, Temporary
from onert_py.ir import INT64, Element, Shape, Tensor
from onert_py.ir.dims import bounds, clamped, is_fixed, maximum, same
from onert_py.support.integers import ceil_div, power_of_two_above

_BAND_VALUES = 4096


@dataclass(frozen=True)
class Rows:
    """A matrix that a pass reads or writes. Either stride may be 0."""

    view: View
    element: Element

    @property
    def is_column(self) -> bool:
        return same(self.view.strides[1], 0)

    def band(self, rows: Span) -> View:
        return self.view if self.view.ref.base is Temporary.SCRATCH else self.view.at(rows.start)


@dataclass(frozen=True)
class _Pass:
    formula: BoundFormula
    operands: list[Rows]
    """The output is last."""
    fold: Fold | None


Recordings = dict[int, tuple[BoundFormula, Element]]
"""What each pass computes, by its position. A layer that makes the same passes in each binding records them once."""


def count_ref(count: int) -> Ref:
    """Of one int64."""
    return Ref(Constant(np.array([count], np.int64)) if is_fixed(count) else Tensor.of_entries(INT64, (1,), [count]))


class RowPasses:
    """Each pass is given as a function from the TensorValues of its inputs to its result."""

    def __init__(self, machine: Machine, rows: int, columns: int, recordings: Recordings | None = None) -> None:
        self._machine = machine
        self._recordings = {} if recordings is None else recordings
        self._rows, self.columns = rows, columns
        self._band = clamped(_BAND_VALUES // columns, 1, rows)
        self._plan = Plan()
        self._passes: list[_Pass] = []

    def matrix(self, ref: Ref, element: Element) -> Rows:
        return Rows(View.dense(ref, (self._rows, self.columns), element.dtype.itemsize), element)

    def column(self, ref: Ref, element: Element) -> Rows:
        """One value for each row."""
        return Rows(View(ref, (element.dtype.itemsize, 0)), element)

    def row(self, ref: Ref, element: Element) -> Rows:
        """The same values for every row."""
        return Rows(View(ref, (0, element.dtype.itemsize)), element)

    def divisors(self) -> list[Rows]:
        """What a pass that calls `averaged` must take after its other inputs."""
        return [] if is_fixed(self.columns) else [Rows(View(count_ref(self.columns), (0, 0)), INT64)]

    def averaged(self, total: Expr, *divisors: TensorValue) -> Expr:
        return total / (divisors[0].wide.to(F32) if divisors else total.recorder.constant(self.columns, np.float32))

    def fold(self, kind: str, scalar: Type, function: Callable[..., Expr], *inputs: Rows) -> Rows:
        """Combine, along each row, the values of this type that `function` gives."""
        element = Element.of(f"{scalar.kind}{scalar.size}")
        formula, _ = self._recorded(lambda *numbers: TensorValue(element, function(*numbers)), inputs)
        broadcast = tuple(each.is_column for each in inputs)
        lanes = min(2 * self._machine.target.lanes, max(power_of_two_above(bounds(self.columns)[1]), 4))
        kernel = Fold(formula.code, kind, scalar, lanes, broadcast)
        result = self.column(self._plan.reserve(self._band * scalar.size), element)
        self._passes.append(_Pass(formula, [*inputs, result], kernel))
        return result

    def map(self, function: Callable[..., TensorValue], *inputs: Rows, into: Rows | None = None) -> Rows:
        """Without `into`, the result is kept for later passes: a column if all the inputs are."""
        formula, element = self._recorded(function, inputs)
        if into is None:
            is_column = all(each.is_column for each in inputs)
            size = self._band * element.dtype.itemsize * (1 if is_column else self.columns)
            into = (self.column if is_column else self.matrix)(self._plan.reserve(size), element)
        self._passes.append(_Pass(formula, [*inputs, into], None))
        return into

    def add_to(self, plan: Plan) -> None:
        cycles = sum(map_cycles(each.formula.code, self._machine.target) for each in self._passes)
        count = self._machine.task_count(self._rows * self.columns, cycles)
        band, granule = self._band, 1
        if is_fixed(self._rows, band, count):  # equal bands, and as many for each task
            band = granule = ceil_div(self._rows, count * ceil_div(self._rows, count * band))
        plan.calls += shared_out(self._rows, count, lambda rows: in_pieces(rows, band, self._calls), granule)
        plan.sizes[Temporary.SCRATCH] = maximum(plan.sizes[Temporary.SCRATCH], self._plan.sizes[Temporary.SCRATCH])

    def plan(self) -> Plan:
        plan = Plan()
        self.add_to(plan)
        return plan

    def _recorded(self, function: Callable[..., TensorValue], inputs: Sequence[Rows]) -> tuple[BoundFormula, Element]:
        position = len(self._passes)
        if position not in self._recordings:
            recorder = Recorder()
            result = function(*(TensorValue.stored_as(recorder.input(x.element.dtype), x.element) for x in inputs))
            self._recordings[position] = result.bound(), result.element
        return self._recordings[position]

    def _calls(self, rows: Span) -> Task:
        calls: Task = []
        for each in self._passes:
            *inputs, output = views = [operand.band(rows) for operand in each.operands]
            if each.fold:
                streams = (word for view in inputs for word in (view.ref, view.strides[0]))
                calls.append(Call(each.fold, [each.formula.constants, rows.size, self.columns, *streams, output.ref]))
            else:
                shape = rows.size, 1 if each.operands[-1].is_column else self.columns
                calls += map_calls(each.formula, shape, views, self._machine.target)
        return calls


class AxisPasses(RowPasses):
    """A row runs along some axes of a tensor. What does not lie in memory that way goes through a copy that does."""

    def __init__(
        self, machine: Machine, shape: Shape, axes: Sequence[int], recordings: Recordings | None = None
    ) -> None:
        self._groups = [axis for axis in range(len(shape)) if axis not in axes], sorted(set(axes))
        self._extents = [tuple(shape[axis] for axis in group) for group in self._groups]
        rows, columns = map(math.prod, self._extents)
        super().__init__(machine, rows, columns, recordings)
        self._whole = Plan()
        self._copies_back: Task = []

    def read(self, view: View, element: Element) -> Rows:
        rows, copy = self._as_rows(view, element)
        if copy:
            self._whole.calls += self._copy(self._permuted(view), copy, element)
        return rows

    def written(self, view: View, element: Element) -> Rows:
        rows, copy = self._as_rows(view, element)
        if copy:
            self._copies_back += self._copy(copy, self._permuted(view), element)
        return rows

    def plan(self) -> Plan:
        self.add_to(self._whole)
        self._whole.calls += self._copies_back
        return self._whole

    def _as_rows(self, view: View, element: Element) -> tuple[Rows, View | None]:
        size = element.dtype.itemsize
        down, across = (
            merged(extents, [View(view.ref, tuple(view.strides[axis] for axis in group))])[1][0].strides or (size,)
            for group, extents in zip(self._groups, self._extents)
        )
        if len(down) == 1 and len(across) == 1 and (same(across[0], 0) or same(across[0], size)):
            return Rows(View(view.ref, down + across), element), None
        ref = self._whole.reserve(self._rows * self.columns * size, Temporary.SHARED)
        return self.matrix(ref, element), View.dense(ref, sum(self._extents, ()), size)

    def _permuted(self, view: View) -> View:
        return View(view.ref, tuple(view.strides[axis] for group in self._groups for axis in group))

    def _copy(self, source: View, output: View, element: Element) -> Task:
        return copy_tasks(sum(self._extents, ()), source, output, element.dtype.itemsize, self._machine)
