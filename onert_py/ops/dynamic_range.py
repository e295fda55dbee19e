"""Dynamic-range quantization: a float input is quantized on each run, to meet int8 weights."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from onert_py.ir import Array, Element, Op, Shape, Tensor
from onert_py.ops.quantized import round_away

LEAST_REACH = 1e-30
"""A block of smaller values counts as reaching this far, so that its scale has an inverse."""


class DynamicRange(Enum):
    """How each row of float32 values becomes int8, with a scale of its own."""

    SYMMETRIC = auto()
    """The largest magnitude becomes 127, and the zero point is 0."""
    ASYMMETRIC = auto()
    """The range, widened to hold 0, becomes -128 to 127."""
    WHOLE_TENSOR = auto()
    """ONNX's rule: all rows share one such range. Values are divided by the scale, and ties go to even."""
    BLOCKWISE = auto()
    """As SYMMETRIC, for each stretch of a row that meets one block of weights. Ties go to even."""

    def parameters(self, low: Array, high: Array) -> tuple[Array, Array, Array]:
        """The float32 scale, its inverse and the zero point, for rows that span low <= 0 <= high."""
        if self is DynamicRange.SYMMETRIC:
            reach = np.where(low == high, np.float32(127), np.maximum(-low, high))
            return reach / np.float32(127), np.float32(127) / reach, np.zeros_like(reach)
        if self is DynamicRange.WHOLE_TENSOR:
            scale = np.where(low == high, np.float32(1), (high - low) / np.float32(255))
            return scale, np.float32(1) / scale, np.rint(-low / scale).clip(0, 255) - np.float32(128)
        step = np.where(low == high, 1, (high.astype(np.float64) - low) / 255)
        zero_point = np.where(low == high, 0, round_away(-128 - low / step))
        scale = step.astype(np.float32)
        return scale, np.float32(1) / scale, zero_point.astype(np.float32)

    def quantize(self, x: Array, axes: tuple[int, ...] = (-1,)) -> tuple[Array, Array]:
        """The integers less their zero point, and the scales, which broadcast against them. A row lies along `axes`."""
        if self is DynamicRange.WHOLE_TENSOR:
            values, scale, zero_point = _quantize_whole(x)
            return values - zero_point, scale
        low = x.min(axes, keepdims=True, initial=0)
        high = x.max(axes, keepdims=True, initial=0)
        scale, inverse, zero_point = self.parameters(low, high)
        return np.clip(round_away(x * inverse + zero_point), -128, 127) - zero_point, scale

    def rounded(self, rows: Array, block_size: int) -> Array:
        """The numbers that the quantized rows stand for."""
        if self is not DynamicRange.BLOCKWISE:
            return np.multiply(*self.quantize(rows))
        depth = rows.shape[-1]
        reach = np.maximum.reduceat(np.abs(rows), np.arange(0, depth, block_size), axis=-1)
        reach = np.maximum(reach, np.float32(LEAST_REACH))[..., np.arange(depth) // block_size]
        return np.rint(rows * (np.float32(127) / reach)) * (reach / np.float32(127))


@dataclass(frozen=True)
class DynamicQuantize(Op):
    """By DynamicRange.WHOLE_TENSOR, to uint8. The results are the values, the scale and the zero point."""

    def infer(self, x: Tensor) -> list[Shape]:
        return [x.shape, (), ()]

    def evaluate(self, out: Element, x: Tensor) -> list[Array]:
        values, scale, zero_point = _quantize_whole(x.data)
        return [values + 128, scale, zero_point + 128]


def _quantize_whole(x: Array) -> tuple[Array, Array, Array]:
    scale, _, zero_point = DynamicRange.WHOLE_TENSOR.parameters(x.min(initial=0), x.max(initial=0))
    return np.clip(np.rint(x / scale) + zero_point, -128, 127), scale, zero_point
