"""How LiteRT's reference kernels compute elementwise ops on quantized values.

A rule gives output steps, before the zero point and the clamp. A unary op has at most 65536 different inputs, so
backends tabulate evaluate() rather than copy its rule.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from onert_py.ir import Array, Element, Tensor
from onert_py.ops.numerics import fixed_point
from onert_py.ops.numerics.fixed_point import bit_length, shift_up, times
from onert_py.ops.quantized import Rescale, divide_by_power_of_two, multiply_fixed_point, round_away


def ratio(out: Element, *scales: float) -> Rescale:
    """By the product of `scales` over the output's."""
    return Rescale.by(math.prod(scales) / out.scale)


def common_rescales(a: Element, b: Element) -> tuple[float, Rescale, Rescale]:
    """A scale at which both fit with a bit to spare, and the rescale of each to it."""
    common = 2 * max(a.scale, b.scale)
    return common, Rescale.by(a.scale / common), Rescale.by(b.scale / common)


def tabulated(function: Callable[[Array], Array], x: Tensor, out: Element) -> Array:
    """The rule of any function that has none of its own."""
    steps = round_away(_in_float64(function, x.real()) * (np.float32(1) / np.float32(out.scale)))
    return np.nan_to_num(steps, nan=-np.inf)


def _in_float64(function: Callable[[Array], Array], real: Array) -> Array:
    """NumPy's float32 functions differ in the last bit from one CPU to the next."""
    return function(real.astype(np.float64)).astype(np.float32)


def _interpolated(function: Callable[[Array], Array], x: Tensor, out: Element) -> Array:
    """int16 goes through a coarse table."""
    if x.dtype != np.int16 or out.dtype != np.int16:
        return tabulated(function, x, out)
    scale, out_scale = np.float32(x.element.scale), np.float32(out.scale)
    table = fixed_point.int16_table(lambda real: _in_float64(function, real), scale, x.element.zero_point, out_scale)
    return fixed_point.interpolate(table, x.data.astype(np.int64))


def _log(x: Tensor, out: Element) -> Array:
    lowest = np.float32(out.limits[0] - out.zero_point) * np.float32(out.scale)
    return _interpolated(lambda real: np.where(real > 0, np.log(real), lowest), x, out)


def _rsqrt(x: Tensor, out: Element) -> Array:
    if x.dtype == np.int16:
        highest = np.float32(32767) * np.float32(out.scale)
        return _interpolated(lambda real: np.where(real > 0, 1 / np.sqrt(real).astype(np.float32), highest), x, out)
    values = np.maximum(x.centered(), 0)
    multiplier, exponent = fixed_point.inverse_sqrt(values)
    roots = multiply_fixed_point(np.ones_like(values), multiplier, exponent + 20)
    factor = 1 / float(np.float32(math.sqrt(x.element.scale)) * np.float32(out.scale))
    return np.where(values == 0, 256, Rescale.by(factor / 2**20)(roots))


def _leaky_relu(x: Tensor, out: Element, alpha: float) -> Array:
    values, scale = x.centered(), x.element.scale
    return np.where(values < 0, ratio(out, scale, alpha)(values), ratio(out, scale)(values))


def _hard_swish(x: Tensor, out: Element) -> Array:
    """In 16-bit fixed point: x at nearly the output's scale, times a gate that rises from x = -3 to 3."""
    fine = x.centered() << 7
    fine_scale = np.float32(x.element.scale) / np.float32(128)
    multiplier, shift = Rescale.by(fine_scale / np.float32(out.scale)).short_fixed_point()
    if x.dtype.itemsize > 1 or shift < 15:
        return tabulated(lambda real: real * np.clip(real + 3, 0, 6) / 6, x, out)
    gate_multiplier, gate_shift = Rescale.by(fine_scale / np.float32(3 / 32768)).short_fixed_point()
    if gate_shift < 15:
        gate = shift_up(times(shift_up(fine, np.minimum(14 - gate_shift, 16), 16), gate_multiplier, 16), 1, 16)
    else:
        gate = divide_by_power_of_two(times(fine, gate_multiplier, 16), gate_shift - 15)
    product = ((gate + 2**15) >> 1) * times(fine, multiplier, 16)
    return divide_by_power_of_two(np.sign(product) * (np.abs(product) >> 15), shift - 15)


def _logistic(x: Tensor, out: Element) -> Array:
    if x.dtype != np.int16 or out.scale != 2**-15:
        return tabulated(lambda real: 1 / (1 + np.exp(-real).astype(np.float32)), x, out)
    argument = _logistic_argument(x, exact_exponents=(-12,))
    upper = _upper_logistic(argument, 9, 0x7FFF << 10)
    return np.where(argument >= 0, upper + 2**9, 2**25 - upper + 2**9 - 1) >> 10


def _tanh(x: Tensor, out: Element) -> Array:
    if x.dtype != np.int16 or out.scale != 2**-15:
        return tabulated(np.tanh, x, out)
    argument = _logistic_argument(x, exact_exponents=(-12, -11))
    upper = _upper_logistic(argument, 8, 0xFFFF << 8) - 2**23
    return np.where(argument >= 0, upper + 2**7, 2**7 - 1 - upper) >> 8


def _logistic_argument(x: Tensor, exact_exponents: tuple[int, ...]) -> Array:
    """int16 values in steps of 1 / (3 * 4096). A scale close to one of these powers of two counts as that."""
    exponent = math.log2(x.element.scale)
    exact = round(exponent) in exact_exponents and abs(exponent - round(exponent)) < 1e-3
    factor = (2.0 ** round(exponent) if exact else x.element.scale) * 3 * 4096
    shift = next((shift for shift in range(31) if factor * 2**shift > 32767 / 2), 31)
    return (x.centered() * int(min(factor * 2**shift, 2**31)) + (1 << shift >> 1)) >> shift


def _upper_logistic(argument: Array, bits: int, limit: int) -> Array:
    """Interpolates in a table of logistic(i / 24), whose entries are moved to halve the error midway."""
    curve = 65536 / (1 + np.exp(-np.arange(511) / 48))
    table = np.append(np.rint(0.75 * curve[:-1:2] + 0.5 * curve[1::2] - 0.25 * curve[2::2]), 65535).astype(np.int64)
    index, rest = np.divmod(np.abs(argument), 1 << bits)
    low, high = (table[np.minimum(at, len(table) - 1)] for at in (index, index + 1))
    return np.where(index >= 255, limit, (low << bits) + rest * (high - low))


def _prelu(x: Tensor, slope: Tensor, out: Element) -> Array:
    values, scale = x.centered(), x.element.scale
    negative = ratio(out, scale, slope.element.scale)(values * slope.centered())
    return np.where(values < 0, negative, ratio(out, scale)(values))


def squared_difference_rescales(a: Element, b: Element, out: Element) -> tuple[int, Rescale, Rescale, Rescale]:
    """The bits that both terms are shifted up by, their rescales to a common scale, and the rescale of the square."""
    headroom = 0 if out.dtype == np.int16 else 7
    common, rescale_a, rescale_b = common_rescales(a, b)
    return headroom, rescale_a, rescale_b, Rescale.by(common * common / (out.scale * 4**headroom))


def _squared_difference(a: Tensor, b: Tensor, out: Element) -> Array:
    headroom, rescale_a, rescale_b, rescale_square = squared_difference_rescales(a.element, b.element, out)
    difference = rescale_a(a.centered() << headroom) - rescale_b(b.centered() << headroom)
    return rescale_square(difference * difference)


def _divide(a: Tensor, b: Tensor, out: Element) -> Array:
    dividend, divisor = a.centered() * np.sign(b.centered()), np.abs(b.centered())
    if not divisor.all():
        raise ValueError("a divisor is zero")
    inverse, inverse_shift = fixed_point.reciprocal(divisor)
    headroom = 31 - bit_length(np.where(dividend < 0, ~dividend, dividend))
    multiplier, exponent = Rescale.by(a.element.scale / (b.element.scale * out.scale)).fixed_point()
    shift = np.clip(inverse_shift + headroom - exponent, 0, 62)
    return divide_by_power_of_two(times(times(dividend << headroom, inverse), multiplier), shift)


UNARY_RULES: dict[str, Callable[..., Array]] = {
    "Abs": lambda x, out: ratio(out, x.element.scale)(np.abs(x.centered())),
    "Exp": lambda x, out: _interpolated(np.exp, x, out),
    "HardSwish": _hard_swish,
    "LeakyRelu": _leaky_relu,
    "Log": _log,
    "Logistic": _logistic,
    "Rsqrt": _rsqrt,
    "Sqrt": lambda x, out: np.trunc(_in_float64(np.sqrt, np.maximum(x.real(), 0)) / np.float32(out.scale)),
    "Tanh": _tanh,
}
BINARY_RULES: dict[str, Callable[[Tensor, Tensor, Element], Array]] = {
    "Div": _divide,
    "Maximum": lambda a, b, out: np.maximum(a.data, b.data).astype(np.int64) - out.zero_point,
    "Minimum": lambda a, b, out: np.minimum(a.data, b.data).astype(np.int64) - out.zero_point,
    "PRelu": _prelu,
    "SquaredDifference": _squared_difference,
}
