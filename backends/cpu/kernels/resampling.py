"""Resampling along one axis, by a table of taps."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from onert_py.backends.cpu.codegen.function import Function
from onert_py.backends.cpu.codegen.values import F32, I32, Type, Value
from onert_py.backends.cpu.runtime.plan import KernelSpec
from onert_py.ir import Array

_HEADER_BYTES = _TAP_BYTES = 8


def tap_table(indices: Array, weights: Array, is_extrapolated: Array) -> Array:
    """From [taps, outputs]: the number of taps, then an index and a weight for each. An index of -1 extrapolates."""
    pairs = np.stack([np.where(is_extrapolated, -1, indices), weights.astype(np.float32).view(np.int32)])
    return np.concatenate([[len(indices), 0], pairs.T.ravel()]).astype(np.int32)


@dataclass(frozen=True)
class Resampling(KernelSpec):
    """From dense [blocks, extent, columns] to [blocks, outputs, columns].

    Arguments: those four counts, with at least a vector of columns; the source, a tap_table and the output; the address
    of the value to extrapolate with.
    """

    vector: Type
    blends: bool
    """If not, the first tap is copied, and the values may be of any type."""

    def emit(self, f: Function) -> None:
        blocks, extent, outputs, columns = (f.integer_argument() for _ in range(4))
        source, table, output, fill = (f.pointer_argument() for _ in range(4))
        size, taps = self.vector.bits // 8, table.load(I32).to(f.word)
        extrapolation = fill.load(self.vector * 0).splat(self.vector.lanes)
        for block in f.range(blocks):
            for at in f.range(outputs):
                entries = table + _HEADER_BYTES + at * taps * _TAP_BYTES
                for column in f.overlapping_range(columns, self.vector.lanes):
                    line = source + (block * extent * columns + column) * size
                    values = self._sample(f, line, columns * size, entries, taps)
                    target = output + ((block * outputs + at) * columns + column) * size
                    target.store((entries.load(I32) < 0).select(extrapolation, values))

    def _sample(self, f: Function, line: Value, step: Value, entries: Value, taps: Value) -> Value:
        def read(entry: Value) -> Value:
            return (line + entry.load(I32).maximum(0).to(f.word) * step).load(self.vector)

        if not self.blends:
            return read(entries)
        total = [f.literal(self.vector, 0)]
        for offset in f.range(taps * _TAP_BYTES, _TAP_BYTES, total):
            total[0] = read(entries + offset).fma((entries + offset + 4).load(F32), total[0])
        return total[0]
