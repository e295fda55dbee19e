"""Ops that scale values by a statistic of their neighbours."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from onert_py.ir import Array, Element, Op, Shape, Tensor
from onert_py.ir.types import broadcast_shapes
from onert_py.ops.numerics.fixed_point import inverse_sqrt
from onert_py.ops.quantized import from_real, multiply_fixed_point, saturate


@dataclass(frozen=True)
class Normalize(Op):
    """(x - mean) / sqrt(variance + epsilon) * gain + offset over some axes: layer, instance, batch and RMS norm."""

    axes: Shape
    epsilon: float
    centered: bool = True
    """If not, the mean is taken as 0."""

    @property
    def name(self) -> str:
        return "Normalize" if self.centered else "RmsNorm"

    def infer(self, x: Tensor, gain: Tensor | None = None, offset: Tensor | None = None) -> Shape:
        for axis in self.axes:
            x.axis(axis)
        for factor in (gain, offset):
            if factor and broadcast_shapes(x.shape, factor.shape) != x.shape:
                raise ValueError(f"factors of shape {list(factor.shape)} do not fit an input of shape {list(x.shape)}")
        return x.shape

    def evaluate(self, out: Element, x: Tensor, gain: Tensor | None = None, offset: Tensor | None = None) -> Array:
        values = x.real().astype(np.float64)
        if not x.size:
            return values
        if self.centered:
            values -= values.mean(self.axes, keepdims=True)
        values /= np.sqrt(np.square(values).mean(self.axes, keepdims=True) + self.epsilon)
        return from_real(values * (gain.real() if gain else 1) + (offset.real() if offset else 0), out)


@dataclass(frozen=True)
class L2Normalize(Op):
    """To unit length along the last axis."""

    epsilon: float = 1e-6
    """The least length to divide by."""

    def infer(self, x: Tensor) -> Shape:
        x.axis(-1)
        return x.shape

    def evaluate(self, out: Element, x: Tensor) -> Array:
        if x.element.quantized and x.dtype.itemsize == 1 and out.scale == 1 / 128:
            values = x.centered()
            multiplier, exponent = inverse_sqrt(np.square(values).sum(-1, keepdims=True))
            early = 7 if x.dtype == np.uint8 else 0  # where the factor of 128 comes in changes the rounding
            return saturate(multiply_fixed_point(values << early, multiplier, exponent + 7 - early), out)
        real = x.real()
        return from_real(real / np.maximum(np.sqrt(np.square(real).sum(-1, keepdims=True)), self.epsilon), out)


@dataclass(frozen=True)
class LocalResponseNorm(Op):
    """x / (bias + alpha * s)**beta, where s sums the squares from `before` channels back to `after` channels on."""

    before: int
    after: int
    bias: float
    alpha: float
    beta: float

    def __post_init__(self) -> None:
        if min(self.before, self.after) < 0:
            raise ValueError("its radius must not be negative")

    def infer(self, x: Tensor) -> Shape:
        x.axis(-1)
        return x.shape

    def evaluate(self, out: Element, x: Tensor) -> Array:
        real = x.real()
        squares = np.square(real)
        sums = squares.copy()
        for distance in range(1, min(self.before + 1, x.shape[-1])):
            sums[..., distance:] += squares[..., :-distance]
        for distance in range(1, min(self.after + 1, x.shape[-1])):
            sums[..., :-distance] += squares[..., distance:]
        return from_real(real * (self.bias + self.alpha * sums) ** -self.beta, out)
