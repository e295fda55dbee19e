"""Attention for the few queries of a new token, which share their keys. The time goes into reading those once."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from onert_py.backends.cpu.codegen.function import Function
from onert_py.backends.cpu.codegen.transcendental import exp
from onert_py.backends.cpu.codegen.values import F32, I32, Value
from onert_py.backends.cpu.codegen.vectors import fold_lanes, lane_numbers, lane_sums
from onert_py.backends.cpu.kernels.scores import LOWEST, EmptyRows, Scoring, keys_in_play
from onert_py.backends.cpu.runtime.plan import KernelSpec
from onert_py.support.integers import ceil_div

MOST_QUERIES = 4
SPARE_FLOATS = 64
"""After each row of the queries, the scores and the results, since whole registers are written."""
HEADER_BYTES = 64
"""Before a query's results, of which each is still a sum: its highest score, and the sum of its shares."""
PART_BITS = 8
"""A part's ends are fractions with so many bits, since 32-bit Arm may lack a division."""
_ROWS_AHEAD, _ROWS_AHEAD_IN_ONE_STREAM = 6, 24
_LONGEST_UNROLLED = 256


class _Rows(NamedTuple):
    """Of a matrix, each contiguous."""

    start: Value
    stride: Value

    def at(self, row: Value | int) -> Value:
        return self.start + self.stride * row


@dataclass(frozen=True)
class DecodingAttention(KernelSpec):
    """For one of several equal parts of the keys. It writes what Blend reads.

    Arguments: the count of keys, and the part's start and stop; the queries, the scores and the results, each with
    its stride; the keys and the values, each with the stride of the axis that is not contiguous; each mask, whose keys
    are contiguous, with its stride for queries; those of keys_in_play().
    """

    queries: int
    depth: int
    value_depth: int
    scoring: Scoring
    keys_by_depth: bool
    """The keys lie as [depth, keys], and not as [keys, depth]."""
    values_by_depth: bool

    def emit(self, f: Function) -> None:
        all_keys, *ends = (f.integer_argument() for _ in range(3))
        queries, scores, mixed, keys, values, *masks = (
            _Rows(f.pointer_argument(), f.integer_argument()) for _ in range(5 + len(self.scoring.masks))
        )
        first, in_play = keys_in_play(f, self.scoring, self.queries, all_keys)
        start, stop = (in_play * end >> PART_BITS for end in ends)
        first, count = first + start, (stop - start).at_least(1)  # an empty part reads a key, and gives it no share
        if self.keys_by_depth:
            self._weighted_rows(f, keys._replace(start=keys.start + first * 4), self.depth, count, queries, scores)
        else:
            self._dots(f, keys._replace(start=keys.at(first)), count, self.depth, queries, scores)
        for query in f.range(self.queries):
            own = [rows.at(query) + first * mask.scalar.size for rows, mask in zip(masks, self.scoring.masks)]
            for at, number in enumerate(self._shares(f, scores.at(query), own, stop - start)):
                (mixed.at(query) + 4 * at).store(number)
        mixed = mixed._replace(start=mixed.start + HEADER_BYTES)
        if self.values_by_depth:
            self._dots(f, values._replace(start=values.start + first * 4), self.value_depth, count, scores, mixed)
        else:
            self._weighted_rows(f, values._replace(start=values.at(first)), count, self.value_depth, scores, mixed)

    def _shares(self, f: Function, scores: Value, masks: list[Value], count: Value) -> list[Value]:
        """Turns products into the softmax's numerators. Returns the highest score, which has 1, and their sum."""
        floats = F32 * f.target.lanes
        state = [f.literal(floats, LOWEST)]
        for key in f.range(count, floats.lanes, state):
            place, types = scores + key * 4, (mask.scalar for mask in self.scoring.masks)
            loaded = [(start + key * scalar.size).load(scalar * floats.lanes) for start, scalar in zip(masks, types)]
            products = place.load(floats)
            is_key = _is_among(products, count - key)
            score = is_key.select(
                self.scoring.apply(is_key.select(products, 0) * self.scoring.scale, loaded), -math.inf
            )
            place.store(score)
            state[0] = state[0].at_least(score)
        peak = fold_lanes(Value.at_least, state[0]).lane(0)
        state = [f.literal(floats, 0)]
        for key in f.range(count, floats.lanes, state):
            share = exp((scores + key * 4).load(floats) - peak)
            (scores + key * 4).store(share)
            state[0] += share
        return [peak, fold_lanes(Value.__add__, state[0])]

    def _dots(
        self, f: Function, matrix: _Rows, rows: Value | int, length: Value | int, vectors: _Rows, output: _Rows
    ) -> None:
        """Each query's vector times each row of the matrix."""
        lanes, size, streams = f.target.lanes, f.target.vector_bytes, self._streams(f)
        partials = f.stack(streams * self.queries * lanes * size)
        zero = f.literal(F32 * lanes, 0)
        count = _counted(f, rows)
        section = (count + (streams * lanes - 1)).binary("udiv", streams * lanes) * lanes
        own = [vectors.at(query) for query in range(self.queries)]
        for group in f.range(section, lanes):
            for row in f.range(lanes):
                starts = [matrix.at((group + row + section * at).at_most(count - 1)) for at in range(streams)]
                sums = [zero] * (streams * self.queries)
                for start in starts:
                    _fetch_ahead(f, start, matrix, length)
                for offset, is_inside in _registers(f, length, sums):
                    loaded = [(x + offset).load(zero.type) for x in (*starts, *own)]
                    loaded = [is_inside.select(x, 0) for x in loaded] if is_inside else loaded
                    pairs = product(loaded[:streams], loaded[streams:])
                    sums[:] = (a.fma(b, total) for (a, b), total in zip(pairs, sums))
                for at, total in enumerate(sums):
                    (partials + (row + at * lanes) * size).store(total)
            for stream in f.range(streams):
                for query in f.range(self.queries):
                    start = partials + (stream * self.queries + query) * (lanes * size)
                    totals = lane_sums([(start + at * size).load(zero.type) for at in range(lanes)])
                    (output.at(query) + (group + section * stream) * 4).store(totals)

    def _streams(self, f: Function) -> int:
        """Parts of the rows that are read side by side."""
        if f.target.reads_in_one_stream:
            return 1
        return 4 if 6 * self.queries < f.target.registers else 2

    def _weighted_rows(
        self, f: Function, matrix: _Rows, rows: Value | int, length: Value | int, weights: _Rows, output: _Rows
    ) -> None:
        """For each query, the sum of the matrix's rows, each times its weight."""
        lanes, size = f.target.lanes, f.target.vector_bytes
        across = min((f.target.registers - 2) // (self.queries + 1), 8)
        if isinstance(length, int):
            needed = ceil_div(length, lanes)
            across = max(count for count in range(1, across + 1) if needed % count == 0)
        else:
            across = min(across, SPARE_FLOATS // lanes)
        own = [weights.at(query) for query in range(self.queries)]
        count = _counted(f, rows)
        streams = self._streams(f)
        section = (count + (streams - 1)).binary("udiv", streams)
        for column in f.range(length, across * lanes):
            sums = [f.literal(F32 * lanes, 0)] * (self.queries * across)
            for step in f.range(section, carried=sums):
                for wanted in (step + section * at for at in range(streams)):
                    row = wanted.at_most(count - 1)
                    start = matrix.at(row) + column * 4
                    _fetch_ahead(f, start, matrix, across * lanes)
                    loaded = [(start + at * size).load(sums[0].type) for at in range(across)]
                    factors = [(wanted < count).select((each + row * 4).load(F32), 0) for each in own]
                    sums[:] = (x.fma(factor, total) for (factor, x), total in zip(product(factors, loaded), sums))
            for at, total in enumerate(sums):
                (output.at(at // across) + column * 4 + at % across * size).store(total)


@dataclass(frozen=True)
class Blend(KernelSpec):
    """Finishes DecodingAttention's results, in those of the first part.

    Arguments: the counts of queries, of parts and of values; the results, with a stride for queries and for parts.
    """

    empty_rows: EmptyRows

    def emit(self, f: Function) -> None:
        queries, parts, depth = (f.integer_argument() for _ in range(3))
        results = _Rows(f.pointer_argument(), f.integer_argument())
        part_stride = f.integer_argument()
        floats = F32 * f.target.lanes
        for query in f.range(queries):
            own = _Rows(results.at(query), part_stride)
            peak, total = [f.literal(F32, LOWEST)], [f.literal(floats, 0)]
            for part in f.range(parts, carried=peak):
                peak[0] = peak[0].at_least(own.at(part).load(F32))
            for part in f.range(parts, carried=total):
                weight = exp((own.at(part).load(F32) - peak[0]).splat(floats.lanes))
                own.at(part).store(weight.lane(0))
                total[0] = weight.fma((own.at(part) + 4).load(F32), total[0])
            inverse = 1 / total[0]
            for column in f.range(depth, floats.lanes):
                offset, mixed = column * 4 + HEADER_BYTES, [f.literal(floats, 0)]
                for part in f.range(parts, carried=mixed):
                    mixed[0] = (own.at(part) + offset).load(floats).fma(own.at(part).load(F32), mixed[0])
                (own.start + offset).store(self.empty_rows.quotient(mixed[0], total[0], inverse))


def _counted(f: Function, count: Value | int) -> Value:
    return f.literal(f.word, count) if isinstance(count, int) else count


def _is_among(vector: Value, count: Value | int) -> Value:
    return lane_numbers(vector) < (count if isinstance(count, int) else count.to(I32))


def _fetch_ahead(f: Function, row: Value, matrix: _Rows, length: Value | int) -> None:
    """Short rows end before a core's own prefetcher has noticed them."""
    if isinstance(length, int):
        rows, level = (_ROWS_AHEAD_IN_ONE_STREAM, 1) if f.target.reads_in_one_stream else (_ROWS_AHEAD, 2)
        ahead = row + matrix.stride * rows
        for line in range(0, 4 * min(length, _LONGEST_UNROLLED), 64):
            f.prefetch(ahead + line, level)


def _registers(f: Function, length: Value | int, carried: list[Value]) -> Iterator[tuple[Value | int, Value | None]]:
    """The offset of each register of a row, with the lanes that are inside the row unless all are."""
    lanes, like = f.target.lanes, carried[0]
    if isinstance(length, int) and length <= _LONGEST_UNROLLED:
        for at in range(0, length, lanes):
            yield 4 * at, _is_among(like, length - at) if length - at < lanes else None
        return
    count = _counted(f, length)
    for start in f.range(count, lanes, carried):
        yield start * 4, _is_among(like, count - start)
