"""LSTM, GRU and RNN. Each direction is one of our ops."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from onert_py.errors import UnsupportedError
from onert_py.ir import DYNAMIC, Op, Operand
from onert_py.ir.verifier import is_too_large
from onert_py.loaders.onnx.layout import binary
from onert_py.loaders.onnx.operator import Operator, converts, integers, scalar
from onert_py.loaders.onnx.shapes import extents
from onert_py.ops.dynamic_range import DynamicRange
from onert_py.ops.elementwise import Unary
from onert_py.ops.gather import Gather
from onert_py.ops.lstm import LSTM
from onert_py.ops.movement import BroadcastTo, Concat
from onert_py.ops.recurrent import GRU, RNN, Activation
from onert_py.ops.reshape import ExpandDims, Squeeze

_Layer = tuple[Op, list[Operand | None]]
"""An op, and its inputs between the sequence and the lengths."""
_DIRECTIONS = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
_DEFAULT_ACTIVATIONS = {"RNN": ("Tanh",), "GRU": ("Sigmoid", "Tanh"), "LSTM": ("Sigmoid", "Tanh", "Tanh")}
_PLAIN: dict[str, Activation] = {"sigmoid": "Logistic", "tanh": "Tanh", "relu": (0, math.inf)}
_WITH_DEFAULTS: dict[str, tuple[str, tuple[float, ...]]] = {
    "affine": ("Affine", (1, 0)),
    "elu": ("Elu", (1,)),
    "hardsigmoid": ("HardSigmoid", (0.2, 0.5)),
    "leakyrelu": ("LeakyRelu", (0.01,)),
    "scaledtanh": ("ScaledTanh", (1, 1)),
    "softplus": ("Softplus", ()),
    "softsign": ("Softsign", ()),
    "thresholdedrelu": ("ThresholdedRelu", (1,)),
}


@converts("LSTM", "GRU", "RNN")
def recurrent(operator: Operator) -> None:
    run_directions(operator, operator.code, Direction)


def run_directions(operator: Operator, cell: str, direction: type[Direction]) -> None:
    """`cell` is the standard operator whose inputs and attributes this one has."""
    reversals = operator.choice("direction", _DIRECTIONS, "forward")
    activations = _activations(operator, cell, len(reversals))
    directions = [direction(operator, cell, at, len(reversals)) for at in range(len(reversals))]
    results = [each.run(reverse, functions) for each, reverse, functions in zip(directions, reversals, activations)]
    layout = directions[0].batch_axis == 0
    for at, parts in zip(range(len(operator.outputs)), zip(*results)):
        axis = layout + (at == 0)
        stacked = [operator.compute(ExpandDims(), [part, integers([axis])]) for part in parts]
        operator.outputs[at] = stacked[0] if len(stacked) == 1 else operator.compute(Concat(axis), stacked)


def _activations(operator: Operator, cell: str, directions: int) -> list[list[Activation]]:
    """For each direction. The alphas and betas go, in order, to the functions that take them."""
    count = len(_DEFAULT_ACTIVATIONS[cell])
    names = operator.attribute("activations", _DEFAULT_ACTIVATIONS[cell] * directions)
    if len(names) < count * directions:
        raise ValueError(f"it needs {count * directions} activations, not {len(names)}")
    given = [iter(operator.attribute(f"activation_{name}", ())) for name in ("alpha", "beta")]
    functions: list[Activation] = []
    for name in names:
        if name.lower() in _WITH_DEFAULTS:
            kind, defaults = _WITH_DEFAULTS[name.lower()]
            functions.append(Unary(kind, tuple(map(next, given, defaults))))
        elif name.lower() in _PLAIN:
            functions.append(_PLAIN[name.lower()])
        else:
            raise UnsupportedError(f"the activation {name!r}")
    return [functions[at * count : (at + 1) * count] for at in range(directions)]


class Direction:
    """One of an operator's passes along its sequences."""

    dynamic_range = DynamicRange.SYMMETRIC
    """It only matters to quantized weights."""

    def __init__(self, operator: Operator, cell: str, index: int, count: int) -> None:
        self._operator, self._cell, self._index, self._count = operator, cell, index, count
        self.batch_axis = operator.choice("layout", {0: 1, 1: 0}, 0)
        width = (operator.input(2).shape or (DYNAMIC,))[-1]
        self._units = operator.attribute("hidden_size", width)
        if self._units < 1 or width not in (self._units, DYNAMIC) or is_too_large((self._units,) * 2, 1):
            raise ValueError(f"its hidden_size, {self._units}, must be positive and fit its recurrence weights")

    def run(self, reverse: bool, activations: list[Activation]) -> list[Operand]:
        """The output of every step, then the last states."""
        operator, x = self._operator, self._operator.input(0)
        layers: dict[str, Callable[..., _Layer]] = {"RNN": self._rnn, "GRU": self._gru, "LSTM": self._lstm}
        clip, time_major = operator.attribute("clip", math.inf), self.batch_axis == 1
        op, parameters = layers[self._cell](*activations, sum_clip=clip, time_major=time_major, reverse=reverse)
        inputs = [x, *parameters, operator.optional_input(4)]
        while not inputs[-1]:
            inputs.pop()
        steps = (x.shape or (-1, -1))[:2]
        states = [Operand(x.element, (steps[self.batch_axis], self._units)) for _ in range(1 + isinstance(op, LSTM))]
        outputs = [Operand(x.element, (*steps, self._units)), *states]
        operator.emit(op, inputs, outputs)
        return outputs

    def _rnn(self, activation: Activation, **settings: Any) -> _Layer:
        inputs = [self._part(1), self._part(2), self._state(5), self._summed_bias([0], 1), None, None]
        return RNN(activation=activation, **settings), inputs

    def _gru(self, gate: Activation, candidate: Activation, **settings: Any) -> _Layer:
        resets_first = not self._operator.attribute("linear_before_reset", 0)
        inputs = [self._part(1), self._part(2), self._state(5), self.gates(3, [0, 1, 2]), self.gates(3, [3, 4, 5])]
        return GRU(resets_first, activation=candidate, gate_activation=gate, **settings), inputs

    def _lstm(self, gate: Activation, candidate: Activation, output: Activation, **settings: Any) -> _Layer:
        """The file's gates are input, output, forget, cell."""
        coupled = bool(self._operator.attribute("input_forget", 0))
        order, peepholes = ([0, 3, 1], [0, 1]) if coupled else ([0, 2, 3, 1], [0, 2, 1])
        if coupled and gate != "Logistic":
            raise UnsupportedError("input_forget and a gate function other than Sigmoid")
        # Our coupled cell has the forget gate where the file has the input gate, and 1 - sigmoid(x) is sigmoid(-x).
        negated_rows = self._units if coupled else 0
        matrices = [self.lstm_matrix(index, order, negated_rows) for index in (1, 2)]
        bias = self._negated(self._summed_bias(order, 4), len(order), negated_rows)
        peephole = self._negated(self.gates(7, peepholes), len(peepholes), negated_rows)
        op = LSTM(
            activation=candidate,
            gate_activation=gate,
            output_activation=None if output == candidate else output,
            coupled=coupled,
            dynamic_range=self.dynamic_range,
            **settings,
        )
        return op, [*matrices, self._state(5), self._state(6), bias, peephole, *[None] * 5]

    def lstm_matrix(self, index: int, order: Sequence[int], negated_rows: int) -> Operand | None:
        """These gates of an input, with the signs of the first rows changed."""
        return self._negated(self.gates(index, order), len(order), negated_rows)

    def _negated(self, values: Operand | None, gates: int, rows: int) -> Operand | None:
        if not values or not rows:
            return values
        signs = np.repeat([-1, 1], [rows, gates * self._units - rows]).reshape(-1, *[1] * (len(values.shape or ()) - 1))
        return binary(self._operator, "Mul", values, scalar(signs, values))

    def _part(self, index: int, axis: int = 0) -> Operand | None:
        """This direction's share of an input."""
        whole = self._operator.optional_input(index)
        if whole and self._count == 1:
            return self._operator.compute(Squeeze(), [whole, integers([axis])])
        return whole and self._operator.compute(Gather(axis), [whole, integers(self._index)])

    def gates(self, index: int, order: Sequence[int]) -> Operand | None:
        part = self._part(index)
        rows = np.add.outer(np.multiply(order, self._units), np.arange(self._units)).ravel()
        return part and self._operator.compute(Gather(), [part, integers(rows)])

    def _summed_bias(self, order: Sequence[int], gates: int) -> Operand | None:
        first = self.gates(3, order)
        second = self.gates(3, [gate + gates for gate in order])
        return first and second and binary(self._operator, "Add", first, second)

    def _state(self, index: int) -> Operand:
        operator, x = self._operator, self._operator.input(0)
        if given := self._part(index, 1 - self.batch_axis):
            return given
        batch = extents(operator, x, self.batch_axis, self.batch_axis + 1)
        shape = operator.compute(Concat(0), [batch, integers([self._units])])
        return operator.compute(BroadcastTo(), [scalar(0, x), shape], shape=(-1, self._units))
