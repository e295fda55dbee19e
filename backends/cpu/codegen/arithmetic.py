"""The ops that have native code, by the names that ops.elementwise gives them."""

from __future__ import annotations

import math
from collections.abc import Callable

from onert_py.backends.cpu.codegen import transcendental
from onert_py.backends.cpu.codegen.transcendental import atan2, erf, exp, log1p, logistic
from onert_py.backends.cpu.codegen.values import F32, F64, I32, Value


def _ceil(x: Value) -> Value:
    return x.intrinsic("ceil")


def _floor(x: Value) -> Value:
    return x.intrinsic("floor")


def round_even(x: Value) -> Value:
    return x.intrinsic("roundeven")


def _sqrt(x: Value) -> Value:
    return x.intrinsic("sqrt")


def rsqrt(x: Value) -> Value:
    return 1 / _sqrt(x)


def square(x: Value) -> Value:
    return x * x


def _cos(x: Value) -> Value:
    return transcendental.sin(x, 0.5)


def _elu(x: Value, alpha: float = 1.0) -> Value:
    return (x < 0).select((exp(x) - 1) * alpha, x)


def _gelu(x: Value) -> Value:
    tail = transcendental.erfc_of_magnitude(x * math.sqrt(0.5)) * 0.5
    return x * (x < 0).select(tail, 1 - tail)


def _gelu_tanh(x: Value) -> Value:
    slope = 2 * math.sqrt(2 / math.pi)  # (1 + tanh(y)) / 2 is logistic(2 y)
    return x * logistic(x * (x * x).fma(slope * 0.044715, slope))


def _hard_sigmoid(x: Value, alpha: float, beta: float) -> Value:
    return x.fma(alpha, beta).at_least(0).at_most(1)


def _hard_swish(x: Value) -> Value:
    return x * _hard_sigmoid(x, 1 / 6, 0.5)


def _leaky(x: Value, slope: Value | float) -> Value:
    return (x < 0).select(x * slope, x)


def _sign(x: Value) -> Value:
    return (x > 0).select(x.like(1), (x < 0).select(x.like(-1), x))


def _floor_divide(a: Value, b: Value) -> Value:
    return _floor(a / b)


def small_power(x: Value, exponent: float) -> Value:
    """For a small whole exponent other than 0, or a half."""
    if abs(exponent) == 0.5:
        root = x.equals(-math.inf).select(x.like(math.inf), abs(_sqrt(x)))  # pow differs from sqrt here, and at -0
        return root if exponent > 0 else 1 / root
    if exponent < 0:
        return small_power(1 / x, -exponent)
    return x if exponent == 1 else small_power(x, exponent - 1) * x


def _whole_power(x: Value, exponent: Value) -> Value:
    state = [x.like(1), x, exponent]
    for _ in x.f.range(x.type.bits - 1, carried=state):
        result, factor, left = state
        state[:] = (left & 1).equals(1).select(result * factor, result), factor * factor, left >> 1
    return state[0]


def _float_remainder(a: Value, b: Value) -> Value:
    """C's fmod, exactly: each round takes up to 24 bits of the quotient, from the top."""
    state = [a.to(F64), b.to(F64) * 2.0**264]
    for _ in a.f.range(12, carried=state):
        rest, divisor = state
        state[:] = rest - (rest / divisor).intrinsic("trunc") * divisor, divisor * 2.0**-24
    return (abs(a) < abs(b)).select(a, state[0].to(F32).intrinsic("copysign", a))


def _float_modulus(a: Value, b: Value) -> Value:
    rest = _float_remainder(a, b)
    return (rest.differs(0) & ((rest < 0) ^ (b < 0))).select(rest + b, rest).intrinsic("copysign", b)


def _softplus(x: Value) -> Value:
    return x.at_least(0) + log1p(exp(-abs(x)))


def _softsign(x: Value) -> Value:
    return x / (abs(x) + 1)


def _scaled_tanh(x: Value, alpha: float, beta: float) -> Value:
    return transcendental.tanh(x * beta) * alpha


def _thresholded(x: Value, alpha: float) -> Value:
    return (x > alpha).select(x, 0)


def _atan(x: Value) -> Value:
    return atan2(x, x.like(1))


def _asin(x: Value) -> Value:
    return atan2(x, _sqrt((1 - x) * (x + 1)))


def _acos(x: Value) -> Value:
    return atan2(_sqrt((1 - x) * (x + 1)), x)


def _truncated_quotient(a: Value, b: Value) -> Value:
    """Dividing by 0, or the lowest integer by -1, would trap."""
    negates = b.equals(-1)
    return negates.select(-a, a.binary("sdiv", (negates | b.equals(0)).select(b.like(1), b)))


def _truncated_remainder(a: Value, b: Value) -> Value:
    return a - _truncated_quotient(a, b) * b


def _floored_quotient(a: Value, b: Value) -> Value:
    quotient = _truncated_quotient(a, b)
    return ((quotient * b).differs(a) & (a ^ b < 0)).select(quotient - 1, quotient)


def _floored_remainder(a: Value, b: Value) -> Value:
    return a - _floored_quotient(a, b) * b


def _real(pair: Value) -> Value:
    return pair.to(I32).bits_as(F32)


def _imaginary(pair: Value) -> Value:
    return _real(pair >> 32)


def _magnitude(pair: Value) -> Value:
    return _sqrt(square(_real(pair).to(F64)) + square(_imaginary(pair).to(F64))).to(F32)


def _squared_difference(a: Value, b: Value) -> Value:
    return square(a - b)


FLOAT_OPS: dict[str, Callable[..., Value]] = {
    "Abs": Value.__abs__,
    "Acos": _acos,
    "Add": Value.__add__,
    "Affine": Value.fma,
    "Asin": _asin,
    "Atan": _atan,
    "Atan2": atan2,
    "Ceil": _ceil,
    "Cos": _cos,
    "Div": Value.__truediv__,
    "Elu": _elu,
    "Erf": erf,
    "Exp": exp,
    "Expm1": transcendental.expm1,
    "Floor": _floor,
    "FloorDiv": _floor_divide,
    "FloorMod": _float_modulus,
    "Gelu": _gelu,
    "GeluTanh": _gelu_tanh,
    "HardSigmoid": _hard_sigmoid,
    "HardSwish": _hard_swish,
    "LeakyRelu": _leaky,
    "Log": transcendental.log,
    "Log1p": log1p,
    "Logistic": logistic,
    "Maximum": Value.maximum,
    "Minimum": Value.minimum,
    "Mul": Value.__mul__,
    "Neg": Value.__neg__,
    "Pow": transcendental.power,
    "PRelu": _leaky,
    "Round": round_even,
    "Rsqrt": rsqrt,
    "ScaledTanh": _scaled_tanh,
    "Sign": _sign,
    "Sin": transcendental.sin,
    "Softplus": _softplus,
    "Softsign": _softsign,
    "Sqrt": _sqrt,
    "Square": square,
    "SquaredDifference": _squared_difference,
    "Sub": Value.__sub__,
    "Tanh": transcendental.tanh,
    "ThresholdedRelu": _thresholded,
    "TruncMod": _float_remainder,
}
_LONG = "Acos Asin Atan Atan2 Cos Elu Erf Exp Expm1 Gelu GeluTanh Log Log1p Logistic Pow ScaledTanh Sin Softplus Tanh"
LONG_FUNCTIONS = frozenset(FLOAT_OPS[kind] for kind in _LONG.split())
"""Each takes dozens of instructions, and many registers for its coefficients."""
COMPLEX_OPS = {"Abs": _magnitude, "Imag": _imaginary, "Real": _real}
"""From complex64, which is loaded as one integer, to float32."""
PARTIAL_INTEGER_OPS = {
    "Div": _truncated_quotient,
    "FloorDiv": _floored_quotient,
    "FloorMod": _floored_remainder,
    "Pow": _whole_power,
    "TruncMod": _truncated_remainder,
}
"""For a divisor of zero or a negative exponent, which are errors, they give any value."""
