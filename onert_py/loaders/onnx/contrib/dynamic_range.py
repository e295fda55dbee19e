"""Products with 8-bit weights whose results are floats."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from onert_py.ir import FLOAT32, INT32, Element, Operand, Quantization
from onert_py.loaders.onnx.casts import cast
from onert_py.loaders.onnx.contrib.arithmetic import plus
from onert_py.loaders.onnx.contrib.signature import defines
from onert_py.loaders.onnx.layout import binary, transposed
from onert_py.loaders.onnx.operator import Operator
from onert_py.loaders.onnx.recurrent import Direction, run_directions
from onert_py.ops.dynamic_range import DynamicQuantize, DynamicRange
from onert_py.ops.matmul import BatchMatMul

Quantized = tuple[Operand, Operand, Operand | None]
"""Plain integers, their scale and their zero point."""

_UINT8 = Element.of("uint8")
_LSTM = {
    **dict.fromkeys(("activation_alpha", "activation_beta", "activations"), tuple),
    **{"clip": float, "direction": str, "hidden_size": int, "input_forget": int},
}
_SCALES = {1: 8, 2: 10}
"""Where an LSTM has the scales of each matrix. The zero points follow them."""


def quantized_at(operator: Operator, values: int, scale: int, zero_point: int) -> Quantized:
    return operator.input(values), operator.input(scale), operator.optional_input(zero_point)


def real_product(operator: Operator, a: Quantized, b: Quantized, bias: Operand | None) -> Operand:
    """In the steps that ONNX Runtime's quantizer writes, which DynamicQuantizationFusion looks for."""
    (left, left_scale, left_zero), (right, right_scale, right_zero) = a, b
    sums = operator.apply("MatMulInteger", left, right, left_zero, right_zero)
    scale = binary(operator, "Mul", cast(operator, left_scale, FLOAT32), cast(operator, right_scale, FLOAT32))
    product = binary(operator, "Mul", cast(operator, sums, FLOAT32), scale)
    return plus(operator, cast(operator, product, right_scale.element), bias)


@defines("DynamicQuantizeMatMul", inputs=5)
def dynamic_quantize_matmul(operator: Operator) -> Operand:
    x = cast(operator, operator.input(0), FLOAT32)
    quantized = Operand(_UINT8, x.shape), Operand(FLOAT32, ()), Operand(_UINT8, ())
    operator.emit(DynamicQuantize(), [x], quantized)
    return real_product(operator, quantized, quantized_at(operator, 1, 2, 3), operator.optional_input(4))


@defines("MatMulIntegerToFloat", inputs=7)
def matmul_integer_to_float(operator: Operator) -> Operand:
    a, b = quantized_at(operator, 0, 2, 4), quantized_at(operator, 1, 3, 5)
    return real_product(operator, a, b, operator.optional_input(6))


@defines("MatMulInteger16", inputs=2)
def matmul_integer16(operator: Operator) -> Operand:
    factors = [operator.input(0), operator.input(1)]
    element = Element.of("uint32") if all(x.element.dtype.kind == "u" for x in factors) else INT32
    return operator.compute(BatchMatMul(), [cast(operator, x, element) for x in factors])


@defines("DynamicQuantizeLSTM", inputs=12, outputs=3, attributes=_LSTM)
def dynamic_quantize_lstm(operator: Operator) -> None:
    """The file has its matrices transposed, and a scale for each direction or for each of its rows."""
    for matrix, scale in _SCALES.items():
        if operator.constant(matrix, "weights").dtype not in (np.int8, np.uint8):
            raise ValueError("its weights must be int8 or uint8")
        operator.inputs[matrix] = weights = transposed(operator, operator.input(matrix), (0, 2, 1))
        directions, rows, _ = weights.tensor.shape
        for at in (scale, scale + 1):
            values = operator.constant(at, "scales or zero points").reshape(directions, -1)
            operator.inputs[at] = Operand.constant(np.broadcast_to(values, (directions, rows)).copy())
    run_directions(operator, "LSTM", _QuantizedDirection)


class _QuantizedDirection(Direction):
    dynamic_range = DynamicRange.WHOLE_TENSOR

    def lstm_matrix(self, index: int, order: Sequence[int], negated_rows: int) -> Operand:
        parts = (self.gates(at, order) for at in (index, _SCALES[index], _SCALES[index] + 1))
        values, scales, zero_points = (part.tensor.data.copy() for part in parts if part)
        for each in (values, zero_points):  # ~a - ~b is b - a, and nothing overflows
            each[:negated_rows] = ~each[:negated_rows]
        return Operand.constant(values, Element(values.dtype, Quantization.of(scales, zero_points)))
