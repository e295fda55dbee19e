"""Real factors as the three words that kernels/rescale.h takes."""

from __future__ import annotations

import numpy as np

from onert_py.ir import Array
from onert_py.ops.quantized import Rescale, Rounding


def rescale_words(rescale: Rescale) -> list[Array]:
    words: tuple[Array, ...]
    if rescale.rounding is Rounding.TWICE:
        multiplier, exponent = rescale.fixed_point()
        words = multiplier, np.maximum(exponent, 0), np.maximum(-exponent, 0)
    elif rescale.rounding is Rounding.ONCE_15_BIT:
        multiplier, shift = rescale.short_fixed_point()
        right = np.maximum(shift, 0)
        return [multiplier << np.clip(-shift, 0, 3), 1 << right >> 1, right]
    elif rescale.rounding is Rounding.FLOAT64_AWAY:
        fraction, exponent = np.frexp(rescale.factors)
        mantissa = np.ldexp(fraction, 63).astype(np.int64)
        words = mantissa >> 32, mantissa, exponent
    else:
        words = (rescale.factors.astype(np.float32).view(np.int32),) * 3
    return [np.asarray(word).astype(np.int32) for word in words]
