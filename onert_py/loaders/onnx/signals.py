"""Fourier transforms and random numbers. The windows are expanded through their function bodies."""

from __future__ import annotations

import os

import numpy as np

from onert_py.ir import FLOAT32, INT64, Op, Operand, Tensor
from onert_py.loaders.onnx.casts import cast
from onert_py.loaders.onnx.operator import Operator, converts, integers, scalar
from onert_py.loaders.onnx.shapes import counted, extent, extents, reshaped
from onert_py.ops.fourier import Dft, MelWeights
from onert_py.ops.random import Draw, Multinomial, Philox, RandomStandardNormal, RandomUniform
from onert_py.ops.state import AssignVariable, ReadVariable


@converts("DFT")
def dft(operator: Operator) -> None:
    op = Dft(bool(operator.attribute("inverse", 0)), bool(operator.attribute("onesided", 0)))
    axis = operator.integers(2, "axis") or integers(-2 if operator.opset >= 20 else 1)
    operator.emit(op, [operator.input(0), axis, operator.optional_input(1)])


@converts("STFT")
def stft(operator: Operator) -> None:
    signal, window = operator.input(0), operator.optional_input(2)
    if signal.shape and len(signal.shape) == 2:  # as PyTorch exports it
        signal = operator.apply("Unsqueeze", signal, integers([2]))
        operator.output.shape = None
    samples = extent(operator, signal, 1)
    length = operator.optional_input(3) or (extent(operator, window, 0) if window else samples)
    length, step = (cast(operator, reshaped(operator, x), INT64) for x in (length, operator.input(1)))
    last_start = operator.apply("Sub", reshaped(operator, samples), length)
    starts = operator.apply("Range", integers(0), operator.apply("Add", last_start, integers(1)), step)
    positions = operator.apply("Add", operator.apply("Unsqueeze", starts, integers([1])), counted(operator, length))
    frames = operator.apply("Gather", signal, positions, axis=1)
    if window:
        frames = operator.apply("Mul", frames, reshaped(operator, window, -1, 1))
    operator.emit(Dft(one_sided=bool(operator.attribute("onesided", 1))), [frames, integers(2)])


@converts("MelWeightMatrix")
def mel_weight_matrix(operator: Operator) -> Op:
    return MelWeights()


@converts("RandomUniform", "RandomUniformLike", "RandomNormal", "RandomNormalLike")
def random_values(operator: Operator) -> Operand:
    shape = extents(operator, operator.input(0)) if operator.inputs else integers(operator.attribute("shape"))
    if "Normal" in operator.code:
        values = _draw(operator, RandomStandardNormal, [shape], Operand(FLOAT32))
        offset = operator.attribute("mean", 0.0)
        scale = operator.attribute("scale", 1.0)
    else:
        values = _draw(operator, RandomUniform, [shape], Operand(FLOAT32))
        offset = operator.attribute("low", 0.0)
        scale = operator.attribute("high", 1.0) - offset
    values = operator.apply("Add", operator.apply("Mul", values, scalar(scale, values)), scalar(offset, values))
    return cast(operator, values, operator.output.element)


@converts("Multinomial")
def multinomial(operator: Operator) -> Operand:
    inputs = [operator.input(0), integers(operator.attribute("sample_size", 1))]
    return _draw(operator, Multinomial, inputs, operator.output)


def _draw(operator: Operator, op_type: type[Draw], inputs: list[Operand], result: Operand) -> Operand:
    """Each operator keeps its place in its own sequence as a variable of the model."""
    seed = np.float64(operator.attribute("seed")).tobytes() if "seed" in operator.attributes else os.urandom(8)
    variables = operator.scope.context.variables
    name = f"random:{len(variables)}"
    variables[name] = Tensor.holding(np.zeros((), np.int64))
    position = operator.compute(ReadVariable(name, ()), [], INT64)
    following = Operand(INT64)
    operator.emit(op_type(Philox(int.from_bytes(seed, "little"), 0)), [*inputs, position], [result, following])
    operator.emit(AssignVariable(name, ()), [following], [])
    return result
