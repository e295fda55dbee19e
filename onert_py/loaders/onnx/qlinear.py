"""The quantized operators of com.microsoft: a float op between conversions, which the compiler fuses again."""

from __future__ import annotations

from onert_py.ir import Element, Operand
from onert_py.loaders.onnx.convolution import average_pool_of, general_product
from onert_py.loaders.onnx.layout import binary, on_channels_last
from onert_py.loaders.onnx.normalization import softmax_of
from onert_py.loaders.onnx.operator import Operator, converts, integers
from onert_py.loaders.onnx.quantized import dequantized, quantized
from onert_py.loaders.onnx.shapes import axes_from
from onert_py.ops.elementwise import Unary
from onert_py.ops.logic import Select
from onert_py.ops.movement import Concat
from onert_py.ops.reduction import Reduce
from onert_py.ops.softmax import Softmax

_DOMAIN = "com.microsoft"


def _real(operator: Operator, at: int, axis: int = 1) -> Operand:
    """The input at that place, which its scale and zero point follow."""
    return dequantized(operator, operator.input(at), operator.input(at + 1), operator.optional_input(at + 2), axis)


def _result(operator: Operator, real: Operand, at: int, default: Element | None = None) -> Operand:
    """Quantized by the scale at that place."""
    zero_point = operator.optional_input(at + 1)
    plain = zero_point.element if zero_point else default or operator.input(0).element
    return quantized(operator, real, operator.input(at), zero_point, plain, operator.attribute("axis", 1))


@converts("QuantizeLinear", domain=_DOMAIN)
def quantize_linear(operator: Operator) -> Operand:
    return _result(operator, operator.input(0), 1, Element.of("uint8"))


@converts("QLinearAdd", "QLinearMul", domain=_DOMAIN)
def arithmetic(operator: Operator) -> Operand:
    kind = operator.code.removeprefix("QLinear")
    return _result(operator, binary(operator, kind, _real(operator, 0), _real(operator, 3)), 6)


@converts("QLinearSigmoid", domain=_DOMAIN)
def sigmoid(operator: Operator) -> Operand:
    return _result(operator, operator.compute(Unary("Logistic"), [_real(operator, 0)]), 3)


@converts("QLinearLeakyRelu", domain=_DOMAIN)
def leaky_relu(operator: Operator) -> Operand:
    op = Unary("LeakyRelu", (operator.attribute("alpha", 0.01),))
    return _result(operator, operator.compute(op, [_real(operator, 0)]), 3)


@converts("QLinearSoftmax", domain=_DOMAIN)
def softmax(operator: Operator) -> Operand:
    operator.attributes.setdefault("axis", -1)
    return _result(operator, softmax_of(operator, Softmax(), _real(operator, 0), operator.attribute("opset")), 3)


@converts("QLinearWhere", domain=_DOMAIN)
def where(operator: Operator) -> Operand:
    a, b = _real(operator, 1), _real(operator, 4)
    return _result(operator, operator.compute(Select(), [operator.input(0), a, b], a.element), 7)


@converts("QLinearConcat", domain=_DOMAIN)
def concat(operator: Operator) -> Operand:
    parts = [_real(operator, at) for at in range(2, len(operator.inputs), 3)]
    return _result(operator, operator.compute(Concat(operator.attribute("axis")), parts), 0, operator.input(2).element)


@converts("QLinearGlobalAveragePool", domain=_DOMAIN)
def global_average_pool(operator: Operator) -> Operand:
    shift = operator.choice("channels_last", {0: 0, 1: 1}, 0)
    axes = operator.apply("Sub", axes_from(operator, operator.input(0), 2), integers(shift))
    return _result(operator, operator.compute(Reduce("Mean", keep_dims=True), [_real(operator, 0), axes]), 3)


@converts("QLinearAveragePool", domain=_DOMAIN)
def average_pool(operator: Operator) -> Operand:
    op, x = average_pool_of(operator), _real(operator, 0)
    if operator.attribute("channels_last", 0):
        return _result(operator, operator.compute(op, [x]), 3)
    return _result(operator, on_channels_last(operator, op, [x], len(op.kernel) + 2), 3)


@converts("QGemm", domain=_DOMAIN)
def gemm(operator: Operator) -> Operand:
    """The bias is in the steps of the sums. Without an output scale the result is real."""
    a, b = _real(operator, 0), _real(operator, 3, axis=1 - operator.attribute("transB", 0))
    if bias := operator.optional_input(6):
        bias = dequantized(operator, bias, binary(operator, "Mul", operator.input(1), operator.input(4)), None, axis=-1)
    real = general_product(operator, a, b, bias, beta=operator.attribute("alpha", 1.0))
    return _result(operator, real, 7) if operator.optional_input(7) else real
