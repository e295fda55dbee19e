"""Attention for a block of queries, with an online softmax: the scores of a few keys at a time lie on the stack.

The queries are the lanes. So the softmax needs no sums across a register, and keys and values are only ever broadcast,
which lets them lie in any order.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from onert_py.backends.cpu.codegen.function import Function
from onert_py.backends.cpu.codegen.transcendental import exp
from onert_py.backends.cpu.codegen.values import F32, I32, Value
from onert_py.backends.cpu.codegen.vectors import lane_numbers
from onert_py.backends.cpu.kernels.scores import LOWEST, Scoring, keys_in_play
from onert_py.backends.cpu.runtime.plan import KernelSpec
from onert_py.backends.cpu.target import Target
from onert_py.support.integers import round_up

_TILES_OF_KEYS = 8
"""Between two rescalings of the sums."""


def tile_of(target: Target) -> tuple[int, int]:
    """The rows of a tile of sums, and the most registers across."""
    return (8, 3) if target.registers > 16 else (6, 2)


@dataclass(frozen=True)
class Matrix:
    start: Value
    key_stride: Value
    depth_stride: Value

    @classmethod
    def argument(cls, f: Function) -> Matrix:
        return cls(f.pointer_argument(), f.integer_argument(), f.integer_argument())


@dataclass(frozen=True)
class BlockAttention(KernelSpec):
    """Arguments: the counts of queries and of keys; the queries and the results, as [depth, lanes], which are both
    overwritten; the keys and the values, each with a stride for keys and for the depth; each mask with its stride for
    keys; those of keys_in_play(). The results have room for whole tiles.
    """

    vectors: int
    depth: int
    value_depth: int
    scoring: Scoring
    masks_vary: tuple[bool, ...]
    """For each mask, whether it has a value for each query. Those are then neighbours."""

    def emit(self, f: Function) -> None:
        count, all_keys = f.integer_argument(), f.integer_argument()
        queries, mixed = f.pointer_argument(), f.pointer_argument()
        keys, values = Matrix.argument(f), Matrix.argument(f)
        masks = [(f.pointer_argument(), f.integer_argument()) for _ in self.masks_vary]
        first, in_play = keys_in_play(f, self.scoring, count, all_keys)
        height, zero = tile_of(f.target)[0], f.literal(F32 * f.target.lanes, 0)

        lanes = lane_numbers(zero)
        self._update(
            f,
            queries,
            self.depth,
            lambda x, at: (lanes + at * zero.lanes < count.to(I32)).select(x * self.scoring.scale, 0),
        )
        self._update(f, mixed, round_up(self.value_depth, height), lambda x, at: zero)
        step = _TILES_OF_KEYS * height
        scores = f.stack(step * self._row_bytes(f))
        state = [zero.like(LOWEST)] * self.vectors + [zero] * self.vectors
        for done in f.range(in_play, step, state):
            start, size = first + done, (in_play - done).at_most(step)
            before, totals = state[: self.vectors], state[self.vectors :]
            peaks = self._score(f, queries, keys, masks, start, size, scores, before)
            decays = [exp(old - new) for old, new in zip(before, peaks)]
            totals = [total * decay for total, decay in zip(totals, decays)]
            for key in f.range(size, carried=totals):
                for at, place in enumerate(self._row(f, scores, key)):
                    share = exp(place.load(zero.type) - peaks[at])
                    place.store(share)
                    totals[at] += share
            self._mix(f, values, start, size, scores, decays, mixed)
            state[:] = *peaks, *totals
        totals = state[self.vectors :]
        inverses, quotient = [1 / total for total in totals], self.scoring.empty_rows.quotient
        self._update(f, mixed, self.value_depth, lambda x, at: quotient(x, totals[at], inverses[at]))

    def _score(
        self,
        f: Function,
        queries: Value,
        keys: Matrix,
        masks: list[tuple[Value, Value]],
        start: Value,
        size: Value,
        scores: Value,
        peaks: list[Value],
    ) -> list[Value]:
        """Returns the highest score so far. A tile that passes the last key repeats it, which changes no maximum."""
        height, peaks, last = tile_of(f.target)[0], list(peaks), start + size - 1
        for tile in f.range(size, height, peaks):
            rows = [keys.start + (start + tile + row).at_most(last) * keys.key_stride for row in range(height)]
            zeros = [[peak.like(0) for peak in peaks] for _ in rows]
            for row, sums in enumerate(self._product(f, rows, keys.depth_stride, self.depth, queries, zeros)):
                for place, total in zip(self._row(f, scores, tile + row), sums):
                    place.store(total)
                if not self.scoring.steps:
                    peaks[:] = map(Value.at_least, peaks, sums)
        for key in f.range(size, carried=peaks) if self.scoring.steps else ():
            for at, place in enumerate(self._row(f, scores, key)):
                score = self.scoring.apply(place.load(peaks[at].type), self._masks(f, masks, start + key, at))
                place.store(score)
                peaks[at] = peaks[at].at_least(score)
        return peaks

    def _masks(self, f: Function, masks: list[tuple[Value, Value]], key: Value, vector: int) -> Iterator[Value]:
        lanes = f.target.lanes
        for (start, stride), mask, varies in zip(masks, self.scoring.masks, self.masks_vary):
            row = start + key * stride
            if varies:
                yield (row + vector * lanes * mask.scalar.size).load(mask.scalar * lanes)
            else:
                yield row.load(mask.scalar).splat(lanes)

    def _mix(
        self, f: Function, values: Matrix, start: Value, size: Value, shares: Value, decays: list[Value], mixed: Value
    ) -> None:
        height, first = tile_of(f.target)[0], values.start + start * values.key_stride
        for tile in f.range(self.value_depth, height):
            columns = [first + (tile + at).at_most(self.value_depth - 1) * values.depth_stride for at in range(height)]
            places = [self._row(f, mixed, tile + at) for at in range(height)]
            old = [[place.load(decay.type) * decay for place, decay in zip(row, decays)] for row in places]
            for row, sums in zip(places, self._product(f, columns, values.key_stride, size, shares, old)):
                for place, total in zip(row, sums):
                    place.store(total)

    def _product(
        self, f: Function, rows: list[Value], step: Value, count: Value | int, panel: Value, sums: list[list[Value]]
    ) -> list[list[Value]]:
        """Adds to each row of sums the panel's rows, each times the next number along that row."""
        register = sums[0][0].type
        state = [f.literal(f.word, 0), panel, *(total for row in sums for total in row)]
        for _ in f.range(count, carried=state):
            offset, line = state[:2]
            lanes = [(line + at * register.size).load(register) for at in range(self.vectors)]
            for number, row in enumerate(rows):
                factor = (row + offset).load(F32).splat(register.lanes)
                for at, vector in enumerate(lanes, 2 + number * self.vectors):
                    state[at] = factor.fma(vector, state[at])
            state[:2] = offset + step, line + self._row_bytes(f)
        return [state[at : at + self.vectors] for at in range(2, len(state), self.vectors)]

    def _update(self, f: Function, panel: Value, rows: int, function: Callable[[Value, int], Value]) -> None:
        for row in f.range(rows):
            for at, place in enumerate(self._row(f, panel, row)):
                place.store(function(place.load(F32 * f.target.lanes), at))

    def _row(self, f: Function, panel: Value, row: Value) -> list[Value]:
        start = panel + row * self._row_bytes(f)
        return [start + at * f.target.vector_bytes for at in range(self.vectors)]

    def _row_bytes(self, f: Function) -> int:
        return self.vectors * f.target.vector_bytes
