"""The transforms of Winograd's 3x3 convolution, which computes a square of outputs with far fewer multiplications.

A patch of the input and the weights are both evaluated at a few points; there the convolution is a plain product,
and the outputs are interpolated from those. The last square of a row or column overlaps the one before it.

For 8-bit values the matrices are whole numbers, and give a multiple of each sum. That may wrap round 32 bits, since its
odd factor has an inverse there: the sums are exact as long as they stay below `integer_sum_limit`.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from onert_py.backends.cpu.codegen.function import Function
from onert_py.backends.cpu.codegen.values import F32, I32, Type, Value
from onert_py.backends.cpu.kernels.tiled import ImageArgument, Tiled, TileSource
from onert_py.backends.cpu.runtime.plan import KernelSpec
from onert_py.ir import Array
from onert_py.support.integers import ceil_div

# By the side of the square; infinity is the last point. Square roots round less than the usual 1 and 2.
_POINTS = {2: (0, 1, -1), 4: (0, math.sqrt(0.5), -math.sqrt(0.5), math.sqrt(2), -math.sqrt(2))}
_WHOLE_POINTS = {2: (0, 1, -1), 4: (0, 1, -1, 2, -2)}
_MULTIPLES = {2: 2, 4: 24}
"""What makes the weights' matrix whole."""
MAX_INTEGER_WEIGHT = (2**15 - 1) // 12**2
"""Along each axis the transform makes a weight up to 12 times as large, and an input 10 times."""


@cache
def matrices(side: int, is_whole: bool = False) -> tuple[Array, Array, Array]:
    """For the input, the weights and the output: y = output @ ((weights @ w) * (input @ x)) along one axis."""
    points = np.array((_WHOLE_POINTS if is_whole else _POINTS)[side])
    others = [np.delete(points, at) for at in range(len(points))]
    for_input = np.array([np.append(np.poly(roots)[::-1], 0) for roots in others] + [np.poly(points)[::-1]])
    scales = np.array([np.prod(point - roots) for point, roots in zip(points, others)] + [1])
    for_weights, for_output = (np.vstack([np.vander(points, n, increasing=True), np.eye(n)[-1]]) for n in (3, side))
    for_weights /= scales[:, None]
    if is_whole:
        for_weights *= _MULTIPLES[side]
        if side == 4:  # else the weights at infinity would outgrow 16 bits
            for_weights[-1] /= 4
            for_output[-1] *= 4
    return for_input, for_weights.round() if is_whole else for_weights, for_output.T


def _factors(side: int) -> tuple[int, int]:
    """The whole matrices give each sum times an odd number and a power of two. Returns the first, and the exponent."""
    multiple = _MULTIPLES[side] ** 2
    exponent = (multiple & -multiple).bit_length() - 1
    return multiple >> exponent, exponent


def integer_sum_limit(side: int) -> int:
    return 1 << (31 - _factors(side)[1])


def _product(matrix: Array, values: Sequence[Value]) -> list[Value]:
    results = []
    for row in matrix.round(12).tolist():
        (factor, total), *terms = sorted(((x, v) for x, v in zip(row, values) if x), key=lambda term: term[0] != 1)
        total = total if factor == 1 else total * factor
        for factor, value in terms:
            total = total + value if factor == 1 else total - value if factor == -1 else value.fma(factor, total)
        results.append(total)
    return results


def _both_axes(matrix: Array, rows: Iterator[list[Value]]) -> list[list[Value]]:
    """The transformed square, by column and then row."""
    return [_product(matrix, column) for column in zip(*(_product(matrix, row) for row in rows))]


@dataclass(frozen=True)
class WinogradInput(KernelSpec):
    """Writes [square][point][channel], with channels padded to whole registers.

    Arguments: the output's rows and pixels; the source's address and row stride; the target's address.
    """

    side: int
    channels: int
    square_bytes: int
    scalar: Type = F32
    """Or int16."""

    def emit(self, f: Function) -> None:
        rows, pixels = f.integer_argument(), f.integer_argument()
        source = f.pointer_argument()
        row_stride = f.integer_argument()
        target = f.pointer_argument()
        register = self.scalar * (f.target.vector_bytes // self.scalar.size)
        patch = range(self.side + 2)
        matrix = matrices(self.side, self.scalar != F32)[0]
        pixel_bytes = self.channels * self.scalar.size
        point_bytes = ceil_div(self.channels, register.lanes) * register.size
        squares_in_row = (pixels + (self.side - 1)).binary("udiv", self.side)
        for row in f.overlapping_range(rows, self.side):
            for pixel in f.overlapping_range(pixels, self.side):
                number = _square_index(row, self.side) * squares_in_row + _square_index(pixel, self.side)
                for offset in f.range(point_bytes, register.size):
                    starts = (source + (row + y) * row_stride + pixel * pixel_bytes + offset for y in patch)
                    cells = ([(start + pixel_bytes * x).load(register) for x in patch] for start in starts)
                    square = target + number * self.square_bytes + offset
                    for x, column in enumerate(_both_axes(matrix, cells)):
                        for y, value in enumerate(column):
                            (square + (y * len(patch) + x) * point_bytes).store(value)


@dataclass(frozen=True)
class WinogradOutput(Tiled):
    """A tile is a square, one register wide. Its weights are the biases; the source is [square][point][column]."""

    point_bytes: int
    scalar: Type = F32
    """Or int32."""

    extra_arguments = 0
    columns_outermost = False

    @property
    def rows(self) -> int:
        return self.pixels

    def source_of(self, source: ImageArgument, row: Value, pixel: Value) -> Value:
        return source.at(_square_index(row, self.pixels), _square_index(pixel, self.pixels))

    def accumulate(self, f: Function, tile: TileSource) -> list[Value]:
        register, patch = self.scalar * f.target.lanes, range(self.pixels + 2)
        points = (
            [(tile.source + (y * len(patch) + x) * self.point_bytes).load(register) for x in patch] for y in patch
        )
        bias = tile.weights.load(register)
        columns = _both_axes(matrices(self.pixels, self.scalar == I32)[2], points)
        sums = [value for row in zip(*columns) for value in row]
        if self.scalar == I32:
            odd, exponent = _factors(self.pixels)
            sums = [(value * pow(odd, -1, 2**32)) >> exponent for value in sums]
        return [value + bias for value in sums]


def _square_index(start: Value, side: int) -> Value:
    return (start + (side - 1)).binary("udiv", side)
