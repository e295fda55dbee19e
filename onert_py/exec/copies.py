"""A movement op as strided copies, which any backend can run with one kernel."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from onert_py.ir import Node, Operand, Tensor
from onert_py.ir.dims import same
from onert_py.ir.regions import Region
from onert_py.ir.shapes import Tensors
from onert_py.ops.movement import Movement


class Copy(NamedTuple):
    """Between two regions of one shape."""

    target: Region
    source: Region


def copies_of(node: Node, tensors: Tensors) -> Iterator[Copy]:
    """In order. None is needless, or empty for all numbers of its Dims. The op moves regions in place of arrays."""
    op = node.op
    assert isinstance(op, Movement)
    inputs = tensors.inputs_of(node)
    shapes = op.output_shapes(*inputs)
    left_out = [Operand(node.output.element) for _ in shapes[len(node.outputs) :]]
    outputs = [Region.whole(x, shape, tensors.pitch(x)) for x, shape in zip([*node.outputs, *left_out], shapes)]
    for at, operand in enumerate(node.inputs):
        if operand and at not in op.shape_inputs:
            region: Any = Region.whole(operand, tensors[operand].shape, tensors.pitch(operand))
            inputs[at] = Tensor.holding(region, operand.element)
    for target, source in op.moves(outputs, *inputs):
        assert isinstance(target, Region) and isinstance(source, Region), f"{op.name} copies from an array of its own"
        if not same(target.size, 0) and target.operand not in left_out and not _is_in_place(target, source, tensors):
            yield Copy(target, source.broadcast_to(target.shape))


def _is_in_place(a: Region, b: Region, tensors: Tensors) -> bool:
    parts = ((tensors.parts.get(inner.operand), outer) for inner, outer in ((a, b), (b, a)))
    size = a.operand.element.dtype.itemsize
    return any(part and part.whole is outer.operand and same(part.offset, outer.start * size) for part, outer in parts)
