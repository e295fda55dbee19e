"""Tensor values inside a formula: loading them, rescaling integers exactly, and storing them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from onert_py.backends.cpu.codegen import fixed_point
from onert_py.backends.cpu.codegen.arithmetic import round_even
from onert_py.backends.cpu.codegen.half import from_half
from onert_py.backends.cpu.codegen.values import F32, F64, I16, I32, Value
from onert_py.backends.cpu.codegen.vectors import clamp_stored, narrow
from onert_py.backends.cpu.kernels.formula import BoundFormula, Expr, Recorder
from onert_py.backends.cpu.target import Target
from onert_py.ir import Array, Element
from onert_py.ops.quantized import UNBOUNDED, Bounds, Rescale, Rounding, stored_bounds

FLOAT16 = Element.of(np.float16)
NARROW = ("int8", "uint8", "int16")
WIDE = ("float32", "int32", "int64")
MODERATE = 2.0**60
"""Between this and its reciprocal, a divisor is safe for fixed_point.quotient."""


@dataclass(frozen=True)
class TensorValue:
    """A tensor's stored value, in each lane of a formula. It has its zero point, unless `centered` is asked for.

    `wide` is the value in the type that it is computed in, which has at least 32 bits.
    """

    element: Element
    wide: Expr
    bounds: tuple[int, int] | None = None
    """A clamp that `wide` still lacks. Narrowing saturates, so a store often gets it for nothing."""
    narrow: Expr | None = None
    """The same value in its own narrow type, if that is at hand."""

    @classmethod
    def stored_as(cls, term: Expr, element: Element) -> TensorValue:
        if element.dtype.itemsize >= 4:
            return cls(element, term)
        if element.dtype == np.float16:
            return cls(element, term.apply(from_half), narrow=term)
        return cls(element, term.to(I32, signed=element.dtype.kind == "i"), narrow=term)

    @classmethod
    def of_floats(cls, term: Expr, element: Element) -> TensorValue:
        """From a result of arithmetic in the element's own type."""
        return cls.stored_as(term.apply(Value.bits_as, I16) if element == FLOAT16 else term, element)

    @classmethod
    def saturated(cls, steps: Expr, out: Element, activation: Bounds = UNBOUNDED) -> TensorValue:
        """From output steps, which lack the zero point."""
        return cls(out, steps + steps.recorder.constant(out.zero_point, np.int32), stored_bounds(out, activation))

    @classmethod
    def nearest(cls, steps: Expr, out: Element, activation: Bounds = UNBOUNDED, is_finite: bool = False) -> TensorValue:
        """From float32 output steps, with ties to even. `is_finite` saves an instruction on Arm, and only there."""
        bias = steps.recorder.constant(fixed_point.NEAREST_BIAS - out.zero_point, np.int32)
        biased = steps.apply(fixed_point.biased_nearest, is_finite)
        wide = biased.apply(Value.intrinsic, "ssub.sat", bias) if is_finite else biased - bias
        return cls(out, wide, stored_bounds(out, activation))

    def value(self) -> Expr:
        if self.bounds is None:
            return self.wide
        return self.wide.clamp(*(self.wide.recorder.constant(bound, np.int32) for bound in self.bounds))

    def centered(self) -> Expr:
        return self.value() - self.wide.recorder.constant(self.element.zero_point, np.int32)

    def stored(self) -> Expr:
        if self.element.dtype.itemsize >= 4:
            return self.value()
        if self.narrow:
            return self.narrow
        return _narrowed(self.wide, "uint8" if self.element.dtype.kind == "b" else self.element.dtype.name, self.bounds)

    def bound(self, dtype: str | None = None) -> BoundFormula:
        """Ends the formula with this value, in its own dtype or in the one that a dot product wants.

        Between int8 and uint8 the value moves by 128, as `sign_offset` says.
        """
        own = self.element.dtype.name
        if dtype in (None, own):
            term = self.stored()
        elif dtype == "int16":
            term = self.value().apply(narrow, dtype)
        else:
            term = self.stored().apply(Value.__xor__, -128)
        return term.recorder.finish(term, dtype or own)


def _narrowed(x: Expr, dtype: str, bounds: tuple[int, int] | None) -> Expr:
    term = x.apply(narrow, dtype)
    if bounds in (None, Element.of(dtype).limits):
        return term
    return term.apply(clamp_stored, *(term.recorder.constant(bound, dtype) for bound in bounds or ()), dtype)


def divided(x: Expr, scale: float, target: Target) -> Expr:
    """x / scale in float32, as far as 2**20 either way."""
    constant, divisor = x.recorder.constant, np.float32(scale)
    if not target.divides_slowly or not 1 / MODERATE < divisor < MODERATE:
        return x / constant(divisor, np.float32)
    bounded = x.clamp(*(constant(bound * divisor, np.float32) for bound in (-(2**20), 2**20)))
    return bounded.apply(fixed_point.quotient, constant(divisor, np.float32), constant(1 / divisor, np.float32))


def sign_offset(own: str, wanted: str) -> int:
    """What is added to an 8-bit value that is read with the other signedness."""
    return {("int8", "uint8"): 128, ("uint8", "int8"): -128}.get((own, wanted), 0)


def converter(element: Element, dtype: str | None = None) -> BoundFormula:
    """The formula that only changes the dtype, or with no dtype just copies."""
    return TensorValue.stored_as(Recorder().input(element.dtype), element).bound(dtype)


def rescaled(x: Expr, rescale: Rescale, target: Target, ties_may_go_up: bool = False) -> Expr:
    """What `rescale` makes of int32 values, or of int64 ones if it rounds once."""
    constant = x.recorder.constant
    if rescale.rounding is Rounding.FLOAT32_EVEN:
        return (x.to(F32) * constant(rescale.factors, np.float32)).apply(round_even).apply(fixed_point.to_int32)
    if rescale.rounding is Rounding.FLOAT64_AWAY:
        product = x.to(F64) * constant(rescale.factors, np.float64)
        return product.apply(fixed_point.round_away).apply(fixed_point.to_int32)
    if rescale.rounding is Rounding.ONCE_15_BIT:
        # float64 is exact until the result saturates, and unlike int64 it has vector multiplies everywhere.
        multiplier, shift = rescale.short_fixed_point()
        product = x.to(F64) * constant(multiplier / 2.0**shift, np.float64) + 0.5
        return product.apply(Value.intrinsic, "floor").apply(fixed_point.to_int32)
    multiplier, exponent = rescale.fixed_point()
    if (multiplier == 2**30).all() and (exponent == 0).all() and not target.is_arm:
        return (x + 1) >> 1
    if (exponent > 0).any():
        x <<= constant(np.clip(exponent, 0, 31), np.int32)
    high = x.apply(fixed_point.doubling_high_multiply, constant(multiplier, np.int32))
    if (exponent >= 0).all():
        return high
    if target.is_arm and (ties_may_go_up or (exponent < 0).all()):
        lowered = high if ties_may_go_up else high.apply(fixed_point.lower_negatives)
        return lowered.apply(fixed_point.scale_ties_up, constant(np.minimum(exponent, 0), np.int32))
    return high.apply(fixed_point.shift_ties_away, constant(np.maximum(-exponent, 0), np.int32))


def requantized(
    sums: Expr, rescale: Rescale, out: Element, activation: Bounds, target: Target, columns: int
) -> TensorValue:
    """A convolution's sums as output values. `columns` is 0 if a tile may start at an odd column."""
    if rescale.rounding is Rounding.FLOAT32_EVEN:
        steps = sums.to(F32) * sums.recorder.constant(rescale.factors, np.float32)
        return TensorValue.nearest(steps, out, activation, target.is_arm and bool(rescale.factors.max() < MODERATE))
    bounds = stored_bounds(out, activation)
    # The second rounding sends negative ties down, but after a ReLU nothing negative is left to tell.
    rectifies = bounds[0] >= out.zero_point
    if rectifies and columns and rescale.rounding is Rounding.TWICE and not target.is_arm:
        multiplier, exponent = (np.broadcast_to(part, columns) for part in rescale.fixed_point())
        if exponent.max() < 0:
            return _rounded_at_once(sums, multiplier, -exponent, out, bounds)
    steps = rescaled(sums, rescale, target, rectifies)
    result = TensorValue.saturated(steps, out, activation)
    if target.is_arm and rescale.rounding is Rounding.TWICE and out.dtype.itemsize == 1:
        words = _rescaled_to_words(sums, rescale, rectifies) or steps.apply(narrow, "int16")
        if out.zero_point:
            words = words.apply(Value.intrinsic, "sadd.sat", sums.recorder.constant(out.zero_point, np.int16))
        return replace(result, narrow=_narrowed(words, out.dtype.name, bounds))
    return result


def _rescaled_to_words(sums: Expr, rescale: Rescale, rectifies: bool) -> Expr | None:
    """Arm shifts as it narrows, by one count for all lanes. The rest of the work then takes half as many registers.

    That needs a rest of at least 1, which does the rounding, and at most 7, so that a saturated word saturates a byte.
    """
    constant, (multiplier, exponent) = sums.recorder.constant, rescale.fixed_point()
    shared = min(-int(exponent.max()) - 1, 16)
    if shared < 0 or exponent.min() + shared < -7:
        return None
    high = sums.apply(fixed_point.doubling_high_multiply, constant(multiplier, np.int32))
    words = (high if rectifies else high.apply(fixed_point.lower_negatives)).apply(fixed_point.shifted_to_words, shared)
    return words.apply(fixed_point.scale_ties_up, constant(exponent + shared, np.int16))


def _rounded_at_once(sums: Expr, multiplier: Array, shift: Array, out: Element, bounds: tuple[int, int]) -> TensorValue:
    """Both roundings go up, so they add up to one addend. If there is room, that holds the zero point too."""
    holds_zero_point = shift.max() <= 22 and out.dtype.itemsize == 1
    halves_of_a_step = 1 + 2 * out.zero_point if holds_zero_point else 1
    addend = 2**30 + (halves_of_a_step << (30 + shift))
    pairs = [np.resize(part, len(part) + len(part) % 2).reshape(-1, 2) for part in (multiplier, addend)]
    halves = (sums.recorder.constant(part[:, odd].copy().view(np.int32), np.int32) for part in pairs for odd in (0, 1))
    steps = sums.apply(fixed_point.high_multiply_add, *halves) >> sums.recorder.constant(shift - 1, np.int32)
    return TensorValue(
        out, steps if holds_zero_point else steps + sums.recorder.constant(out.zero_point, np.int32), bounds
    )
