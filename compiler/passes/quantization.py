"""ONNX spells an integer op as a float one between conversions. These rules find the integer op again."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from onert_py.compiler.passes.building import copy_of, inverse, is_activation, permutation_of, rank_of, transposed
from onert_py.ir import FLOAT32, Array, Element, Links, Node, Op, Operand
from onert_py.ops.conversion import Dequantize, Quantize
from onert_py.ops.convolution import Weighted
from onert_py.ops.elementwise import Binary, Clamp
from onert_py.ops.matmul import BatchMatMul
from onert_py.ops.pooling import Pool
from onert_py.ops.quantized import UNBOUNDED, Bounds, Rounding
from onert_py.ops.reshape import Identity
from onert_py.plugin import RewriteRule

_EVEN = Rounding.FLOAT32_EVEN
_MOST_BIAS_ERROR = 2**-8
"""In output steps."""


class QdqFusion(RewriteRule):
    """Quantize(op(Dequantize(...))) becomes the op on integers, also across a Clamp and changes of layout."""

    def rewrite(self, node: Node, links: Links) -> list[Node] | None:
        out = node.output if node.op == Quantize(_EVEN) else None
        if not out or not is_activation(out.element) or node.input(0).element != FLOAT32:
            return None
        source = links.producer.get(node.input(0))
        if source and isinstance(source.op, Dequantize):
            return [copy_of(source.input(0), out)] if source.input(0).element == out.element else None
        core, bounds, tail = links.sole_feeder(node.input(0), node), UNBOUNDED, []
        if core and isinstance(core.op, Clamp):
            bounds = _on_steps(core.op.bounds, out.element)
            core = links.sole_feeder(core.input(0), core)
        inner = core and links.sole_feeder(core.optional_input(0), core)
        if core and inner and (permutation := permutation_of(core)) and not isinstance(inner.op, Dequantize):
            tail = [Node(core.op, [transposed(out, inverse(permutation)), core.input(1)], [out])]
            core, out = inner, tail[0].input(0)
        fused = core and _on_integers(core, out, bounds, links)
        return [*fused, *tail] if fused else None


def _on_steps(bounds: Bounds, out: Element) -> Bounds:
    """The bounds as Quantize rounds them."""
    with np.errstate(over="ignore"):
        low, high = (np.rint(np.array(bounds, np.float32) / np.float32(out.scale)).astype(float) * out.scale).tolist()
    return low, high


def _on_integers(node: Node, out: Operand, bounds: Bounds, links: Links) -> list[Node] | None:
    op = node.op
    if not isinstance(op, Weighted | Binary) or op.activation != UNBOUNDED:
        return None
    nodes: list[Node] = []
    (a, b), others = (_stored(operand, links, nodes) for operand in node.present_inputs[:2]), node.inputs[2:]
    if not a or not b or not is_activation(a.element):
        return None
    if isinstance(op, Binary):
        are_alike = is_activation(b.element) and a.element.dtype == b.element.dtype == out.element.dtype
        if op.kind not in ("Add", "Sub", "Mul") or not are_alike:
            return None
    elif not _has_scales_by_output(op, b) or (room := _room_in_sums(op, a.element, b)).min() < 0:
        return None
    elif bias := node.optional_input(2):
        others[0] = _bias(_stored(bias, links, nodes) or bias, a.element, b.element, out.element, room)
        if not others[0]:
            return None
    return [*nodes, Node(replace(op, activation=bounds, rounding=_EVEN), [a, b, *others], [out])]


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
    if not scales or weights.data is None or not weights.data.size or weights.element.dtype.itemsize != 1:
        return False
    if isinstance(op, BatchMatMul):
        return rank_of(weights) == 2 and (scales.per_tensor or scales.axis == (0 if op.transpose_b else 1))
    return scales.per_tensor or scales.axis == 0


def _room_in_sums(op: Weighted, x: Element, weights: Operand) -> Array:
    """For each output, what can be added to the largest possible sum within 32 bits. The float op does not wrap."""
    assert weights.element.quantization
    data = weights.tensor.data
    magnitudes = np.abs(data - weights.element.quantization.spread(data.shape)[1].astype(np.int16))
    by_output = magnitudes.T if isinstance(op, BatchMatMul) and not op.transpose_b else magnitudes
    totals = by_output.sum(tuple(range(1, data.ndim)), np.int64)
    return np.asarray(2**31 - 1 - totals * max(abs(limit - x.zero_point) for limit in x.limits))


def _bias(bias: Operand, x: Element, weights: Element, out: Element, room: Array) -> Operand | None:
    """In the steps of the sums, as quantizers mostly leave it. It stays real if those would lose or not hold it."""
    assert weights.quantization
    if bias.data is None or bias.data.size != room.size:
        return None
    own, step = bias.element.quantization, np.float32(x.scale) * weights.quantization.scales
    real = bias.tensor.centered() * own.spread(bias.data.shape)[0].astype(np.float64) if own else bias.data
    real = real.astype(np.float64).ravel()
    with np.errstate(all="ignore"):
        steps = np.rint(real / step)
        fits = (np.abs(steps) <= room) & (np.abs(steps * step - real) <= _MOST_BIAS_ERROR * out.scale)
        return Operand.constant(steps.astype(np.int32) if fits.all() else real.astype(np.float32), name=bias.name)


class QuantizedMaxPool(RewriteRule):
    """Integers keep their quantization across a MaxPool, so that its neighbours can fuse with it."""

    def rewrite(self, node: Node, links: Links) -> list[Node] | None:
        feeder = links.producer.get(node.input(0)) if _is_max_pool(node.op) else None
        if not feeder or not isinstance(feeder.op, Identity) or node.input(0).element.quantized:
            return None
        pooled = Operand(feeder.input(0).element, node.output.shape)
        if not is_activation(pooled.element):
            return None
        return [Node(node.op, [feeder.input(0)], [pooled]), copy_of(pooled, node.output)]
