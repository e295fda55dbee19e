"""Sampling a camera's frame. Each lane is a pixel of the image, and reads only the pixels that it blends."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

from onert_py.backends.cpu.codegen.function import Function
from onert_py.backends.cpu.codegen.values import F64, I8, I32, Type, Value
from onert_py.backends.cpu.codegen.vectors import fold_lanes, split
from onert_py.backends.cpu.kernels.formula import EmitContext, Formula
from onert_py.backends.cpu.runtime.plan import KernelSpec
from onert_py.ops.frames import Plane, YuvMatrix
from onert_py.support.integers import power_of_two_above

Pixels = dict[str, Value]
"""Each component by its letter, as int32."""


@dataclass(frozen=True)
class FrameSamples(KernelSpec):
    """Fitting.samples(). Arguments: the table, the count, and the Fitting's four numbers."""

    weight_bits: int

    def emit(self, f: Function) -> None:
        table = f.pointer_argument()
        count, source_start, source_size, start, size = (f.integer_argument() for _ in range(5))
        one = 1 << self.weight_bits
        for pixel in f.range(count):
            at = pixel - start
            halves = ((at * 2 + 1) * source_size - size).to(F64) * one  # float64 divides these exactly enough
            position = ((halves + size.to(F64)) / (size * 2).to(F64)).at_least(0)
            position = position.at_most(((source_size - 1) * one).to(F64)).to(I32)
            (table + pixel * 4).store(source_start.to(I32) + (position >> self.weight_bits))
            (table + (count + pixel) * 4).store(((at >= 0) & (at < size)).select(position & (one - 1), -1))


@dataclass(frozen=True)
class FrameRows(KernelSpec):
    """Some rows of FitFrame's image, which is at least `lanes` wide.

    Arguments: the number of rows, the image's width and the fill; the rows' first samples and their weights; the same
    for the columns; the output; the formula's constants, and a row for each of its inputs; then for each plane its
    address and the bytes in a row.
    """

    planes: tuple[Plane, ...]
    matrix: YuvMatrix | None
    channels: str
    grey_shares: tuple[int, ...]
    weight_bits: int
    color_bits: int
    lanes: int
    formula: Formula
    """What is stored for the uint8 levels, which are its sums."""

    def emit(self, f: Function) -> None:
        rows, width, fill = (f.integer_argument() for _ in range(3))
        row_firsts, row_weights, firsts, weights, output = (f.pointer_argument() for _ in range(5))
        constants, *inputs = (f.pointer_argument() for _ in range(1 + len(self.formula.input_sizes)))
        planes = [(plane, f.pointer_argument(), f.integer_argument()) for plane in self.planes]
        border, depth = fill.to(I32).splat(self.lanes), len(self.channels)

        def store(row: Value, column: Value, levels: list[Value]) -> None:
            for number, part in enumerate(split(self._packed(levels), self.lanes)):
                at = column * depth + number * self.lanes
                others = [(start + at * size, False) for start, size in zip(inputs, self.formula.input_sizes)]
                result = self.formula.replay(EmitContext(self.lanes, constants, at, others, part))
                (output + (row * width * depth + at) * self.formula.result_size).store(result)

        for row in f.range(rows):
            top, down = ((table + row * 4).load(I32) for table in (row_firsts, row_weights))
            lines = [
                [start + (y >> (plane.rows - 1)).to(f.word) * row_bytes for plane, start, row_bytes in planes]
                for y in (top, top + (down > 0).to(I32, signed=False))
            ]
            for column in f.overlapping_range(width, self.lanes):
                across = (weights + column * 4).load(I32 * self.lanes)
                is_shown = fold_lanes(Value.maximum, across).lane(0).minimum(down) >= 0
                with f.when(is_shown):
                    levels = self._levels(lines, firsts + column * 4, down, across)
                    store(row, column, [(across < 0).select(border, level) for level in levels])
                with f.when(is_shown.equals(0)):
                    store(row, column, [border] * depth)

    def _levels(self, lines: list[list[Value]], firsts: Value, down: Value, across: Value) -> list[Value]:
        """Of each channel."""
        (a, b), (c, d) = (map(self._colors, self._neighbours(starts, firsts)) for starts in lines)
        blends = {}
        for letter in a:
            upper = self._between(a[letter], b[letter], across)
            lower = self._between(c[letter], d[letter], across)
            blends[letter] = _rounded(self._between(upper, lower, down), 2 * self.weight_bits)
        if "L" in blends:
            return [blends["L"]] * len(self.channels)
        if self.channels == "L":
            shares = (blends[letter] * share for letter, share in zip("RGB", self.grey_shares))
            return [_rounded(reduce(operator.add, shares), self.color_bits)]
        return [blends[letter] for letter in self.channels]

    def _neighbours(self, starts: list[Value], firsts: Value) -> list[Pixels]:
        """In one row, each lane's first pixel and the next. One load from each plane brings both.

        Past the frame's edge the next is anything, and has no weight.
        """
        is_odd = (firsts.load(I32 * self.lanes) & 1).equals(1)
        pair: list[Pixels] = [{}, {}]
        for plane, start in zip(self.planes, starts):
            byte = self._two_groups(plane, start, firsts)
            for letter in dict.fromkeys(plane.group):
                places = [at for at, each in enumerate(2 * plane.group) if each == letter]
                of_pixel = [byte(places[at * len(places) // (2 * plane.pixels)]) for at in range(plane.pixels + 1)]
                for tap, pixels in enumerate(pair):
                    pixels[letter] = (
                        is_odd.select(of_pixel[tap + 1], of_pixel[tap]) if plane.pixels > 1 else of_pixel[tap]
                    )
        return pair

    def _two_groups(self, plane: Plane, start: Value, firsts: Value) -> Callable[[int], Value]:
        """Each byte from the start of the group that holds a lane's first pixel."""
        f, size = start.f, power_of_two_above(2 * len(plane.group))
        word = Type("i", 8 * size)
        words = Value(f, word * self.lanes, "poison")
        for lane in range(self.lanes):
            group = (firsts + 4 * lane).load(I32).to(f.word) >> (plane.pixels - 1)
            entry = (start + group * len(plane.group)).load(I8 * size).bits_as(word).lane(0)  # bytes need no alignment
            words = f.emit(words.type, f"insertelement {words}, {entry}, i32 {lane}")
        if size == 8:
            halves = [words.bits_as(I32).shuffle(range(half, 2 * self.lanes, 2)) for half in (0, 1)]
        else:
            halves = [words.to(I32, signed=False)]
        return lambda at: (halves[at // 4] >> (at % 4 * 8)) & 255

    def _colors(self, pixels: Pixels) -> Pixels:
        if (matrix := self.matrix) is None:
            return pixels
        y = (pixels["Y"] - matrix.black).maximum(0) * matrix.gain
        u = pixels["U"] - 128
        v = pixels["V"] - 128
        tints = v * matrix.v_to_red, u * matrix.u_to_green + v * matrix.v_to_green, u * matrix.u_to_blue
        return {at: _rounded(y + tint, self.color_bits).maximum(0).minimum(255) for at, tint in zip("RGB", tints)}

    def _between(self, first: Value, second: Value, weight: Value) -> Value:
        return (first << self.weight_bits) + (second - first) * weight

    def _packed(self, levels: list[Value]) -> Value:
        words = reduce(operator.or_, (level << (8 * at) for at, level in enumerate(levels)))
        return words.bits_as(I8).shuffle([4 * lane + at for lane in range(self.lanes) for at in range(len(levels))])


def _rounded(value: Value, bits: int) -> Value:
    return (value + (1 << (bits - 1))) >> bits
