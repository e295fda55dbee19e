"""Ops that find positions by comparing values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from onert_py.ir import Array, Element, Op, Shape, Tensor
from onert_py.ops.movement import along


@dataclass(frozen=True)
class TopK(Op):
    """The `k` best values, in order, and their indices. Of equal values the earlier comes first."""

    axis: int = -1
    largest: bool = True
    shape_inputs = (1,)

    def check(self, inputs: Sequence[Element | None], out: Element) -> None:
        if inputs[1] and inputs[1].dtype.kind not in "iu":
            raise ValueError(f"k is {inputs[1]}, but must be an integer")

    def infer(self, x: Tensor, k: Tensor) -> list[Shape]:
        axis, count = x.axis(self.axis), k.data.item()
        if not 0 <= count <= x.shape[axis]:
            raise ValueError(f"k is {count}, outside the range 0 to {x.shape[axis]}")
        return [(*x.shape[:axis], count, *x.shape[axis + 1 :])] * 2

    def evaluate(self, out: Element, x: Tensor, k: Tensor) -> list[Array]:
        axis, keys = x.axis(self.axis), x.data
        if self.largest:
            keys = -keys if x.dtype.kind == "f" else ~keys  # negation would overflow at the lowest integer
        indices = along(np.argsort(keys, axis, kind="stable"), axis, slice(k.data.item()))
        return [np.take_along_axis(x.data, indices, axis), indices]


@dataclass(frozen=True)
class NonZero(Op):
    """The coordinates of the values that are not zero, as [count, rank]."""

    data_dependent = True

    def evaluate(self, out: Element, x: Tensor) -> Array:
        return np.argwhere(x.data)


@dataclass(frozen=True)
class Unique(Op):
    """The distinct values in the order of their first appearance, and each input's index among them."""

    data_dependent = True

    def evaluate(self, out: Element, x: Tensor) -> list[Array]:
        flat = x.data.ravel()
        _, first, inverse = np.unique(flat, return_index=True, return_inverse=True)
        return [flat[np.sort(first)], np.argsort(np.argsort(first))[inverse].reshape(x.shape)]


@dataclass(frozen=True)
class Bucketize(Op):
    """For each value, how many of the sorted boundaries it has reached."""

    def infer(self, x: Tensor, boundaries: Tensor) -> Shape:
        return x.shape

    def evaluate(self, out: Element, x: Tensor, boundaries: Tensor) -> Array:
        return np.searchsorted(boundaries.data, x.data, side="right")


@dataclass(frozen=True)
class UniqueSlices(Op):
    """The distinct slices, where each first appears, each input slice's index among them, and their counts."""

    axis: int
    sorted: bool
    """If not, they come in the order of their first appearance."""
    data_dependent = True

    def evaluate(self, out: Element, x: Tensor) -> list[Array]:
        axis = x.axis(self.axis)
        _, first, inverse, counts = np.unique(x.data, True, True, True, axis)
        order = np.arange(first.size) if self.sorted else np.argsort(first)
        return [x.data.take(first[order], axis), first[order], np.argsort(order)[inverse.ravel()], counts[order]]


class TruePositions(Op):
    """NonZero of a mask whose true values have been counted, so that its shape is known before it runs."""

    shape_inputs = (1,)

    def infer(self, mask: Tensor, count: Tensor) -> Shape:
        return (*count.ints(), mask.rank)

    def evaluate(self, out: Element, mask: Tensor, count: Tensor) -> Array:
        return np.argwhere(mask.data)
