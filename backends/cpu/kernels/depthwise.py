"""Kernels in which each output column depends on the same input column alone."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from onert_py.backends.cpu.codegen.dot import Dot
from onert_py.backends.cpu.codegen.function import Function
from onert_py.backends.cpu.codegen.values import F32, I32, Type, Value
from onert_py.backends.cpu.codegen.vectors import interleave, load_row, split
from onert_py.backends.cpu.kernels.fold import COMBINE, neutral
from onert_py.backends.cpu.kernels.tiled import Tiled, TileSource

_MAX_UNROLLED_ROUNDS = 3
_TAPS_IN_A_PART = 128
"""One running sum of thousands of floats would lose their low bits."""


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

    def accumulate(self, f: Function, tile: TileSource) -> list[Value]:
        size, group = f.target.vector_bytes, self.dot.group
        biases = [(tile.weights + at * size).load(self.dot.sums * f.target.lanes) for at in range(self.vectors(f))]
        state = [tile.weights + self.packed_vectors * size, tile.source, *biases * self.pixels]
        rounds, rest = divmod(self.taps[0], group)
        for _ in range(rounds) if rounds <= _MAX_UNROLLED_ROUNDS else f.range(rounds, carried=state):
            self._multiply(f, tile, group, state)
        if rest:
            self._multiply(f, tile, rest, state)
        return state[2:]

    def _multiply(self, f: Function, tile: TileSource, tap_rows: int, state: list[Value]) -> None:
        """Add some rows of taps to the sums in `state`, and advance its weights and source."""
        assert isinstance(tile.pixel_step, int)
        vectors, per_register = self.vectors(f), f.target.lanes * self.dot.group
        register = Type.of(self.dot.weight, per_register)
        starts = [state[0] + tap * self.packed_vectors * register.size for tap in range(self.taps[1] + 1)]
        weights = [each for start in starts[:-1] for each in load_row(start, register, vectors)]
        rows = [state[1] + tile.extras[0] * row for row in range(tap_rows)]
        cell = Type.of(self.dot.input, f.target.lanes << (vectors - 1).bit_length())
        users = defaultdict(list)
        for pixel in range(self.pixels):
            for tap in range(self.taps[1]):
                users[pixel * tile.pixel_step + tap * self.tap_step].append((pixel, tap))
        for offset in sorted(users):
            cells = [(row + offset).load(cell) for row in rows]
            cells += [cells[0].like(0)] * (self.dot.group - tap_rows)
            for vector, inputs in enumerate(split(interleave(cells), per_register)[:vectors]):
                for pixel, tap in users[offset]:
                    at = 2 + pixel * vectors + vector
                    state[at] = self.dot.add(state[at], inputs, weights[tap * vectors + vector])
        state[:2] = starts[-1], state[1] + tile.extras[0] * tap_rows


@dataclass(frozen=True)
class Pooling(Tiled):
    """Extra arguments: the rows of taps and the taps in a row, then the source's stride for each."""

    kind: str
    """A key of COMBINE."""
    dtype: str

    extra_arguments = 4
    columns_outermost = False

    def accumulate(self, f: Function, tile: TileSource) -> list[Value]:
        tap_rows, taps, row_step, tap_step = tile.extras
        cell, wide = Type.of(self.dtype, f.target.lanes), F32 if self.dtype == "float32" else I32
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
