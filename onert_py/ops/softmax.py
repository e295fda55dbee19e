"""Softmax and its logarithm."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from onert_py.ir import Array, Element, Op, Shape, Tensor
from onert_py.ops.numerics import fixed_point
from onert_py.ops.quantized import Rescale, divide_by_power_of_two, from_real, multiply_fixed_point, saturate


@dataclass(frozen=True)
class _Exponential(Op):
    axis: int = -1
    beta: float = 1.0

    def infer(self, x: Tensor) -> Shape:
        x.axis(self.axis)
        return x.shape

    def exp_table(self, x: Element) -> Array:
        """For 8-bit values: the Q0 exponential of each distance, 0 to 255, below the largest value."""
        logits, significant = self._logit_table(x)
        return np.where(significant, fixed_point.exp_of_negative(logits), 0)

    def _logit_table(self, x: Element) -> tuple[Array, Array]:
        """Each distance as a Q5 logit, and whether it is small enough to count."""
        multiplier, exponent = Rescale.by(min(self.beta * x.scale * 2**26, 2**31 - 1)).fixed_point()
        distances = np.arange(256, dtype=np.int64)
        return multiply_fixed_point(-distances, multiplier, exponent), distances <= 31 * 2.0 ** (26 - exponent)

    def _distances(self, x: Tensor) -> Array:
        return x.data.max(self.axis, keepdims=True, initial=x.element.limits[0]).astype(np.int64) - x.data

    def _sum_q12(self, powers: Array) -> Array:
        return divide_by_power_of_two(powers, 12).sum(self.axis, keepdims=True)

    def _logits(self, x: Tensor) -> Array:
        real = x.real()
        logits = real.astype(np.result_type(real.dtype, np.float32), copy=False) * (-1 if self.beta < 0 else 1)
        return (logits - logits.max(self.axis, keepdims=True, initial=-np.inf)) * abs(self.beta)


@dataclass(frozen=True)
class Softmax(_Exponential):
    """Integer outputs span 0 to 1, whatever scale they declare, as in LiteRT."""

    def evaluate(self, out: Element, x: Tensor) -> Array:
        if x.element.quantized and out.quantized and x.size and self.beta > 0:
            if x.dtype.itemsize == 1:
                return self._from_8_bit(x, out)
            if x.dtype == out.dtype == np.int16:
                return self._from_16_bit(x)
        powers = np.exp(self._logits(x))
        return from_real(powers / powers.sum(self.axis, keepdims=True), out)

    def _from_8_bit(self, x: Tensor, out: Element) -> Array:
        powers = self.exp_table(x.element)[self._distances(x)]
        inverse, exponent = fixed_point.reciprocal(self._sum_q12(powers))
        shares = divide_by_power_of_two(fixed_point.times(inverse, powers), exponent + 12 - 8 * out.dtype.itemsize)
        return np.minimum(shares + out.limits[0], out.limits[1])

    def int16_tables(self, x: Element) -> tuple[Rescale, Array, Array]:
        """The rescale of a logit for a table of exp on -10 to 0, that table, and one of 1 / (1 + x) on 0 to 1."""
        step = np.float64(1 / 65535)
        exps = fixed_point.int16_table(np.exp, np.float64(10 / 65535), 32767, 2 * step)
        inverses = fixed_point.int16_table(lambda real: 1 / (1 + real), step, -32768, 2 * step)
        return Rescale.by(x.scale * self.beta / (10 / 65535)), exps, inverses

    def _from_16_bit(self, x: Tensor) -> Array:
        rescale, exps, inverses = self.int16_tables(x.element)
        powers = fixed_point.interpolate(exps, np.clip(rescale(-self._distances(x)) + 32767, -32768, 32767))
        sums = powers.sum(self.axis, keepdims=True)
        bits = fixed_point.bit_length(sums)
        leading = (((sums << 31) >> bits) + 2**13) >> 14
        inverse = fixed_point.interpolate(inverses, np.clip(leading - 3 * 2**15, -32768, 32767))
        return np.clip((powers * inverse + (1 << (bits - 2))) >> (bits - 1), 0, 32767)


@dataclass(frozen=True)
class LogSoftmax(_Exponential):
    def evaluate(self, out: Element, x: Tensor) -> Array:
        if x.element.quantized and x.dtype.itemsize == 1 and out.scale == 1 / 16 and x.size and self.beta > 0:
            distances = self._distances(x)
            sums = np.minimum(self._sum_q12(self.exp_table(x.element)[distances]), fixed_point.INT32_MAX)
            logits, significant = (table[distances] for table in self._logit_table(x.element))
            steps = divide_by_power_of_two(logits - fixed_point.log_of_sum(sums), 22)
            return saturate(np.where(significant, steps, -256), out)
        logits = self._logits(x)
        # Leaving the largest value's 1 out of the sum keeps the logarithm of a probability near 1 from rounding to 0.
        others = np.where(logits == 0, 0, np.exp(logits)).sum(self.axis, keepdims=True)
        ties = (logits == 0).sum(self.axis, keepdims=True, dtype=logits.dtype) - 1
        return from_real(logits - np.log1p(others + ties), out)
