"""From raw scores to labels and probabilities."""

from __future__ import annotations

import math
from collections.abc import Sequence

from onert_py.ir import Operand
from onert_py.loaders.onnx.ml.tables import looked_up, side_by_side
from onert_py.loaders.onnx.operator import Operator, integers, scalar
from onert_py.loaders.onnx.shapes import reshaped

TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")
"""In the order in which TreeEnsemble numbers them."""
_ZERO = 1e-7
"""The largest score that SOFTMAX_ZERO leaves out."""
_WINITZKI = 0.147
"""The constant of Winitzki's approximation to the inverse of erf, by which ONNX Runtime computes PROBIT."""


def transform_of(operator: Operator) -> str:
    return operator.choice("post_transform", {name: name for name in TRANSFORMS}, "NONE")


def transformed(operator: Operator, scores: Operand, transform: str, columns: int) -> Operand:
    """Only PROBIT changes a single column."""
    if transform == "PROBIT":
        return _probit(operator, scores)
    if transform == "NONE" or columns == 1:
        return scores
    if transform == "SOFTMAX_ZERO":
        return _softmax_of_nonzero(operator, scores)
    return operator.apply("Sigmoid" if transform == "LOGISTIC" else "Softmax", scores)


def for_both_classes(operator: Operator, score: Operand, transform: str, is_probability: bool) -> Operand:
    """Two columns from the score of the second class. The softmaxes leave them as they are."""
    if transform == "LOGISTIC" or not (is_probability or transform == "PROBIT"):
        both = with_opposite(operator, score)
    else:
        both = side_by_side(operator, operator.apply("Sub", scalar(1, score), score), score)
    return both if transform.startswith("SOFTMAX") else transformed(operator, both, transform, 2)


def with_opposite(operator: Operator, margin: Operand) -> Operand:
    return side_by_side(operator, operator.apply("Neg", margin), margin)


def best_label(operator: Operator, scores: Operand, labels: Sequence[int]) -> Operand:
    return looked_up(operator, integers(labels), operator.apply("ArgMax", scores, axis=1, keepdims=0))


def label_above(operator: Operator, score: Operand, threshold: float, labels: Sequence[int]) -> Operand:
    """The second label where the single column passes the threshold, and else the first."""
    passes = operator.apply("Greater", reshaped(operator, score, -1), scalar(threshold, score))
    return operator.apply("Where", passes, integers(labels[1]), integers(labels[0]))


def _softmax_of_nonzero(operator: Operator, scores: Operand) -> Operand:
    apply, along_rows = operator.apply, integers([1])
    powers = apply("Exp", apply("Sub", scores, apply("ReduceMax", scores, along_rows)))
    counts = apply("Greater", apply("Abs", scores), scalar(_ZERO, scores))
    powers = apply("Where", counts, powers, scalar(0, scores))
    return apply("Div", powers, apply("ReduceSum", powers, along_rows))


def _probit(operator: Operator, p: Operand) -> Operand:
    apply, one = operator.apply, scalar(1, p)
    x = apply("Sub", apply("Add", p, p), one)
    log = apply("Log", apply("Mul", apply("Sub", one, x), apply("Add", one, x)))
    middle = apply("Add", apply("Mul", log, scalar(0.5, p)), scalar(2 / (math.pi * _WINITZKI), p))
    root = apply("Sqrt", apply("Sub", apply("Mul", middle, middle), apply("Div", log, scalar(_WINITZKI, p))))
    factor = apply("Where", apply("Less", x, scalar(0, p)), scalar(-math.sqrt(2), p), scalar(math.sqrt(2), p))
    return apply("Mul", apply("Sqrt", apply("Sub", root, middle)), factor)
