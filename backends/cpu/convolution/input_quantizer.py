"""Quantizing a float input on each run, for a window op with int8 weights. ops.dynamic_range defines the rules."""

from __future__ import annotations

import math

import numpy as np

from onert_py.backends.cpu.codegen.arithmetic import round_even
from onert_py.backends.cpu.codegen.fixed_point import NEAREST_BIAS, biased_nearest, quotient, round_away, to_int32
from onert_py.backends.cpu.codegen.values import F32, F64, I32, Value
from onert_py.backends.cpu.formula.tensor_values import MODERATE, TensorValue
from onert_py.backends.cpu.kernels.formula import BoundFormula, Expr, Recorder
from onert_py.backends.cpu.machine import Machine
from onert_py.backends.cpu.planning.maps import map_tasks
from onert_py.backends.cpu.planning.row_passes import Recordings, RowPasses, Rows
from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.runtime.plan import Plan, Ref, Temporary
from onert_py.ir import FLOAT32, Element, Op, Shape
from onert_py.ir.dims import bounds, common_factor
from onert_py.ir.size_class import typical
from onert_py.ops.convolution import FullyConnected
from onert_py.ops.dynamic_range import DynamicRange

_PIECES = 16
"""A long row's range is found in pieces, which threads can share."""


class InputQuantizer:
    def __init__(self, rule: DynamicRange, dtype: str, centers: bool, machine: Machine) -> None:
        """If it `centers`, the values are written less their zero point."""
        self._rule = rule
        self._machine = machine
        self._formula = self._values_formula(dtype, centers)
        self._extremes: Recordings = {}
        self._scaling: Recordings = {}

    def rows(self, op: Op, output: Shape) -> Shape:
        """What has a scale of its own, as a shape that broadcasts against the op's output."""
        if self._rule not in (DynamicRange.SYMMETRIC, DynamicRange.ASYMMETRIC):
            return ()
        return (*output[:-1], 1) if isinstance(op, FullyConnected) else (output[0], 1, 1, 1)

    def add_to(self, plan: Plan, source: Ref, rows: int, columns: int) -> tuple[Ref, Ref, Ref]:
        """Returns where the values will be, and each row's float32 scale and zero point."""
        is_long = bounds(rows)[1] < _PIECES < typical(columns) // 256
        pieces = math.gcd(common_factor(columns), _PIECES) if is_long else 1
        lows, highs, *parameters = (plan.reserve(4 * rows * pieces, Temporary.SHARED) for _ in range(5))
        passes = RowPasses(self._machine, rows * pieces, columns // pieces, self._extremes)
        for kind, ref in (("Min", lows), ("Max", highs)):
            extreme = passes.fold(kind, F32, TensorValue.value, passes.matrix(source, FLOAT32))
            passes.map(lambda number: number, extreme, into=passes.column(ref, FLOAT32))
        passes.add_to(plan)

        passes = RowPasses(self._machine, rows, pieces, self._scaling)
        low = passes.fold("Min", F32, lambda x: x.wide.clamp(-np.inf, 0), passes.matrix(lows, FLOAT32))
        high = passes.fold("Max", F32, lambda x: x.wide.clamp(0, np.inf), passes.matrix(highs, FLOAT32))
        for index, ref in enumerate(parameters):
            self._add_parameter(passes, index, low, high, passes.column(ref, FLOAT32))
        passes.add_to(plan)

        size = self._formula.code.result_size
        values = plan.reserve(rows * columns * size, Temporary.SHARED)
        scale, factor, zero_point = parameters
        views = [View.dense(source, (rows, columns), 4), View(factor, (4, 0)), View(zero_point, (4, 0))]
        views.append(View.dense(values, (rows, columns), size))
        plan.calls += map_tasks(self._formula, (rows, columns), views, self._machine)
        return values, scale, zero_point

    def _add_parameter(self, passes: RowPasses, index: int, low: Rows, high: Rows, into: Rows) -> None:
        passes.map(
            lambda low, high: TensorValue(FLOAT32, self._parameters(low.wide, high.wide)[index]), low, high, into=into
        )

    def _parameters(self, low: Expr, high: Expr) -> tuple[Expr, Expr, Expr]:
        """The scale, the factor that turns values into steps, and the zero point."""
        varies = low.apply(Value.differs, high)
        if self._rule is DynamicRange.SYMMETRIC:
            reach = varies.apply(Value.select, low.apply(Value.__neg__).apply(Value.maximum, high), 127)
            return reach / 127, reach.apply(Value.__rtruediv__, 127), reach.apply(Value.like, 0)
        if self._rule is DynamicRange.ASYMMETRIC:
            step = varies.apply(Value.select, (high.to(F64) - low.to(F64)) / 255, 1)
            zero_point = (low.to(F64) / step).apply(Value.__rsub__, -128).apply(round_away).to(F32)
            return step.to(F32), step.to(F32).apply(Value.__rtruediv__, 1), varies.apply(Value.select, zero_point, 0)
        scale = varies.apply(Value.select, (high - low) / 255, 1)
        return scale, scale, (low.apply(Value.__neg__) / scale).clamp(0, 255).apply(round_even) - 128

    def _values_formula(self, dtype: str, centers: bool) -> BoundFormula:
        recorder = Recorder()
        x, factor, zero_point = (recorder.input(np.float32) for _ in range(3))
        if self._rule in (DynamicRange.SYMMETRIC, DynamicRange.ASYMMETRIC):
            steps = (x * factor + zero_point).apply(round_away).apply(to_int32)
        else:
            ratio = _ratio(x, factor) if self._machine.target.divides_slowly else x / factor
            steps = ratio.apply(biased_nearest, False) + (zero_point.to(I32) - NEAREST_BIAS)
        if centers:
            return TensorValue(Element.of(dtype), steps.clamp(-128, 127) - zero_point.to(I32)).bound()
        return TensorValue(Element.of(np.int8), steps, (-128, 127)).bound(dtype)


def _ratio(x: Expr, scale: Expr) -> Expr:
    """x / scale, for x within the range that gave the scale. A power of two first makes the scale MODERATE."""
    boost = scale.apply(Value.__gt__, MODERATE).apply(Value.select, scale.apply(Value.like, 1 / MODERATE), 1)
    boost = scale.apply(Value.__lt__, 1 / MODERATE).apply(Value.select, scale.apply(Value.like, MODERATE**1.5), boost)
    divisor = scale * boost
    finite = divisor.clamp(-np.inf, float(np.finfo(np.float32).max))
    return (x * boost).apply(quotient, finite, divisor.apply(Value.__rtruediv__, 1))
