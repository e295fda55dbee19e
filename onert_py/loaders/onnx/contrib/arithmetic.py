"""Steps that many of these operators share."""

from __future__ import annotations

from onert_py.ir import Operand
from onert_py.loaders.onnx.layout import binary
from onert_py.loaders.onnx.operator import Operator, scalar


def plus(operator: Operator, x: Operand, term: Operand | None) -> Operand:
    return binary(operator, "Add", x, term) if term else x


def times(operator: Operator, x: Operand, factor: float) -> Operand:
    return x if factor == 1 else binary(operator, "Mul", x, scalar(factor, x))
