"""Rotary position embedding."""

from __future__ import annotations

from collections.abc import Iterator

from onert_py.backends.opencl.layers.base import FLOATS, Argument, KernelRun, Layer
from onert_py.backends.opencl.layers.walk import Walk, broadcast_strides
from onert_py.ir import Node, Op
from onert_py.ir.shapes import Tensors
from onert_py.ops.attention import RoPE


class RotaryLayer(Layer[RoPE]):
    types = FLOATS

    @classmethod
    def why_unsupported(cls, node: Node, op: Op) -> str | None:
        is_alike = all(x.element == node.output.element for x in node.present_inputs)
        return None if is_alike else "the tables and the output must have the input's type"

    def launches(self, tensors: Tensors) -> Iterator[KernelRun]:
        operands = self.node.output, *self.node.present_inputs
        *leading, depth = tensors[self.node.output].shape
        step, distance = (2, 1) if self.op.interleaved else (1, depth // 2)
        strides = [broadcast_strides(tensors[x].shape, len(leading) + 1) for x in operands]
        by_pair = [(*each[:-1], each[-1] * step) for each in strides]
        walk = Walk.over((*leading, depth // 2), by_pair, self.tuning.lanes)
        arguments: list[Argument] = [walk.table, *operands, *(each[-1] * distance for each in strides[1:])]
        yield KernelRun("rotary", self.type_defines(operands[1], operands[0]), walk.items, arguments)
