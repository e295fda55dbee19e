"""Rows of floats become the 8-bit blocks that BlockGemm reads. ops.dynamic_range defines the rules."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from onert_py.backends.cpu.codegen.arithmetic import round_even
from onert_py.backends.cpu.codegen.fixed_point import round_away, to_int32
from onert_py.backends.cpu.codegen.function import Function
from onert_py.backends.cpu.codegen.values import F32, F64, I8, I32, Value
from onert_py.backends.cpu.codegen.vectors import fold_lanes, lane_numbers
from onert_py.backends.cpu.runtime.plan import KernelSpec
from onert_py.ops.dynamic_range import LEAST_REACH, DynamicRange
from onert_py.support.integers import ceil_div

STEP = 16
"""Blocks are a multiple of this many values."""
ROW_HEADER = 16
"""It starts with a float32: what to add to each value of the row, once that is scaled."""
SCALE, START, NEGATED_SUM, BLOCK_TRAILER = 0, 4, 8, 16
"""After a block's values: their float32 scale, the int32 that sums start from, and minus their sum, as a float32."""


def row_bytes(depth: int, block_size: int) -> int:
    return ROW_HEADER + ceil_div(depth, block_size) * (block_size + BLOCK_TRAILER)


@dataclass(frozen=True)
class BlockQuantizer(KernelSpec):
    """Arguments: the rows' count, address and stride; the output. The last block is filled up with zeros."""

    rule: DynamicRange
    """BLOCKWISE or ASYMMETRIC."""
    depth: int
    block_size: int
    code_offset: int
    """What was added to the weights to make them unsigned. The sums' start takes it off again."""
    factor: int
    """The sums come out this many times too large. The scale takes that off again."""

    def emit(self, f: Function) -> None:
        rows = f.integer_argument()
        source = f.pointer_argument()
        stride = f.integer_argument()
        output = f.pointer_argument()
        for row in f.range(rows):
            self._row(f, source + row * stride, output + row * row_bytes(self.depth, self.block_size))

    def _row(self, f: Function, source: Value, output: Value) -> None:
        of_row = self._asymmetric(f, source) if self.rule is DynamicRange.ASYMMETRIC else None
        output.store(-(of_row[0] * of_row[2]) if of_row else f.literal(F32, 0))
        whole, rest = divmod(self.depth, self.block_size)
        step = self.block_size + BLOCK_TRAILER
        for block in f.range(whole) if whole else ():
            read = source + block * (4 * self.block_size)
            written = output + ROW_HEADER + block * step
            self._block(f, read, written, self.block_size, of_row)
        if rest:
            self._block(f, source + 4 * whole * self.block_size, output + (ROW_HEADER + whole * step), rest, of_row)

    def _block(self, f: Function, source: Value, output: Value, count: int, of_row: list[Value] | None) -> None:
        scale, inverse, zero_point = of_row or self._symmetric(f, source, count)
        for spare in range(ceil_div(count, STEP) * STEP, self.block_size, STEP):
            (output + spare).store(f.literal(I8 * STEP, 0))
        total = [f.literal(I32 * STEP, 0)]
        for at, x in _vectors(f, source, count, total):
            steps = (
                round_away(x * inverse + zero_point).at_least(-128).at_most(127) if of_row else round_even(x * inverse)
            )
            whole = to_int32(steps)
            (output + at).store(whole.to(I8))
            total[0] += whole
        negated = -fold_lanes(Value.__add__, total[0])
        trailer = output + self.block_size
        (trailer + SCALE).store(scale * (1 / self.factor))
        (trailer + START).store(negated * self.code_offset)
        (trailer + NEGATED_SUM).store(negated.to(F32))

    def _symmetric(self, f: Function, source: Value, count: int) -> list[Value]:
        """The scale, its inverse and the zero point. Magnitudes are compared as integers, where NaN is the largest."""
        largest = [f.literal(F32 * STEP, LEAST_REACH).bits_as(I32)]
        for _, x in _vectors(f, source, count, largest):
            largest[0] = largest[0].maximum(abs(x).bits_as(I32))
        reach = fold_lanes(Value.maximum, largest[0]).bits_as(F32).lane(0)
        return [reach / 127, 127 / reach, reach.like(0)]

    def _asymmetric(self, f: Function, source: Value) -> list[Value]:
        extremes, combiners = [f.literal(F32 * STEP, 0)] * 2, (Value.minimum, Value.maximum)
        for _, x in _vectors(f, source, self.depth, extremes):
            extremes[:] = (combine(extreme, x) for combine, extreme in zip(combiners, extremes))
        low, high = (fold_lanes(combine, x).lane(0).to(F64) for combine, x in zip(combiners, extremes))
        varies = low.differs(high)
        step = varies.select((high - low) / 255, 1)
        zero_point = varies.select(round_away(-128 - low / step), 0)
        return [step.to(F32), 1 / step.to(F32), zero_point.to(F32)]


def _vectors(f: Function, source: Value, count: int, carried: list[Value]) -> Iterator[tuple[Value | int, Value]]:
    """Each position with the floats from there on, and zeros past the count."""
    whole, rest = divmod(count, STEP)
    starts = range(0, whole * STEP, STEP) if whole <= 4 else f.range(whole * STEP, STEP, carried)
    for at in starts:
        yield at, (source + at * 4).load(F32 * STEP)
    if rest:
        last = (source + 4 * whole * STEP).load(F32 * STEP)
        yield whole * STEP, (lane_numbers(last) < rest).select(last, 0)
