"""The quantized operators of com.microsoft: a float op between conversions, which the compiler fuses again."""

from __future__ import annotations

from onert_py.ir import Element, Operand
from onert_py.loaders.onnx.contrib.signature import WINDOW, defines
from onert_py.loaders.onnx.convolution import average_pool_of, general_product, window_of
from onert_py.loaders.onnx.layout import binary, channels_last, channels_second, on_channels_last
from onert_py.loaders.onnx.normalization import softmax_of
from onert_py.loaders.onnx.operator import Operator, integers
from onert_py.loaders.onnx.quantized import dequantized, quantized
from onert_py.loaders.onnx.shapes import axes_from
from onert_py.ops.elementwise import Unary
from onert_py.ops.logic import Select
from onert_py.ops.movement import Concat
from onert_py.ops.pooling import Pool
from onert_py.ops.reduction import Reduce
from onert_py.ops.softmax import Softmax

_POOL = {**WINDOW, "ceil_mode": int}
_QUANTIZE = {"axis": int, "block_size": int, "saturate": int}


def _real(operator: Operator, at: int, axis: int = 1) -> Operand:
    """The input at that place, which its scale and zero point follow."""
    return dequantized(operator, operator.input(at), operator.input(at + 1), operator.optional_input(at + 2), axis)


def _result(operator: Operator, real: Operand, at: int, default: Element | None = None) -> Operand:
    """Quantized by the scale at that place."""
    zero_point = operator.optional_input(at + 1)
    plain = zero_point.element if zero_point else default or operator.input(0).element
    return quantized(operator, real, operator.input(at), zero_point, plain, operator.attribute("axis", 1))


@defines("QuantizeLinear", inputs=3, attributes=_QUANTIZE)
def quantize_linear(operator: Operator) -> Operand:
    return _result(operator, operator.input(0), 1, Element.of("uint8"))


@defines("QLinearAdd", "QLinearMul", inputs=8)
def arithmetic(operator: Operator) -> Operand:
    kind = operator.code.removeprefix("QLinear")
    return _result(operator, binary(operator, kind, _real(operator, 0), _real(operator, 3)), 6)


@defines("QLinearSigmoid", inputs=5)
def sigmoid(operator: Operator) -> Operand:
    return _result(operator, operator.compute(Unary("Logistic"), [_real(operator, 0)]), 3)


@defines("QLinearLeakyRelu", inputs=5, attributes={"alpha": float})
def leaky_relu(operator: Operator) -> Operand:
    op = Unary("LeakyRelu", (operator.attribute("alpha", 0.01),))
    return _result(operator, operator.compute(op, [_real(operator, 0)]), 3)


@defines("QLinearSoftmax", inputs=5, attributes={"axis": int, "opset": int})
def softmax(operator: Operator) -> Operand:
    operator.attributes.setdefault("axis", -1)
    return _result(operator, softmax_of(operator, Softmax(), _real(operator, 0), operator.attribute("opset")), 3)


@defines("QLinearWhere", inputs=9)
def where(operator: Operator) -> Operand:
    a, b = _real(operator, 1), _real(operator, 4)
    return _result(operator, operator.compute(Select(), [operator.input(0), a, b], a.element), 7)


@defines("QLinearConcat", inputs=None, attributes={"axis": int})
def concat(operator: Operator) -> Operand:
    parts = [_real(operator, at) for at in range(2, len(operator.inputs), 3)]
    return _result(operator, operator.compute(Concat(operator.attribute("axis")), parts), 0, operator.input(2).element)


@defines("QLinearGlobalAveragePool", inputs=5, attributes={"channels_last": int})
def global_average_pool(operator: Operator) -> Operand:
    shift = operator.choice("channels_last", {0: 0, 1: 1}, 0)
    axes = operator.apply("Sub", axes_from(operator, operator.input(0), 2), integers(shift))
    return _result(operator, operator.compute(Reduce("Mean", keep_dims=True), [_real(operator, 0), axes]), 3)


@defines("QLinearAveragePool", inputs=5, attributes={**_POOL, "channels_last": int, "count_include_pad": int})
def average_pool(operator: Operator) -> Operand:
    op, x = average_pool_of(operator), _real(operator, 0)
    if operator.attribute("channels_last", 0):
        return _result(operator, operator.compute(op, [x]), 3)
    return _result(operator, on_channels_last(operator, op, [x], len(op.kernel) + 2), 3)


@defines("NhwcMaxPool", inputs=1, attributes=_POOL)
def max_pool(operator: Operator) -> Operand:
    kernel = operator.attribute("kernel_shape")
    return operator.compute(Pool("Max", kernel, window_of(operator, len(kernel))), [operator.input(0)])


@defines("QLinearReduceMean", inputs=5, attributes={"axes": tuple, "keepdims": int})
def reduce_mean(operator: Operator) -> Operand:
    axes = integers(operator.attribute("axes"))
    keepdims = operator.attribute("keepdims")
    return _result(operator, operator.apply("ReduceMean", _real(operator, 0), axes, keepdims=keepdims), 3)


@defines("QLinearConv", inputs=9, attributes={**WINDOW, "channels_last": int, "group": int})
def conv(operator: Operator) -> Operand:
    """The weights have their channels second either way."""
    x, others = operator.input(0), operator.inputs[1:]
    settings = {name: value for name, value in operator.attributes.items() if name != "channels_last"}
    if not operator.attribute("channels_last", 0):
        return operator.apply("QLinearConv", x, *others, **settings)
    rank = operator.rank(3)
    result = operator.apply("QLinearConv", channels_second(operator, x, rank), *others, **settings)
    return channels_last(operator, result, rank)


@defines("QGemm", inputs=9, attributes={"alpha": float, "transA": int, "transB": int})
def gemm(operator: Operator) -> Operand:
    """The bias is in the steps of the sums. Without an output scale the result is real."""
    a = _real(operator, 0)
    b = _real(operator, 3, axis=1 - operator.attribute("transB", 0))
    if bias := operator.optional_input(6):
        bias = dequantized(operator, bias, binary(operator, "Mul", operator.input(1), operator.input(4)), None, axis=-1)
    real = general_product(operator, a, b, bias, beta=operator.attribute("alpha", 1.0))
    return _result(operator, real, 7) if operator.optional_input(7) else real
