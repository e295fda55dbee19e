"""Strided parts of operands, which are indexed as NumPy's views are but hold no values."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from onert_py.ir.dims import MAX_EXTENT, bounds, clamped, is_fixed, maximum, same
from onert_py.ir.graph import Operand
from onert_py.ir.types import Shape
from onert_py.support.integers import ceil_div


@dataclass(frozen=True, eq=False)
class Region:
    """Part of a row-major operand. The start and the strides count values."""

    operand: Operand
    shape: Shape
    strides: Shape
    start: int = 0

    @classmethod
    def whole(cls, operand: Operand, shape: Shape, pitch: int | None = None) -> Region:
        return cls(operand, shape, pitched_strides(shape, pitch))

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
                kept.append((count, step * stride if bounds(count)[1] > 1 else stride))  # a step may be of any size
            elif entry is not Ellipsis:
                extent, stride = next(axes)
                start += position(extent, entry) * stride
        kept += axes
        return Region(self.operand, tuple(n for n, _ in kept), tuple(stride for _, stride in kept), start)

    def transpose(self, axes: Sequence[int]) -> Region:
        return replace(self, shape=tuple(self.shape[at] for at in axes), strides=tuple(self.strides[at] for at in axes))

    def reshape(self, shape: Shape) -> Region:
        """Unless the region is dense, it can only split axes, and add or drop those of extent 1."""
        if all(map(same, self.strides, dense_strides(self.shape))) or any(same(extent, 0) for extent in shape):
            return replace(self, shape=shape, strides=dense_strides(shape))
        axes = [axis for axis in zip(self.shape, self.strides) if not same(axis[0], 1)]
        strides, covered = [], 1
        for extent in reversed(shape):
            strides.append(0 if same(extent, 1) else axes[-1][1] * covered)
            covered *= extent
            if not same(extent, 1) and covered == axes[-1][0]:
                covered = 1
                axes.pop()
        return replace(self, shape=shape, strides=tuple(strides[::-1]))

    def broadcast_to(self, shape: Shape) -> Region:
        return replace(self, shape=shape, strides=broadcast_strides(self.shape, self.strides, shape))


def dense_strides(shape: Shape, item_size: int = 1) -> Shape:
    return tuple(item_size * math.prod(shape[at + 1 :]) for at in range(len(shape)))


def pitched_strides(shape: Shape, pitch: int | None, item_size: int = 1) -> Shape:
    return dense_strides(shape if pitch is None else (*shape[:-1], pitch), item_size)


def broadcast_strides(shape: Shape, strides: Shape, wanted: Shape) -> Shape:
    """For a tensor that stretches to the wanted shape: 0 on each axis that it lacks or has only once."""
    missing = len(wanted) - len(shape)
    axes = zip(shape, strides, wanted[missing:])
    return (*[0] * missing, *(0 if same(extent, 1) or extent != full else stride for extent, stride, full in axes))


def sliced(extent: int, part: slice) -> tuple[int, int, int]:
    """The first position, the count and the step of what Python's slice takes of an axis."""
    step = 1 if part.step is None else _within_reach(operator.index(part.step))
    if step == 0:
        raise ValueError("a slice's step cannot be 0")
    low, high = (0, extent) if step > 0 else (-1, extent - 1)
    defaults = (low, high) if step > 0 else (high, low)
    first, stop = (
        default if bound is None else clamped(_from_front(extent, _within_reach(bound)), low, high)
        for bound, default in zip((part.start, part.stop), defaults)
    )
    distance = stop - first if step > 0 else first - stop
    return first, maximum(ceil_div(distance, abs(step)), 0), step


def position(extent: int, index: int) -> int:
    """Counted from the front."""
    if not -extent <= index < extent:
        raise IndexError(f"index {index} is out of bounds for an axis of extent {extent}")
    return _from_front(extent, index)


def _from_front(extent: int, index: int) -> int:
    return index + extent if index < 0 else index


def _within_reach(number: int) -> int:
    """Files write the largest int64 for 'to the end', which native arithmetic on Dims would overflow on."""
    return clamped(number, -2 * MAX_EXTENT, 2 * MAX_EXTENT) if is_fixed(number) else number
