"""Convolutions and products with their neighbours folded in. They come apart here, and the compiler joins them anew."""

from __future__ import annotations

from onert_py.ir import Operand
from onert_py.loaders.onnx.contrib.activations import PARAMETERS, activated
from onert_py.loaders.onnx.contrib.arithmetic import plus, times
from onert_py.loaders.onnx.contrib.signature import WINDOW, defines
from onert_py.loaders.onnx.convolution import conv_of, general_product
from onert_py.loaders.onnx.layout import channels_last, on_channels_last, transposed
from onert_py.loaders.onnx.operator import Operator
from onert_py.ops.matmul import BatchMatMul

_PRODUCT = {"alpha": float, "transA": int, "transB": int}
_GEMM_PARAMETERS = {f"activation_{name}": float for name in ("alpha", "beta", "gamma")}


@defines("FusedConv", inputs=4, attributes={**WINDOW, "group": int, "activation": str, "activation_params": tuple})
def fused_conv(operator: Operator) -> Operand:
    """The fourth input is added before the activation."""
    names = operator.choice("activation", PARAMETERS, "")
    values = operator.attribute("activation_params", ())
    if len(values) != len(names):
        raise ValueError(f"its activation takes {len(names)} activation_params, not {len(values)}")
    weights = operator.input(1)
    op, rank = conv_of(operator, weights)
    inputs = [operator.input(0), channels_last(operator, weights, rank), *filter(None, [operator.optional_input(2)])]
    total = plus(operator, on_channels_last(operator, op, inputs, rank), operator.optional_input(3))
    return activated(operator, total, operator.attribute("activation", ""), dict(zip(names, values)))


@defines("FusedGemm", inputs=3, attributes={**_PRODUCT, "beta": float, "activation": str, **_GEMM_PARAMETERS})
def fused_gemm(operator: Operator) -> Operand:
    name = operator.choice("activation", {name: name for name in PARAMETERS}, "")
    given = _GEMM_PARAMETERS.keys() & operator.attributes.keys()
    parameters = {each.removeprefix("activation_"): operator.attribute(each) for each in given}
    a, b, c = operator.input(0), operator.input(1), operator.optional_input(2)
    return activated(operator, general_product(operator, a, b, c, operator.attribute("beta", 1.0)), name, parameters)


@defines("TransposeMatMul", inputs=2, attributes=_PRODUCT)
@defines("FusedMatMul", inputs=2, attributes={**_PRODUCT, "transBatchA": int, "transBatchB": int})
def fused_matmul(operator: Operator) -> Operand:
    (a, transpose_a) = _factor(operator, 0, "A")
    (b, transpose_b) = _factor(operator, 1, "B")
    product = operator.compute(BatchMatMul(transpose_a, transpose_b), [a, b])
    return times(operator, product, operator.attribute("alpha", 1.0))


def _factor(operator: Operator, index: int, letter: str) -> tuple[Operand, bool]:
    """A stack of matrices, and whether to transpose them. With transBatch, their rows are the first axis."""
    x = operator.input(index)
    if operator.attribute(f"transBatch{letter}", 0):
        last = operator.rank(index) - 1
        if last < 2:
            raise ValueError(f"transBatch{letter} needs an input of three or more axes")
        x = transposed(operator, x, (*range(1, last), 0, last))
    is_vector = x.shape is not None and len(x.shape) == 1
    return x, bool(operator.attribute(f"trans{letter}", 0)) and not is_vector
