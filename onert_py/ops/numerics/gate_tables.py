"""The logistic function and tanh of integer LSTMs, which gemmlowp's 16-bit fixed-point arithmetic defines.

A table has the Q0.15 result for each int16, at the index of its bits read as unsigned: `table[x]` suits any sign.
"""

from __future__ import annotations

import math
from functools import cache

import numpy as np

from onert_py.ir import Array
from onert_py.ops.numerics.fixed_point import times
from onert_py.ops.quantized import divide_by_power_of_two

_ONE = 0x7FFF


@cache
def logistic_table() -> Array:
    """For Q3.12 arguments."""
    upper = clamp_int16(_reciprocal(_exp_of_negatives(3)) << 1)
    return _table(1 << 14, upper, _ONE - upper)


@cache
def tanh_table(integer_bits: int = 3) -> Array:
    # One more integer bit reads the same argument as twice its value.
    upper = clamp_int16((_reciprocal(_exp_of_negatives(integer_bits + 1)) - (1 << 13)) << 2)
    return _table(0, upper, -upper)


def multiply_q15(a: Array, b: Array | int) -> Array:
    return times(a, b, bits=16)


def clamp_int16(values: Array) -> Array:
    return values.clip(-_ONE - 1, _ONE)


def _table(at_zero: int, positive: Array, negative: Array) -> Array:
    """From the results for the magnitudes 1 to 32768."""
    return np.concatenate([[at_zero], positive[:-1], negative[::-1]]).astype(np.int16)


def _exp_of_negatives(integer_bits: int) -> Array:
    """exp of the stored values -1 to -32768: a series within a quarter, then a factor for each higher bit."""
    quarter = 1 << (13 - integer_bits)
    within = np.arange(-quarter, 0, dtype=np.int32)
    offset = (within << integer_bits) + (1 << 12)
    square = multiply_q15(offset, offset)
    higher = divide_by_power_of_two(multiply_q15(square, square), 2) + multiply_q15(square, offset)
    series = offset + divide_by_power_of_two(multiply_q15(higher, _q15(1 / 3)) + square, 1)
    middle = _q15(math.exp(-1 / 8))
    result = clamp_int16(middle + multiply_q15(series, middle))[::-1]
    for exponent in range(-2, integer_bits):
        result = np.concatenate([result, multiply_q15(result, _q15(math.exp(-(2.0**exponent))))])
    return result


def _reciprocal(x: Array) -> Array:
    """2 / (1 + x) as Q2.13, by three steps of Newton's method."""
    half = (x + _ONE + 1) >> 1
    estimate = _q15(48 / 17 / 4) + multiply_q15(half, _q15(-32 / 17 / 4))
    for _ in range(3):
        estimate = estimate + (multiply_q15(estimate, (1 << 13) - multiply_q15(half, estimate)) << 2)
    return estimate


def _q15(real: float) -> int:
    return round(real * 2**15)
