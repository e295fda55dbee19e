"""Converters for the layers that have state."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from onert_py.errors import UnsupportedError
from onert_py.ir import Element, Op, Operand, Quantization
from onert_py.loaders.tflite.operator import Operator, converts
from onert_py.ops.attention import Attention
from onert_py.ops.dynamic_range import DynamicRange
from onert_py.ops.integer_lstm import GATE_SCALE, IntegerBasicLSTMCell, IntegerLSTM
from onert_py.ops.lstm import LSTM, BasicLSTMCell, LSTMInputs
from onert_py.ops.movement import Concat
from onert_py.ops.recurrent import GRU, RNN, Activation, row_scales
from onert_py.ops.svdf import SVDF


@converts("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN")
def rnn(operator: Operator) -> None:
    options = operator.options("RNNOptions" if operator.code == "RNN" else "SequenceRNNOptions")
    op = RNN(**_settings(operator, options))
    _emit_with_state(operator, op, [operator.input(0), *_rnn_inputs(operator, 1)], operator.outputs[0], [4])


@converts("BIDIRECTIONAL_SEQUENCE_RNN")
def bidirectional_rnn(operator: Operator) -> None:
    options = operator.options("BidirectionalSequenceRNNOptions")
    outputs = _direction_outputs(operator, options)
    for backward, output in enumerate(outputs):
        first, aux_weights = 1 + 4 * backward, _weights(operator, [10 + backward])
        x, aux = _direction_inputs(operator, 9, aux_weights, backward)
        op = RNN(**_settings(operator, options), reverse=bool(backward))
        _emit_with_state(operator, op, [x, *_rnn_inputs(operator, first), aux, aux_weights], output, [first + 3])
    if options.MergeOutputs():
        operator.emit(Concat(-1), outputs)


@converts("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM")
def lstm(operator: Operator) -> None:
    is_sequence = operator.code != "LSTM"
    options = operator.options("UnidirectionalSequenceLSTMOptions" if is_sequence else "LSTMOptions")
    if not is_sequence and operator.schema.enum_name("LSTMKernelType", options.KernelType()) == "BASIC":
        return _basic_lstm(operator, options)
    given = replace(_lstm_inputs(operator, operator.input(0), 1, 18), norm=_weights(operator, range(20, 24)))
    _emit_lstm(operator, options, given, operator.outputs[0], 1, 18)


@converts("BIDIRECTIONAL_SEQUENCE_LSTM")
def bidirectional_lstm(operator: Operator) -> None:
    options = operator.options("BidirectionalSequenceLSTMOptions")
    outputs = _direction_outputs(operator, options)
    for backward, output in enumerate(outputs):
        first = 1 + 17 * backward
        state = 35 + 2 * backward
        first_aux = 40 + 4 * backward
        aux_weights = _weights(operator, range(first_aux, first_aux + 4))
        x, aux = _direction_inputs(operator, 39, aux_weights, backward)
        given = replace(_lstm_inputs(operator, x, first, state), aux=aux, aux_weights=aux_weights)
        _emit_lstm(operator, options, given, output, first, state, reverse=bool(backward))
    if options.MergeOutputs():
        operator.emit(Concat(-1), outputs)


@converts("SVDF")
def svdf(operator: Operator) -> None:
    options = operator.options("SVDFOptions")
    op = SVDF(options.Rank(), _activation(operator, options), _dynamic_range(options))
    inputs = [operator.input(0), _signed(operator.input(1)), _signed(operator.input(2)), operator.input(4)]
    _emit_with_state(operator, op, [*inputs, operator.optional_input(3)], operator.outputs[0], [4])


@converts("GRU")
def gru(operator: Operator) -> None:
    """Despite its name, circle's `hidden_hidden`, input 1, multiplies x. Input 5 is only the initial state."""
    options = operator.options("GRUOptions")
    x, state, output = operator.input(0), operator.input(5), operator.outputs[0]
    # ONE's converter leaves the options at their defaults, for tanh over a time-major sequence.
    activation = _activation(operator, options) if options.FusedActivationFunction() else "Tanh"
    batch = math.prod((state.shape or ())[:-1])
    op = GRU(activation=activation, time_major=options.TimeMajor() or (x.shape or ())[:1] != (batch,))
    inputs = [x, operator.input(1), operator.input(3), state, operator.optional_input(2), operator.optional_input(4)]
    operator.emit(op, inputs, [output] if options.ReturnSequences() else [Operand(output.element), output])


@converts("ATTENTION")
def attention(operator: Operator) -> None:
    _emit_with_state(operator, Attention(), operator.inputs, operator.outputs[0], [8, 9])


def _emit_with_state(
    operator: Operator, op: Op, inputs: Sequence[Operand | None], output: Operand, states: Sequence[int]
) -> None:
    """Emit an op whose further outputs are the new values of the operator's inputs at `states`."""
    new_values = [Operand(operator.input(index).element) for index in states]
    operator.emit(op, inputs, [output, *new_values])
    for index, value in zip(states, new_values):
        operator.write_state(index, value)


def _activation(operator: Operator, options: Any) -> Activation:
    name = operator.schema.enum_name("ActivationFunctionType", options.FusedActivationFunction())
    return "Tanh" if name == "TANH" else operator.activation(options)


def _dynamic_range(options: Any) -> DynamicRange:
    return DynamicRange.ASYMMETRIC if options.AsymmetricQuantizeInputs() else DynamicRange.SYMMETRIC


def _settings(operator: Operator, options: Any) -> dict[str, Any]:
    return {
        "activation": _activation(operator, options),
        "time_major": operator.code in ("RNN", "LSTM") or options.TimeMajor(),
        "dynamic_range": _dynamic_range(options),
    }


def _direction_outputs(operator: Operator, options: Any) -> list[Operand]:
    if options.MergeOutputs():
        return [Operand(operator.outputs[0].element) for _ in range(2)]
    forward, backward = operator.outputs
    return [forward, backward]


def _direction_inputs(
    operator: Operator, aux_index: int, aux_weights: Operand | None, backward: int
) -> tuple[Operand, Operand | None]:
    """An auxiliary input without weights is the backward direction's own input."""
    x, aux = operator.input(0), operator.optional_input(aux_index)
    if aux_weights:
        return x, aux
    return aux if aux and backward else x, None


def _rnn_inputs(operator: Operator, first: int) -> list[Operand | None]:
    weights = _signed(operator.input(first))
    recurrent = _signed(operator.input(first + 1))
    return [weights, recurrent, operator.input(first + 3), operator.optional_input(first + 2)]


def _lstm_inputs(operator: Operator, x: Operand, first: int, state: int) -> LSTMInputs[Operand]:
    weights, peephole, bias, projection = (
        _weights(operator, range(first + start, first + stop)) for start, stop in ((0, 4), (8, 11), (11, 15), (15, 16))
    )
    feedback = (operator.optional_input(index) for index in range(first + 4, first + 8))
    recurrent = _stacked(operator, [part and _as_matrix(part) for part in feedback])
    if not (weights and recurrent):
        raise ValueError("the weights are missing")
    hidden = operator.input(state)
    cell = operator.input(state + 1)
    projection_bias = operator.optional_input(first + 16)
    return LSTMInputs(x, weights, recurrent, hidden, cell, bias, peephole, None, projection, projection_bias)


def _emit_lstm(
    operator: Operator,
    options: Any,
    given: LSTMInputs[Operand],
    output: Operand,
    first: int,
    state: int,
    reverse: bool = False,
) -> None:
    coupled = not _present(operator.optional_input(first))
    settings: dict[str, Any] = {
        **_settings(operator, options),
        "reverse": reverse,
        "coupled": coupled,
        "cell_clip": options.CellClip() if options.CellClip() > 0 else math.inf,
        "projection_clip": options.ProjClip() if options.ProjClip() > 0 else math.inf,
    }
    if not given.x.element.quantized:
        op = LSTM(**settings)
    elif given.x.element.dtype == np.int8 and len(operator.intermediates) == 5:
        *gates, product = (tensor.element for tensor in operator.intermediates)
        scales = tuple(gate.scale if given.norm else GATE_SCALE for gate in gates[coupled:])
        op = IntegerLSTM(**settings, gate_scales=scales, product=replace(product, dtype=np.dtype(np.int8)))
    else:
        raise UnsupportedError("quantization other than int8 with 16-bit gates")
    _emit_with_state(operator, op, list(vars(given).values()), output, [state, state + 1])


def _basic_lstm(operator: Operator, options: Any) -> None:
    """This kernel always applies tanh, and converters may leave that unsaid."""
    operator.one_of("ActivationFunctionType", options.FusedActivationFunction(), "NONE", "TANH")
    operator.emit(IntegerBasicLSTMCell() if operator.input(0).element.quantized else BasicLSTMCell(), operator.inputs)
    operator.write_state(1, operator.outputs[0])
    operator.write_state(4, operator.outputs[1])


def _present(operand: Operand | None) -> bool:
    """Files from Android's NNAPI leave out a tensor by making it empty."""
    return operand is not None and 0 not in (operand.shape or ())


def _weights(operator: Operator, indices: Iterable[int]) -> Operand | None:
    return _stacked(operator, map(operator.optional_input, indices))


def _stacked(operator: Operator, gates: Iterable[Operand | None]) -> Operand | None:
    """The gates' tensors as one. Each row keeps its gate's scale."""
    parts = [_signed(gate) for gate in gates if gate and _present(gate)]
    if len(parts) < 2:
        return parts[0] if parts else None
    if len({(part.shape, part.element.dtype) for part in parts}) > 1:
        raise ValueError("the gates' tensors differ in shape or type")
    if not parts[0].element.quantized:
        return operator.compute(Concat(0), parts, parts[0].element)
    if not all(part.is_constant for part in parts):
        raise UnsupportedError("quantized weights that are not constant")
    tensors = [part.tensor for part in parts]
    quantization = Quantization.of(np.concatenate([row_scales(tensor) for tensor in tensors]))
    return Operand.constant(
        np.concatenate([tensor.data for tensor in tensors]), Element(tensors[0].dtype, quantization)
    )


def _as_matrix(weights: Operand) -> Operand:
    """Recurrent weights may be given by their diagonal alone."""
    if weights.data is None or weights.data.ndim != 1:
        return weights
    return Operand.constant(np.diag(weights.tensor.real()), name=weights.name)


def _signed(weights: Operand) -> Operand:
    """Early converters labelled symmetric int8 weights as uint8."""
    quantization = weights.element.quantization
    if weights.data is None or weights.element.dtype != np.uint8 or not quantization:
        return weights
    return Operand.constant(weights.data.view(np.int8), Element.of(np.int8, quantization.scales), weights.name)
