"""Kernels in which each output column depends on the same input column alone."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from itertools import product

from onert_py.backends.cpu.codegen.dot import Dot, byte_products
from onert_py.backends.cpu.codegen.function import Function
from onert_py.backends.cpu.codegen.values import F16, F32, I8, I32, Type, Value
from onert_py.backends.cpu.codegen.vectors import interleave, load_row, split
from onert_py.backends.cpu.kernels.fold import COMBINE, neutral
from onert_py.backends.cpu.kernels.tiled import Tiled, TileSource
from onert_py.support.integers import ceil_div

_MAX_UNROLLED_ROUNDS = 3
_TAPS_IN_A_PART = 128
"""One running sum of thousands of floats would lose their low bits."""
_Inputs = dict[tuple[int, int], list[Value]]
"""The registers under each pixel and tap."""


@dataclass(frozen=True)
class Depthwise(Tiled):
    """One dot product covers `dot.group` taps that lie above each other. A value is loaded once for the whole tile.

    A tile's weights are its biases, then [group of tap rows][tap][column][dot.group].
    Extra argument: the source's stride from one row of taps to the next.
    """

    dot: Dot
    taps: tuple[int, int]
    tap_step: int
    packed_vectors: int
    """The registers that the weights were laid out for, which a last, narrower tile does not all use."""

    extra_arguments = 1
    columns_outermost = False

    def lanes(self, f: Function) -> int:
        return self.dot.lanes(f.target)

    def accumulate(self, f: Function, tile: TileSource) -> list[Value]:
        size = f.target.vector_bytes
        biases = [(tile.weights + at * size).load(self.dot.sums * self.lanes(f)) for at in range(self.vectors(f))]
        state = [tile.weights + self.packed_vectors * size, tile.source, *biases * self.pixels]
        rounds, rest = divmod(self.taps[0], self._rows_at_once)
        for _ in range(rounds) if rounds <= _MAX_UNROLLED_ROUNDS else f.range(rounds, carried=state):
            self._multiply(f, tile, self._rows_at_once, state)
        if rest:
            self._multiply(f, tile, rest, state)
        return state[2:]

    @property
    def _rows_at_once(self) -> int:
        return self.dot.group

    def _users(self, tile: TileSource) -> list[tuple[int, list[tuple[int, int]]]]:
        """Each offset in a row of the source, with the pixels and taps that meet there."""
        assert isinstance(tile.pixel_step, int)
        users = defaultdict(list)
        for pixel, tap in product(range(self.pixels), range(self.taps[1])):
            users[pixel * tile.pixel_step + tap * self.tap_step].append((pixel, tap))
        return sorted(users.items())

    def _multiply(self, f: Function, tile: TileSource, tap_rows: int, state: list[Value]) -> None:
        """Add some rows of taps to the sums in `state`, and advance its weights and source."""
        vectors, per_register = self.vectors(f), self.lanes(f) * self.dot.group
        register = Type.of(self.dot.weight, per_register)
        starts = [state[0] + tap * self.packed_vectors * register.size for tap in range(self.taps[1] + 1)]
        weights = [load_row(start, register, vectors) for start in starts[:-1]]
        rows = [state[1] + tile.extras[0] * row for row in range(tap_rows)]
        cell = Type.of(self.dot.input, self.lanes(f) << (vectors - 1).bit_length())
        for offset, users in self._users(tile):
            cells = [(row + offset).load(cell) for row in rows]
            cells += [cells[0].like(0)] * (self.dot.group - tap_rows)
            for vector, inputs in enumerate(split(interleave(cells), per_register)[:vectors]):
                for pixel, tap in users:
                    at = 2 + pixel * vectors + vector
                    state[at] = self.dot.add(state[at], inputs, weights[tap][vector])
        state[:2] = starts[-1], state[1] + tile.extras[0] * tap_rows


@dataclass(frozen=True)
class DotDepthwise(Depthwise):
    """For Dot.I8I8. The tile's inputs are interleaved first, and each weight is then loaded for all the pixels.

    So the weights take only one register, and the inputs give theirs up to the sums.
    """

    has_offsets: bool = False
    """Each row of taps ends with one more, which is added to all the others: see Weights.offsets."""

    def accumulate(self, f: Function, tile: TileSource) -> list[Value]:
        if self.taps[0] > self.dot.group:
            return super().accumulate(f, tile)
        size, vectors = f.target.vector_bytes, self.vectors(f)
        inputs = self._inputs(f, tile, tile.source, self.taps[0])
        weights = tile.weights + self.packed_vectors * size
        sums = []
        for vector in range(vectors):
            bias = (tile.weights + vector * size).load(I32 * self.lanes(f))
            sums.append(self._column(f, inputs, weights, vector, [bias] * self.pixels))
        return [column[pixel] for pixel in range(self.pixels) for column in sums]

    def _multiply(self, f: Function, tile: TileSource, tap_rows: int, state: list[Value]) -> None:
        inputs, vectors = self._inputs(f, tile, state[1], tap_rows), self.vectors(f)
        for vector in range(vectors):
            sums = slice(2 + vector, None, vectors)
            state[sums] = self._column(f, inputs, state[0], vector, state[sums])
        row_bytes = (self.taps[1] + self.has_offsets) * self.packed_vectors * f.target.vector_bytes
        state[:2] = state[0] + row_bytes, state[1] + tile.extras[0] * tap_rows

    def _inputs(self, f: Function, tile: TileSource, source: Value, tap_rows: int) -> _Inputs:
        rows = [source + tile.extras[0] * row for row in range(tap_rows)]
        cell, inputs = I8 * (self.lanes(f) << (self.vectors(f) - 1).bit_length()), {}
        for offset, users in self._users(tile):
            cells = [(row + offset).load(cell) for row in rows]
            cells += [cells[0].like(0)] * (self.dot.group - tap_rows)
            registers = split(interleave(cells), f.target.vector_bytes)[: self.vectors(f)]
            f.fence(registers)
            inputs.update(dict.fromkeys(users, registers))
        return inputs

    def _column(self, f: Function, inputs: _Inputs, weights: Value, vector: int, sums: list[Value]) -> list[Value]:
        """Add a row of taps to one register of each pixel."""
        size, taps = f.target.vector_bytes, range(self.taps[1])
        for packed, tap in [*zip(taps, taps), *product([len(taps)] * self.has_offsets, taps)]:
            factors = (weights + (packed * self.packed_vectors + vector) * size).load(I8 * size)
            sums = [self.dot.add(total, inputs[pixel, tap][vector], factors) for pixel, total in enumerate(sums)]
        f.fence(sums)
        return sums


@dataclass(frozen=True)
class ByteDepthwise(Depthwise):
    """For Dot.I8. Two products are added in 16 bits: of taps above each other or, in a last row, of neighbours."""

    @property
    def _rows_at_once(self) -> int:
        return 2

    def _multiply(self, f: Function, tile: TileSource, tap_rows: int, state: list[Value]) -> None:
        vectors, tap_bytes = self.vectors(f), self.packed_vectors * self.lanes(f)
        eight_bytes, halves = I8 * 8, ceil_div(vectors, 2)
        taps = range(tap_rows * self.taps[1])
        weights = [load_row(state[0] + tap * tap_bytes, eight_bytes, halves) for tap in taps]
        rows = [state[1] + tile.extras[0] * row for row in range(tap_rows)]
        unpaired: dict[tuple[int, int], Value] = {}

        def widen(pixel: int, half: int, products: Value) -> None:
            for vector, part in zip(range(2 * half, vectors), split(products, 4)):
                state[2 + pixel * vectors + vector] += part.to(I32)

        for offset, users in self._users(tile):
            cells = [load_row(row + offset, eight_bytes, halves) for row in rows]
            for (pixel, tap), half, row in product(users, range(halves), range(tap_rows)):
                products = byte_products(cells[row][half], weights[row * self.taps[1] + tap][half])
                if (pixel, half) in unpaired:
                    widen(pixel, half, unpaired.pop((pixel, half)) + products)
                elif tap_rows == 1 and tap == taps[-1]:
                    widen(pixel, half, products)
                else:
                    unpaired[pixel, half] = products
        state[:2] = state[0] + len(taps) * tap_bytes, state[1] + tile.extras[0] * tap_rows


def pooled_type(dtype: str) -> Type:
    return {"float32": F32, "float16": F16}.get(dtype, I32)


@dataclass(frozen=True)
class Pooling(Tiled):
    """Extra arguments: the rows of taps and the taps in a row, then the source's stride for each."""

    kind: str
    """A key of COMBINE."""
    dtype: str

    extra_arguments = 4
    columns_outermost = False

    def lanes(self, f: Function) -> int:
        return f.target.vector_bytes // pooled_type(self.dtype).size

    def accumulate(self, f: Function, tile: TileSource) -> list[Value]:
        tap_rows, taps, row_step, tap_step = tile.extras
        wide = pooled_type(self.dtype)
        cell = (wide if wide.kind == "f" else Type.of(self.dtype)) * self.lanes(f)
        nothing, combine = neutral(f, self.kind, wide * cell.lanes), COMBINE[self.kind]
        totals = [nothing] * (self.pixels * self.vectors(f))
        for row in f.range(tap_rows, carried=totals):
            for first in f.range(taps, _TAPS_IN_A_PART, totals):
                parts = [nothing] * len(totals)
                for tap in f.range((taps - first).at_most(_TAPS_IN_A_PART), carried=parts):
                    source = tile.source + row * row_step + (first + tap) * tap_step
                    for at, part in enumerate(parts):
                        pixel, vector = divmod(at, self.vectors(f))
                        values = (source + tile.pixel_step * pixel + vector * cell.size).load(cell)
                        parts[at] = combine(part, values.to(wide, signed=self.dtype != "uint8"))
                totals[:] = map(combine, totals, parts)
        return totals
