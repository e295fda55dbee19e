"""Reading rows at positions which a tensor gives."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from onert_py.backends.opencl.layers.base import KernelRun, Layer, why_types_differ
from onert_py.exec import Frame, FunctionSequence, IFunction, ITensor
from onert_py.ir import INT32, Node, Operand, Shape, Tensor
from onert_py.ir.shapes import Tensors
from onert_py.ops.gather import Gather, GatherND
from onert_py.support.integers import ceil_div


class GatherLayer(Layer):
    """The indices stay on the host, which alone can report one that is out of range."""

    host_inputs = (1,)

    @classmethod
    def why_unsupported(cls, node: Node) -> str | None:
        return why_types_differ(node)

    def pack(self) -> None:
        self._rows = Operand(INT32)

    def launches(self, tensors: Tensors) -> Iterator[KernelRun]:
        x, y, span = self.node.input(0), self.node.output, self.tuning.span
        length = math.prod(self._split_shape(tensors)[1])
        items = tensors[y].size // length * ceil_div(length, span)
        yield KernelRun("gather", self.copying_defines(y), items, [y, x, self._rows, length, span])

    def bind(self, frame: Frame) -> IFunction:
        grid, row = self._split_shape(frame.tensors)
        shape = frame.tensors[self.node.output].shape
        rows = self.memory.new_tensor(Tensor(INT32, shape[: len(shape) - len(row)]))
        finder = _RowFinder(self.node, grid, rows)
        launcher = super().bind(replace(frame, places={**frame.places, self._rows: rows}))
        if self.node.input(1) in frame.places:
            return FunctionSequence([finder, launcher])
        finder.run(frame)
        return launcher

    def _split_shape(self, tensors: Tensors) -> tuple[Shape, Shape]:
        """The input's axes up to the last that is indexed, and those of one row."""
        op, x, indices = self.node.op, tensors[self.node.input(0)], tensors[self.node.input(1)]
        assert isinstance(op, Gather | GatherND)
        indexed = x.axis(op.axis) + 1 if isinstance(op, Gather) else op.batch_dims + indices.shape[-1]
        return x.shape[:indexed], x.shape[indexed:]


class _RowFinder(IFunction):
    """Gathers from the numbers of the rows, which tells the kernel where to read."""

    def __init__(self, node: Node, grid: Shape, rows: ITensor) -> None:
        op = replace(node.op, axis=len(grid) - 1) if isinstance(node.op, Gather) else node.op
        self._node = replace(node, op=op, outputs=[Operand(INT32)])
        self._numbers = Tensor.holding(np.arange(math.prod(grid), dtype=np.int32).reshape(grid))
        self._rows = rows

    def run(self, frame: Frame) -> None:
        indices = Tensor.holding(frame.array(self._node.input(1)))
        self._rows.write(self._node.evaluate([self._numbers, indices])[0])
