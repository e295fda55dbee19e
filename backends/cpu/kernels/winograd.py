"""The transforms of Winograd's 3x3 convolution, which computes a square of outputs with far fewer multiplications.

A patch of the input and the weights are both evaluated at a few points; there the convolution is a plain product,
and the outputs are interpolated from those. The last square of a row or column overlaps the one before it.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from onert_py.backends.cpu.codegen.function import Function
from onert_py.backends.cpu.codegen.values import F32, Value
from onert_py.backends.cpu.kernels.tiled import ImageArgument, Tiled, TileSource
from onert_py.backends.cpu.runtime.plan import KernelSpec
from onert_py.ir import Array
from onert_py.support.integers import ceil_div

# By the side of the square; infinity is the last point. Square roots round less than the usual 1 and 2.
_POINTS = {2: (0, 1, -1), 4: (0, math.sqrt(0.5), -math.sqrt(0.5), math.sqrt(2), -math.sqrt(2))}


@cache
def matrices(side: int) -> tuple[Array, Array, Array]:
    """For the input, the weights and the output: y = output @ ((weights @ w) * (input @ x)) along one axis."""
    points = np.array(_POINTS[side])
    others = [np.delete(points, at) for at in range(len(points))]
    for_input = np.array([np.append(np.poly(roots)[::-1], 0) for roots in others] + [np.poly(points)[::-1]])
    scales = np.array([np.prod(point - roots) for point, roots in zip(points, others)] + [1])
    for_weights, for_output = (np.vstack([np.vander(points, n, increasing=True), np.eye(n)[-1]]) for n in (3, side))
    return for_input, for_weights / scales[:, None], for_output.T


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

    def emit(self, f: Function) -> None:
        rows, pixels = f.integer_argument(), f.integer_argument()
        source, row_stride, target = f.pointer_argument(), f.integer_argument(), f.pointer_argument()
        register, patch = F32 * f.target.lanes, range(self.side + 2)
        point_bytes = ceil_div(self.channels, register.lanes) * register.size
        squares_in_row = (pixels + (self.side - 1)).binary("udiv", self.side)
        for row in f.overlapping_range(rows, self.side):
            for pixel in f.overlapping_range(pixels, self.side):
                number = _square_index(row, self.side) * squares_in_row + _square_index(pixel, self.side)
                for offset in f.range(point_bytes, register.size):
                    starts = (source + (row + y) * row_stride + pixel * (4 * self.channels) + offset for y in patch)
                    cells = ([(start + 4 * self.channels * x).load(register) for x in patch] for start in starts)
                    square = target + number * self.square_bytes + offset
                    for x, column in enumerate(_both_axes(matrices(self.side)[0], cells)):
                        for y, value in enumerate(column):
                            (square + (y * len(patch) + x) * point_bytes).store(value)


@dataclass(frozen=True)
class WinogradOutput(Tiled):
    """A tile is a square, one register wide. Its weights are the biases; the source is [square][point][column]."""

    point_bytes: int

    extra_arguments = 0
    columns_outermost = False

    @property
    def rows(self) -> int:
        return self.pixels

    def source_of(self, source: ImageArgument, row: Value, pixel: Value) -> Value:
        return source.at(_square_index(row, self.pixels), _square_index(pixel, self.pixels))

    def accumulate(self, f: Function, tile: TileSource) -> list[Value]:
        register, patch = F32 * f.target.lanes, range(self.pixels + 2)
        points = (
            [(tile.source + (y * len(patch) + x) * self.point_bytes).load(register) for x in patch] for y in patch
        )
        bias = tile.weights.load(register)
        return [value + bias for row in zip(*_both_axes(matrices(self.pixels)[2], points)) for value in row]


def _square_index(start: Value, side: int) -> Value:
    return (start + (side - 1)).binary("udiv", side)
