"""Ops whose every output value depends on the input values at the same, broadcast, position."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from onert_py.ir import Array, Element, Op, Shape, Tensor
from onert_py.ir.dims import maximum, minimum
from onert_py.ir.types import broadcast_shapes
from onert_py.ops.numerics.elementwise_rules import BINARY_RULES, UNARY_RULES, common_rescales, ratio, tabulated
from onert_py.ops.quantized import (
    UNBOUNDED,
    Bounds,
    Rescale,
    Rounding,
    divide_toward_zero,
    from_real,
    round_away,
    saturate,
)

UNARY: dict[str, Callable[..., Array]] = {
    "Abs": np.abs,
    "Acos": np.arccos,
    "Acosh": np.arccosh,
    "Affine": lambda x, alpha, beta: alpha * x + beta,
    "Asin": np.arcsin,
    "Asinh": np.arcsinh,
    "Atan": np.arctan,
    "Atanh": np.arctanh,
    "Ceil": np.ceil,
    "Cos": np.cos,
    "Cosh": np.cosh,
    "Elu": lambda x, alpha=1.0: np.where(x < 0, alpha * np.expm1(x), x),
    "Erf": lambda x: _erf(x),
    "Exp": np.exp,
    "Expm1": np.expm1,
    "FakeQuant": lambda x, low, high, step: round_away((np.clip(x, low, high) - low) * (1 / step)) * step + low,
    "Floor": np.floor,
    "Gelu": lambda x: 0.5 * x * (1 + _erf(x * math.sqrt(0.5))),
    "GeluTanh": lambda x: 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))),
    "HardSigmoid": lambda x, alpha, beta: np.clip(alpha * x + beta, 0, 1),
    "HardSwish": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "Imag": np.imag,
    "LeakyRelu": lambda x, alpha: np.where(x < 0, alpha * x, x),
    "Log": np.log,
    "Log1p": np.log1p,
    "Logistic": lambda x: 1 / (1 + np.exp(-x)),
    "Neg": np.negative,
    "Not": np.invert,
    "PowerOfTwo": lambda x, threshold: _power_of_two(x, threshold),
    "Real": np.real,
    "Round": np.rint,
    "Rsqrt": lambda x: 1 / np.sqrt(x),
    "ScaledTanh": lambda x, alpha, beta: alpha * np.tanh(beta * x),
    "Sign": np.sign,
    "SignBit": np.signbit,
    "Sin": np.sin,
    "Sinh": np.sinh,
    "Softplus": lambda x: np.logaddexp(x, 0),
    "Softsign": lambda x: x / (1 + np.abs(x)),
    "Sqrt": np.sqrt,
    "Square": np.square,
    "Tan": np.tan,
    "Tanh": np.tanh,
    "ThresholdedRelu": lambda x, alpha: np.where(x > alpha, x, 0),
}
BINARY: dict[str, Callable[[Array, Array], Array]] = {
    "Add": np.add,
    "And": np.bitwise_and,
    "Atan2": np.arctan2,
    "Div": lambda a, b: divide_toward_zero(a, _divisor(b)) if a.dtype.kind in "iu" else a / b,
    "FloorDiv": lambda a, b: a // _divisor(b) if a.dtype.kind in "iu" else np.floor(a / b),
    "FloorMod": lambda a, b: np.mod(a, _divisor(b)),
    "Maximum": np.maximum,
    "Minimum": np.minimum,
    "Mul": np.multiply,
    "Or": np.bitwise_or,
    "Pow": np.power,
    "PRelu": lambda x, slope: np.where(x < 0, x * slope, x),
    "RightShift": lambda a, b: a >> np.clip(b, 0, 8 * a.itemsize - 1).astype(a.dtype),
    "ShiftLeft": np.left_shift,
    "ShiftRight": np.right_shift,
    "SquaredDifference": lambda a, b: np.square(a - b),
    "Sub": np.subtract,
    "TruncMod": lambda a, b: np.fmod(a, _divisor(b)),
    "Xor": np.bitwise_xor,
}


_ON_DIMS: dict[str, Callable[..., int]] = {
    "Add": operator.add,
    "Div": lambda a, b: a // b if (a >= 0) == (_nonzero(b) > 0) else -(-a // b),
    "FloorDiv": lambda a, b: a // _nonzero(b),
    "FloorMod": lambda a, b: a % _nonzero(b),
    "Maximum": maximum,
    "Minimum": minimum,
    "Mul": operator.mul,
    "Neg": operator.neg,
    "Sub": operator.sub,
}


class Elementwise(Op):
    def infer(self, *inputs: Tensor) -> Shape:
        return broadcast_shapes(*(x.shape for x in inputs))


@dataclass(frozen=True)
class Unary(Elementwise):
    kind: str
    """A key of UNARY."""
    parameters: tuple[float, ...] = ()

    @property
    def name(self) -> str:
        return self.kind

    def evaluate(self, out: Element, x: Tensor) -> Array:
        if not (x.element.quantized and out.quantized):
            return from_real(self._function(x.real()), out)
        if self.kind in UNARY_RULES:
            return saturate(UNARY_RULES[self.kind](x, out, *self.parameters), out)
        return saturate(tabulated(self._function, x, out), out)

    @property
    def computes_dims(self) -> bool:
        return self.kind in _ON_DIMS

    def evaluate_dims(self, x: Tensor) -> Array:
        return np.frompyfunc(_ON_DIMS[self.kind], 1, 1)(x.data)

    def _function(self, real: Array) -> Array:
        return UNARY[self.kind](real, *self.parameters)


@dataclass(frozen=True)
class Clamp(Elementwise):
    bounds: Bounds

    def evaluate(self, out: Element, x: Tensor) -> Array:
        if not out.quantized:
            return from_real(x.real(), out, self.bounds)
        return saturate(ratio(out, x.element.scale)(x.centered()), out, self.bounds)


@dataclass(frozen=True)
class Binary(Elementwise):
    kind: str
    """A key of BINARY."""
    activation: Bounds = UNBOUNDED
    rounding: Rounding = Rounding.TWICE

    @property
    def name(self) -> str:
        return self.kind

    def evaluate(self, out: Element, a: Tensor, b: Tensor) -> Array:
        if out.quantized and self.rounding is Rounding.TWICE:
            if self.kind in ("Add", "Sub"):
                headroom, rescale_a, rescale_b, rescale_sum = sum_rescales(a.element, b.element, out)
                total = BINARY[self.kind](rescale_a(a.centered() << headroom), rescale_b(b.centered() << headroom))
                return saturate(rescale_sum(total), out, self.activation)
            if self.kind == "Mul":
                product = product_rescale(a.element, b.element, out)(a.centered() * b.centered())
                return saturate(product, out, self.activation)
            if self.kind in BINARY_RULES:
                return saturate(BINARY_RULES[self.kind](a, b, out), out, self.activation)
        return from_real(BINARY[self.kind](a.real(), b.real()), out, self.activation, self.rounding)

    @property
    def computes_dims(self) -> bool:
        return self.kind in _ON_DIMS and self.activation == UNBOUNDED

    def evaluate_dims(self, a: Tensor, b: Tensor) -> Array:
        return np.frompyfunc(_ON_DIMS[self.kind], 2, 1)(a.data, b.data)


def sum_rescales(a: Element, b: Element, out: Element) -> tuple[int, Rescale, Rescale, Rescale]:
    """The bits that both terms are shifted up by, their rescales to a common scale, and the rescale of their sum."""
    headroom = 15 if out.dtype == np.int16 else 20
    common, rescale_a, rescale_b = common_rescales(a, b)
    return headroom, rescale_a, rescale_b, Rescale.by(common / (out.scale * 2**headroom))


def product_rescale(a: Element, b: Element, out: Element) -> Rescale:
    return ratio(out, a.scale, b.scale)


def _divisor(b: Array) -> Array:
    if b.dtype.kind in "iu" and not b.all():
        raise ValueError("an integer divisor is zero")
    return b


def _nonzero(divisor: int) -> int:
    if not divisor:
        raise ValueError("an integer divisor is zero")
    return divisor


def _erf(x: Array) -> Array:
    return np.vectorize(math.erf, otypes=[x.dtype])(x)


def _power_of_two(x: Array, threshold: float) -> Array:
    """The power of two at or below each magnitude, or from a mantissa of `threshold` on, the one above."""
    fraction, exponent = np.frexp(np.abs(x))
    return np.where(np.isfinite(x) & (x != 0), np.ldexp(0.5, exponent + (2 * fraction >= threshold)), np.abs(x))
