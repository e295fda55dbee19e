"""Weights in the 4-bit formats of bitsandbytes. Each code picks one of 16 levels, and each block has a factor."""

from __future__ import annotations

from statistics import NormalDist

import numpy as np

from onert_py.ir import Array, Operand
from onert_py.loaders.onnx.contrib.signature import defines, require_defaults
from onert_py.loaders.onnx.operator import Operator, scalar
from onert_py.ops.matmul import BatchMatMul

_ATTRIBUTES = dict.fromkeys(("K", "N", "block_size", "quant_type", "training_mode", "transB"), int)
_FP4_MAGNITUDES = 0, 1 / 16, 8, 12, 4, 6, 2, 3
_NF4_OUTERMOST_QUANTILE = 1 - (1 / 30 + 1 / 32) / 2


def _fp4_levels() -> Array:
    """The top bit is the sign."""
    return np.outer([1, -1], _FP4_MAGNITUDES).ravel()


def _nf4_levels() -> Array:
    """Evenly spaced quantiles of the normal distribution: seven below zero, and eight above."""
    below = np.linspace(1 - _NF4_OUTERMOST_QUANTILE, 0.5, 7, endpoint=False)
    others = np.linspace(0.5, _NF4_OUTERMOST_QUANTILE, 9)
    return np.array([NormalDist().inv_cdf(share) for share in (*below, *others)])


@defines("MatMulBnb4", inputs=3, attributes=_ATTRIBUTES)
def matmul_bnb4(operator: Operator) -> Operand:
    """The weights, [N, K], are widened at load. A byte has the earlier code in its upper half."""
    require_defaults(operator, training_mode=0)
    levels = operator.choice("quant_type", {0: _fp4_levels, 1: _nf4_levels})()
    rows, columns, block = map(operator.attribute, ("N", "K", "block_size"))
    packed = operator.constant(1, "weights").ravel()
    factors = operator.constant(2, "absmax").ravel()
    count = rows * columns
    if min(rows, columns, block) < 1 or packed.size * 2 < count or factors.size * block < count:
        raise ValueError("its weights and absmax do not fit N, K and block_size")
    codes = np.stack([packed >> 4, packed & 15], axis=1).ravel()[:count]
    weights = (levels / levels.max()).astype(np.float32)[codes] * factors.repeat(min(block, count))[:count]
    x = operator.input(0)
    op = BatchMatMul(transpose_b=bool(operator.attribute("transB", 1)))
    return operator.compute(op, [x, scalar(weights.reshape(rows, columns), x)])
