"""Joining attention, and the layers round it, with the movements that they can do by strides."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from onert_py.backends.cpu.fusion import CpuFusion
from onert_py.backends.cpu.layers.attention_form import attention_ending_in, scaling
from onert_py.backends.cpu.layers.strided import is_view
from onert_py.ir import Links, Node, Operand
from onert_py.ops.attention import CacheUpdate, RoPE
from onert_py.ops.fused import Fused
from onert_py.ops.movement import Concat, Transpose
from onert_py.ops.reshape import Reshaping
from onert_py.ops.scatter import DynamicUpdateSlice

ATTENTION, ROTARY, CACHE = "FusedAttention", "StridedRoPE", "StridedCacheWrite"


class AttentionFusion(CpuFusion):
    """Two products round a softmax become one layer. If the model also gives the softmax out, that stays beside it."""

    def rewrite(self, node: Node, links: Links) -> list[Node] | None:
        if isinstance(node.op, Reshaping | Transpose) and is_view(node):
            feeder = self._feeder(node.input(0), node, links)
            if feeder and isinstance(feeder.op, Fused) and feeder.op.kind == ATTENTION:
                return [Fused.node(ATTENTION, [feeder, node], "Attention")]
        form = attention_ending_in(node, links)
        core = [*form.way[:-1], *form.tests] if form else []
        if not form or any(each.backend != node.backend or _is_shared(each, [*core, node], links) for each in core):
            return None
        values = node.input(0 if form.mixes_on_the_left else 1)
        if links.producer.get(values) in core:  # the scores never lie in memory
            return None
        scaled = _views_of(form.way[0].present_inputs, node, links, scales=True)
        plain = _views_of([values, *(mask for mask, _ in form.masks)], node, links)
        written = {out for each in scaled if scaling(each) for out in each.outputs}
        if written & {values, *(x for each in (*plain, *core[1:]) for x in each.present_inputs)}:
            scaled = _views_of(form.way[0].present_inputs, node, links)  # others need that product itself
        before_zeros = form.way[:-1] if not form.tests else form.way[: _position_after(form.tests, form.way)]
        members = [*scaled, *plain, *before_zeros, *form.tests, *form.way[len(before_zeros) :]]
        return [Fused.node(ATTENTION, list(map(replace, dict.fromkeys(members))), "Attention")]


class ViewFusion(CpuFusion):
    """RoPE, and what writes into a cache, read their input through the movements before them."""

    def rewrite(self, node: Node, links: Links) -> list[Node] | None:
        if isinstance(node.op, RoPE):
            kind, views = ROTARY, _views_of(node.present_inputs, node, links)
        elif isinstance(node.op, CacheUpdate | DynamicUpdateSlice) or _grows_a_cache(node, links):
            kind, views = CACHE, _views_of([node.input(1)], node, links)
        else:
            return None
        if all(isinstance(each.op, Reshaping) for each in views) and not isinstance(node.op, Concat):
            return None
        touched = {x for each in views for x in (each.input(0), *each.outputs)}
        if kind == CACHE and not touched.isdisjoint([node.input(0), *node.inputs[2:]]):
            return None  # rows that are a view of the cache could be overwritten before they are read
        fused = Fused.node(kind, [*map(replace, views), node], node.op.label)
        assert isinstance(fused.op, Fused)
        for inputs in (fused.inputs, fused.op.body.inputs):  # what may be updated in place comes first
            inputs.sort(key=lambda operand: operand is not node.input(0))
        return [fused]


def _grows_a_cache(node: Node, links: Links) -> bool:
    """Whether it adds to one of the graph's inputs, to make one of its outputs."""
    if not isinstance(node.op, Concat) or len(set(node.inputs)) != 2 or len(node.inputs) != 2:
        return False
    past = node.input(0)
    is_alike = all(x.element == node.output.element for x in node.present_inputs)
    return is_alike and past not in links.producer and not past.is_constant and node.output in links.graph_outputs


def _views_of(operands: Iterable[Operand], reader: Node, links: Links, scales: bool = False) -> list[Node]:
    """The nodes that lead to the operands, in order. With `scales`, products with a number are among them."""
    views: list[Node] = []
    for operand in operands:
        chain = []
        while (node := links.producer.get(operand)) and node.backend == reader.backend:
            scaled = scaling(node) if scales else None
            if not scaled and not is_view(node):
                break
            chain.append(node)
            operand = scaled[0] if scaled else node.input(0)
        views += reversed(chain)
    return list(dict.fromkeys(views))


def _is_shared(node: Node, members: list[Node], links: Links) -> bool:
    """Whether something else computes with its results."""
    readers = (reader for out in node.outputs for reader in links.consumers[out])
    return any(reader not in members and reader.op.reads_values for reader in readers)


def _position_after(tests: list[Node], way: list[Node]) -> int:
    """Of the node that reads their result."""
    return next(at for at, node in enumerate(way) if tests[-1].output in node.inputs)
