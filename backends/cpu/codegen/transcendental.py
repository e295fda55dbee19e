"""exp, log and their kin for float32 vectors. Each is within 4e-7 of the true value, relatively, unless it says so."""

from __future__ import annotations

import math
from collections.abc import Sequence

from onert_py.backends.cpu.codegen.values import F32, F64, I32, I64, Type, Value

_LN2_HIGH = 0.693145751953125  # few enough bits that multiples of it are exact
_LN2_LOW = math.log(2) - _LN2_HIGH
_ROUNDER = 1.5 * 2**23  # adding it leaves the nearest whole number in the low bits


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """The constant term comes first."""
    result = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        result = result.fma(x, coefficient)
    return result


def exp(x: Value) -> Value:
    """Zero below -86, since subnormal results are slow."""
    bounded = x.at_least(-86).at_most(89)
    shifted = bounded.fma(math.log2(math.e), _ROUNDER + 126)
    whole = shifted - (_ROUNDER + 126)
    rest = whole.fma(-_LN2_LOW, whole.fma(-_LN2_HIGH, bounded))
    # Half the power of two, because the whole of it may be 2**128; the series is doubled to match.
    half_power = (shifted.bits_as(I32) << 23).bits_as(F32)
    return (x < -86).select(x.like(0), polynomial(rest, [2 / math.factorial(n) for n in range(7)]) * half_power)


def _exponent_and_fraction(x: Value) -> tuple[Value, Value]:
    """Of a positive number. The fraction lies evenly round 1."""
    is_tiny = x < 2**-126
    bits = is_tiny.select(x * 2**23, x).bits_as(I32)
    exponent = (bits - 0x3F3504F3) >> 23  # the bits of sqrt(0.5)
    return is_tiny.select(exponent - 23, exponent).to(F32), (bits - (exponent << 23)).bits_as(F32)


def _log_in(scalar: Type, terms: int, x: Value) -> Value:
    whole, fraction = (part.to(scalar) for part in _exponent_and_fraction(x))
    ratio = (fraction - 1) / (fraction + 1)
    result = whole.fma(math.log(2), ratio * polynomial(ratio * ratio, [2 / (2 * n + 1) for n in range(terms)]))
    special = x.equals(0).select(x.like(-math.inf), (x < 0).select(x.like(math.nan), x))
    return ((x > 0) & (x < math.inf)).select(result, special.to(scalar))


def log(x: Value) -> Value:
    return _log_in(F32, 5, x)


def power(x: Value, y: Value) -> Value:
    """C's pow. It works in float64, so a result that float32 can hold is exact."""
    octaves = (_log_in(F64, 7, abs(x)) * y.to(F64) * math.log2(math.e)).at_least(-200).at_most(200)
    rounder = 1.5 * 2**52 + 1023
    shifted = octaves + rounder
    rest = (octaves - (shifted - rounder)) * math.log(2)
    power_of_two = (shifted.bits_as(I64) << 52).bits_as(F64)
    magnitude = (polynomial(rest, [1 / math.factorial(n) for n in range(10)]) * power_of_two).to(F32)
    magnitude = (y.equals(0) | x.equals(1) | x.equals(-1) & y.equals(y)).select(x.like(1), magnitude)
    is_whole, is_even = (each.intrinsic("floor").equals(each) for each in (y, y * 0.5))
    has_no_root = (x < 0) & (x > -math.inf) & (is_whole ^ 1)
    signed = (is_whole & (is_even ^ 1)).select(magnitude.intrinsic("copysign", x), magnitude)
    return has_no_root.select(x.like(math.nan), signed)


def expm1(x: Value) -> Value:
    near = x * polynomial(x, [1 / math.factorial(n + 1) for n in range(9)])
    return (abs(x) < 0.7).select(near, exp(x) - 1)


def log1p(x: Value) -> Value:
    """The quotient makes up for what adding 1 rounds away."""
    kept = (x + 1) - 1
    return (kept.equals(0) | x.equals(math.inf)).select(x, log(x + 1) * (x / kept))


def logistic(x: Value) -> Value:
    return 1 / (exp(-x) + 1)


def tanh(x: Value) -> Value:
    far = (1 - 2 / (exp(abs(x) * 2) + 1)).intrinsic("copysign", x)
    near = x * polynomial(x * x, [1, -1 / 3, 2 / 15, -17 / 315, 62 / 2835, -1382 / 155925, 21844 / 6081075])
    return (abs(x) < 0.45).select(near, far)


def erfc_of_magnitude(x: Value) -> Value:
    """1 - erf(|x|), within 7e-7, absolutely: Abramowitz and Stegun's formula 7.1.26."""
    t = 1 / abs(x).fma(0.3275911, 1)
    return t * polynomial(t, [0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429]) * exp(-x * x)


def erf(x: Value) -> Value:
    """Within 5e-7, absolutely."""
    series = [2 / math.sqrt(math.pi) * (-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in range(5)]
    return (abs(x) < 0.4).select(x * polynomial(x * x, series), (1 - erfc_of_magnitude(x)).intrinsic("copysign", x))


def sin(x: Value, phase: float = 0) -> Value:
    """Of x plus `phase` half turns. Within 3e-7, absolutely, up to a magnitude of 1e8."""
    half_turns = x.to(F64).fma(1 / math.pi, phase)
    whole = half_turns.intrinsic("roundeven")
    is_odd = (whole * 0.5).intrinsic("floor").differs(whole * 0.5)
    angle = ((half_turns - whole) * math.pi).to(F32)
    result = angle * polynomial(angle * angle, [(-1) ** n / math.factorial(2 * n + 1) for n in range(7)])
    return is_odd.select(-result, result)


def atan2(y: Value, x: Value) -> Value:
    is_steep = abs(y) > abs(x)
    slope = is_steep.select(abs(x), abs(y)) / is_steep.select(abs(y), abs(x))
    slope = abs(x).equals(abs(y)).select(x.differs(0).to(F32, signed=False), slope)  # zeros and infinities too
    is_far = slope > math.tan(math.pi / 8)
    near = is_far.select((slope - 1) / (slope + 1), slope)
    angle = near * polynomial(near * near, [(-1) ** n / (2 * n + 1) for n in range(9)])
    angle = is_far.select(angle + math.pi / 4, angle)
    angle = is_steep.select(math.pi / 2 - angle, angle)
    return (x.bits_as(I32) < 0).select(math.pi - angle, angle).intrinsic("copysign", y)
