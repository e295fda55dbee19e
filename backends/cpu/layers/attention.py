"""Fused attention. Heads, groups and batches are just axes of one walk, along which keys change or stay."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from onert_py.backends.cpu.kernels.attention import BlockAttention, tile_of
from onert_py.backends.cpu.kernels.decoding_attention import MOST_QUERIES, SPARE_FLOATS, DecodingAttention
from onert_py.backends.cpu.kernels.scores import RANGE_BYTES, KeyRanges, Mask, Scoring
from onert_py.backends.cpu.layers.attention_form import attention_ending_in, scaling
from onert_py.backends.cpu.layers.strided import StridedLayer
from onert_py.backends.cpu.machine import BYTES_PER_CYCLE
from onert_py.backends.cpu.planning.copies import copy_calls, copy_tasks
from onert_py.backends.cpu.planning.layouts import Layout, Run, common_walk
from onert_py.backends.cpu.planning.spans import Span, chosen, shared_out
from onert_py.backends.cpu.planning.views import View, merged, unravelled
from onert_py.backends.cpu.refusal import NotNative, require
from onert_py.backends.cpu.runtime.plan import Call, Plan, Ref, Task, Temporary, nested, repeated, when
from onert_py.ir import Graph, Links, Node, Operand, Shape, Tensor
from onert_py.ir.dims import bounds, clamped, is_fixed, reaches, same
from onert_py.ir.regions import dense_strides
from onert_py.ir.shapes import Tensors
from onert_py.ir.size_class import size_class_in_charge, typical
from onert_py.ops.matmul import BatchMatMul
from onert_py.support.integers import ceil_div, round_up


class _Walk(NamedTuple):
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
    ranges: list[View]
    """Of the keys in play, if there are any."""


class AttentionLayer(StridedLayer):
    def pack(self, expected: Tensors | None) -> None:
        links = Links(Graph(nodes=self.members))
        forms = (attention_ending_in(member, links) for member in reversed(self.members))
        self._form = next(filter(None, forms))
        factors = (self._factor(x, links) for x in self._form.way[0].present_inputs)
        self._scoring: Scoring = self._form.scoring(math.prod(factors))

    def source_of(self, node: Node) -> Operand | None:
        return scaled[0] if (scaled := scaling(node)) else super().source_of(node)

    def _factor(self, operand: Operand, links: Links) -> float:
        node = links.producer.get(operand)
        if not node or not (source := self.source_of(node)):
            return 1
        return (scaling(node) or (source, 1))[1] * self._factor(source, links)

    def plan(self, tensors: Tensors) -> Plan:
        plan = Plan()
        afterwards: Task = []
        walk, depths = self._walk(tensors, plan, afterwards)
        has_block = reaches(walk.rows[-1], max(self.machine.target.lanes // 2, MOST_QUERIES))
        plan.calls += when(has_block, lambda: self._in_blocks(walk, depths, plan))
        plan.calls += when(1 - has_block, lambda: self._by_token(walk, depths, plan))
        plan.calls += afterwards
        return plan

    def _walk(self, tensors: Tensors, plan: Plan, afterwards: Task) -> tuple[_Walk, Shape]:
        """With the depths of the keys and of the values."""
        form, first, second = self._form, self._form.way[0], self._form.way[-1]
        assert isinstance(first.op, BatchMatMul) and isinstance(second.op, BatchMatMul)
        *heads, count, length = tensors[first.output].shape
        on_left, size = form.mixes_on_the_left, tensors[first.output].size
        for node in form.way[1:-1]:
            passing = tensors[node.output]
            require(passing.shape[-1:] == (length,) and passing.size == size, "the scores change their shape")
        output = self.written(second.output, tensors, plan, afterwards)
        if any(len(axis) > 1 for axis in output.axes[-1 - on_left :][:1]):
            output = self.staged(output, tensors[second.output], plan, afterwards)
        output = _swapped(output, on_left)
        *groups, mixed, value_depth = output.shape
        require(math.prod(groups) * mixed * length == size, "the softmax is broadcast")

        queries = self._matrices(first.input(0), first.op.transpose_a, heads, tensors, plan, by_rows=True)
        keys = self._matrices(first.input(1), not first.op.transpose_b, heads, tensors, plan)
        is_by_depth = not second.op.transpose_a if on_left else second.op.transpose_b
        values = self._matrices(second.input(0 if on_left else 1), is_by_depth, groups, tensors, plan)
        masks = [self._mask(mask, tensors[scores].shape, tensors, plan) for mask, scores in form.masks]

        layouts = [queries, keys, values, output, *masks]
        own_axes = [1, 2, 2, 1, *[1] * len(masks)]
        nests = [[run for axis in x.axes[:-own] for run in axis] for x, own in zip(layouts, own_axes)]
        nests[1].append(Run(count, 0))
        nests[2].append(Run(mixed, 0))
        if (common := common_walk(nests)) is None:
            raise NotNative("the heads of the queries and of the keys do not nest")
        rows, strides = _ordered(*common)
        views = [View(x.ref, (*each, *_strides(x, own))) for x, each, own in zip(layouts, strides, own_axes)]
        ranges = [self._ranges(rows, length, views[4], plan)] if self._scoring.has_ranges else []
        depths = tuple(n if is_fixed(n) else size_class_in_charge().pinned(n) for n in (queries.shape[-1], value_depth))
        return _Walk(rows, length, views[0], views[1], views[2], views[3], views[4:], ranges), depths

    def _matrices(
        self, operand: Operand, swaps: bool, stack: list[int], tensors: Tensors, plan: Plan, by_rows: bool = False
    ) -> Layout:
        """As [*stack, rows, depth]. Unless it is read `by_rows`, both have one stride, and one is contiguous."""
        layout = _swapped(self.read(operand, tensors, plan), swaps)
        rows, depth = layout.axes[-2:]
        is_contiguous = any(same(run.stride, 4) for run in (*rows, *depth)) or not (rows and depth)
        if len(depth) > 1 or not (by_rows or (len(rows) < 2 and is_contiguous)):
            layout = self.dense(layout, Tensor(operand.element, layout.shape), plan)
        return layout.broadcast_to((*stack, *layout.shape[-2:]))

    def _mask(self, mask: Operand, scores: Shape, tensors: Tensors, plan: Plan) -> Layout:
        """With contiguous keys."""
        layout = self.read(mask, tensors, plan)
        layout = layout.broadcast_to((*layout.shape[:-1], scores[-1]))
        if len(keys := layout.axes[-1]) > 1 or not all(same(run.stride, mask.element.dtype.itemsize) for run in keys):
            layout = self.dense(layout, Tensor(mask.element, layout.shape), plan)
        return layout.broadcast_to(scores)

    def _ranges(self, rows: Shape, length: int, mask: View, plan: Plan) -> View:
        own = _distinct(rows, mask)
        ranges = View.dense(plan.reserve(RANGE_BYTES * math.prod(own), Temporary.SHARED), own, RANGE_BYTES)
        extents, (source, output) = merged(own, [View(mask.ref, mask.strides[:-1]), ranges])
        *outer, count = extents or (1,)
        kernel, stride = KeyRanges(self._scoring.masks[0]), (source.strides or (0,))[-1]

        def task(part: Span) -> Task:
            def call(index: Shape) -> Task:
                read, written = (view.at(*index, part.start).ref for view in (source, output))
                return [Call(kernel, [part.size, length, read, stride, written])]

            return nested(tuple(outer), call)

        plan.calls += shared_out(count, self.machine.task_count(math.prod(own) * length, 0.25), task)
        return _stretched(ranges, own)

    def _in_blocks(self, walk: _Walk, depths: Shape, plan: Plan) -> Task:
        target, sequence = self.machine.target, walk.rows[-1]
        height, most = tile_of(target)
        width = most * target.lanes
        calls: Task = []
        masks = [self._by_key(walk, mask, kind, plan, calls) for mask, kind in zip(walk.masks, self._scoring.masks)]
        varying = tuple(not same(mask.strides[-2], 0) for mask in walk.masks)
        kernels = [
            BlockAttention(vectors, depths[0], depths[1], self._scoring, varying) for vectors in range(1, most + 1)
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

    def _by_key(self, walk: _Walk, mask: View, kind: Mask, plan: Plan, calls: Task) -> View:
        """With the sequence's values side by side. Heads mostly share a mask, so it is turned once for all."""
        if same(mask.strides[-2], 0):
            return mask
        own, size = _distinct(walk.rows, mask), kind.scalar.size
        *outer, across, down = dense_strides((*own[:-1], walk.length, own[-1]), size)
        turned = View(plan.reserve(math.prod(own) * walk.length * size, Temporary.SHARED), (*outer, down, across))
        calls += copy_tasks((*own, walk.length), mask, turned, size, self.machine)
        return _stretched(turned, own)

    def _by_token(self, walk: _Walk, depths: Shape, plan: Plan) -> Task:
        *heads, group, sequence = walk.rows
        together = max(count for count in range(1, MOST_QUERIES + 1) if group % count == 0)
        target, by_depth = (
            self.machine.target,
            [_is_by_depth(x, depth) for x, depth in zip((walk.keys, walk.values), depths)],
        )
        kernel = DecodingAttention(together, depths[0], depths[1], self._scoring, *by_depth)
        strides = [4 * round_up(count + SPARE_FLOATS, 16) for count in (depths[0], walk.length, depths[1])]
        queries, scores, mixed = (View(plan.reserve(together * stride), (stride, 4)) for stride in strides)

        def token(index: Shape) -> Task:
            start = (*index[:-2], index[-2] * together, index[-1])
            read, written = (
                View(x.at(*start).ref, (x.strides[-3], x.strides[-1])) for x in (walk.queries, walk.output)
            )
            arguments: list[Ref | int] = [walk.length]
            for rows in (queries, scores, mixed):
                arguments += rows.ref, rows.strides[0]
            for matrix, is_by_depth in zip((walk.keys, walk.values), by_depth):
                arguments += matrix.at(*start).ref, matrix.strides[-1 if is_by_depth else -2]
            for side in (*walk.masks, *walk.ranges):
                arguments += side.at(*start).ref, side.strides[len(heads)]
            return [
                *copy_calls((together, depths[0]), read, queries, 4, target),
                Call(kernel, arguments),
                *copy_calls((together, depths[1]), mixed, written, 4, target),
            ]

        units = (*heads, group // together, sequence)
        return self._shared_out(
            units, math.prod(units) * walk.length * ceil_div(8 * sum(depths), BYTES_PER_CYCLE), token
        )

    def _shared_out(self, units: Shape, cycles: int, body: Callable[[Shape], Task]) -> Task:
        def task(part: Span) -> Task:
            return repeated(part.size, lambda at: body(unravelled(part.start + at, units)), unrolled=1)

        return shared_out(math.prod(units), self.machine.task_count(cycles), task)


def _swapped(layout: Layout, swaps: bool) -> Layout:
    return layout._replace(axes=(*layout.axes[:-2], *layout.axes[-2:][::-1])) if swaps else layout


def _strides(layout: Layout, count: int) -> Shape:
    """Of the last axes, which have one each."""
    return tuple(axis[0].stride if axis else 0 for axis in layout.axes[-count:])


def _is_by_depth(matrix: View, depth: int) -> bool:
    return not same(matrix.strides[-1], 4) and (depth > 1 or same(matrix.strides[-2], 4))


def _ordered(extents: Shape, strides: list[Shape]) -> tuple[Shape, list[Shape]]:
    """The axes as _Walk wants them. One of extent 1 stands in for a sequence or a group that there is not."""
    extents, strides = (*extents, 1, 1), [(*each, 0, 0) for each in strides]
    sharing = [at for at in range(len(extents)) if same(strides[1][at], 0) and same(strides[2][at], 0)]
    is_short = [is_fixed(extent) and extent <= MOST_QUERIES for extent in extents]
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
