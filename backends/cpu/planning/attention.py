"""The calls of attention. Heads, groups and batches are just axes of one walk, along which keys change or stay."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from onert_py.backends.cpu.kernels.attention import BlockAttention, tile_of
from onert_py.backends.cpu.kernels.decoding_attention import (
    HEADER_BYTES,
    MOST_QUERIES,
    PART_BITS,
    SPARE_FLOATS,
    Blend,
    DecodingAttention,
)
from onert_py.backends.cpu.kernels.scores import RANGE_BYTES, KeyRanges, Mask, Scoring
from onert_py.backends.cpu.machine import BYTES_PER_CYCLE, Machine
from onert_py.backends.cpu.planning.copies import copy_calls, copy_tasks
from onert_py.backends.cpu.planning.spans import Span, chosen, shared_out
from onert_py.backends.cpu.planning.views import View, merged, unravelled
from onert_py.backends.cpu.runtime.plan import Call, Plan, Ref, Task, Temporary, nested, repeated, when
from onert_py.backends.cpu.target import Target
from onert_py.ir import Shape
from onert_py.ir.dims import bounds, clamped, is_fixed, minimum, reaches, same
from onert_py.ir.regions import dense_strides
from onert_py.ir.size_class import typical
from onert_py.support.integers import ceil_div, round_up

_LEAST_PART = 32
"""Of a cache, in keys."""


class Walk(NamedTuple):
    """Every view has a stride for each axis of `rows`, and then its own."""

    rows: Shape
    """Each index is one query. The last axis is a sequence and the one before a group; along both the keys stay."""
    length: int
    queries: View
    keys: View
    """Its own axes are the keys and the depth, as are those of the values."""
    values: View
    output: View
    masks: list[View]
    ranges: Sequence[View] = ()
    """Of the keys in play, if there are any."""


@dataclass(frozen=True)
class AttentionPlanner:
    scoring: Scoring
    machine: Machine

    def add_to(self, plan: Plan, walk: Walk, depths: Shape) -> None:
        """`depths` are those of the keys and of the values."""
        if self.scoring.has_ranges:
            walk = walk._replace(ranges=[self._ranges(walk.rows, walk.length, walk.masks[0], plan)])
        has_block = reaches(walk.rows[-1], _least_block(self.machine.target))
        plan.calls += when(has_block, lambda: self._in_blocks(walk, depths, plan))
        plan.calls += when(1 - has_block, lambda: self._by_token(walk, depths, plan))

    def _ranges(self, rows: Shape, length: int, mask: View, plan: Plan) -> View:
        own = _distinct(rows, mask)
        ranges = View.dense(plan.reserve(RANGE_BYTES * math.prod(own), Temporary.SHARED), own, RANGE_BYTES)
        extents, (source, output) = merged(own, [View(mask.ref, mask.strides[:-1]), ranges])
        *outer, count = extents or (1,)
        kernel, stride = KeyRanges(self.scoring.masks[0]), (source.strides or (0,))[-1]

        def task(part: Span) -> Task:
            def call(index: Shape) -> Task:
                read, written = (view.at(*index, part.start).ref for view in (source, output))
                return [Call(kernel, [part.size, length, read, stride, written])]

            return nested(tuple(outer), call)

        plan.calls += shared_out(count, self.machine.task_count(math.prod(own) * length, 0.25), task)
        return _stretched(ranges, own)

    def _in_blocks(self, walk: Walk, depths: Shape, plan: Plan) -> Task:
        target, sequence = self.machine.target, walk.rows[-1]
        height, most = tile_of(target)
        width = most * target.lanes
        calls: Task = []
        masks = [self._by_key(walk, mask, kind, plan, calls) for mask, kind in zip(walk.masks, self.scoring.masks)]
        varying = tuple(not same(mask.strides[-2], 0) for mask in walk.masks)
        kernels = [
            BlockAttention(vectors, depths[0], depths[1], self.scoring, varying) for vectors in range(1, most + 1)
        ]
        kernels = kernels[: ceil_div(bounds(sequence)[1], target.lanes)]
        panels = [plan.reserve(4 * width * rows) for rows in (depths[0], round_up(depths[1], height))]

        def block(index: Shape) -> Task:
            start = (*index[:-1], index[-1] * width)
            count = clamped(sequence - start[-1], 1, width)
            vectors = ceil_div(count, target.lanes)
            queries, mixed = (View(panel, (4, vectors * target.vector_bytes)) for panel in panels)
            arguments: list[Ref | int] = [count, walk.length, *panels]
            for matrix in (walk.keys, walk.values):
                arguments += matrix.at(*start).ref, *matrix.strides[-2:]
            for mask in masks:
                arguments += mask.at(*start).ref, mask.strides[-1]
            for ranges in walk.ranges:
                arguments += ranges.at(*start).ref, ranges.strides[-1]
            return [
                *copy_calls((count, depths[0]), walk.queries.at(*start).inner(2), queries, 4, target),
                Call(chosen(kernels, vectors - 1), arguments),
                *copy_calls((count, depths[1]), mixed, walk.output.at(*start).inner(2), 4, target),
            ]

        cycles = math.prod(walk.rows[:-1]) * ceil_div(sequence, target.lanes) * walk.length * (sum(depths) // 2 + 8)
        return calls + self._shared_out((*walk.rows[:-1], ceil_div(sequence, width)), cycles, block)

    def _by_key(self, walk: Walk, mask: View, kind: Mask, plan: Plan, calls: Task) -> View:
        """With the sequence's values side by side. Heads mostly share a mask, so it is turned once for all."""
        if same(mask.strides[-2], 0):
            return mask
        own, size = _distinct(walk.rows, mask), kind.scalar.size
        *outer, across, down = dense_strides((*own[:-1], walk.length, own[-1]), size)
        turned = View(plan.reserve(math.prod(own) * walk.length * size, Temporary.SHARED), (*outer, down, across))
        calls += copy_tasks((*own, walk.length), mask, turned, size, self.machine)
        return _stretched(turned, own)

    def _by_token(self, walk: Walk, depths: Shape, plan: Plan) -> Task:
        """If the heads do not share out evenly, a long cache is cut into parts too."""
        token, machine = _Token(walk, depths, self.scoring, self.machine.target, plan), self.machine
        count = math.prod(token.units)
        cycles = walk.length * ceil_div(8 * sum(depths), BYTES_PER_CYCLE)
        parts = (
            machine.threads // math.gcd(typical(count), machine.threads) if typical(count) < 4 * machine.threads else 1
        )
        is_cut = reaches(walk.length, _LEAST_PART * parts) if parts > 1 else 0

        def whole() -> Task:
            results = plan.reserve(token.result_bytes)
            return self._shared_out(
                token.units, count * cycles, lambda at: token.part(at, 0, 1, results) + token.blend(at, 1, results)
            )

        def in_parts() -> Task:
            shape = (*token.units, parts)
            results = View.dense(
                plan.reserve(count * parts * token.result_bytes, Temporary.SHARED), shape, token.result_bytes
            )
            calls = self._shared_out(
                shape, count * cycles, lambda at: token.part(at[:-1], at[-1], parts, results.at(*at).ref)
            )
            return calls + self._shared_out(token.units, 0, lambda at: token.blend(at, parts, results.at(*at).ref))

        return when(is_cut, in_parts) + when(1 - is_cut, whole)

    def _shared_out(self, units: Shape, cycles: int, body: Callable[[Shape], Task]) -> Task:
        def task(part: Span) -> Task:
            return repeated(part.size, lambda at: body(unravelled(part.start + at, units)), unrolled=1)

        return shared_out(math.prod(units), self.machine.task_count(cycles), task)


class _Token:
    """The calls for one position of a sequence, and some heads that share their keys. `units` has an index for each."""

    def __init__(self, walk: Walk, depths: Shape, scoring: Scoring, target: Target, plan: Plan) -> None:
        *heads, group, sequence = walk.rows
        self._walk, self._depths, self._target = walk, depths, target
        if all(same(mask.strides[len(heads)], 0) for mask in walk.masks):  # then a head may be computed twice
            self._together = ceil_div(group, ceil_div(group, MOST_QUERIES))
        else:
            self._together = max(count for count in range(1, MOST_QUERIES + 1) if group % count == 0)
        self.units = (*heads, ceil_div(group, self._together), sequence)
        by_depth = _is_by_depth(walk.keys, depths[0]), _is_by_depth(walk.values, depths[1])
        self._kernel = DecodingAttention(self._together, depths[0], depths[1], scoring, *by_depth)
        strides = [4 * round_up(count + SPARE_FLOATS, 16) for count in (depths[0], walk.length, depths[1])]
        self._queries, self._scores = (View(plan.reserve(self._together * step), (step, 4)) for step in strides[:2])
        self._result_stride = HEADER_BYTES + strides[2]
        self.result_bytes = self._together * self._result_stride

    def part(self, index: Shape, part: int, parts: int, results: Ref) -> Task:
        walk, kernel, start = self._walk, self._kernel, self._start(index)
        arguments: list[Ref | int] = [walk.length, *(at * 2**PART_BITS // parts for at in (part, part + 1))]
        for rows in (self._queries, self._scores, View(results, (self._result_stride,))):
            arguments += rows.ref, rows.strides[0]
        for matrix, is_by_depth in ((walk.keys, kernel.keys_by_depth), (walk.values, kernel.values_by_depth)):
            arguments += matrix.at(*start).ref, matrix.strides[-1 if is_by_depth else -2]
        for side in (*walk.masks, *walk.ranges):
            arguments += side.at(*start).ref, side.strides[len(index) - 2]
        read = self._group_of(walk.queries, index)
        return [
            *copy_calls((self._together, self._depths[0]), read, self._queries, 4, self._target),
            Call(kernel, arguments),
        ]

    def blend(self, index: Shape, parts: int, results: Ref) -> Task:
        shape, written = (self._together, self._depths[1]), self._group_of(self._walk.output, index)
        arguments: list[Ref | int] = [shape[0], parts, shape[1], results, self._result_stride, self.result_bytes]
        blended = View(results.at(HEADER_BYTES), (self._result_stride, 4))
        return [
            Call(Blend(self._kernel.scoring.empty_rows), arguments),
            *copy_calls(shape, blended, written, 4, self._target),
        ]

    def _start(self, index: Shape) -> Shape:
        """The last heads of a group move back to fit."""
        return (*index[:-2], minimum(index[-2] * self._together, self._walk.rows[-2] - self._together), index[-1])

    def _group_of(self, view: View, index: Shape) -> View:
        return View(view.at(*self._start(index)).ref, (view.strides[-3], view.strides[-1]))


def _is_by_depth(matrix: View, depth: int) -> bool:
    return not same(matrix.strides[-1], 4) and (depth > 1 or same(matrix.strides[-2], 4))


def _least_block(target: Target) -> int:
    """Fewer queries would leave too many lanes idle."""
    return max(target.lanes // 2, MOST_QUERIES)


def ordered(extents: Shape, strides: list[Shape], target: Target) -> tuple[Shape, list[Shape]]:
    """The axes as Walk wants them. One of extent 1 stands in for a sequence or a group that there is not."""
    extents, strides = (*extents, 1, 1), [(*each, 0, 0) for each in strides]
    sharing = [at for at in range(len(extents)) if same(strides[1][at], 0) and same(strides[2][at], 0)]
    is_short = [is_fixed(extent) and extent < _least_block(target) for extent in extents]
    longer = [at for at in sharing if not is_short[at]]
    sequence = max(longer, key=lambda at: (not is_fixed(extents[at]), typical(extents[at])), default=len(extents) - 1)
    group = max((at for at in sharing if at != sequence and is_fixed(extents[at])), key=lambda at: extents[at])
    others = sorted((at for at in range(len(extents) - 2) if at not in (group, sequence)), key=sharing.__contains__)
    order = (*others, group, sequence)
    return tuple(extents[at] for at in order), [tuple(each[at] for at in order) for each in strides]


def _distinct(rows: Shape, mask: View) -> Shape:
    """The rows, with an extent of 1 where the mask repeats."""
    return tuple(1 if same(stride, 0) else extent for extent, stride in zip(rows, mask.strides))


def _stretched(view: View, own: Shape) -> View:
    """For all rows, from one for the distinct ones."""
    strides = (0 if same(extent, 1) else stride for extent, stride in zip(own, view.strides))
    return View(view.ref, (*strides, *view.strides[len(own) :]))
