"""Arithmetic, logic and activations. Those that are not here are expanded through their function bodies."""

from __future__ import annotations

import math
from functools import reduce

from onert_py.errors import UnsupportedError
from onert_py.ir import Op, Operand
from onert_py.loaders.onnx.casts import FLOAT64, cast, widened
from onert_py.loaders.onnx.operator import Operator, converts, scalar
from onert_py.loaders.onnx.shapes import extents
from onert_py.ops.elementwise import Binary, Clamp, Unary
from onert_py.ops.logic import Compare, Select
from onert_py.ops.movement import BroadcastTo

_UNARY = (
    "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Expm1 Floor HardSwish Log Log1p Neg Not Round Sign "
    "Sin Sinh Softplus Sqrt Tan Tanh"
)
_PLAIN: dict[str, Op] = {
    **{code: Unary(code) for code in _UNARY.split()},
    **{code: Binary(code) for code in ("Add", "And", "Div", "Mul", "Or", "PRelu", "Sub", "Xor")},
    **{code: Compare(code) for code in ("Equal", "Greater", "Less")},
    **{f"Bitwise{kind}": Binary(kind) for kind in ("And", "Or", "Xor")},
    "BitwiseNot": Unary("Not"),
    "GreaterOrEqual": Compare("GreaterEqual"),
    "LessOrEqual": Compare("LessEqual"),
    "Sigmoid": Unary("Logistic"),
    "Where": Select(),
}
_PARAMETERS = {"Elu": {"alpha": 1.0}, "HardSigmoid": {"alpha": 0.2, "beta": 0.5}, "LeakyRelu": {"alpha": 0.01}}
_VARIADIC = {"Max": "Maximum", "Mean": "Add", "Min": "Minimum", "Sum": "Add"}


@converts(*_PLAIN)
def plain(operator: Operator) -> Op:
    return _PLAIN[operator.code]


@converts(*_PARAMETERS)
def with_parameters(operator: Operator) -> Op:
    return Unary(operator.code, tuple(operator.attribute(*each) for each in _PARAMETERS[operator.code].items()))


@converts(*_VARIADIC)
def variadic(operator: Operator) -> Operand:
    op = Binary(_VARIADIC[operator.code])
    inputs = [operator.input(at) for at in range(len(operator.inputs))]
    result = reduce(lambda a, b: operator.compute(op, [a, b]), inputs)
    return operator.apply("Div", result, scalar(len(inputs), result)) if operator.code == "Mean" else result


@converts("Gelu")
def gelu(operator: Operator) -> Op:
    return Unary(operator.choice("approximate", {"none": "Gelu", "tanh": "GeluTanh"}, "none"))


@converts("Mod")
def mod(operator: Operator) -> Op:
    return Binary(operator.choice("fmod", {0: "FloorMod", 1: "TruncMod"}, 0))


@converts("BitShift")
def bit_shift(operator: Operator) -> Op:
    return Binary(operator.choice("direction", {"LEFT": "ShiftLeft", "RIGHT": "ShiftRight"}))


@converts("Reciprocal")
def reciprocal(operator: Operator) -> None:
    operator.emit(Binary("Div"), [scalar(1, operator.output), operator.input(0)])


@converts("Pow")
def power(operator: Operator) -> Operand:
    x, exponent = operator.input(0), operator.input(1)
    if exponent.data is not None and exponent.data.size == 1 and exponent.data.ndim <= len(x.shape or ()):
        if exponent.data.item() == 2:
            return operator.compute(Unary("Square"), [x])
        if exponent.data.item() == 3:
            return operator.apply("Mul", operator.compute(Unary("Square"), [x]), x)
    element = FLOAT64 if _is_integer(x) and not _is_integer(exponent) else x.element
    result = operator.compute(Binary("Pow"), [cast(operator, x, element), cast(operator, exponent, element)])
    return cast(operator, result, x.element)


@converts("Relu")
def relu(operator: Operator) -> Operand:
    return _clipped(operator, operator.input(0), scalar(0, operator.output), None)


@converts("Clip")
def clip(operator: Operator) -> Operand:
    x = operator.input(0)
    low, high = (
        scalar(operator.attribute(name), x) if name in operator.attributes else operator.optional_input(at)
        for at, name in ((1, "min"), (2, "max"))
    )
    return _clipped(operator, x, low, high)


def _clipped(operator: Operator, x: Operand, low: Operand | None, high: Operand | None) -> Operand:
    lowest, highest = _bound(low, -math.inf), _bound(high, math.inf)
    if lowest <= highest and not _is_integer(x):
        return operator.compute(Clamp((lowest, highest)), [x])
    for kind, bound in (("Maximum", low), ("Minimum", high)):
        x = operator.compute(Binary(kind), [x, bound]) if bound else x
    return x


def _bound(operand: Operand | None, default: float) -> float:
    """NaN if only a run has it."""
    if operand is None:
        return default
    return math.nan if operand.data is None else float(operand.data.item())


def _is_integer(x: Operand) -> bool:
    return x.element.dtype.kind in "iu"


@converts("IsNaN")
def is_nan(operator: Operator) -> None:
    operator.emit(Compare("NotEqual"), [widened(operator, operator.input(0))] * 2)


@converts("IsInf")
def is_inf(operator: Operator) -> Operand:
    x = widened(operator, operator.input(0))
    positive = operator.attribute("detect_positive", 1)
    negative = operator.attribute("detect_negative", 1)
    if positive and negative:
        x = operator.apply("Abs", x)
    return operator.apply("Equal", x, scalar(math.inf if positive else -math.inf if negative else math.nan, x))


@converts("Dropout")
def dropout(operator: Operator) -> Operand:
    x = operator.input(0)
    if operator.optional_input(2) and operator.constant(2, "training_mode").any():
        ratio = operator.constant(1, "ratio") if operator.optional_input(1) else 0.5
        if ratio:
            raise UnsupportedError("training_mode set; export the model for inference")
    if operator.wants(1):
        mask = operator.outputs[1]
        operator.emit(BroadcastTo(), [scalar(1, mask), extents(operator, x)], [mask])
    return x
