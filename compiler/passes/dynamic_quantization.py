"""ONNX spells a dynamic-range layer as quantizing, an integer product, and scaling back. This finds the layer again."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from onert_py.compiler.passes.building import permutation_of, transposed
from onert_py.compiler.passes.patterns import applied, named
from onert_py.ir import FLOAT32, INT32, Array, Element, Links, Node, Operand, Quantization
from onert_py.ops.conversion import Cast
from onert_py.ops.convolution import Conv, FullyConnected
from onert_py.ops.dynamic_range import DynamicQuantize, DynamicRange
from onert_py.ops.elementwise import Binary
from onert_py.ops.matmul import BatchMatMul
from onert_py.plugin import RewriteRule


class DynamicQuantizationFusion(RewriteRule):
    """A convolution has a Transpose on either side, which stays."""

    _scale = named("scale", applied(DynamicQuantize(), named("x")))
    _scaling = applied(Cast(), named("sums")) * (_scale * named("weight_scales"))
    _centering = applied(Cast(), named("values")) - applied(Cast(), named("zero_point"))

    def rewrite(self, node: Node, links: Links) -> list[Node] | None:
        match = self._scaling.match(node.output, links) if isinstance(node.op, Binary) else None
        if not match or node.output.element != FLOAT32 or match["sums"].element != INT32:
            return None
        sums, after = _before_transpose(match["sums"], links)
        product, quantizer = links.producer.get(sums), links.producer[match["scale"]]
        if not product or len(product.inputs) != 2 or not (isinstance(product.op, Conv) or product.op == BatchMatMul()):
            return None
        narrowing = links.producer.get(product.input(0))
        centered = narrowing and isinstance(narrowing.op, Cast) and self._centering.match(narrowing.input(0), links)
        if not centered or product.input(0).element != Element.of(np.int16, 1):
            return None
        values, before = _before_transpose(centered["values"], links)
        if quantizer.outputs != [values, match["scale"], centered["zero_point"]]:
            return None
        order = permutation_of(after) or (0,)
        weights = _scaled(product, match["weight_scales"].data, axis=order.index(len(order) - 1) - len(order))
        return _fused(product, match["x"], weights, before, after, node.output) if weights else None


def _before_transpose(operand: Operand, links: Links) -> tuple[Operand, Node | None]:
    feeder = links.producer.get(operand)
    return (feeder.input(0), feeder) if feeder and permutation_of(feeder) else (operand, None)


def _scaled(product: Node, scales: Array | None, axis: int) -> Operand | None:
    """The weights with their outputs first, and with these scales, which lie along that axis from the end."""
    weights = product.input(1)
    if scales is None or weights.data is None or weights.data.ndim < 2 or weights.element.dtype.itemsize != 1:
        return None
    if isinstance(product.op, BatchMatMul):
        if weights.data.ndim != 2:
            return None
        weights = transposed(weights, (1, 0))
    unscaled, data = weights.element.quantization, weights.tensor.data
    if not unscaled or (unscaled.scales != 1).any() or not (unscaled.per_tensor or unscaled.axis == 0):
        return None
    is_by_output = scales.shape[axis:][:1] == (scales.size,) == data.shape[:1] and scales.ndim >= -axis
    if not (scales.size == 1 or is_by_output) or scales.ndim > max(len(product.output.shape or ()), 1):
        return None
    factors, zero_points = np.broadcast_arrays(scales.ravel(), unscaled.zero_points)
    quantization = Quantization.of(factors, zero_points)
    return Operand.constant(data, Element(data.dtype, quantization), weights.name)


def _fused(
    product: Node, x: Operand, weights: Operand, before: Node | None, after: Node | None, out: Operand
) -> list[Node]:
    op = product.op if isinstance(product.op, Conv) else FullyConnected(keep_dims=True)
    nodes = [Node(before.op, [x, before.input(1)], [Operand(FLOAT32, before.output.shape)])] if before else []
    result = Operand(FLOAT32, product.output.shape) if after else out
    layer = replace(op, dynamic_range=DynamicRange.WHOLE_TENSOR)
    nodes.append(Node(layer, [nodes[0].output if before else x, weights], [result]))
    return [*nodes, Node(after.op, [result, after.input(1)], [out])] if after else nodes
