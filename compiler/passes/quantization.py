"""ONNX spells an integer op as a float one between conversions. These rules find the integer op again."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from onert_py.compiler.passes.building import copy_of, inverse, is_uniform, permutation_of, rank_of, transposed
from onert_py.compiler.passes.patterns import applied, named
from onert_py.ir import FLOAT32, INT32, Element, Links, Node, Op, Operand, Quantization
from onert_py.ops.conversion import Cast, Dequantize, Quantize
from onert_py.ops.convolution import FullyConnected, Weighted
from onert_py.ops.dynamic_range import DynamicQuantize, DynamicRange
from onert_py.ops.elementwise import Binary, Clamp
from onert_py.ops.matmul import BatchMatMul
from onert_py.ops.movement import Concat, Transpose
from onert_py.ops.pooling import Pool
from onert_py.ops.quantized import UNBOUNDED, Bounds, Rounding
from onert_py.ops.reshape import Identity, Reshaping
from onert_py.ops.slicing import Slice
from onert_py.plugin import RewriteRule

_EVEN = Rounding.FLOAT32_EVEN


class QdqFusion(RewriteRule):
    """Quantize(op(Dequantize(...))) becomes the op on integers, also across a Clamp and changes of layout."""

    def rewrite(self, node: Node, links: Links) -> list[Node] | None:
        out = node.output if node.op == Quantize(_EVEN) else None
        if not out or not _is_activation(out.element) or node.input(0).element != FLOAT32:
            return None
        source = links.producer.get(node.input(0))
        if source and isinstance(source.op, Dequantize):
            return [copy_of(source.input(0), out)] if source.input(0).element == out.element else None
        core, bounds, tail = links.sole_feeder(node.input(0), node), UNBOUNDED, []
        if core and isinstance(core.op, Clamp):
            bounds, core = _on_steps(core.op.bounds, out.element), links.sole_feeder(core.input(0), core)
        inner = core and links.sole_feeder(core.optional_input(0), core)
        if core and inner and (permutation := permutation_of(core)) and not isinstance(inner.op, Dequantize):
            tail = [Node(core.op, [transposed(out, inverse(permutation)), core.input(1)], [out])]
            core, out = inner, tail[0].input(0)
        fused = core and _on_integers(core, out, bounds, links)
        return [*fused, *tail] if fused else None


def _is_activation(element: Element) -> bool:
    return element.quantized and is_uniform(element) and element.dtype.itemsize == 1


def _on_steps(bounds: Bounds, out: Element) -> Bounds:
    """The bounds as Quantize rounds them."""
    with np.errstate(over="ignore"):
        low, high = (np.rint(np.array(bounds, np.float32) / np.float32(out.scale)).astype(float) * out.scale).tolist()
    return low, high


def _on_integers(node: Node, out: Operand, bounds: Bounds, links: Links) -> list[Node] | None:
    op = node.op
    if getattr(op, "activation", UNBOUNDED) != UNBOUNDED:
        return None
    count = len(node.inputs) if isinstance(op, Concat) else 2 if isinstance(op, Weighted | Binary) else 1
    nodes: list[Node] = []
    stored = [x for operand in node.present_inputs[:count] if (x := _stored(operand, links, nodes))]
    if len(stored) != count or not _is_activation(stored[0].element):
        return None
    others = node.inputs[count:]
    if isinstance(op, Weighted) and _has_scales_by_output(op, stored[1]):
        if bias := node.optional_input(2):
            others[0] = _integer_bias(_stored(bias, links, nodes) or bias, stored[0].element, stored[1].element)
            if not others[0]:
                return None
        op = replace(op, activation=bounds, rounding=_EVEN)
    elif isinstance(op, Binary) and op.kind in ("Add", "Sub", "Mul"):
        if not all(_is_activation(x.element) and x.element.dtype == out.element.dtype for x in stored):
            return None
        op = replace(op, activation=bounds, rounding=_EVEN)
    else:
        selects = isinstance(op, Reshaping | Transpose | Concat | Slice) or _is_max_pool(op)
        if not selects or bounds != UNBOUNDED or any(x.element != out.element for x in stored):
            return None
    return [*nodes, Node(op, [*stored, *others], [out])]


def _is_max_pool(op: Op) -> bool:
    return isinstance(op, Pool) and op.kind == "Max" and op.activation == UNBOUNDED


def _stored(operand: Operand, links: Links, nodes: list[Node]) -> Operand | None:
    """The integers that the operand was dequantized from. Adds to `nodes` the Transpose that they may need."""
    last = links.producer.get(operand)
    permutation = permutation_of(last)
    source = links.producer.get(last.input(0)) if last and permutation else last
    if not last or not source or not isinstance(source.op, Dequantize):
        return None
    integers = source.input(0)
    if not integers.element.quantization or integers.element.quantization.block_size:
        return None
    if not permutation:
        return integers
    result = transposed(integers, permutation)
    if not result.is_constant:
        nodes.append(Node(last.op, [integers, last.input(1)], [result]))
    return result


def _has_scales_by_output(op: Weighted, weights: Operand) -> bool:
    """Whether these are constant 8-bit weights with at most a scale for each output."""
    scales = weights.element.quantization
    if not scales or not weights.is_constant or weights.element.dtype.itemsize != 1:
        return False
    if isinstance(op, BatchMatMul):
        return rank_of(weights) == 2 and (scales.per_tensor or scales.axis == (0 if op.transpose_b else 1))
    return scales.per_tensor or scales.axis == 0


def _integer_bias(bias: Operand, x: Element, weights: Element) -> Operand | None:
    """In the steps of the sums. Quantizers mostly leave it so, and then this changes no value."""
    assert weights.quantization
    if bias.data is None or weights.quantization.scales.size not in (1, bias.data.size):
        return None
    own = bias.element.quantization
    real = bias.tensor.centered() * own.spread(bias.data.shape)[0].astype(np.float64) if own else bias.data
    with np.errstate(all="ignore"):
        steps = np.rint(real.astype(np.float64).ravel() / (np.float32(x.scale) * weights.quantization.scales))
    return Operand.constant(steps.astype(np.int32), name=bias.name) if (np.abs(steps) < 2**30).all() else None


class QuantizedMaxPool(RewriteRule):
    """Integers keep their quantization across a MaxPool, so that its neighbours can fuse with it."""

    def rewrite(self, node: Node, links: Links) -> list[Node] | None:
        feeder = links.producer.get(node.input(0)) if _is_max_pool(node.op) else None
        if not feeder or not isinstance(feeder.op, Identity) or node.input(0).element.quantized:
            return None
        pooled = Operand(feeder.input(0).element, node.output.shape)
        if not _is_activation(pooled.element):
            return None
        return [Node(node.op, [feeder.input(0)], [pooled]), copy_of(pooled, node.output)]


class DynamicQuantizationFusion(RewriteRule):
    """An integer product of a tensor that was quantized in the run, scaled back, becomes one FullyConnected."""

    _centered = applied(Cast(), named("values")) - applied(Cast(), named("zero_point"))
    _sums = named("sums", applied(BatchMatMul(), _centered, named("weights")))
    _scale = named("scale", applied(DynamicQuantize(), named("x")))
    _pattern = applied(Cast(), _sums) * (_scale * named("weight_scales"))

    def rewrite(self, node: Node, links: Links) -> list[Node] | None:
        match = self._pattern.match(node.output, links) if isinstance(node.op, Binary) else None
        if not match or node.output.element != FLOAT32 or match["sums"].element != INT32:
            return None
        quantizer, weights, scales = links.producer[match["scale"]], match["weights"], match["weight_scales"].data
        if quantizer.outputs != [match["values"], match["scale"], match["zero_point"]]:
            return None
        unscaled = weights.element.quantization
        if (
            scales is None
            or weights.data is None
            or weights.data.ndim != 2
            or len(links.producer[match["sums"]].inputs) > 2
        ):
            return None
        if not unscaled or (unscaled.scales != 1).any() or scales.shape not in ((), (1,), weights.data.shape[1:]):
            return None
        scales, zero_points = np.broadcast_arrays(scales.ravel(), unscaled.zero_points)
        quantization = Quantization.of(scales, zero_points)
        matrix = Operand.constant(weights.data.T, Element(weights.element.dtype, quantization), weights.name)
        dense = FullyConnected(keep_dims=True, dynamic_range=DynamicRange.WHOLE_TENSOR)
        return [Node(dense, [match["x"], matrix], node.outputs)]
