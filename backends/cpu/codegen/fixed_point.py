"""Exact rounding of int32 vectors, as ops.quantized defines it."""

from __future__ import annotations

import math

from onert_py.backends.cpu.codegen.look_up import gather
from onert_py.backends.cpu.codegen.values import F32, I1, I32, I64, Value
from onert_py.backends.cpu.codegen.vectors import narrow, per_register, resized

_WHOLE_STEPS = 1.5 * 2**23
"""Round here, a float32 has no fraction, so its bits count in ones."""
NEAREST_BIAS = 0x4B400000
"""The bits of that number."""


def doubling_high_multiply(x: Value, multiplier: Value) -> Value:
    """(x * multiplier + 2**30) >> 31."""
    if x.f.target.is_arm:
        name = "arm.neon.vqrdmulh" if x.f.target.is_armv7 else "aarch64.neon.sqrdmulh"
        return per_register(lambda a, b: a.intrinsic(name, b), x, multiplier)
    lanes = max(x.lanes, 2)
    a, b = resized(x, lanes), resized(multiplier, lanes)
    even = _even_products(a, b) + 2**30
    odd = _even_products(_odd_lanes(a), _odd_lanes(b)) + 2**30
    blend = [lane + lane % 2 * lanes for lane in range(lanes)]
    return resized(even.binary("lshr", 31).bits_as(I32).shuffle(blend, (odd + odd).bits_as(I32)), x.lanes)


def high_multiply_add(x: Value, even: Value, odd: Value, even_addend: Value, odd_addend: Value) -> Value:
    """(x * multiplier + addend) >> 32, in six x86 instructions.

    The other vectors hold, as 64-bit values, the multipliers and addends of the even and of the odd lanes.
    """
    even = _even_products(x, even) + even_addend.bits_as(I64)
    odd = _even_products(_odd_lanes(x), odd) + odd_addend.bits_as(I64)
    return even.bits_as(I32).shuffle([(lane | 1) + lane % 2 * x.lanes for lane in range(x.lanes)], odd.bits_as(I32))


def _odd_lanes(x: Value) -> Value:
    return x.shuffle([lane | 1 for lane in range(x.lanes)])


def _even_products(a: Value, b: Value) -> Value:
    """The 64-bit products of the even lanes, spelt so that LLVM picks pmuldq."""
    return ((a.bits_as(I64) << 32) >> 32) * ((b.bits_as(I64) << 32) >> 32)


def scale_ties_up(x: Value, exponent: Value) -> Value:
    """Arm only: x * 2**exponent, for exponents up to 0."""
    name = "arm.neon.vrshifts" if x.f.target.is_armv7 else "aarch64.neon.srshl"
    return per_register(lambda a, b: a.intrinsic(name, b), x, exponent)


def lower_negatives(x: Value) -> Value:
    """Less 1 where negative, so that ties which then go up have gone away from zero. x must be above -2**31."""
    return x + (x >> 31)


def shifted_to_words(x: Value, shift: int) -> Value:
    """x >> shift as int16, saturating."""
    return narrow(x >> shift if shift else x, "int16")


def shift_ties_away(x: Value, shift: Value) -> Value:
    if x.f.target.is_arm:
        return scale_ties_up(x.intrinsic("sadd.sat", (x & -shift) >> 31), -shift)
    mask = (x.like(1) << shift) - 1
    return (x >> shift) - ((x & mask) + (x >> 31) > mask >> 1).to(I32)


def round_away(x: Value) -> Value:
    """Floats to whole floats, ties away from zero."""
    below_half = 0.5 - 2.0**-25 if x.type.bits == 32 else math.nextafter(0.5, 0)
    return (x + x.like(below_half).intrinsic("copysign", x)).intrinsic("trunc")


def to_int32(x: Value) -> Value:
    """Whole floats as integers, bounded far outside any narrow type. NaN gives the lower bound."""
    bound = 2**30
    return (x > -bound).select(x, -bound).at_most(bound).to(I32)


def biased_nearest(x: Value, is_finite: bool) -> Value:
    """NEAREST_BIAS plus the nearest integer, ties to even. NaN, and all beyond 2**22, give one far outside 16 bits.

    If x `is_finite`, the result may be any negative number, so the bias must be taken off with saturation.
    """
    bounded = x if is_finite else (x > -(2**22)).select(x, -(2**22))
    return (bounded + _WHOLE_STEPS).bits_as(I32)


def quotient(x: Value, divisor: Value, reciprocal: Value) -> Value:
    """x / divisor to the last bit, from the rounded 1 / divisor (Markstein), if nothing overflows or underflows."""
    estimate = x * reciprocal
    remainder = (-estimate).intrinsic("fma", divisor, x)
    return remainder.intrinsic("fma", reciprocal, estimate)


def divide_ties_away(x: Value, divisor: Value) -> Value:
    """For sums of narrow integers. float32 estimates the quotient to within 1, and the remainder corrects it."""
    dividend = abs(x) + (divisor >> 1)
    quotient = (dividend.to(F32) / divisor.to(F32)).to(I32)
    remainder = dividend - quotient * divisor
    quotient = quotient + (remainder < 0).to(I32) - (remainder >= divisor).to(I32)
    return (x < 0).select(-quotient, quotient)


def leading_zeros(x: Value) -> Value:
    return x.f.call(f"llvm.ctlz.{x.type.suffix}", x.type, x, x.f.literal(I1, 0))


def interpolate(x: Value, table: Value) -> Value:
    """In a table of int32. See ops.fixed_math.interpolate."""
    low, high = (gather(table + 4 * entry, x >> 7, I32) for entry in (256, 257))
    return low + (((high - low) * (x & 127) + 64) >> 7)


def softmax_share(power: Value, total: Value, bits: int) -> Value:
    """A Q0 exponential over the Q12 sum of them, as a fraction of 2**bits. See ops.fixed_math.reciprocal."""
    zeros = leading_zeros(total)
    half = (total << zeros).binary("lshr", 1)
    estimate = doubling_high_multiply(half, half.like(round(-32 / 17 * 2**29))) + round(48 / 17 * 2**29)
    for _ in range(3):
        estimate += doubling_high_multiply(estimate, 2**29 - doubling_high_multiply(half, estimate)) << 2
    share = doubling_high_multiply(estimate.intrinsic("sadd.sat", estimate), power)
    return ((share >> (42 - bits - zeros).at_most(31)) + 1) >> 1
