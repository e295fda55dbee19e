"""Resampling along one axis, by a table of taps."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from onert_py.backends.cpu.codegen.function import Function
from onert_py.backends.cpu.codegen.values import F32, F64, I32, Type, Value
from onert_py.backends.cpu.runtime.plan import KernelSpec
from onert_py.ir import Array
from onert_py.ops.resize import Resample

_HEADER_BYTES = _TAP_BYTES = 8


def tap_table(indices: Array, weights: Array, is_extrapolated: Array) -> Array:
    """From [taps, outputs]: the number of taps, then an index and a weight for each. An index of -1 extrapolates."""
    pairs = np.stack([np.where(is_extrapolated, -1, indices), weights.astype(np.float32).view(np.int32)])
    return np.concatenate([[len(indices), 0], pairs.T.ravel()]).astype(np.int32)


def tap_table_bytes(taps: int, outputs: int) -> int:
    return _HEADER_BYTES + taps * outputs * _TAP_BYTES


@dataclass(frozen=True)
class TapTable(KernelSpec):
    """The tap_table of one axis, by the very steps of the op's own methods.

    Arguments: the table; the input's extent and the output's; the most taps that there is room for; 1 if the scale
    counts, or else 0; the addresses of three float32: the scale, and the start and end of the crop.
    """

    op: Resample
    tie: float

    def emit(self, f: Function) -> None:
        table = f.pointer_argument()
        extent, count, most, is_scaled = (f.integer_argument() for _ in range(4))
        scale, start, end = (f.pointer_argument().load(F32) for _ in range(3))
        length = (is_scaled > 0).select(extent.to(F64) * scale.to(F64), count.to(F64))
        is_kept = length.equals(extent.to(F64)) & start.equals(0) & end.equals(1)
        shrinkage, last = extent.to(F64) / length, (extent - 1).to(F64)
        stretch = shrinkage.at_least(1) if self.op.antialias else f.literal(F64, 1)
        reach = (stretch * self.op.support).intrinsic("ceil")
        taps = is_kept.select(f.literal(f.word, 1), (reach * 2).to(f.word).minimum(most))
        table.store(taps.to(I32))
        for at in f.range(count):
            entries = table + _HEADER_BYTES + at * taps * _TAP_BYTES
            position = self._position(at, extent, count, (length / extent.to(F64)).to(F32), start, end).to(F64)
            if self.op.mode == "nearest":
                entries.store(_index(self._nearest(position, length < extent.to(F64)), last))
            else:
                self._blend(entries, taps, position, reach, stretch, last)
            if self.op.coordinates == "tf_crop_and_resize":
                with f.when((position < 0) | (position > last)):
                    entries.store(f.literal(I32, -1))
            with f.when(is_kept):
                entries.store(at.to(I32))
                (entries + 4).store(f.literal(F32, 1))

    def _position(self, index: Value, extent: Value, count: Value, scale: Value, start: Value, end: Value) -> Value:
        at, coordinates, is_single = index.to(F32), self.op.coordinates, count.equals(1)
        if coordinates in ("align_corners", "tf_crop_and_resize"):
            last = (extent - 1).to(F32)
            single = at if coordinates == "align_corners" else at + (start + end) * 0.5 * last
            return is_single.select(single, start * last + at * (end - start) * last / (count - 1).to(F32))
        if coordinates == "asymmetric":
            return at / scale
        if coordinates == "half_pixel_symmetric":
            offset = extent.to(F32) * 0.5 * (1 - count.to(F32) / (scale * extent.to(F32)))
            return (offset.to(F64) + (index.to(F64) + 0.5) / scale.to(F64) - 0.5).to(F32)
        center = (at + 0.5) / scale
        if coordinates == "tf_half_pixel_for_nn":
            return center
        return is_single.select(at / scale, center - 0.5) if coordinates == "pytorch_half_pixel" else center - 0.5

    def _nearest(self, position: Value, shrinks: Value) -> Value:
        match self.op.rounding:
            case "floor" | "ceil":
                return position.intrinsic(self.op.rounding)
            case "round_prefer_floor":
                return (position - 0.5 - self.tie).intrinsic("ceil")
            case "round_prefer_ceil":
                return (position + 0.5 + self.tie).intrinsic("floor")
        return shrinks.select(position.intrinsic("ceil"), position.intrinsic("floor"))

    def _blend(self, entries: Value, taps: Value, position: Value, reach: Value, stretch: Value, last: Value) -> None:
        def weight(cell: Value) -> Value:
            distance = abs(cell - position) / stretch
            value = self._cubic(distance) if self.op.mode == "cubic" else (1 - distance).at_least(0)
            return value * ((cell >= 0) & (cell <= last)).to(F64, signed=False) if self.op.exclude_outside else value

        f, first = entries.f, position.intrinsic("floor") + (1 - reach)
        total = [f.literal(F64, 0)]
        for tap in f.range(taps, carried=total):
            total[0] += weight(first + tap.to(F64))
        for tap in f.range(taps):
            cell, entry = first + tap.to(F64), entries + tap * _TAP_BYTES
            entry.store(_index(cell, last))
            (entry + 4).store((weight(cell) / total[0]).to(F32))

    def _cubic(self, distance: Value) -> Value:
        a = self.op.cubic_coefficient
        near = (distance * (a + 2) - (a + 3)) * (distance * distance) + 1
        far = (((distance - 5) * distance + 8) * distance - 4) * a
        return (distance <= 1).select(near, (distance < 2).select(far, 0))


def _index(cell: Value, last: Value) -> Value:
    """Within the axis, even for a NaN."""
    return (cell > 0).select(cell.at_most(last), 0).to(I32)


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
