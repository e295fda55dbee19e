"""Choosing the float32 layers that compute in float16, on cores that can, when the user asks for it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from onert_py.backends.cpu.convolution.direct import is_depthwise
from onert_py.backends.cpu.convolution.weights import has_packed_blocks
from onert_py.backends.cpu.convolution.winograd import winograd_side
from onert_py.backends.cpu.formula.builder import HALF_OPS
from onert_py.backends.cpu.formula.tensor_values import FLOAT16
from onert_py.backends.cpu.fusion import CHAIN
from onert_py.backends.cpu.kernels.gemm import HALF_STRETCH
from onert_py.backends.cpu.target import Target
from onert_py.ir import FLOAT32, Array, Graph, Links, Node, Operand
from onert_py.ir.graph import needed_for
from onert_py.ops.conversion import Cast
from onert_py.ops.convolution import Conv, FullyConnected
from onert_py.ops.elementwise import Binary, Clamp, Unary
from onert_py.ops.fused import Fused
from onert_py.ops.movement import Movement
from onert_py.ops.pooling import Pool
from onert_py.ops.reshape import Reshaping
from onert_py.plugin import GraphTransformer

_LARGEST = float(np.finfo(np.float16).max)
_LEAST_NORMAL = float(np.finfo(np.float16).smallest_normal)


class HalfPrecision(GraphTransformer):
    """Convolutions and dense layers get float16 inputs and outputs, and so do the harmless ops between two of them.

    Everything else, such as softmax, normalization, reductions, products and powers, keeps float32 behind a Cast.
    """

    compatible_backends = frozenset({"cpu"})
    should_only_apply_once = True

    def __init__(self, target: Target) -> None:
        self._target = target

    def apply(self, graph: Graph) -> bool:
        chosen = self._chosen(graph)
        if not chosen:
            return False
        halves = {node.output: node.input(0) for node in graph.nodes if _widens_halves(node)}
        nodes: list[Node] = []

        def narrowed(operand: Operand, reader: Node) -> Operand:
            if operand.data is not None:
                return Operand.constant(operand.data.astype(np.float16), name=operand.name)
            if operand not in halves:
                halves[operand] = Operand(FLOAT16, operand.shape, operand.name)
                nodes.append(replace(reader, op=Cast(), inputs=[operand], outputs=[halves[operand]]))
            return halves[operand]

        for node in graph.nodes:
            if node not in chosen:
                nodes.append(node)
                continue
            inputs = [narrowed(x, node) if x and x in _values(node) else x for x in node.inputs]
            halves.update((out, Operand(FLOAT16, out.shape, out.name)) for out in node.outputs)
            nodes.append(_runnable(replace(node, inputs=inputs, outputs=[halves[out] for out in node.outputs])))
            nodes += (replace(node, op=Cast(), inputs=[halves[out]], outputs=[out]) for out in node.outputs)
        graph.nodes = needed_for(graph.outputs, nodes)
        return True

    def _chosen(self, graph: Graph) -> set[Node]:
        own = [node for node in graph.nodes if node.backend in self.compatible_backends and _is_float32(node)]
        chosen = set(filter(self._sums_safely, own))
        followers = list[Node]()
        links = Links(graph)
        for node in filter(_is_harmless, own):
            producers = {links.producer.get(x) for x in _values(node) if not x.is_constant}
            if producers and producers <= chosen:
                chosen.add(node)
                followers.append(node)
        for node in reversed(followers):
            if chosen.isdisjoint(reader for out in node.outputs for reader in links.consumers[out]):
                chosen.remove(node)
        return chosen

    def _sums_safely(self, node: Node) -> bool:
        """Winograd's method is about as fast in float32, and in float16 would round too much."""
        if not isinstance(node.op, Conv | FullyConnected) or node.op.dynamic_range or has_packed_blocks(node):
            return False
        weights, *biases = (operand.tensor.real() for operand in node.present_inputs[1:])
        if (is_depthwise(node) and weights[0].size > HALF_STRETCH) or winograd_side(node, self._target):
            return False
        return all(map(_fits, (weights, *biases))) and np.abs(weights).max() >= _LEAST_NORMAL


def _values(node: Node) -> list[Operand]:
    """The inputs that share the type of the result. Weights are rounded when they are packed."""
    if isinstance(node.op, Conv | FullyConnected):
        return [node.input(0)]
    return [x for at, x in enumerate(node.inputs) if x and at not in node.op.shape_inputs]


def _is_float32(node: Node) -> bool:
    return bool(node.outputs and node.inputs) and all(x.element == FLOAT32 for x in (*_values(node), *node.outputs))


def _is_harmless(node: Node) -> bool:
    """Whether its results are about as large as its inputs."""
    op = node.op
    is_arithmetic = isinstance(op, Clamp) or (isinstance(op, Unary | Binary) and op.kind in HALF_OPS)
    only_chooses = isinstance(op, Movement | Reshaping) or (isinstance(op, Pool) and op.kind == "Max")
    return (is_arithmetic or only_chooses) and all(_fits(x.data) for x in _values(node) if x.data is not None)


def _fits(values: Array) -> bool:
    return bool(np.abs(values).max(initial=0) <= _LARGEST)


def _widens_halves(node: Node) -> bool:
    return isinstance(node.op, Cast) and (node.input(0).element, node.output.element) == (FLOAT16, FLOAT32)


def _runnable(node: Node) -> Node:
    """Only a chain takes a window op on float16, so that placement never gives one to a core that lacks it."""
    if not isinstance(node.op, Conv | FullyConnected | Pool):
        return node
    chain = Fused.node(CHAIN, [node])
    return replace(node, op=chain.op, inputs=chain.inputs)
