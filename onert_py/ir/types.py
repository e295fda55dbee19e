"""Element types, and tensors as operations see them."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from onert_py.ir.dims import Dim, is_fixed, same
from onert_py.ir.quantization import Quantization

Array = NDArray[Any]
Shape = tuple[int, ...]
DYNAMIC = -1
"""A declared dimension that is only known once the inputs are."""


@dataclass(frozen=True)
class Element:
    """What one value of a tensor is."""

    dtype: np.dtype[Any]
    quantization: Quantization | None = None

    @classmethod
    def of(cls, dtype: DTypeLike, scale: ArrayLike | None = None, zero_point: ArrayLike = 0) -> Element:
        return cls(np.dtype(dtype), None if scale is None else Quantization.of(scale, zero_point))

    @property
    def quantized(self) -> bool:
        return self.quantization is not None

    @property
    def scale(self) -> float:
        return self.quantization.scale if self.quantization else 1.0

    @property
    def zero_point(self) -> int:
        return self.quantization.zero_point if self.quantization else 0

    @property
    def limits(self) -> tuple[int, int]:
        """The lowest and highest value of an integer type."""
        limits = np.iinfo(self.dtype)
        return limits.min, limits.max

    def __str__(self) -> str:
        return f"quantized {self.dtype}" if self.quantized else str(self.dtype)


FLOAT32 = Element.of(np.float32)
INT32 = Element.of(np.int32)
INT64 = Element.of(np.int64)
BOOL = Element.of(np.bool_)


@dataclass(frozen=True, eq=False)
class Tensor:
    """An element type and a shape, with the values too once they are known.

    While a class of sizes is planned, extents may be Dims, and `values` an array of objects that holds some. Backends
    that do not ask for that, and ops of others, only ever see numbers.
    """

    element: Element
    shape: Shape
    values: Array | None = None

    @classmethod
    def holding(cls, values: Array, element: Element | None = None) -> Tensor:
        return cls(element or Element(values.dtype), values.shape, values)

    @classmethod
    def of_entries(cls, element: Element, shape: Shape, entries: Sequence[int]) -> Tensor:
        """The inverse of entries(). Numbers wrap, as in a cast."""
        if not is_fixed(*entries):
            return cls(element, shape, np.array(entries, object).reshape(shape))
        whole = np.array([(int(entry) + 2**63) % 2**64 - 2**63 for entry in entries], np.int64)
        return cls(element, shape, whole.astype(f"i{element.dtype.itemsize}").view(element.dtype).reshape(shape))

    @property
    def holds_dims(self) -> bool:
        return self.values is not None and self.values.dtype.hasobject

    @property
    def is_symbolic(self) -> bool:
        return not is_fixed(*self.shape) or self.holds_dims

    def entries(self) -> Shape:
        """The values in order, as whole numbers or Dims. A float is its bits."""
        return tuple((self.data if self.holds_dims else self.data.view(f"i{self.dtype.itemsize}")).ravel().tolist())

    def dims(self) -> list[int]:
        return [each for each in (*self.shape, *(self.entries() if self.holds_dims else ())) if not is_fixed(each)]

    def with_numbers(self, number_of: Callable[[int], int]) -> Tensor:
        if self.holds_dims:
            return Tensor.of_entries(self.element, self.shape, list(map(number_of, self.entries())))
        return self if self.values is not None else Tensor(self.element, tuple(map(number_of, self.shape)))

    def stand_in(self) -> Array:
        """The values, or else zeros that take no memory."""
        return np.broadcast_to(np.zeros((), self.dtype), self.shape) if self.values is None else self.values

    def as_objects(self) -> Tensor:
        return self if self.values is None else Tensor(self.element, self.shape, self.values.astype(object))

    @property
    def data(self) -> Array:
        assert self.values is not None, "infer() may only read the values of an op's shape_inputs"
        return self.values

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.element.dtype

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def axis(self, axis: int) -> int:
        """`axis` counted from the front."""
        axis = operator.index(axis)
        if not -self.rank <= axis < self.rank:
            raise ValueError(f"axis {axis} does not exist in a tensor of shape {list(self.shape)}")
        return axis % self.rank

    def distinct_axes(self, axes: Sequence[int]) -> list[int]:
        places = list(map(self.axis, axes))
        if len(set(places)) < len(places):
            raise ValueError(f"{list(axes)} names an axis twice")
        return places

    def ints(self) -> tuple[int, ...]:
        return whole_numbers(self.data.flat)

    def centered(self) -> Array:
        """The stored integers less their zero point, as int64."""
        quantization = self.element.quantization
        return self.data.astype(np.int64) - (quantization.spread(self.shape)[1] if quantization else 0)

    def real(self) -> Array:
        """The numbers that the values stand for: float32 if they are quantized, else the values themselves."""
        if quantization := self.element.quantization:
            return self.centered().astype(np.float32) * quantization.spread(self.shape)[0]
        return self.data


def smallest_shape(declared: Sequence[int]) -> Shape:
    """With each dynamic extent as 1."""
    return tuple(1 if extent == DYNAMIC else extent for extent in declared)


def whole_numbers(values: Iterable[Any]) -> Shape:
    """As Python's, but Dims stay."""
    return tuple(value if type(value) is Dim else int(value) for value in values)  # type: ignore[misc]


def broadcast_shapes(*shapes: Shape) -> Shape:
    """By NumPy's rule. A Dim is only taken for a 1 that stretches if it differs from the others."""
    result = []
    for extents in zip_longest(*map(reversed, shapes), fillvalue=1):
        widest = 1
        for extent in extents:
            if same(extent, 1):
                continue
            if same(widest, 1):
                widest = extent
            elif extent == widest:
                widest = extent if is_fixed(extent) else widest
            elif widest == 1:
                widest = extent
            elif extent != 1:
                raise ValueError(f"the shapes {' and '.join(str(list(shape)) for shape in shapes)} cannot be broadcast")
        result.append(widest)
    if any(extent < 0 for extent in result):
        raise ValueError(f"{result[::-1]} is not a shape")
    return tuple(result[::-1])
