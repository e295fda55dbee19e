"""Functions on fixed-point numbers, with the roundings of LiteRT's integer kernels.

Qn is an int32 with n integer bits and 31 - n fractional ones. The arrays hold them as int64.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from onert_py.ir import Array
from onert_py.ops.quantized import divide_by_power_of_two, round_away

INT32_MAX = 2**31 - 1


def fixed(real: float, integer_bits: int = 0) -> int:
    return round(math.ldexp(real, 31 - integer_bits))


def times(a: ArrayLike, b: ArrayLike, bits: int = 32) -> Array:
    """Qm times Qn is Q(m + n). Ties go up."""
    return (np.multiply(a, b, dtype=np.int64) + (1 << (bits - 2))) >> (bits - 1)


def shift_up(values: Array, amount: ArrayLike, bits: int = 32) -> Array:
    """A left shift that saturates."""
    return np.clip(values << np.asarray(amount), -(1 << (bits - 1)), (1 << (bits - 1)) - 1)


def bit_length(values: Array) -> Array:
    return np.frexp(values.astype(np.float64))[1].astype(np.int64)


def exp_of_negative(x: Array) -> Array:
    """Q5 to Q0: a Taylor series round -1/8, times a constant for each whole quarter's bit."""
    quarter = fixed(0.25, 5)
    fraction = (x & (quarter - 1)) - quarter
    t = (fraction << 5) + fixed(1 / 8)
    square = times(t, t)
    higher = times(divide_by_power_of_two(times(square, square), 2) + times(square, t), fixed(1 / 3))
    center = fixed(math.exp(-1 / 8))
    result = center + times(center, t + divide_by_power_of_two(higher + square, 1))
    for bit in range(7):
        result = np.where((fraction - x) & (quarter << bit), times(result, fixed(math.exp(-(2**bit) / 4))), result)
    return np.where(x == 0, INT32_MAX, result)


def reciprocal(x: Array) -> tuple[Array, Array]:
    """For positive integers: a Q0 `fraction` and `exponent`, with 1 / x = fraction / 2**exponent."""
    exponent = bit_length(x) - 1
    leading = (x << np.maximum(31 - exponent, 0)) >> np.maximum(exponent - 31, 0)
    return _reciprocal_of_one_plus(leading - 2**31), exponent


def _reciprocal_of_one_plus(x: Array) -> Array:
    """Q0 to Q0, by three of Newton's steps in Q2."""
    half = (x + 2**31) >> 1
    estimate = fixed(48 / 17, 2) + times(half, fixed(-32 / 17, 2))
    for _ in range(3):
        estimate = estimate + shift_up(times(estimate, fixed(1, 2) - times(half, estimate)), 2)
    return shift_up(estimate, 1)


def inverse_sqrt(x: Array) -> tuple[Array, Array]:
    """For integers: `multiplier` and `exponent` as multiply_fixed_point takes them. 0 counts as 1."""
    pairs = (31 - bit_length(x)) // 2 - 1
    half = divide_by_power_of_two(((x << 2 * np.maximum(pairs, 0)) >> 2 * np.maximum(-pairs, 0)) >> 1, 1)
    estimate = np.full_like(x, fixed(1, 3))
    for _ in range(5):
        cube = shift_up(times(times(estimate, estimate), estimate), 6)
        estimate = shift_up(times(fixed(1.5, 3), estimate) - times(half, cube), 3)
    multiplier = times(estimate, fixed(math.sqrt(0.5))) << np.maximum(pairs - 11, 0)
    return np.where(x <= 1, INT32_MAX, multiplier), np.where(x <= 1, 0, np.minimum(pairs - 11, 0))


def log_of_sum(x: Array) -> Array:
    """Q12 of at least 1, to Q5: a multiple of log(2) / 4, plus a rational function of the rest."""
    root_half, root4 = fixed(math.sqrt(0.5)), 2**0.25
    room, lower_room = 31 - bit_length(x), 31 - bit_length(times(x, root_half))
    rest = np.minimum(shift_up(times(x << room, root_half), 1), shift_up(x, lower_room))
    octaves = np.maximum(((11 - room) << 25) + fixed(0.25, 6), ((12 - lower_room) << 25) - fixed(0.25, 6))
    mean, step = (rest + fixed(1 / root4) + 1) >> 1, 2 * (rest - fixed(1 / root4))
    square = times(step, step)
    above = times(step, rest) + times(times(step, square), fixed(11 / 240 * root4))
    below = times(mean, fixed(2 / root4 - root4) + step + times(fixed(root4 / 20), square))
    ratio = times(divide_by_power_of_two(above, 6), _reciprocal_of_one_plus(below + times(fixed(root4 / 4), step)))
    return shift_up(times(octaves, fixed(math.log(2))) + ratio, 1)


def int16_table(
    function: Callable[[Array], Array], scale: np.floating[Any], zero_point: int, out_scale: np.floating[Any]
) -> Array:
    """513 samples for `interpolate`, each moved to halve the error midway to the next. `scale` sets the precision."""
    real = type(scale)
    first = scale * real(-32768 - zero_point)
    last = scale * real(32767 - zero_point)
    step = (last - first) / real(512)
    gain = real(65536) / (out_scale * real(32767) - out_scale * real(-32768))
    points = first + np.arange(513, dtype=real) * step
    values = function(points) * gain
    midway = function(points[:-1] + step / real(2)) * gain
    samples = round_away(values[:-1])
    errors = round_away((values[1:] + samples) / 2) - round_away(midway)
    table = np.append(samples - round_away(errors / 2), round_away(function(np.array([last])) * gain))
    return np.clip(np.nan_to_num(table, nan=32767), -32768, 32767).astype(np.int64)


def interpolate(table: Array, x: Array) -> Array:
    """The top 9 bits of an int16 choose the entry, and the others weigh the next one in."""
    index = 256 + (x >> 7)
    return table[index] + (((table[index + 1] - table[index]) * (x & 127) + 64) >> 7)
