"""Fusions that only change an op's attributes, so that every backend gains from them."""

from __future__ import annotations

from dataclasses import replace

from onert_py.ir import Links, Node
from onert_py.ops.convolution import Conv, FullyConnected, TransposeConv
from onert_py.ops.elementwise import Binary, Clamp
from onert_py.ops.movement import Pad
from onert_py.ops.pooling import Pool
from onert_py.ops.quantized import UNBOUNDED
from onert_py.plugin import RewriteRule


class ActivationFusion(RewriteRule):
    """A Clamp becomes the activation of the op before it."""

    def rewrite(self, node: Node, links: Links) -> list[Node] | None:
        if not isinstance(node.op, Clamp) or node.input(0).element != node.output.element:
            return None
        feeder = links.sole_feeder(node.input(0), node)
        if not feeder or not isinstance(feeder.op, Conv | TransposeConv | FullyConnected | Binary | Pool):
            return None
        if feeder.op.activation != UNBOUNDED:
            return None
        return [Node(replace(feeder.op, activation=node.op.bounds), feeder.inputs, node.outputs)]


class PadFusion(RewriteRule):
    """Zeros padded round an image become the padding of the convolution that reads it."""

    def rewrite(self, node: Node, links: Links) -> list[Node] | None:
        if not isinstance(node.op, Conv) or isinstance(node.op.window.padding, str):
            return None
        pad = links.sole_feeder(node.input(0), node)
        if not pad or not isinstance(pad.op, Pad) or not all(x.is_constant for x in pad.present_inputs[1:]):
            return None
        image = pad.input(0)
        amounts = pad.input(1).tensor.data
        value = pad.input(2).tensor.data
        if image.element != pad.output.element or (value != image.element.zero_point).any():
            return None
        if amounts.shape != (len(node.op.window.padding) + 2, 2) or amounts[[0, -1]].any() or amounts.min() < 0:
            return None
        padding = tuple((before, after) for before, after in (amounts[1:-1] + node.op.window.padding).tolist())
        window = replace(node.op.window, padding=padding)
        return [Node(replace(node.op, window=window), [image, *node.inputs[1:]], node.outputs)]
