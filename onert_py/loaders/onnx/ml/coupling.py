"""The probabilities of classes from the margins between pairs of them, by the second method of Wu, Lin and Weng."""

from __future__ import annotations

import numpy as np

from onert_py.ir import FLOAT32, Operand
from onert_py.loaders.onnx.casts import cast
from onert_py.loaders.onnx.control import repeated
from onert_py.loaders.onnx.ml.tables import constant, floats, looked_up, side_by_side
from onert_py.loaders.onnx.operator import Operator, integers
from onert_py.loaders.onnx.shapes import extent, joined, reshaped

_LEAST_PROBABILITY = 1e-7
_MOST_SWEEPS = 100
_TOLERANCE = 0.005
"""With these limits of libsvm's the search stops early, so an exact solution would give other results."""


def class_probabilities(operator: Operator, margins: Operand, classes: int) -> Operand:
    """For each sample, the p of sum 1 that minimizes p·Q·p."""
    q = _quadratic_form(operator, _pair_probabilities(operator, margins, classes), classes)
    diagonal = operator.apply(
        "ReduceSum", operator.apply("Mul", q, constant(np.eye(classes))), integers([2]), keepdims=0
    )

    def improve_class(inner: Operator, at: Operand, p: Operand) -> Operand:
        steps = inner.apply("Div", _residuals(inner, q, p), diagonal)
        step = inner.apply("Mul", steps, looked_up(inner, constant(np.eye(classes)), at))
        total = inner.apply("Add", inner.apply("ReduceSum", step, integers([1])), constant(1))
        return inner.apply("Div", inner.apply("Add", p, step), total)

    def sweep(inner: Operator, _: Operand, p: Operand) -> tuple[Operand, Operand]:
        error = inner.apply("ReduceMax", inner.apply("Abs", _residuals(inner, q, p)), integers([1]))
        is_off = inner.apply("GreaterOrEqual", error, constant(_TOLERANCE / classes))
        count = inner.apply("ReduceSum", cast(inner, is_off, FLOAT32), keepdims=0)
        better = inner.apply("Where", is_off, repeated(inner, classes, p, improve_class), p)
        return better, reshaped(inner, inner.apply("Greater", count, constant(0)))

    shape = joined(operator, [extent(operator, margins, 0), integers([classes])])
    return repeated(operator, _MOST_SWEEPS, operator.apply("Expand", constant(1 / classes), shape), sweep)


def _pair_probabilities(operator: Operator, margins: Operand, classes: int) -> Operand:
    """That the first class of each pair is the right one of the two, by Platt's sigmoid."""
    slopes = floats(operator, "prob_a")
    offsets = floats(operator, "prob_b")
    pairs = classes * (classes - 1) // 2
    if min(slopes.size, offsets.size) < pairs:
        raise ValueError(f"each of its {pairs} pairs of classes needs a prob_a and a prob_b")
    logits = operator.apply("Sub", operator.apply("Mul", margins, constant(-slopes[:pairs])), constant(offsets[:pairs]))
    limits = constant(_LEAST_PROBABILITY), constant(1 - _LEAST_PROBABILITY)
    return operator.apply("Clip", operator.apply("Sigmoid", logits), *limits)


def _quadratic_form(operator: Operator, pairs: Operand, classes: int) -> Operand:
    """[samples, classes, classes]"""
    apply, (first, second) = operator.apply, np.triu_indices(classes, 1)
    places = np.zeros((classes, classes), np.int64)
    places[first, second], places[second, first] = np.arange(2 * first.size).reshape(2, -1)
    both_ways = side_by_side(operator, pairs, apply("Sub", constant(1), pairs))
    wins = apply("Gather", both_ways, integers(places), axis=1)
    losses = apply("Mul", apply("Gather", both_ways, integers(places.T.copy()), axis=1), constant(1 - np.eye(classes)))
    diagonal = apply("Mul", apply("ReduceSumSquare", losses, integers([2])), constant(np.eye(classes)))
    return apply("Sub", diagonal, apply("Mul", wins, losses))


def _residuals(operator: Operator, q: Operand, p: Operand) -> Operand:
    """p·Q·p - Q·p, which is zero at the minimum."""
    apply = operator.apply
    gradient = apply("ReduceSum", apply("Mul", q, apply("Unsqueeze", p, integers([1]))), integers([2]), keepdims=0)
    return apply("Sub", apply("ReduceSum", apply("Mul", p, gradient), integers([1])), gradient)
