"""Reducing each row of a formula's results to one value."""

from __future__ import annotations

import math
from dataclasses import dataclass

from onert_py.backends.cpu.codegen.function import Function
from onert_py.backends.cpu.codegen.values import I32, Type, Value
from onert_py.backends.cpu.codegen.vectors import fold_lanes, lane_numbers
from onert_py.backends.cpu.kernels.formula import EmitContext, Formula
from onert_py.backends.cpu.runtime.plan import KernelSpec

COMBINE = {"Sum": Value.__add__, "Max": Value.maximum, "Min": Value.minimum, "Prod": Value.__mul__}
_SHORT_FORMULA = 4


def neutral(f: Function, kind: str, type: Type) -> Value:
    """The value that changes nothing when it is combined with another."""
    highest = math.inf if type.kind == "f" else 2 ** (type.bits - 1) - 1
    return f.literal(type, {"Sum": 0, "Max": -highest - 1, "Min": highest, "Prod": 1}[kind])


@dataclass(frozen=True)
class Fold(KernelSpec):
    """Arguments: the constants; rows and columns; each input's address and row stride; the contiguous output."""

    formula: Formula
    kind: str
    """A key of COMBINE."""
    result: Type
    lanes: int
    broadcast: tuple[bool, ...]

    def emit(self, f: Function) -> None:
        constants = f.pointer_argument()
        rows = f.integer_argument()
        columns = f.integer_argument()
        streams = [(f.pointer_argument(), f.integer_argument()) for _ in self.broadcast]
        output = f.pointer_argument()
        combine, nothing = COMBINE[self.kind], neutral(f, self.kind, self.result * self.lanes)

        def values_at(row: Value, column: Value) -> Value:
            inputs = [
                (start + row * stride + (0 if one else column * size), one)
                for (start, stride), size, one in zip(streams, self.formula.input_sizes, self.broadcast)
            ]
            return self.formula.replay(EmitContext(self.lanes, constants, column, inputs))

        # The order of comparisons does not matter, so most of a row can do without a mask, in longer steps.
        has_long_steps = self.kind in ("Max", "Min") and len(self.formula.steps) <= _SHORT_FORMULA
        head = (columns - 1) & -2 * self.lanes if has_long_steps else columns.like(0)
        for row in f.range(rows):
            total = [nothing]
            if has_long_steps:
                so_far = f.cell(nothing)
                with f.when(head > 0):
                    for column in f.range(head, 2 * self.lanes, total):
                        total[0] = combine(total[0], combine(*(values_at(row, column + at) for at in (0, self.lanes))))
                    so_far.value = total[0]
                total = [so_far.value]
            for offset in f.range(columns - head, self.lanes, total):
                column = head + offset
                values = values_at(row, column)
                in_row = lane_numbers(values) < (columns - column).at_most(self.lanes).to(I32)
                total[0] = combine(total[0], in_row.select(values, nothing))
            (output + row * self.result.size).store(fold_lanes(combine, total[0]))
