"""The integer arithmetic that quantized ops share. Rounding is part of an op's meaning, so every backend copies it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from numpy.typing import ArrayLike

from onert_py.ir import Array, Element

Bounds = tuple[float, float]
"""The real interval that a fused activation clamps to."""
UNBOUNDED: Bounds = (-math.inf, math.inf)


class Rounding(Enum):
    """How an integer is multiplied by a real factor."""

    TWICE = auto()
    """By a 31-bit multiplier with ties up, then by a power of two with ties away from zero."""
    ONCE_15_BIT = auto()
    """By a 15-bit multiplier and a shift, with ties up: for the 64-bit sums of int16 activations."""
    FLOAT64_AWAY = auto()
    """In float64, with ties away from zero."""
    FLOAT32_EVEN = auto()
    """In float32, with ties to even, as ONNX has it."""


@dataclass(frozen=True, eq=False)
class Rescale:
    """Multiplication of integers by real factors: one, or one for each index of the last axis."""

    factors: Array
    rounding: Rounding = Rounding.TWICE
    given: tuple[int, int] | None = None
    """The multiplier and exponent, where an op's rule fixes them. The multiplier may then be below 2**30."""

    @classmethod
    def by(cls, factors: ArrayLike, rounding: Rounding = Rounding.TWICE) -> Rescale:
        return cls(np.asarray(factors, np.float64), rounding)

    def fixed_point(self) -> tuple[Array, Array]:
        """`multiplier` in [2**30, 2**31) and `exponent`, with factor = multiplier * 2**(exponent - 31)."""
        if self.given:
            return np.array(self.given[0], np.int64), np.array(self.given[1], np.int64)
        fraction, exponent = np.frexp(self.factors)
        multiplier = round_away(fraction * 2**31).astype(np.int64)
        carried = multiplier == 2**31
        multiplier = multiplier >> carried
        exponent = exponent.astype(np.int64) + carried
        is_lost = np.abs(exponent) > 31  # such a shift, either way, leaves nothing of 32 bits
        return np.where(is_lost, 0, multiplier), np.where(is_lost, 0, exponent)

    def divided_by(self, count: int) -> Rescale:
        """For a mean: the division truncates the multiplier."""
        multiplier, exponent = map(int, self.fixed_point())
        shift = min(count.bit_length() - 1, 32, 31 + exponent)
        return Rescale(self.factors / count, self.rounding, ((multiplier << shift) // count, exponent - shift))

    def short_fixed_point(self) -> tuple[Array, Array]:
        """A 15-bit `multiplier` and `shift`, with factor = multiplier / 2**shift."""
        multiplier, exponent = self.fixed_point()
        return np.minimum((multiplier + 2**15) >> 16, 0x7FFF), 15 - exponent

    def __call__(self, values: Array) -> Array:
        values = values.astype(np.int64, copy=False)
        if self.rounding is Rounding.TWICE:
            return multiply_fixed_point(values, *self.fixed_point())
        if self.rounding is Rounding.ONCE_15_BIT:
            multiplier, shift = self.short_fixed_point()
            multiplier, shift = multiplier << np.clip(-shift, 0, 3), np.maximum(shift, 0)  # 2**17 saturates 16 bits
            return (values * multiplier + (1 << shift >> 1)) >> shift
        if self.rounding is Rounding.FLOAT64_AWAY:
            steps = round_away(values * self.factors)
        else:
            steps = np.rint(values.astype(np.float32) * self.factors.astype(np.float32))
        return np.clip(steps, -(2.0**62), 2.0**62).astype(np.int64)


def multiply_fixed_point(values: Array, multiplier: ArrayLike, exponent: ArrayLike) -> Array:
    """Rounding.TWICE, with the multiplier and exponent given."""
    shifted = (values << np.maximum(exponent, 0)).astype(np.int32).astype(np.int64)
    return divide_by_power_of_two((shifted * np.asarray(multiplier) + 2**30) >> 31, -np.minimum(exponent, 0))


def divide_by_power_of_two(values: Array, exponent: ArrayLike) -> Array:
    """Ties go away from zero."""
    exponent = np.asarray(exponent, np.int64)
    return (values + ((1 << exponent) >> 1) - ((values < 0) & (exponent > 0))) >> exponent


def round_away(values: ArrayLike) -> Array:
    """Round to whole numbers, ties away from zero. Adding a half would itself round, just below a tie."""
    whole = np.trunc(values)
    return whole + np.copysign(np.abs(np.subtract(values, whole)) >= 0.5, values)


def divide_toward_zero(a: Array, b: ArrayLike) -> Array:
    return (a - np.fmod(a, b)) // b


def stored_bounds(out: Element, activation: Bounds = UNBOUNDED) -> tuple[int, int]:
    """The stored integers that an activation's bounds stand for."""
    with np.errstate(all="ignore"):
        steps = round_away(np.array(activation, np.float32) / np.float32(out.scale)).tolist()
    lowest, highest = out.limits
    low, high = (int(min(max(step + out.zero_point, lowest), highest)) for step in steps)
    return low, high


def saturate(centered: Array, out: Element, activation: Bounds = UNBOUNDED) -> Array:
    """Add the zero point to rescaled integers, and clamp them."""
    return np.clip(centered + out.zero_point, *stored_bounds(out, activation)).astype(out.dtype)


def from_real(real: Array, out: Element, activation: Bounds = UNBOUNDED, rounding: Rounding = Rounding.TWICE) -> Array:
    """Real numbers as `out` stores them, after the activation."""
    if out.quantized:
        steps = real.astype(np.float32) / np.float32(out.scale)
        return saturate(np.rint(steps) if rounding is Rounding.FLOAT32_EVEN else round_away(steps), out, activation)
    if activation == UNBOUNDED:
        return real
    return np.clip(real, *(stored_bounds(out, activation) if out.dtype.kind in "iu" else activation))
