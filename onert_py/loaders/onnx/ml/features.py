"""Operators that prepare a model's features, or present its results."""

from __future__ import annotations

from onert_py.ir import Operand
from onert_py.loaders.onnx.operator import Operator, converts


@converts("ZipMap", domain="ai.onnx.ml")
def zip_map(operator: Operator) -> Operand:
    """The scores stay a tensor, with a column for each label."""
    return operator.input(0)
