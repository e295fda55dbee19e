"""Ops that write or add at positions which a tensor or a window gives."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from onert_py.ir import Array, Element, Op, Shape, Tensor
from onert_py.ops.gather import AlongAxis, checked, coordinates
from onert_py.ops.movement import indexed, require_integers, require_same_type

Combiner = Literal["Sum", "Prod", "Max", "Min"]
COMBINERS: dict[Combiner, np.ufunc] = {"Sum": np.add, "Prod": np.multiply, "Max": np.maximum, "Min": np.minimum}


def scattered(x: Tensor, index: Any, updates: Tensor, combiner: Combiner | None) -> Array:
    result = x.data.copy()
    if combiner:
        COMBINERS[combiner].at(result, index, updates.data)
    else:
        result[index] = updates.data
    return result


@dataclass(frozen=True)
class ScatterND(Op):
    """A copy of the input with `updates`, or a single one, at the coordinates on the last axis of the indices."""

    combiner: Combiner | None = None
    """Without one, an update replaces what is there."""
    from_end: bool = False

    def check(self, inputs: Sequence[Element | None], out: Element) -> None:
        require_integers(inputs, 1)
        require_same_type(inputs, out, 0, 2)

    def infer(self, x: Tensor, indices: Tensor, updates: Tensor) -> Shape:
        if not indices.rank or not 0 < indices.shape[-1] <= x.rank:
            raise ValueError(f"indices of shape {list(indices.shape)} do not fit a result of shape {list(x.shape)}")
        wanted = (*indices.shape[:-1], *x.shape[indices.shape[-1] :])
        if updates.shape not in (wanted, ()):
            raise ValueError(f"the updates must have the shape {list(wanted)}, not {list(updates.shape)}")
        return x.shape

    def evaluate(self, out: Element, x: Tensor, indices: Tensor, updates: Tensor) -> Array:
        return scattered(x, coordinates(indices.data, x.shape, self.from_end), updates, self.combiner)


@dataclass(frozen=True)
class DynamicUpdateSlice(Op):
    """A copy of the input with `update` at `starts`, which are clamped so that it fits."""

    def check(self, inputs: Sequence[Element | None], out: Element) -> None:
        require_integers(inputs, 2)
        require_same_type(inputs, out, 0, 1)

    def infer(self, x: Tensor, update: Tensor, starts: Tensor) -> Shape:
        if not x.rank == update.rank == starts.size or any(part > whole for part, whole in zip(update.shape, x.shape)):
            raise ValueError(
                f"an update of shape {list(update.shape)} with {starts.size} starts does not fit shape {list(x.shape)}"
            )
        return x.shape

    def evaluate(self, out: Element, x: Tensor, update: Tensor, starts: Tensor) -> Array:
        corner = (min(max(start, 0), whole - part) for start, whole, part in zip(starts.ints(), x.shape, update.shape))
        result = x.data.copy()
        result[tuple(slice(start, start + part) for start, part in zip(corner, update.shape))] = update.data
        return result


@dataclass(frozen=True)
class UnsortedSegment(Op):
    """Row i of `count` combines the entries whose id is i. Those with a negative id are left out."""

    combiner: Combiner
    shape_inputs = (2,)

    def check(self, inputs: Sequence[Element | None], out: Element) -> None:
        require_integers(inputs, 1, 2)
        require_same_type(inputs, out, 0)

    def infer(self, x: Tensor, ids: Tensor, count: Tensor) -> Shape:
        return _segments_shape(x, ids, count.data.item())

    def neutral(self, dtype: np.dtype[Any]) -> Any:
        """What a row without entries holds."""
        limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
        return {"Sum": 0, "Prod": 1, "Max": limits.min, "Min": limits.max}[self.combiner]

    def evaluate(self, out: Element, x: Tensor, ids: Tensor, count: Tensor) -> Array:
        result = np.full(self.infer(x, ids, count), self.neutral(x.dtype), x.dtype)
        kept = ids.data >= 0
        COMBINERS[self.combiner].at(result, checked(ids.data[kept], len(result)), x.data[kept])
        return result


@dataclass(frozen=True)
class SegmentSum(Op):
    """Row i sums the entries whose id is i, up to the largest id."""

    shape_inputs = (1,)

    def check(self, inputs: Sequence[Element | None], out: Element) -> None:
        require_integers(inputs, 1)
        require_same_type(inputs, out, 0)

    def infer(self, x: Tensor, ids: Tensor) -> Shape:
        return _segments_shape(x, ids, max(ids.ints(), default=-1) + 1)

    def evaluate(self, out: Element, x: Tensor, ids: Tensor) -> Array:
        result = np.zeros(self.infer(x, ids), x.dtype)
        np.add.at(result, checked(ids.data, len(result)), x.data)
        return result


def _segments_shape(x: Tensor, ids: Tensor, count: int) -> Shape:
    if x.shape[: ids.rank] != ids.shape:
        raise ValueError(f"ids of shape {list(ids.shape)} do not match the leading axes of shape {list(x.shape)}")
    return (count, *x.shape[ids.rank :])


@dataclass(frozen=True)
class OneHot(Op):
    """A new axis of extent `depth` that is `on` at the index. An index outside it leaves all `off`."""

    axis: int = -1
    from_end: bool = False
    shape_inputs = (1,)

    def check(self, inputs: Sequence[Element | None], out: Element) -> None:
        require_integers(inputs, 0, 1)
        require_same_type(inputs, out, 2, 3)

    def infer(self, indices: Tensor, depth: Tensor, on: Tensor, off: Tensor) -> Shape:
        if not -indices.rank - 1 <= self.axis <= indices.rank:
            raise ValueError(f"axis {self.axis} cannot be added to shape {list(indices.shape)}")
        axis = self.axis % (indices.rank + 1)
        return (*indices.shape[:axis], depth.data.item(), *indices.shape[axis:])

    def evaluate(self, out: Element, indices: Tensor, depth: Tensor, on: Tensor, off: Tensor) -> Array:
        count, wanted = depth.data.item(), indices.data.astype(np.int64)[..., None]
        hot = wanted + count * (self.from_end & (wanted < 0)) == np.arange(count)
        return np.moveaxis(np.where(hot, on.data.reshape(()), off.data.reshape(())), -1, self.axis)


@dataclass(frozen=True)
class ScatterElements(AlongAxis):
    combiner: Combiner | None = None
    """Without one, an update replaces what is there."""

    def infer(self, x: Tensor, indices: Tensor, updates: Tensor) -> Shape:
        self.require_fit(x, indices)
        if updates.shape != indices.shape:
            raise ValueError(f"the updates must have the shape {list(indices.shape)}, not {list(updates.shape)}")
        return x.shape

    def evaluate(self, out: Element, x: Tensor, indices: Tensor, updates: Tensor) -> Array:
        return scattered(x, self.positions(x, indices), updates, self.combiner)


@dataclass(frozen=True)
class ColumnsToImage(Op):
    """From [batch, channels * cells of a window, windows] to [batch, channels, *image]. Overlaps are summed."""

    strides: Shape = ()
    dilations: Shape = ()
    pads: Shape = ()
    """Before each axis, then after each. An empty field stands for ones, or here for zeros."""
    shape_inputs = (1, 2)

    def infer(self, x: Tensor, image: Tensor, window: Tensor) -> Shape:
        cells, counts = math.prod(window.ints()), self._geometry(image, window)[-1]
        if x.rank != 3 or x.shape[1] % cells or min(counts) < 1 or x.shape[2] != math.prod(counts):
            raise ValueError(f"shape {list(x.shape)} does not hold {counts.tolist()} windows of {list(window.ints())}")
        return (x.shape[0], x.shape[1] // cells, *image.ints())

    def evaluate(self, out: Element, x: Tensor, image: Tensor, window: Tensor) -> Array:
        strides, dilations, (before, after), counts = self._geometry(image, window)
        leading, whole = self.infer(x, image, window)[:2], [slice(None)] * 2
        columns = x.data.reshape(*leading, *window.ints(), *counts)
        padded = np.zeros((*leading, *(before + image.data + after)), x.dtype)
        for cell in np.ndindex(window.ints()):
            starts = dilations * cell
            places = map(slice, starts, starts + counts * strides, strides)
            indexed(padded, (*whole, *places))[...] += indexed(columns, (*whole, *cell))
        return indexed(padded, (*whole, *map(slice, before, before + image.data)))

    def _geometry(self, image: Tensor, window: Tensor) -> tuple[Array, Array, Array, Array]:
        """The strides, dilations and pads, and how many windows there are on each axis."""
        strides, dilations = (np.broadcast_to(each or 1, image.shape) for each in (self.strides, self.dilations))
        pads = np.broadcast_to(self.pads or 0, 2 * image.size).reshape(2, -1)
        if image.shape != window.shape or min(*strides, *dilations, *window.ints(), *(pads.ravel() + 1)) < 1:
            raise ValueError("it needs a positive window, stride and dilation for each axis, and no negative padding")
        return strides, dilations, pads, (image.data + pads.sum(0) - dilations * (window.data - 1) - 1) // strides + 1
