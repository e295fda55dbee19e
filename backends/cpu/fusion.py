"""Joining cpu nodes that one layer can run in a single pass."""

from __future__ import annotations

import math
from abc import abstractmethod

from onert_py.backends.cpu.convolution.direct import is_depthwise
from onert_py.backends.cpu.convolution.winograd import winograd_side
from onert_py.backends.cpu.formula.builder import may_fail
from onert_py.backends.cpu.layers.convolution import window_op_groups
from onert_py.backends.cpu.machine import Machine
from onert_py.ir import DYNAMIC, FLOAT32, Links, Node, Operand, Shape
from onert_py.ops.convolution import Conv, FullyConnected
from onert_py.ops.elementwise import Elementwise
from onert_py.ops.frames import FitFrame
from onert_py.ops.fused import Fused, members_of
from onert_py.ops.pooling import Pool
from onert_py.plugin import RewriteRule

MAX_FORMULA_NODES = 8
MAX_CHAIN_LENGTH = 4
_FEW_WEIGHTS = 4096
ELEMENTWISE, CHAIN, FRAME = "ElementwiseChain", "WindowOpChain", "ScaledFrame"


class CpuFusion(RewriteRule):
    compatible_backends = frozenset({"cpu"})

    def _feeder(self, operand: Operand | None, node: Node, links: Links) -> Node | None:
        feeder = links.sole_feeder(operand, node)
        return feeder if feeder and feeder.backend == node.backend else None


class ElementwiseFusion(CpuFusion):
    """Elementwise nodes become one formula, unless that would repeat work along a broadcast."""

    def rewrite(self, node: Node, links: Links) -> list[Node] | None:
        if not _is_elementwise(node):
            return None
        members = [node]
        for operand in dict.fromkeys(node.present_inputs):
            feeder = self._feeder(operand, node, links)
            if not (feeder and _is_elementwise(feeder) and _same_shape(operand, node.output)):
                continue
            if sum(len(members_of(each)) for each in (feeder, *members)) <= MAX_FORMULA_NODES:
                members.insert(0, feeder)
        return [Fused.node(ELEMENTWISE, members)] if len(members) > 1 else None


class EpilogueFusion(CpuFusion):
    """Elementwise nodes, a residual add for one, are applied to a window op's sums while those are in registers."""

    def rewrite(self, node: Node, links: Links) -> list[Node] | None:
        if not _is_elementwise(node):
            return None
        for operand in node.present_inputs:
            feeder = self._feeder(operand, node, links)
            if feeder and _is_window_op(feeder) and _same_shape(operand, node.output):
                epilogue = window_op_groups(members_of(feeder))[-1][1:]
                is_matrix = isinstance(members_of(feeder)[0].op, FullyConnected)
                rows_agree = all(_same_shape(x, operand) or len(x.shape or ()) < 2 for x in node.present_inputs)
                if len(epilogue) + len(members_of(node)) <= MAX_FORMULA_NODES and (rows_agree or not is_matrix):
                    return [Fused.node(CHAIN, [feeder, node])]
        return None


class FrameFusion(CpuFusion):
    """A frame's levels become floats while they are in registers. A table of bytes is quicker as a pass of its own."""

    def rewrite(self, node: Node, links: Links) -> list[Node] | None:
        if not _is_elementwise(node) or node.output.element != FLOAT32:
            return None
        images = [x for x in node.present_inputs if not x.is_constant]
        feeder = self._feeder(images[0], node, links) if len(images) == 1 else None
        if not feeder or not isinstance(op := feeder.op, FitFrame) or not _same_shape(feeder.output, node.output):
            return None
        constants = (x.tensor for each in members_of(node) for x in each.present_inputs if x.is_constant)
        rows_agree = all(x.size == 1 or x.shape == (op.extents[1], len(op.channels)) for x in constants)
        return [Fused.node(FRAME, [feeder, node])] if rows_agree else None


class _ChainFusion(CpuFusion):
    def __init__(self, machine: Machine) -> None:
        self._machine = machine

    @abstractmethod
    def _pays(self, feeder: Node, head: Node) -> bool:
        """Whether the window op `head` should be chained to the one that writes its input."""

    def rewrite(self, node: Node, links: Links) -> list[Node] | None:
        if not _is_image_op(node):
            return None
        members = members_of(node)
        head, image = members[0], members[0].input(0)
        feeder = self._feeder(image, node, links)
        if not feeder or not _is_image_op(feeder) or any(image in each.inputs for each in members[1:]):
            return None
        if isinstance(head.op, Conv) and head.op.dynamic_range:  # it must see its whole input first
            return None
        heads = [nodes[0] for nodes in window_op_groups([*members_of(feeder), *members])]
        target, small_weights = self._machine.target, self._machine.small_weights
        if len(heads) > MAX_CHAIN_LENGTH or any(winograd_side(each, target, small_weights) for each in heads):
            return None
        return [Fused.node(CHAIN, [feeder, node])] if self._pays(feeder, head) else None


class ChannelwiseFusion(_ChainFusion):
    """A depthwise convolution or a small pool takes its input straight from the op before, padding and all."""

    def _pays(self, feeder: Node, head: Node) -> bool:
        return head.op.kernel[0] <= 3 if isinstance(head.op, Pool) else is_depthwise(head)


class DepthFirstFusion(_ChainFusion):
    """A large image between two ops never leaves the cache. It comes second, so that chains end at narrow ones."""

    def _pays(self, feeder: Node, head: Node) -> bool:
        if not isinstance(head.op, Conv):
            return False
        heads = [nodes[0] for nodes in window_op_groups([*members_of(feeder), head])]
        shape = _image_shape(head.input(0))
        weights = head.input(1).tensor
        cache_bytes = self._machine.cache_bytes
        if weights.shape[0] >= 3 * weights.shape[3] and not _is_channelwise(heads[-2]):
            return False  # the image is the narrow one
        if shape is None:  # in nearly every network, the large images are those with few channels
            return weights.size <= _FEW_WEIGHTS
        # Threads can only share such a chain by rows, and each computes the rows at its edges again.
        is_large = shape[0] >= 24 and math.prod(shape) * 4 >= cache_bytes // 16
        return is_large and weights.nbytes <= cache_bytes // 4 and sum(map(_window_bytes, heads)) <= cache_bytes // 4


def _is_channelwise(head: Node) -> bool:
    return isinstance(head.op, Pool) or is_depthwise(head)


def _image_shape(image: Operand) -> Shape | None:
    return image.shape[1:] if image.shape and DYNAMIC not in image.shape[1:] else None


def _window_bytes(head: Node) -> int:
    """The input rows that a window op needs at once."""
    assert isinstance(head.op, Conv | Pool)
    kernel = head.op.kernel if isinstance(head.op, Pool) else head.input(1).tensor.shape[1:3]
    row = math.prod((_image_shape(head.input(0)) or (0, 0))[1:]) * head.input(0).element.dtype.itemsize
    return head.op.window.spans(kernel)[0] * row


def _is_elementwise(node: Node) -> bool:
    return all(isinstance(member.op, Elementwise) for member in members_of(node)) and not may_fail(node)


def _is_window_op(node: Node) -> bool:
    return isinstance(members_of(node)[0].op, Conv | FullyConnected | Pool)


def _is_image_op(node: Node) -> bool:
    return isinstance(members_of(node)[0].op, Conv | Pool)


def _same_shape(a: Operand, b: Operand) -> bool:
    """As declared. Binding checks again, since dynamic extents may still differ."""
    return a.shape is not None and a.shape == b.shape
