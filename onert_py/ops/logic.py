"""Comparing values, and choosing between them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from onert_py.ir import Array, Element, Shape, Tensor
from onert_py.ir.types import broadcast_shapes
from onert_py.ops.elementwise import Elementwise
from onert_py.ops.quantized import Rescale

COMPARISONS: dict[str, np.ufunc] = {
    "Equal": np.equal,
    "Greater": np.greater,
    "GreaterEqual": np.greater_equal,
    "Less": np.less,
    "LessEqual": np.less_equal,
    "NotEqual": np.not_equal,
}


@dataclass(frozen=True)
class Compare(Elementwise):
    kind: str
    """A key of COMPARISONS."""
    computes_dims = True

    @property
    def name(self) -> str:
        return self.kind

    def check(self, inputs: Sequence[Element | None], out: Element) -> None:
        if out.dtype != np.bool_:
            raise ValueError(f"its output must be bool, not {out}")

    def evaluate(self, out: Element, a: Tensor, b: Tensor) -> Array:
        if a.element.quantized and b.element.quantized and a.dtype.itemsize == 1:
            return COMPARISONS[self.kind](*(Rescale.by(x.element.scale)(x.centered() << 8) for x in (a, b)))
        return COMPARISONS[self.kind](a.real(), b.real())


@dataclass(frozen=True)
class Select(Elementwise):
    """Of the stored values."""

    by_rows: bool = False
    """A condition of rank 1 runs along the first axis, not the last."""
    computes_dims = True

    def check(self, inputs: Sequence[Element | None], out: Element) -> None:
        if [element.dtype for element in inputs if element] != [np.bool_, out.dtype, out.dtype]:
            raise ValueError(f"it needs a bool condition and two {out.dtype} inputs")

    def condition_shape(self, condition: Tensor, a: Tensor) -> Shape:
        """The shape in which the condition broadcasts."""
        return condition.shape + (1,) * (a.rank - 1) if self.by_rows and condition.rank == 1 else condition.shape

    def infer(self, *inputs: Tensor) -> Shape:
        condition, a, b = inputs
        return broadcast_shapes(self.condition_shape(condition, a), a.shape, b.shape)

    def evaluate(self, out: Element, condition: Tensor, a: Tensor, b: Tensor) -> Array:
        return np.where(condition.data.reshape(self.condition_shape(condition, a)), a.data, b.data)
