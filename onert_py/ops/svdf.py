"""A fully connected layer over a window of time, factored into filters over features and filters over time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from onert_py.ir import Array, Element, Op, Shape, Tensor
from onert_py.ops.dynamic_range import DynamicRange
from onert_py.ops.quantized import UNBOUNDED, Rescale, saturate
from onert_py.ops.recurrent import (
    Activation,
    activate,
    dense,
    integer_dense,
    matrix_shape,
    require_floats,
    require_quantized,
    require_shapes,
    row_scales,
)


@dataclass(frozen=True)
class SVDF(Op):
    """x is [batch, depth], feature weights are [filters, depth] and time weights [filters, memory].

    The state holds [batch, filters, memory], oldest first. The results are [batch, filters / rank] and the new state.
    """

    rank: int
    """How many neighbouring filters add up to one output."""
    activation: Activation = UNBOUNDED
    """Floats only: LiteRT clamps an integer result to its type and no further."""
    dynamic_range: DynamicRange = DynamicRange.SYMMETRIC

    def check(self, inputs: Sequence[Element | None], out: Element) -> None:
        x, features, times, state = inputs[:4]
        if not out.quantized:
            require_floats(x, state, out)
        else:
            assert state
            require_quantized(np.int8, x, features, out)
            require_quantized(np.int8 if state.dtype == np.int8 else np.int16, times, state)
            if any(bias.dtype.kind not in "iu" for bias in inputs[4:] if bias):
                raise ValueError("the bias of a quantized layer must hold integers")

    def infer(
        self, x: Tensor, features: Tensor, times: Tensor, state: Tensor, bias: Tensor | None = None
    ) -> list[Shape]:
        filters, _ = matrix_shape(times)
        if x.rank != 2 or self.rank < 1 or filters % self.rank:
            raise ValueError(f"an input of shape {list(x.shape)} and {filters} filters do not fit the rank {self.rank}")
        batch, units = x.shape[0], filters // self.rank
        require_shapes(
            feature_weights=(features, (filters, x.shape[1])), state=(state, batch * times.size), bias=(bias, units)
        )
        return [(batch, units), state.shape]

    def feature_rescale(self, x: Element, features: Tensor, state: Element) -> Rescale:
        return Rescale.by(np.float32(x.scale) * row_scales(features) / np.float32(state.scale))

    def output_rescale(self, state: Element, times: Element, out: Element) -> Rescale:
        return Rescale.by(np.float32(state.scale) * np.float32(times.scale) / np.float32(out.scale))

    def evaluate(
        self, out: Element, x: Tensor, features: Tensor, times: Tensor, state: Tensor, bias: Tensor | None = None
    ) -> list[Array]:
        if out.quantized:
            rescale = self.feature_rescale(x.element, features, state.element)
            memory = self._remember(
                state, saturate(rescale(integer_dense(x.centered(), features)), state.element), times
            )
            sums = self._filter(memory.astype(np.int64) - state.element.zero_point, times.centered())
            sums = sums + bias.data.ravel() if bias else sums
            result = saturate(self.output_rescale(state.element, times.element, out)(sums), out)
        else:
            memory = self._remember(state, dense(x.data, features, self.dynamic_range), times)
            sums = self._filter(memory, times.real())
            result = activate(self.activation, sums + bias.real().ravel() if bias else sums)
        return [result, memory.reshape(state.shape)]

    def _remember(self, state: Tensor, newest: Array, times: Tensor) -> Array:
        return np.concatenate([state.data.reshape(-1, *times.shape)[..., 1:], newest[..., None]], -1)

    def _filter(self, memory: Array, times: Array) -> Array:
        return (memory * times).reshape(len(memory), len(times) // self.rank, self.rank * times.shape[1]).sum(-1)
