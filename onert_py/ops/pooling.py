"""Pooling over a sliding window. The ops that deal in indices take [batch, channels, *extents], as those count."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Literal

import numpy as np

from onert_py.ir import Array, Element, Op, Shape, Tensor
from onert_py.ops.gather import checked
from onert_py.ops.movement import along, require_integers, require_same_type
from onert_py.ops.quantized import UNBOUNDED, Bounds, from_real, stored_bounds
from onert_py.ops.scatter import COMBINERS, Combiner
from onert_py.ops.window import Window


@dataclass(frozen=True)
class Pool(Op):
    """x is [batch, *extents, channels]. Integers are pooled as stored, so input and output share a quantization."""

    kind: Literal["Average", "Max", "L2"]
    kernel: Shape
    window: Window
    activation: Bounds = UNBOUNDED
    counts_padding: bool = False
    """An average divides by the padding's cells too, though never by the overhang of ceil_mode."""

    @property
    def name(self) -> str:
        return f"{self.kind}Pool{len(self.kernel)}D"

    def infer(self, x: Tensor) -> Shape:
        return (x.shape[0], *self.window.output_extents(x.shape[1:-1], self.kernel), x.shape[-1])

    def cell_counts(self, extents: Shape) -> Array:
        """What each output pixel's sum is divided by, as [1, *output extents, 1]."""
        window, ones = self.window, np.ones((1, *extents, 1), np.int64)
        if self.counts_padding:
            ones = np.pad(ones, [(0, 0), *window.pads(extents, self.kernel), (0, 0)], constant_values=1)
            window = replace(window, padding=((0, 0),) * len(extents))
        counts = reduce(np.add, (cells for _, cells in window.taps(ones, self.kernel)))
        return np.maximum(counts[(slice(None), *map(slice, self.window.output_extents(extents, self.kernel)))], 1)

    def evaluate(self, out: Element, x: Tensor) -> Array:
        if x.dtype.kind in "iu":
            return np.clip(self._integers(x), *stored_bounds(out, self.activation))
        if self.kind == "Max":
            return from_real(self._fold(np.maximum, x.data, -np.inf), out, self.activation)
        data, counts = x.data.astype(np.float64), self.cell_counts(x.shape[1:-1])  # a long float32 sum drifts
        if self.kind == "L2":
            return from_real(np.sqrt(self._fold(np.add, data * data) / counts), out, self.activation)
        return from_real(self._fold(np.add, data) / counts, out, self.activation)

    def _integers(self, x: Tensor) -> Array:
        if self.kind == "Max":
            return self._fold(np.maximum, x.data, x.element.limits[0])
        if self.kind == "L2":
            raise ValueError("it needs a float input")
        sums = self._fold(np.add, x.data.astype(np.int64))
        counts = self.cell_counts(x.shape[1:-1])
        return np.sign(sums) * ((np.abs(sums) + counts // 2) // counts)

    def _fold(self, combine: np.ufunc, image: Array, fill: float = 0) -> Array:
        return reduce(combine, (cells for _, cells in self.window.taps(image, self.kernel, fill)))


@dataclass(frozen=True)
class LpPool(Op):
    """The p-norm of each window of [batch, *extents, channels]."""

    kernel: Shape
    window: Window
    p: float

    def infer(self, x: Tensor) -> Shape:
        return (x.shape[0], *self.window.output_extents(x.shape[1:-1], self.kernel), x.shape[-1])

    def evaluate(self, out: Element, x: Tensor) -> Array:
        powers = np.abs(x.data.astype(np.float64)) ** self.p
        return np.asarray(sum(cells for _, cells in self.window.taps(powers, self.kernel))) ** (1 / self.p)


@dataclass(frozen=True)
class MaxPoolIndices(Op):
    """Where in the flattened input the first largest value of each window is."""

    kernel: Shape
    window: Window
    column_major: bool = False
    """Within each channel, the first axis varies fastest."""

    def infer(self, x: Tensor) -> Shape:
        return (*x.shape[:2], *self.window.output_extents(x.shape[2:], self.kernel))

    def evaluate(self, out: Element, x: Tensor) -> Array:
        extents, shape = x.shape[2:], self.infer(x)
        within = np.arange(math.prod(extents)).reshape(extents, order="F" if self.column_major else "C")
        places = np.add.outer(np.arange(math.prod(x.shape[:2])).reshape(x.shape[:2]) * within.size, within)
        best, found = np.zeros(shape, x.dtype), np.full(shape, -1)
        for _, windows, cells in self.window.overlaps(extents, self.kernel, shape[2:]):
            target, source = _in_pixels(windows), _in_pixels(cells)
            wins = (x.data[source] > best[target]) | (found[target] < 0)
            np.copyto(best[target], x.data[source], where=wins)
            np.copyto(found[target], places[source], where=wins)
        return found


@dataclass(frozen=True)
class MaxUnpool(Op):
    """Puts values back at the indices of MaxPoolIndices. Where windows leave cells out, `shape` has them."""

    kernel: Shape
    window: Window
    shape_inputs = (2,)

    def infer(self, x: Tensor, indices: Tensor, shape: Tensor | None = None) -> Shape:
        if x.shape != indices.shape:
            raise ValueError(f"indices of shape {list(indices.shape)} do not fit values of shape {list(x.shape)}")
        if shape:
            return shape.ints()
        axes = zip(x.shape[2:], self.window.strides, self.kernel, self.window.pads(x.shape[2:], self.kernel))
        return (*x.shape[:2], *((extent - 1) * stride + size - sum(pads) for extent, stride, size, pads in axes))

    def evaluate(self, out: Element, x: Tensor, indices: Tensor, shape: Tensor | None = None) -> Array:
        result = np.zeros(self.infer(x, indices, shape), out.dtype)
        result.reshape(-1)[checked(indices.data, result.size, False)] = x.data
        return result


def _in_pixels(index: Sequence[slice | int]) -> tuple[slice | int, ...]:
    return (slice(None), slice(None), *index)


@dataclass(frozen=True)
class ReduceWindow(Op):
    """Each result combines `initial` with one window. There is no padding."""

    combiner: Combiner
    shape_inputs = (2, 3, 4)

    def check(self, inputs: Sequence[Element | None], out: Element) -> None:
        require_integers(inputs, *self.shape_inputs)
        require_same_type(inputs, out, 0, 1)

    def infer(self, x: Tensor, initial: Tensor, window: Tensor, strides: Tensor, dilations: Tensor) -> Shape:
        if any(each.size != x.rank or min(each.ints(), default=1) < 1 for each in (window, strides, dilations)):
            raise ValueError(f"it needs a positive window size, stride and dilation for each of {x.rank} axes")
        axes = zip(x.shape, window.ints(), strides.ints(), dilations.ints())
        return tuple(max((extent - (size - 1) * gap - 1) // stride + 1, 0) for extent, size, stride, gap in axes)

    def evaluate(
        self, out: Element, x: Tensor, initial: Tensor, window: Tensor, strides: Tensor, dilations: Tensor
    ) -> Array:
        shape = self.infer(x, initial, window, strides, dilations)
        if 0 in shape:
            return np.empty(shape, out.dtype)
        combine, result = COMBINERS[self.combiner], x.data
        for axis, (size, stride, gap) in enumerate(zip(window.ints(), strides.ints(), dilations.ints())):
            spans = np.lib.stride_tricks.sliding_window_view(result, (size - 1) * gap + 1, axis)
            result = combine.reduce(along(spans, axis, slice(None, None, stride))[..., ::gap], -1, out.dtype)
        return combine(result, initial.data.reshape(()))
