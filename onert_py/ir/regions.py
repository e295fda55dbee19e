"""Strided parts of operands, which are indexed as NumPy's views are but hold no values."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from onert_py.ir.graph import Operand
from onert_py.ir.types import Shape


@dataclass(frozen=True, eq=False)
class Region:
    """Part of a row-major operand. The start and the strides count values."""

    operand: Operand
    shape: Shape
    strides: Shape
    start: int = 0

    @classmethod
    def whole(cls, operand: Operand, shape: Shape) -> Region:
        return cls(operand, shape, dense_strides(shape))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __getitem__(self, key: tuple[Any, ...]) -> Region:
        """By numbers, slices and None. An Ellipsis may only come last."""
        axes, start, kept = iter(zip(self.shape, self.strides)), self.start, []
        for entry in key:
            if entry is None:
                kept.append((1, 0))
            elif isinstance(entry, slice):
                extent, stride = next(axes)
                first, count, step = sliced(extent, entry)
                start += first * stride
                kept.append((count, step * stride))
            elif entry is not Ellipsis:
                extent, stride = next(axes)
                start += position(extent, entry) * stride
        kept += axes
        return Region(self.operand, tuple(n for n, _ in kept), tuple(stride for _, stride in kept), start)

    def transpose(self, axes: Sequence[int]) -> Region:
        return replace(self, shape=tuple(self.shape[at] for at in axes), strides=tuple(self.strides[at] for at in axes))

    def reshape(self, shape: Shape) -> Region:
        """Unless the region is dense, it can only split axes, and add or drop those of extent 1."""
        if self.strides == dense_strides(self.shape) or 0 in shape:
            return replace(self, shape=shape, strides=dense_strides(shape))
        axes = [axis for axis in zip(self.shape, self.strides) if axis[0] != 1]
        strides, covered = [], 1
        for extent in reversed(shape):
            strides.append(0 if extent == 1 else axes[-1][1] * covered)
            covered *= extent
            if extent != 1 and covered == axes[-1][0]:
                covered = 1
                axes.pop()
        return replace(self, shape=shape, strides=tuple(strides[::-1]))

    def broadcast_to(self, shape: Shape) -> Region:
        own = (0 if extent == 1 else stride for extent, stride in zip(self.shape, self.strides))
        return replace(self, shape=shape, strides=(*[0] * (len(shape) - self.ndim), *own))


def dense_strides(shape: Shape, item_size: int = 1) -> Shape:
    return tuple(item_size * math.prod(shape[at + 1 :]) for at in range(len(shape)))


def sliced(extent: int, part: slice) -> tuple[int, int, int]:
    """The first position, the count and the step of what Python's slice takes of an axis."""
    positions = range(extent)[part]
    return positions.start, len(positions), positions.step


def position(extent: int, index: int) -> int:
    """Counted from the front."""
    if not -extent <= index < extent:
        raise IndexError(f"index {index} is out of bounds for an axis of extent {extent}")
    return index + extent if index < 0 else index
