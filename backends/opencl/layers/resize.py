"""Resampling images."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from onert_py.backends.opencl.layers.base import BYTES, FLOATS, KernelRun, Layer, why_types_differ
from onert_py.ir import Array, Node, Op
from onert_py.ir.shapes import Tensors
from onert_py.ops.resize import ResizeBilinear, ResizeNearest
from onert_py.support.integers import ceil_div


class ResizeLayer(Layer[ResizeBilinear | ResizeNearest]):
    types = (*FLOATS, *BYTES)

    @classmethod
    def why_unsupported(cls, node: Node, op: Op) -> str | None:
        return why_types_differ(node)

    def launches(self, tensors: Tensors) -> Iterator[KernelRun]:
        x, y = self.node.input(0), self.node.output
        extents, (batch, height, width, channels) = tensors[x].shape[1:3], tensors[y].shape
        defines = self.type_defines(x, y) | {"ONE": 1024 if x.element.dtype == np.int8 else 1}
        if isinstance(self.op, ResizeNearest):
            defines = self.copying_defines(x) | {"IS_NEAREST": 1, "ONE": 1}
        elif x.element.dtype == np.uint8:
            defines |= {"NUMBER": "float", "ROUNDS_UP": 1}
        samples, span = map(self._samples, extents, (height, width)), self.tuning.span
        items = batch * height * width * ceil_div(channels, span)
        yield KernelRun("resize", defines, items, [y, x, *samples, *extents, height, width, channels, span])

    def _samples(self, extent: int, count: int) -> Array:
        """The Samples of kernels/resize.cl."""
        op = self.op
        if isinstance(op, ResizeNearest):
            return np.repeat(op.sources(extent, count), 3).astype(np.int32)
        if self.node.output.element.dtype == np.int8:
            return np.stack(op.integer_samples(extent, count), -1).astype(np.int32)
        first, second, weight = op.samples(extent, count)
        return np.stack([first, second, weight.astype(np.float32).view(np.int32)], -1).astype(np.int32)
