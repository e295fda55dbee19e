"""Changes of element type or of quantization."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from onert_py.ir import Array, Element, Op, Shape, Tensor
from onert_py.ops.elementwise import Elementwise
from onert_py.ops.quantized import Rescale, Rounding, round_away, saturate


@dataclass(frozen=True)
class Quantize(Elementwise):
    """From floats, or from another quantization."""

    rounding: Rounding = Rounding.TWICE

    def check(self, inputs: Sequence[Element | None], out: Element) -> None:
        if not out.quantized:
            raise ValueError(f"its output must be quantized, not {out}")

    def rescale(self, x: Element, out: Element) -> Rescale:
        return Rescale.by(x.scale / out.scale, self.rounding)

    def evaluate(self, out: Element, x: Tensor) -> Array:
        assert out.quantization
        scales, zero_points = out.quantization.spread(x.shape)
        if x.element.quantization and x.element.quantization.per_tensor and out.quantization.per_tensor:
            steps = self.rescale(x.element, out)(x.centered())
        else:
            real = x.real().astype(np.float32, copy=False) / scales
            steps = np.rint(real) if self.rounding is Rounding.FLOAT32_EVEN else round_away(real)
        return np.clip(np.fmax(steps + zero_points, out.limits[0]), *out.limits)  # NaN gives the lowest value


@dataclass(frozen=True)
class Dequantize(Elementwise):
    def evaluate(self, out: Element, x: Tensor) -> Array:
        return x.real()


@dataclass(frozen=True)
class Cast(Elementwise):
    """Of the stored values, whatever their quantization."""

    computes_dims = True

    def evaluate(self, out: Element, x: Tensor) -> Array:
        return (x.data if out.dtype.kind in "cb" else x.data.real).astype(out.dtype)

    def evaluate_dims(self, x: Tensor) -> Array:
        return x.data


@dataclass(frozen=True)
class Bitcast(Op):
    """The same bytes as another type. A narrower type adds a last axis, and a wider one uses it up."""

    dtype: np.dtype[np.generic]

    def infer(self, x: Tensor) -> Shape:
        if x.dtype.itemsize == self.dtype.itemsize:
            return x.shape
        if x.dtype.itemsize > self.dtype.itemsize:
            return (*x.shape, x.dtype.itemsize // self.dtype.itemsize)
        if x.shape[-1:] != (self.dtype.itemsize // x.dtype.itemsize,):
            raise ValueError(f"the last axis of {x.dtype} {list(x.shape)} is not the size of one {self.dtype}")
        return x.shape[:-1]

    def evaluate(self, out: Element, x: Tensor) -> Array:
        return x.data.ravel().view(self.dtype).reshape(self.infer(x))


@dataclass(frozen=True)
class RescaledCopy(Elementwise):
    """The change of scale that tflite's concatenation applies to an input that is quantized unlike its output.

    Unlike Quantize it works in float32, where the order of the steps decides the ties.
    """

    def evaluate(self, out: Element, x: Tensor) -> Array:
        factor = np.float32(x.element.scale) * (np.float32(1) / np.float32(out.scale))
        return saturate(round_away(x.data.astype(np.float32) * factor - np.float32(x.element.zero_point) * factor), out)


@dataclass(frozen=True)
class Lookup(Elementwise):
    """Any function from 8 bits to 8 bits."""

    table: bytes = field(repr=False)
    """The stored result for each stored value, read as unsigned."""

    def evaluate(self, out: Element, x: Tensor) -> Array:
        return np.frombuffer(self.table, out.dtype)[x.data.view(np.uint8)]
