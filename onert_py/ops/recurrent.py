"""Layers that carry state along a sequence. Weights have their output channels first, and gates stacked on them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from onert_py.ir import Array, Element, Op, Shape, Tensor
from onert_py.ops.dynamic_range import DynamicRange
from onert_py.ops.elementwise import UNARY, Unary
from onert_py.ops.quantized import UNBOUNDED, Bounds

Activation = str | Unary | Bounds
"""A key of UNARY, such a function with its parameters, or the interval to clamp to."""
Step = Callable[..., Sequence[Array]]
"""From one step's share of the inputs, and the states, to the new states. The first of those is the step's output."""

logistic = UNARY["Logistic"]


@dataclass(frozen=True, kw_only=True)
class Recurrent(Op):
    """x is [batch, time, depth], [time, batch, depth], or for a single step [batch, depth].

    The results are the output of every step, laid out like x, and then the last value of each state.
    A state is [batch, width], or any shape of that size. `lengths` ends each sequence early: past its end the outputs
    are zero and the states stay.
    """

    activation: Activation = "Tanh"
    gate_activation: Activation = "Logistic"
    sum_clip: float = math.inf
    """The largest magnitude of a sum that goes into an activation."""
    time_major: bool = False
    reverse: bool = False
    dynamic_range: DynamicRange = DynamicRange.SYMMETRIC
    """How float values are quantized on their way into quantized weights."""

    def check(self, inputs: Sequence[Element | None], out: Element) -> None:
        require_floats(inputs[0], out)

    def steps(self, x: Array) -> Array:
        """A view as [time, batch, depth], in the order of computation."""
        ordered = x[None] if x.ndim == 2 else x if self.time_major else x.swapaxes(0, 1)
        return ordered[::-1] if self.reverse else ordered

    def batch(self, x: Tensor) -> int:
        if x.rank not in (2, 3):
            raise ValueError(f"the input has the shape {list(x.shape)}, but needs two or three axes")
        return x.shape[-2 if self.time_major else 0]

    def activated(self, activation: Activation, sums: Array) -> Array:
        return activate(activation, sums if self.sum_clip == math.inf else sums.clip(-self.sum_clip, self.sum_clip))

    def dense(self, x: Array, weights: Tensor, bias: Tensor | None = None) -> Array:
        products = dense(x, weights, self.dynamic_range)
        return products + bias.real().ravel() if bias else products

    def input_sums(self, x: Tensor, weights: Tensor, aux: Tensor | None, aux_weights: Tensor | None) -> Array:
        """What the inputs add to the gates. It does not depend on the state, so all steps are done at once."""
        sums = self.dense(x.data, weights)
        return sums + self.dense(aux.data, aux_weights) if aux and aux_weights else sums

    def scan(
        self, step: Step, input_sums: Array, *states: tuple[Tensor, int], lengths: Tensor | None = None
    ) -> list[Array]:
        """Run all steps, starting from each (state, width)."""
        sequence = self.steps(input_sums)
        current: Sequence[Array] = [state.data.reshape(sequence.shape[1], width) for state, width in states]
        outputs = np.empty((*input_sums.shape[:-1], states[0][1]), current[0].dtype)
        times = range(len(sequence))[:: -1 if self.reverse else 1]
        for time, sums, output in zip(times, sequence, self.steps(outputs)):
            previous, current = current, step(sums, *current)
            output[...] = current[0]
            if lengths:
                ended = lengths.data.ravel() <= time
                output[ended] = 0
                current = [np.where(ended[:, None], old, new) for old, new in zip(previous, current)]
        return [outputs, *(value.reshape(state.shape) for value, (state, _) in zip(current, states))]


@dataclass(frozen=True)
class RNN(Recurrent):
    """`aux` is a second input with weights of its own."""

    def infer(
        self,
        x: Tensor,
        weights: Tensor,
        recurrent: Tensor,
        state: Tensor,
        bias: Tensor | None = None,
        aux: Tensor | None = None,
        aux_weights: Tensor | None = None,
        lengths: Tensor | None = None,
    ) -> list[Shape]:
        batch, (units, _) = self.batch(x), matrix_shape(recurrent)
        require_inputs_fit(units, x, weights, aux, aux_weights)
        require_shapes(recurrent_weights=(recurrent, (units, units)), bias=(bias, units), state=(state, batch * units))
        require_shapes(lengths=(lengths, batch))
        return [(*x.shape[:-1], units), state.shape]

    def evaluate(
        self,
        out: Element,
        x: Tensor,
        weights: Tensor,
        recurrent: Tensor,
        state: Tensor,
        bias: Tensor | None = None,
        aux: Tensor | None = None,
        aux_weights: Tensor | None = None,
        lengths: Tensor | None = None,
    ) -> list[Array]:
        def step(sums: Array, hidden: Array) -> list[Array]:
            return [self.activated(self.activation, sums + self.dense(hidden, recurrent, bias))]

        return self.scan(
            step, self.input_sums(x, weights, aux, aux_weights), (state, recurrent.shape[1]), lengths=lengths
        )


@dataclass(frozen=True)
class GRU(Recurrent):
    """The gates are update, reset and candidate. Reset applies after the recurrent product and its bias."""

    resets_first: bool = False
    """Reset applies to the state instead, before that product."""

    def infer(
        self,
        x: Tensor,
        weights: Tensor,
        recurrent: Tensor,
        state: Tensor,
        bias: Tensor | None = None,
        recurrent_bias: Tensor | None = None,
        lengths: Tensor | None = None,
    ) -> list[Shape]:
        batch, (_, units) = self.batch(x), matrix_shape(recurrent)
        require_inputs_fit(3 * units, x, weights)
        require_shapes(
            recurrent_weights=(recurrent, (3 * units, units)),
            bias=(bias, 3 * units),
            recurrent_bias=(recurrent_bias, 3 * units),
            state=(state, batch * units),
            lengths=(lengths, batch),
        )
        return [(*x.shape[:-1], units), state.shape]

    def evaluate(
        self,
        out: Element,
        x: Tensor,
        weights: Tensor,
        recurrent: Tensor,
        state: Tensor,
        bias: Tensor | None = None,
        recurrent_bias: Tensor | None = None,
        lengths: Tensor | None = None,
    ) -> list[Array]:
        units = recurrent.shape[1]

        def step(sums: Array, hidden: Array) -> list[Array]:
            feedback = self.dense(hidden, recurrent, recurrent_bias)
            update, reset = np.split(self.activated(self.gate_activation, (sums + feedback)[:, :-units]), 2, axis=1)
            if self.resets_first:
                recalled = self.dense(reset * hidden, recurrent, recurrent_bias)[:, -units:]
            else:
                recalled = reset * feedback[:, -units:]
            candidate = self.activated(self.activation, sums[:, -units:] + recalled)
            return [update * hidden + (1 - update) * candidate]

        return self.scan(step, self.dense(x.data, weights, bias), (state, units), lengths=lengths)


def activate(activation: Activation, x: Array) -> Array:
    if isinstance(activation, str):
        return UNARY[activation](x)
    if isinstance(activation, Unary):
        return UNARY[activation.kind](x, *activation.parameters)
    return x if activation == UNBOUNDED else np.clip(x, *activation)


def dense(x: Array, weights: Tensor, dynamic_range: DynamicRange) -> Array:
    """Rows of floats times the transposed weights."""
    if not weights.element.quantized:
        return x @ weights.data.T
    centered, scales = dynamic_range.quantize(x)
    return integer_dense(centered, weights).astype(np.float32) * (scales * row_scales(weights))


def integer_dense(centered: Array, weights: Tensor) -> Array:
    """float64 holds every such sum exactly, and unlike int64 it goes through BLAS."""
    return (centered.astype(np.float64) @ weights.centered().astype(np.float64).T).astype(np.int64)


def row_scales(weights: Tensor) -> Array:
    quantization = weights.element.quantization
    if not quantization or not (quantization.per_tensor or quantization.axis == 0):
        raise ValueError("the weights need one scale, or one for each row")
    return np.broadcast_to(quantization.scales, weights.shape[:1])


def matrix_shape(weights: Tensor) -> Shape:
    if weights.rank != 2 or not weights.size:
        raise ValueError(f"weights of shape {list(weights.shape)} are not a matrix")
    return weights.shape


def require_floats(*elements: Element | None) -> None:
    for element in elements:
        if element and element.dtype.kind != "f":
            raise ValueError(f"it works on floats, not on {element}")


def require_quantized(dtype: type, *elements: Element | None) -> None:
    for element in elements:
        if element and not (element.quantized and element.dtype == dtype):
            raise ValueError(f"a tensor that must be quantized {np.dtype(dtype)} is {element}")


def require_shapes(**wanted: tuple[Tensor | None, Shape | int]) -> None:
    """Each tensor that is present must have the given shape, or the given size."""
    for name, (tensor, fit) in wanted.items():
        if tensor and fit not in (tensor.shape, tensor.size):
            needed = f"{fit} values" if isinstance(fit, int) else f"the shape {list(fit)}"
            raise ValueError(f"the {name.replace('_', ' ')} must have {needed}, not the shape {list(tensor.shape)}")


def require_inputs_fit(
    rows: int, x: Tensor, weights: Tensor, aux: Tensor | None = None, aux_weights: Tensor | None = None
) -> None:
    require_shapes(input_weights=(weights, (rows, x.shape[-1])))
    if aux_weights:
        if not aux or aux.shape[:-1] != x.shape[:-1]:
            raise ValueError("auxiliary weights need an auxiliary input with the input's batch and steps")
        require_shapes(auxiliary_weights=(aux_weights, (rows, aux.shape[-1])))
