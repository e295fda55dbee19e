"""Element types, and tensors as operations see them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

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
    """An element type and a concrete shape, with the values too once they are known."""

    element: Element
    shape: Shape
    values: Array | None = None

    @classmethod
    def holding(cls, values: Array, element: Element | None = None) -> Tensor:
        return cls(element or Element(values.dtype), values.shape, values)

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
        if not -self.rank <= axis < self.rank:
            raise ValueError(f"axis {axis} does not exist in a tensor of shape {list(self.shape)}")
        return axis % self.rank

    def ints(self) -> tuple[int, ...]:
        return tuple(int(value) for value in self.data.flat)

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
