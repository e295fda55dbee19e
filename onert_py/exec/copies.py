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
    """In order. None is empty, but for some numbers of its Dims. The op moves regions in place of arrays."""
    op = node.op
    assert isinstance(op, Movement)
    inputs = tensors.inputs_of(node)
    shapes = op.output_shapes(*inputs)
    left_out = [Operand(node.output.element) for _ in shapes[len(node.outputs) :]]
    outputs = list(map(Region.whole, [*node.outputs, *left_out], shapes))
    for at, operand in enumerate(node.inputs):
        if operand and at not in op.shape_inputs:
            region: Any = Region.whole(operand, tensors[operand].shape)
            inputs[at] = Tensor.holding(region, operand.element)
    for target, source in op.moves(outputs, *inputs):
        assert isinstance(target, Region) and isinstance(source, Region), f"{op.name} copies from an array of its own"
        if not same(target.size, 0) and target.operand not in left_out:
            yield Copy(target, source.broadcast_to(target.shape))
