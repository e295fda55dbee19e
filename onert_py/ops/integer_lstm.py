"""Long short-term memory on integers: 8-bit inputs and weights, 16-bit gates and cell."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from onert_py.ir import Array, Element, Tensor
from onert_py.ops.lstm import LSTM, BasicLSTMCell, LSTMInputs
from onert_py.ops.numerics.fixed_point import inverse_sqrt
from onert_py.ops.numerics.gate_tables import clamp_int16, logistic_table, multiply_q15, tanh_table
from onert_py.ops.quantized import Rescale, divide_by_power_of_two, multiply_fixed_point, saturate
from onert_py.ops.recurrent import integer_dense, require_quantized, row_scales

GATE_SCALE = 2.0**-12
"""Of the arguments of the gates' functions."""


@dataclass(frozen=True, kw_only=True)
class IntegerLSTM(LSTM):
    """The activation is always tanh. Every factor is worked out in float32, as LiteRT does."""

    gate_scales: tuple[float, ...]
    """Of each gate's sums: GATE_SCALE, unless layer normalization follows."""
    product: Element
    """How the output gate times the squashed cell is stored: the hidden state, unless a projection follows."""

    def check(self, inputs: Sequence[Element | None], out: Element) -> None:
        x, weights, recurrent, hidden, cell, bias, peephole, norm, projection, projection_bias, *aux = inputs
        require_quantized(np.int8, x, weights, recurrent, hidden, projection, self.product, out)
        require_quantized(np.int16, cell, peephole, norm)
        if any(aux) or any(part and part.dtype != np.int32 for part in (bias, projection_bias)):
            raise ValueError("an integer LSTM takes int32 biases and no auxiliary input")
        assert cell
        if cell.zero_point or not 0 <= integer_bits(cell) <= 6:
            raise ValueError(f"the cell state needs a scale from 2**-15 to 2**-9 and no zero point, not {cell.scale}")

    def gate_rescale(self, source: Element, weights: Tensor) -> Rescale:
        """From the sums of a source times its stacked weights, to the gates' scales."""
        targets = np.repeat(np.array(self.gate_scales, np.float32), weights.shape[0] // self.gates)
        return Rescale.by(row_scales(weights) * np.float32(source.scale) / targets)

    def peephole_rescale(self, cell: Element, peephole: Tensor) -> Rescale:
        """Its factors are [gates - 1, cells]."""
        targets = np.array(self.gate_scales[:-2] + self.gate_scales[-1:], np.float32)[:, None]
        return Rescale.by(row_scales(peephole).reshape(len(targets), -1) * 2.0 ** (integer_bits(cell) - 15) / targets)

    def product_rescale(self) -> Rescale:
        return Rescale.by(np.float32(2.0**-30 / self.product.scale))

    def projection_rescale(self, projection: Tensor, hidden: Element) -> Rescale:
        return Rescale.by(row_scales(projection) * np.float32(self.product.scale) / np.float32(hidden.scale))

    def cell_bounds(self, cell: Element) -> tuple[int, int]:
        return _stored_clip(self.cell_clip, cell)

    def projection_bounds(self, out: Element) -> tuple[int, int]:
        return _stored_clip(self.projection_clip, out)

    def evaluate(
        self,
        out: Element,
        x: Tensor,
        weights: Tensor,
        recurrent: Tensor,
        hidden: Tensor,
        cell: Tensor,
        *others: Tensor | None,
    ) -> list[Array]:
        given = LSTMInputs(x, weights, recurrent, hidden, cell, *others)
        units, cells = self.widths(given)
        bias = given.bias.data.ravel() if given.bias else np.zeros(self.gates * cells, np.int32)
        feedback_rescale = self.gate_rescale(hidden.element, recurrent)
        cell_bits = integer_bits(cell.element)
        cell_bounds = self.cell_bounds(cell.element)

        def gate(sums: Array, at: int, state: Array | None = None) -> Array:
            total = sums[:, at]
            if given.peephole and state is not None:
                rescale = Rescale(self.peephole_rescale(cell.element, given.peephole).factors[at])
                total = clamp_int16(
                    total + rescale(state.astype(np.int64) * given.peephole.data.reshape(-1, cells)[at])
                )
            if given.norm:
                parts = given.norm.data, row_scales(given.norm), bias
                total = _normalize(total, *(part.reshape(-1, cells)[at] for part in parts))
            return (tanh_table() if state is None else logistic_table())[total].astype(np.int64)

        def step(sums: Array, old: Array, state: Array) -> list[Array]:
            feedback = feedback_rescale(integer_dense(old.astype(np.int64) - hidden.element.zero_point, recurrent))
            sums = clamp_int16(sums + feedback).reshape(-1, self.gates, cells)
            forget = gate(sums, self.gates - 3, state)
            admit = 0x7FFF - forget if self.coupled else gate(sums, 0, state)
            added = divide_by_power_of_two(admit * gate(sums, -2), 15 + cell_bits)
            state = (divide_by_power_of_two(forget * state, 15) + added).clip(*cell_bounds)
            product = self.product_rescale()(gate(sums, -1, state) * tanh_table(cell_bits)[state])
            return [self._hidden(product, given, out), state]

        sums = integer_dense(x.centered(), weights) + (0 if given.norm else bias)
        return self.scan(step, clamp_int16(self.gate_rescale(x.element, weights)(sums)), (hidden, units), (cell, cells))

    def _hidden(self, product: Array, given: LSTMInputs[Tensor], out: Element) -> Array:
        if not given.projection:
            return saturate(product, self.product)
        # Before a projection, LiteRT stores the product with its zero point negated.
        low, high = (limit + self.product.zero_point for limit in self.product.limits)
        sums = integer_dense(product.clip(low, high), given.projection)
        if given.projection_bias:
            sums += given.projection_bias.data.ravel()
        rescaled = self.projection_rescale(given.projection, given.hidden.element)(sums)
        return (rescaled + given.hidden.element.zero_point).clip(*self.projection_bounds(out))


class IntegerBasicLSTMCell(BasicLSTMCell):
    """x and the hidden state are uint8 and cover -1 to 1. The cell is Q4.11."""

    def check(self, inputs: Sequence[Element | None], out: Element) -> None:
        x, hidden, weights, bias, cell = inputs
        require_quantized(np.uint8, x, hidden, weights, out)
        require_quantized(np.int32, bias)
        require_quantized(np.int16, cell)
        if cell and integer_bits(cell) != 4:
            raise ValueError(f"the cell state needs the scale 2**-11, not {cell.scale}")

    def evaluate(
        self, out: Element, x: Tensor, hidden: Tensor, weights: Tensor, bias: Tensor, cell: Tensor
    ) -> list[Array]:
        joined = np.concatenate([x.data, hidden.data], -1)
        multiplier, exponent = Rescale.by(bias.element.scale / GATE_SCALE).fixed_point()
        products = integer_dense(joined.astype(np.int64) - 128, weights) + bias.data
        scaled = multiply_fixed_point(products, multiplier, exponent.clip(0))
        shift = (-exponent).clip(0)
        sums = clamp_int16((scaled + (1 << shift >> 1)) >> shift)  # unlike in the full kernel, both ties go up
        admit, _, forget, emit = np.split(logistic_table()[sums].astype(np.int64), 4, -1)
        added = divide_by_power_of_two(multiply_q15(admit, tanh_table()[np.split(sums, 4, -1)[1]]), 4)
        new_cell = clamp_int16(multiply_q15(forget, cell.data) + added)
        product = divide_by_power_of_two(multiply_q15(emit, tanh_table()[clamp_int16(new_cell << 1)]), 8)
        return [product.clip(-128, 127) + 128, new_cell, joined, sums]


def integer_bits(cell: Element) -> int:
    """Of an int16 whose scale is a power of two, or as near to one as converters leave it."""
    exponent = math.log2(cell.scale)
    if abs(exponent - round(exponent)) >= 1e-3:
        raise ValueError(f"the scale of the cell state must be a power of two, not {cell.scale}")
    return 15 + round(exponent)


def _stored_clip(clip: float, element: Element) -> tuple[int, int]:
    """LiteRT clips the stored integers, whatever their zero point, and not at all to less than one step."""
    steps = int(min(float(np.float32(clip) / np.float32(element.scale)), element.limits[1])) if clip < math.inf else 0
    return (-steps, steps) if steps else element.limits


def _normalize(sums: Array, weights: Array, scales: Array, bias: Array) -> Array:
    """Each row, with 10 more bits of fraction for the mean and the normalized values."""
    cells = sums.shape[1]
    mean = _truncating_divide(sums.sum(1, keepdims=True) << 10, cells)
    variance = ((sums * sums).sum(1, keepdims=True) * (2**20 // cells) - mean * mean) >> 20
    variance = np.where(variance < 1, max(1, int(np.float32(10000) * scales[0])), variance)
    normal = multiply_fixed_point((sums << 10) - mean, *inverse_sqrt(variance))
    multiplier, exponent = Rescale.by(scales).fixed_point()
    weighted = divide_by_power_of_two(normal * weights + bias, 10)
    return clamp_int16(multiply_fixed_point(weighted, multiplier, exponent + 12))


def _truncating_divide(values: Array, divisor: int) -> Array:
    return np.sign(values) * (np.abs(values) // divisor)
