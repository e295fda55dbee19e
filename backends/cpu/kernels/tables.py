"""Tables that follow from extents alone. The first argument of each kernel is the table to write."""

from __future__ import annotations

from dataclasses import dataclass

from onert_py.backends.cpu.codegen.fixed_point import round_away
from onert_py.backends.cpu.codegen.function import Function
from onert_py.backends.cpu.codegen.values import F32, I32, I64, Type, Value
from onert_py.backends.cpu.runtime.plan import KernelSpec


@dataclass(frozen=True)
class Multiples(KernelSpec):
    """0, step, 2 * step ... as int64. Arguments: the table, the count and the step."""

    def emit(self, f: Function) -> None:
        table = f.pointer_argument()
        count = f.integer_argument()
        step = f.integer_argument()
        for at in f.range(count):
            (table + at * 8).store((at * step).to(I64))


@dataclass(frozen=True)
class CellCounts(KernelSpec):
    """How many cells of each window count, and at least 1, as [rows, pixels]. A further row is used on the way.

    Arguments: the table; then for each axis the number of windows, their taps, stride and dilation, where the first
    starts, and the number of cells that count, which start at 0.
    """

    scalar: Type

    def emit(self, f: Function) -> None:
        table = f.pointer_argument()
        (rows, *down), (pixels, *across) = ([f.integer_argument() for _ in range(6)] for _ in range(2))
        widths = table + rows * pixels * 4
        for pixel in f.range(pixels):
            (widths + pixel * 4).store(self._inside(pixel, *across))
        for row in f.range(rows):
            height = self._inside(row, *down)
            for pixel in f.range(pixels):
                count = (height * (widths + pixel * 4).load(I32)).maximum(1)
                (table + (row * pixels + pixel) * 4).store(count.to(self.scalar))

    def _inside(self, window: Value, taps: Value, stride: Value, dilation: Value, start: Value, cells: Value) -> Value:
        count = [window.f.literal(I32, 0)]
        for tap in window.f.range(taps, carried=count):
            cell = start + window * stride + tap * dilation
            count[0] += ((cell >= 0) & (cell < cells)).to(I32, signed=False)
        return count[0]


@dataclass(frozen=True)
class ResizeSamples(KernelSpec):
    """One axis of an image resize: the int64 offset of each output's first tap; unless it is nearest, those of the
    second taps, and then their 32-bit weights.

    Arguments: the table; the input's extent and stride; the output's extent; the step, as a numerator and a
    denominator, or for integers in 1024ths.
    """

    kind: str
    """nearest, float or integer, which compute as the op's `sources`, `samples` and `integer_samples`."""
    align_corners: bool
    half_pixel_centers: bool

    def emit(self, f: Function) -> None:
        table = f.pointer_argument()
        extent, stride, count, numerator, denominator = (f.integer_argument() for _ in range(5))
        for at in f.range(count):
            if self.kind == "integer":
                taps, weight = self._in_integers(at, extent, numerator)
            else:
                taps, weight = self._in_floats(at, extent, numerator.to(F32) / denominator.to(F32))
            for number, tap in enumerate(taps):
                (table + (count * number + at) * 8).store((tap * stride).to(I64))
            if weight:
                (table + count * 16 + at * 4).store(weight)

    def _in_floats(self, at: Value, extent: Value, step: Value) -> tuple[list[Value], Value | None]:
        def inside(edge: Value) -> Value:
            return edge.to(extent.type).maximum(0).minimum(extent - 1)

        half = self.half_pixel_centers / 2
        position = (at.to(F32) + half) * step
        if self.kind == "nearest":
            return [inside(round_away(position) if self.align_corners else position)], None
        position -= half
        first, second = (inside(position.intrinsic(edge)) for edge in ("floor", "ceil"))
        return [first, second], position - first.to(F32)

    def _in_integers(self, at: Value, extent: Value, step: Value) -> tuple[list[Value], Value | None]:
        step, last = step.to(I64), extent.to(I64) - 1
        position = at.to(I64) * step
        if self.half_pixel_centers:
            position += (step >> 1) - 512
        first, second = ((edge >> 10).maximum(0).minimum(last) for edge in (position, position + 1023))
        return [first.to(extent.type), second.to(extent.type)], (position - (first << 10)).to(I32)
