"""Tensors as kernels walk them."""

from __future__ import annotations

from collections.abc import Sequence
from operator import mul
from typing import NamedTuple

from onert_py.backends.cpu.runtime.plan import Ref
from onert_py.ir import Shape
from onert_py.ir.dims import same
from onert_py.ir.regions import broadcast_strides, dense_strides, pitched_strides


class View(NamedTuple):
    """A tensor as a kernel walks it. Strides are in bytes, and 0 where it is broadcast."""

    ref: Ref
    strides: Shape

    @classmethod
    def dense(cls, ref: Ref, shape: Shape, item_size: int, pitch: int | None = None) -> View:
        return cls(ref, pitched_strides(shape, pitch, item_size))

    @classmethod
    def broadcast(
        cls, ref: Ref, shape: Shape, item_size: int, wanted: Shape | None = None, pitch: int | None = None
    ) -> View:
        """Of a row-major tensor that stretches to the wanted shape, which by default is its own."""
        strides = pitched_strides(shape, pitch, item_size)
        return cls(ref, broadcast_strides(shape, strides, shape if wanted is None else wanted))

    def at(self, *indices: int) -> View:
        """The view that starts at these leading indices."""
        return View(self.ref.at(sum(map(mul, indices, self.strides))), self.strides)

    def inner(self, rank: int) -> View:
        return View(self.ref, self.strides[-rank:])


def merged(shape: Shape, views: Sequence[View]) -> tuple[Shape, list[View]]:
    """The same walk in as few axes as the extents and strides, as written, allow."""
    extents, axes = merged_axes(shape, tuple(view.strides for view in views))
    return extents, [View(view.ref, tuple(axis[slot] for axis in axes)) for slot, view in enumerate(views)]


def merged_axes(shape: Shape, strides_of_views: Sequence[Shape]) -> tuple[Shape, list[Shape]]:
    """The extents, and for each axis the stride of each view."""
    extents: list[int] = []
    axes: list[Shape] = []
    for extent, strides in zip(shape, zip(*strides_of_views)):
        if same(extent, 1):
            continue
        if axes and all(same(outer, inner * extent) for outer, inner in zip(axes[-1], strides)):
            extents[-1], axes[-1] = extents[-1] * extent, strides
        else:
            extents.append(extent)
            axes.append(strides)
    return tuple(extents), axes


def unravelled(number: int, shape: Shape) -> Shape:
    """The index at this place in row-major order."""
    quotients = [number // stride for stride in dense_strides(shape)]
    return (*quotients[:1], *(at % extent for at, extent in zip(quotients[1:], shape[1:])))
