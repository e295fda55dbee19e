"""Fused attention: from its members and their shapes to one walk over the queries."""

from __future__ import annotations

import math

from onert_py.backends.cpu.kernels.scores import Scoring
from onert_py.backends.cpu.layers.attention_form import attention_ending_in, scaling
from onert_py.backends.cpu.layers.strided import StridedLayer
from onert_py.backends.cpu.planning.attention import AttentionPlanner, Walk, ordered
from onert_py.backends.cpu.planning.layouts import Layout, Run, common_walk
from onert_py.backends.cpu.planning.views import View
from onert_py.backends.cpu.refusal import NotNative, require
from onert_py.backends.cpu.runtime.plan import Plan, Task
from onert_py.ir import Graph, Links, Node, Operand, Shape, Tensor
from onert_py.ir.dims import is_fixed, same
from onert_py.ir.shapes import Tensors
from onert_py.ir.size_class import size_class_in_charge
from onert_py.ops.matmul import BatchMatMul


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
        AttentionPlanner(self._scoring, self.machine).add_to(plan, walk, depths)
        plan.calls += afterwards
        return plan

    def _walk(self, tensors: Tensors, plan: Plan, afterwards: Task) -> tuple[Walk, Shape]:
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
        rows, strides = ordered(*common, self.machine.target)
        views = [View(x.ref, (*each, *_strides(x, own))) for x, each, own in zip(layouts, strides, own_axes)]
        depths = tuple(n if is_fixed(n) else size_class_in_charge().pinned(n) for n in (queries.shape[-1], value_depth))
        return Walk(rows, length, views[0], views[1], views[2], views[3], views[4:]), depths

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


def _swapped(layout: Layout, swaps: bool) -> Layout:
    return layout._replace(axes=(*layout.axes[:-2], *layout.axes[-2:][::-1])) if swaps else layout


def _strides(layout: Layout, count: int) -> Shape:
    """Of the last axes, which have one each."""
    return tuple(axis[0].stride if axis else 0 for axis in layout.axes[-count:])
