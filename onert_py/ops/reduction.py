"""Ops that combine the values along some axes."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from onert_py.ir import Array, Element, Op, Shape, Tensor
from onert_py.ops.quantized import Rescale, Rounding, divide_toward_zero, from_real, saturate

REDUCTIONS: dict[str, Callable[..., Array]] = {
    "All": np.all,
    "Any": np.any,
    "Max": lambda x, axes, keepdims: np.max(x, axes, keepdims=keepdims, initial=_extremes(x)[0]),
    "Mean": lambda x, axes, keepdims: _mean(x, axes, keepdims),
    "Min": lambda x, axes, keepdims: np.min(x, axes, keepdims=keepdims, initial=_extremes(x)[1]),
    "Prod": np.prod,
    "Sum": lambda x, axes, keepdims: _sum(x, axes, keepdims),
}


@dataclass(frozen=True)
class Reduce(Op):
    kind: str
    """A key of REDUCTIONS."""
    keep_dims: bool = False
    shape_inputs = (1,)
    aggregates = True

    @property
    def name(self) -> str:
        return f"Reduce{self.kind}"

    def axes(self, x: Tensor, axes: Tensor) -> Shape:
        return tuple(sorted({x.axis(axis) for axis in axes.ints()})) if x.rank else ()

    def infer(self, x: Tensor, axes: Tensor) -> Shape:
        reduced = self.axes(x, axes)
        return tuple(1 if at in reduced else n for at, n in enumerate(x.shape) if self.keep_dims or at not in reduced)

    @property
    def computes_dims(self) -> bool:
        return self.kind in ("Prod", "Sum")

    def evaluate_dims(self, x: Tensor, axes: Tensor) -> Array:
        return (np.prod if self.kind == "Prod" else np.sum)(x.data, self.axes(x, axes), keepdims=self.keep_dims)

    def rescale(self, x: Element, out: Element, count: int) -> Rescale:
        """For Sum and Mean: from the sum of `count` values, each less its zero point, to output steps."""
        rescale = Rescale.by(x.scale / out.scale)
        return rescale.divided_by(count) if self.kind == "Mean" and count else rescale

    def evaluate(self, out: Element, x: Tensor, axes: Tensor) -> Array:
        reduced = self.axes(x, axes)
        count = math.prod(x.shape[axis] for axis in reduced)
        if x.element.quantized and out.quantized:
            if self.kind in ("Sum", "Mean"):
                sums = x.centered().sum(reduced, keepdims=self.keep_dims)
                return saturate(self.rescale(x.element, out, count)(np.asarray(sums)), out)
            if self.kind == "Prod" and x.size:
                factors = np.moveaxis(x.centered(), reduced, range(len(reduced))).reshape(count, -1)
                return saturate(_integer_product(factors, x.element, out), out).reshape(self.infer(x, axes))
        return from_real(REDUCTIONS[self.kind](x.real(), reduced, keepdims=self.keep_dims), out)


@dataclass(frozen=True)
class ArgMinMax(Op):
    kind: Literal["Max", "Min"]
    keep_dims: bool = False
    last: bool = False
    """Of equal values, choose the last and not the first."""
    shape_inputs = (1,)

    @property
    def name(self) -> str:
        return f"Arg{self.kind}"

    def infer(self, x: Tensor, axis: Tensor) -> Shape:
        at = _one_axis(x, axis)
        if not x.shape[at]:
            raise ValueError(f"axis {at} of shape {list(x.shape)} has no values to choose from")
        return (*x.shape[:at], *[1] * self.keep_dims, *x.shape[at + 1 :])

    def evaluate(self, out: Element, x: Tensor, axis: Tensor) -> Array:
        at, find = _one_axis(x, axis), np.argmax if self.kind == "Max" else np.argmin
        indices = x.shape[at] - 1 - find(np.flip(x.data, at), at) if self.last else find(x.data, at)
        return np.reshape(indices, self.infer(x, axis))


@dataclass(frozen=True)
class CumSum(Op):
    exclusive: bool = False
    reverse: bool = False
    combine: ClassVar[np.ufunc] = np.add
    shape_inputs = (1,)

    def infer(self, x: Tensor, axis: Tensor) -> Shape:
        _one_axis(x, axis)
        return x.shape

    def evaluate(self, out: Element, x: Tensor, axis: Tensor) -> Array:
        at, order = _one_axis(x, axis), slice(None, None, -1 if self.reverse else 1)
        sums = self.combine.accumulate(np.moveaxis(x.real(), at, 0)[order], 0)
        if self.exclusive:
            sums = np.concatenate([np.full_like(sums[:1], self.combine.identity), sums[:-1]])
        return from_real(np.moveaxis(sums[order], 0, at), out)


class CumProd(CumSum):
    combine = np.multiply


def _one_axis(x: Tensor, axis: Tensor) -> int:
    if axis.size != 1:
        raise ValueError(f"it needs one axis, not {list(axis.ints())}")
    return x.axis(axis.ints()[0])


def _extremes(x: Array) -> tuple[float, float]:
    if x.dtype.kind == "b":
        return False, True
    return (-math.inf, math.inf) if x.dtype.kind == "f" else Element(x.dtype).limits


def _sum(x: Array, axes: Shape, keepdims: bool) -> Array:
    return np.asarray(np.sum(x, axes, np.float32 if x.dtype == np.float16 else None, keepdims=keepdims))


def _mean(x: Array, axes: Shape, keepdims: bool) -> Array:
    sums, count = _sum(x, axes, keepdims), math.prod(x.shape[axis] for axis in axes)
    return divide_toward_zero(sums, sums.dtype.type(count)) if x.dtype.kind in "iu" else sums / count


def _integer_product(factors: Array, x: Element, out: Element) -> Array:
    """Along the first axis. Each step takes its share of the rescaling, which keeps the product small."""
    rescale = Rescale.by(x.scale / out.scale ** (1 / len(factors)), Rounding.ONCE_15_BIT)
    product = factors[0]
    for factor in factors[1:]:
        product = rescale(product * factor).astype(np.int32)
    return rescale(product)
