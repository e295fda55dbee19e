"""Ops that read at positions which a tensor gives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from onert_py.ir import Array, Element, Op, Shape, Tensor
from onert_py.ops.movement import require_integers, require_same_type


def checked(indices: Array, extent: int, from_end: bool = False) -> Array:
    """The indices, fit for NumPy, if all lie on an axis of this extent."""
    lowest = -extent * from_end
    if indices.size and not lowest <= int(indices.min()) <= int(indices.max()) < extent:
        culprit = indices.min() if int(indices.min()) < lowest else indices.max()
        raise ValueError(f"index {culprit} is outside the range {lowest} to {extent - 1}")
    return indices.astype(np.intp, copy=False)


def coordinates(indices: Array, shape: Shape, from_end: bool = False) -> tuple[Array, ...]:
    """One checked array for each entry of the last axis."""
    return tuple(checked(indices[..., at], shape[at], from_end) for at in range(indices.shape[-1]))


def _batch_positions(batch: Shape, rank: int) -> list[Array]:
    """Each batch axis's own indices, to broadcast in an array of this rank."""
    return [np.arange(extent).reshape(extent, *[1] * (rank - axis - 1)) for axis, extent in enumerate(batch)]


def _require_same_batch(x: Tensor, indices: Tensor, count: int, most: int) -> None:
    if not 0 <= count <= most or x.shape[:count] != indices.shape[:count]:
        raise ValueError(f"shapes {list(x.shape)} and {list(indices.shape)} cannot share {count} batch axes")


@dataclass(frozen=True)
class Gather(Op):
    """Replaces `axis` by the axes of the indices. For a float output, a quantized table is dequantized."""

    axis: int = 0
    batch_dims: int = 0
    """Leading axes that the input and the indices share. If negative, it counts from the rank of the indices."""
    from_end: bool = False
    """Negative indices are allowed."""
    computes_dims = True

    def check(self, inputs: Sequence[Element | None], out: Element) -> None:
        require_integers(inputs, 1)
        if not (inputs[0] and inputs[0].quantized and out.dtype.kind == "f"):
            require_same_type(inputs, out, 0)

    def infer(self, x: Tensor, indices: Tensor) -> Shape:
        axis, shared = x.axis(self.axis), self._shared(indices)
        _require_same_batch(x, indices, shared, min(axis, indices.rank))
        return (*x.shape[:axis], *indices.shape[shared:], *x.shape[axis + 1 :])

    def evaluate(self, out: Element, x: Tensor, indices: Tensor) -> Array:
        axis, shared = x.axis(self.axis), self._shared(indices)
        positions = checked(indices.data, x.shape[axis], self.from_end)
        index: Any
        if shared:
            positions = np.expand_dims(positions, tuple(range(shared, axis)))
            index = (*_batch_positions(x.shape[:axis], positions.ndim), positions, ...)
        else:
            index = (*[slice(None)] * axis, positions, ...)
        values, quantization = x.data[index], x.element.quantization
        if quantization is None or out.dtype.kind != "f":
            return values
        if quantization.block_size and axis < quantization.axis:
            scales, zero_points = quantization.scales[index], quantization.zero_points[index]
            blocked_axis = quantization.axis + values.ndim - x.rank
            picked = replace(quantization, scales=scales, zero_points=zero_points, axis=blocked_axis)
            return Tensor.holding(values, Element(x.dtype, picked)).real()
        scales, zero_points = (np.broadcast_to(each, x.shape)[index] for each in quantization.spread(x.shape))
        return (values - zero_points).astype(np.float32) * scales

    def evaluate_dims(self, x: Tensor, indices: Tensor) -> Array:
        return self.evaluate(x.element, x, Tensor.holding(indices.data.astype(np.int64)))

    def _shared(self, indices: Tensor) -> int:
        return self.batch_dims + indices.rank * (self.batch_dims < 0)


@dataclass(frozen=True)
class GatherND(Op):
    """The last axis of the indices holds coordinates on the leading axes of the input, after any batch axes."""

    batch_dims: int = 0
    from_end: bool = False

    def check(self, inputs: Sequence[Element | None], out: Element) -> None:
        require_integers(inputs, 1)
        require_same_type(inputs, out, 0)

    def infer(self, x: Tensor, indices: Tensor) -> Shape:
        if not indices.rank or not 0 < indices.shape[-1] <= x.rank - self.batch_dims:
            raise ValueError(f"indices of shape {list(indices.shape)} do not fit an input of shape {list(x.shape)}")
        _require_same_batch(x, indices, self.batch_dims, indices.rank - 1)
        return (*indices.shape[:-1], *x.shape[self.batch_dims + indices.shape[-1] :])

    def evaluate(self, out: Element, x: Tensor, indices: Tensor) -> Array:
        batch = _batch_positions(x.shape[: self.batch_dims], indices.rank - 1)
        return x.data[(*batch, *coordinates(indices.data, x.shape[self.batch_dims :], self.from_end))]


@dataclass(frozen=True)
class HashtableLookup(Op):
    """The row of `values` whose key is wanted, or zeros, and whether there was one."""

    def check(self, inputs: Sequence[Element | None], out: Element) -> None:
        require_integers(inputs, 0, 1)
        require_same_type(inputs, out, 2)

    def infer(self, wanted: Tensor, keys: Tensor, values: Tensor) -> list[Shape]:
        if wanted.rank != 1 or keys.rank != 1 or keys.shape != values.shape[:1]:
            raise ValueError("it needs a vector to look up, a vector of keys and one row of values for each key")
        return [(wanted.size, *values.shape[1:]), wanted.shape]

    def evaluate(self, out: Element, wanted: Tensor, keys: Tensor, values: Tensor) -> list[Array]:
        hits = np.isin(wanted.data, keys.data)
        order = np.argsort(keys.data, kind="stable")
        rows = np.zeros((wanted.size, *values.shape[1:]), out.dtype)
        rows[hits] = values.data[order[np.searchsorted(keys.data, wanted.data[hits], sorter=order)]]
        return [rows, hits]


@dataclass(frozen=True)
class EmbeddingLookupSparse(Op):
    """Rows `ids` of the table, weighted and combined over the last axis of the sparse tensor that places them."""

    combiner: Literal["SUM", "MEAN", "SQRTN"]
    shape_inputs = (2,)

    def check(self, inputs: Sequence[Element | None], out: Element) -> None:
        require_integers(inputs, 0, 1, 2)
        require_same_type(inputs, out, 3, 4)

    def infer(self, ids: Tensor, places: Tensor, dense_shape: Tensor, weights: Tensor, table: Tensor) -> Shape:
        if ids.rank != 1 or weights.shape != ids.shape or places.shape != (ids.size, dense_shape.size):
            raise ValueError(f"each of {ids.size} ids needs one weight and {dense_shape.size} coordinates")
        return (*dense_shape.ints()[:-1], *table.shape[1:])

    def evaluate(
        self, out: Element, ids: Tensor, places: Tensor, dense_shape: Tensor, weights: Tensor, table: Tensor
    ) -> Array:
        bags = dense_shape.ints()[:-1]
        index = (np.zeros(ids.size, np.intp), *coordinates(places.data[:, :-1], bags))  # a new axis, as bags may be ()
        factors = weights.data.reshape(ids.size, *[1] * (table.rank - 1))
        sums = np.zeros((1, *bags, *table.shape[1:]), out.dtype)
        np.add.at(sums, index, table.data[checked(ids.data, table.shape[0])] * factors)
        if self.combiner == "SUM":
            return sums[0]
        totals = np.zeros((1, *bags, *factors.shape[1:]), out.dtype)
        np.add.at(totals, index, factors if self.combiner == "MEAN" else factors**2)
        sums[index] /= (totals if self.combiner == "MEAN" else np.sqrt(totals))[index]
        return sums[0]


@dataclass(frozen=True)
class ReverseSequence(Op):
    """Reverses the first `lengths[b]` steps of each batch entry."""

    sequence_axis: int
    batch_axis: int

    def check(self, inputs: Sequence[Element | None], out: Element) -> None:
        require_integers(inputs, 1)
        require_same_type(inputs, out, 0)

    def infer(self, x: Tensor, lengths: Tensor) -> Shape:
        if x.axis(self.sequence_axis) == x.axis(self.batch_axis) or lengths.shape != (x.shape[self.batch_axis],):
            raise ValueError("it needs two different axes, and one length for each batch entry")
        return x.shape

    def evaluate(self, out: Element, x: Tensor, lengths: Tensor) -> Array:
        axes = self.batch_axis, self.sequence_axis
        steps = np.arange(x.shape[self.sequence_axis])
        ends = checked(lengths.data, steps.size + 1)[:, None]
        sources = np.where(steps < ends, ends - 1 - steps, steps)
        return np.moveaxis(np.moveaxis(x.data, axes, (0, 1))[np.arange(lengths.size)[:, None], sources], (0, 1), axes)


@dataclass(frozen=True)
class AlongAxis(Op):
    """Each index stands for its own position, but for its value on `axis`. A negative one counts from the end."""

    axis: int

    def check(self, inputs: Sequence[Element | None], out: Element) -> None:
        require_integers(inputs, 1)
        require_same_type(inputs, out, 0, 2)

    def require_fit(self, x: Tensor, indices: Tensor) -> None:
        larger = {at for at, (part, whole) in enumerate(zip(indices.shape, x.shape)) if part > whole}
        if indices.rank != x.rank or larger - {x.axis(self.axis)}:
            raise ValueError(f"indices of shape {list(indices.shape)} do not fit an input of shape {list(x.shape)}")

    def positions(self, x: Tensor, indices: Tensor) -> tuple[Array, ...]:
        index = list(np.indices(indices.shape, sparse=True))
        index[self.axis] = checked(indices.data, x.shape[self.axis], from_end=True)
        return tuple(index)


class GatherElements(AlongAxis):
    def infer(self, x: Tensor, indices: Tensor) -> Shape:
        self.require_fit(x, indices)
        return indices.shape

    def evaluate(self, out: Element, x: Tensor, indices: Tensor) -> Array:
        return x.data[self.positions(x, indices)]
