"""Converters for elementwise ops and reductions."""

from __future__ import annotations

import math

import numpy as np

from onert_py.ir import Op, Operand
from onert_py.ir.types import INT64
from onert_py.loaders.tflite.activation import emit_activated
from onert_py.loaders.tflite.operator import ACTIVATION_BOUNDS, Operator, converts
from onert_py.ops.conversion import Bitcast, Cast, Dequantize, Quantize
from onert_py.ops.elementwise import Binary, Clamp, Unary
from onert_py.ops.logic import Compare, Select
from onert_py.ops.movement import BroadcastTo
from onert_py.ops.quantized import Rounding, round_away
from onert_py.ops.reduction import ArgMinMax, CumSum, Reduce
from onert_py.ops.reshape import Identity
from onert_py.ops.shape import ShapeOf

_CLAMPS = {"RELU_0_TO_1": (0.0, 1.0)} | {name: bounds for name, bounds in ACTIVATION_BOUNDS.items() if name != "NONE"}
_PREFIXES = ("Logical", "Bitwise", "Complex", "Reduce")


def _kind(operator: Operator) -> str:
    """REDUCE_MAX gives Max, and FLOOR_DIV FloorDiv."""
    return "".join(word for word in operator.code.title().split("_") if word not in _PREFIXES)


@converts("ABS", "CEIL", "COMPLEX_ABS", "COS", "ELU", "EXP", "FLOOR", "HARD_SWISH", "IMAG", "LOG", "LOGICAL_NOT")
@converts("LOGISTIC", "NEG", "REAL", "ROUND", "RSQRT", "SIGN", "SIN", "SQRT", "SQUARE", "TANH", "Erf")
def unary(operator: Operator) -> Op:
    return Unary(_kind(operator))


@converts("LEAKY_RELU")
def leaky_relu(operator: Operator) -> Op:
    return Unary("LeakyRelu", (operator.options("LeakyReluOptions").Alpha(),))


@converts("GELU")
def gelu(operator: Operator) -> Op:
    return Unary("GeluTanh" if operator.options("GeluOptions").Approximate() else "Gelu")


@converts("FAKE_QUANT")
def fake_quant(operator: Operator) -> Op:
    """The range moves so that 0 falls on a step."""
    options = operator.options("FakeQuantOptions")
    low = np.float32(options.Min())
    high = np.float32(options.Max())
    bits = options.NumBits()
    if not (-math.inf < low < high < math.inf and 2 <= bits <= 16):
        raise ValueError(f"it cannot divide the range {low} to {high} into {bits} bits")
    first, last = np.float32(options.NarrowRange()), np.float32(2**bits - 1)
    step = (high - low) / (last - first)
    zero = np.float32(np.clip(round_away(first - low / step), first, last))
    return Unary("FakeQuant", (float((first - zero) * step), float((last - zero) * step), float(step)))


@converts(*_CLAMPS)
def clamp(operator: Operator) -> Op:
    return Clamp(_CLAMPS[operator.code])


@converts("MUL", "DIV")
def product(operator: Operator) -> None:
    options = operator.options(f"{_kind(operator)}Options")
    emit_activated(operator, Binary(_kind(operator)), options.FusedActivationFunction())


@converts("ADD", "SUB")
def add_or_sub(operator: Operator) -> None:
    options, out = operator.options(f"{_kind(operator)}Options"), operator.outputs[0].element
    terms = [operator.input(0), operator.input(1)]
    elements = [term.element for term in terms]
    powers_of_two = all(x.dtype == np.int16 and math.frexp(x.scale)[0] == 0.5 for x in (*elements, out))
    if options.PotScaleInt16() and powers_of_two and out in elements:
        # LiteRT then rounds the finer term to the output's scale before it adds.
        to_output = Quantize(Rounding.FLOAT64_AWAY)
        terms = [operator.compute(to_output, [x], out) if x.element.scale < out.scale else x for x in terms]
    emit_activated(operator, Binary(_kind(operator)), options.FusedActivationFunction(), terms)


@converts("AddV2")
def add_v2(operator: Operator) -> None:
    emit_activated(operator, Binary("Add"), int(operator.custom_map.get("fused_activation_function", 0)))


@converts("ADD_N")
def add_n(operator: Operator) -> None:
    total, *terms = (operator.input(index) for index in range(len(operator.inputs)))
    for term in terms:
        total = operator.compute(Binary("Add"), [total, term], operator.outputs[0].element)
    operator.emit(Identity(), [total])


@converts("ATAN2", "BITWISE_XOR", "FLOOR_DIV", "FLOOR_MOD", "LOGICAL_AND", "LOGICAL_OR", "MAXIMUM", "MINIMUM", "POW")
@converts("RIGHT_SHIFT", "SQUARED_DIFFERENCE")
def binary(operator: Operator) -> Op:
    return Binary(_kind(operator))


@converts("PRELU")
def prelu(operator: Operator) -> Op:
    return Binary("PRelu")


@converts("EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL", "NOT_EQUAL")
def comparison(operator: Operator) -> Op:
    return Compare(_kind(operator))


@converts("SELECT", "SELECT_V2")
def select(operator: Operator) -> Op:
    return Select(by_rows=operator.code == "SELECT")


@converts("ZEROS_LIKE")
def zeros_like(operator: Operator) -> None:
    out = operator.outputs[0].element
    zero = Operand.constant(np.array(out.zero_point, out.dtype), out)
    operator.emit(BroadcastTo(), [zero, operator.compute(ShapeOf(), [operator.input(0)], INT64)])


@converts("CAST", "QUANTIZE", "DEQUANTIZE")
def conversion(operator: Operator) -> Op:
    return {"CAST": Cast(), "QUANTIZE": Quantize(), "DEQUANTIZE": Dequantize()}[operator.code]


@converts("BITCAST")
def bitcast(operator: Operator) -> Op:
    return Bitcast(operator.outputs[0].element.dtype)


@converts("MEAN", "REDUCE_ALL", "REDUCE_ANY", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "SUM")
def reduction(operator: Operator) -> Op:
    return Reduce(_kind(operator), operator.options("ReducerOptions").KeepDims())


@converts("All")
def reduce_all(operator: Operator) -> Op:
    return Reduce("All", bool(operator.custom_map.get("keep_dims")))


@converts("ARG_MAX", "ARG_MIN")
def arg_min_max(operator: Operator) -> Op:
    operator.set_index_type(operator.options(f"{_kind(operator)}Options").OutputType())
    return ArgMinMax("Max" if operator.code == "ARG_MAX" else "Min")


@converts("CUMSUM")
def cumsum(operator: Operator) -> Op:
    options = operator.options("CumsumOptions")
    return CumSum(options.Exclusive(), options.Reverse())
