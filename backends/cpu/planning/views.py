"""Tensors as kernels walk them."""

from __future__ import annotations

from collections.abc import Sequence
from operator import mul
from typing import NamedTuple

from onert_py.backends.cpu.runtime.plan import Ref
from onert_py.ir import Shape
from onert_py.ir.regions import dense_strides


class View(NamedTuple):
    """A tensor as a kernel walks it. Strides are in bytes, and 0 where it is broadcast."""

    ref: Ref
    strides: Shape

    @classmethod
    def dense(cls, ref: Ref, shape: Shape, item_size: int) -> View:
        return cls(ref, dense_strides(shape, item_size))

    @classmethod
    def broadcast(cls, ref: Ref, shape: Shape, item_size: int, rank: int = 0) -> View:
        """Of a row-major tensor that stretches to fit another, of at least this rank."""
        strides = (stride * (extent > 1) for extent, stride in zip(shape, cls.dense(ref, shape, item_size).strides))
        return cls(ref, (*[0] * (rank - len(shape)), *strides))

    def at(self, *indices: int) -> View:
        """The view that starts at these leading indices."""
        return View(self.ref.at(sum(map(mul, indices, self.strides))), self.strides)

    def stepping(self, axis: int, distance: int = 1) -> View:
        """The view that moves this far along the axis in each round of a Series."""
        return View(self.ref.at(0, distance * self.strides[axis]), self.strides)

    def inner(self, rank: int) -> View:
        return View(self.ref, self.strides[-rank:])


def merged(shape: Shape, views: Sequence[View]) -> tuple[Shape, list[View]]:
    """The same walk in as few axes as possible."""
    extents, axes = merged_axes(shape, tuple(view.strides for view in views))
    return extents, [View(view.ref, tuple(axis[slot] for axis in axes)) for slot, view in enumerate(views)]


def merged_axes(shape: Shape, strides_of_views: Sequence[Shape]) -> tuple[Shape, list[Shape]]:
    """The extents, and for each axis the stride of each view."""
    extents: list[int] = []
    axes: list[Shape] = []
    for extent, strides in zip(shape, zip(*strides_of_views)):
        if extent == 1:
            continue
        if axes and all(outer == inner * extent for outer, inner in zip(axes[-1], strides)):
            extents[-1], axes[-1] = extents[-1] * extent, strides
        else:
            extents.append(extent)
            axes.append(strides)
    return tuple(extents), axes
