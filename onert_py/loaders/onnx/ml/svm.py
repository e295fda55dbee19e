"""Support vector machines."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from onert_py.ir import FLOAT32, Array, Operand
from onert_py.loaders.onnx.casts import cast
from onert_py.loaders.onnx.control import repeated
from onert_py.loaders.onnx.ml.coupling import class_probabilities
from onert_py.loaders.onnx.ml.scores import best_label, for_both_classes, transform_of, transformed
from onert_py.loaders.onnx.ml.tables import class_labels, constant, floats, looked_up, matrix, samples, spells, weighted
from onert_py.loaders.onnx.operator import Operator, integers
from onert_py.loaders.onnx.shapes import extent, joined, reshaped
from onert_py.ops.elementwise import Binary

_MOST_CANCELLED = 100
"""Terms of this size that cancel in an exponent leave an error of some 1e-5."""


@spells("SVMRegressor")
def regressor(operator: Operator) -> Operand:
    count = operator.attribute("n_supports", 0)
    x = _kernel(operator, count) if count else samples(operator)
    result = weighted(operator, x, matrix(operator, "coefficients", 1), matrix(operator, "rho", 1)[0, :1])
    if operator.attribute("one_class", 0):
        return operator.apply("Where", operator.apply("Greater", result, constant(0)), constant(1), constant(-1))
    return result


@spells("SVMClassifier")
def classifier(operator: Operator) -> list[Operand]:
    labels = class_labels(operator, "classlabels_ints")
    counts = operator.attribute("vectors_per_class", ())
    if not any(counts):
        return _without_support_vectors(operator, labels)
    classes = len(labels)
    transform = transform_of(operator)
    offsets = floats(operator, "rho")
    if len(counts) != classes or min(counts) < 0 or not 0 < classes * (classes - 1) // 2 <= offsets.size:
        raise ValueError(f"its {classes} classes need a count of vectors each, and a rho for each pair")
    first, second = np.triu_indices(classes, 1)
    kernel = _kernel(operator, sum(counts))
    margins = weighted(operator, kernel, _weights_by_pair(operator, counts), offsets[: first.size])
    wins = cast(operator, operator.apply("Greater", margins, constant(0)), FLOAT32)
    votes = weighted(operator, wins, (np.eye(classes)[first] - np.eye(classes)[second]).T, np.arange(classes))
    if floats(operator, "prob_a").size:
        scores = transformed(operator, class_probabilities(operator, margins, classes), transform, classes)
    elif classes > 2:
        scores = transformed(operator, margins, transform, first.size)
    else:
        scores = for_both_classes(operator, margins, transform, is_probability=transform != "NONE")
    return [best_label(operator, votes, labels), scores]


def _without_support_vectors(operator: Operator, labels: Sequence[int]) -> list[Operand]:
    weights = matrix(operator, "coefficients", len(labels))
    offset = matrix(operator, "rho", 1)[0, 0]
    raw = weighted(operator, samples(operator), weights, np.full(len(labels), offset))
    label = best_label(operator, raw, labels)
    if len(labels) == 2:  # a high score in either column stands for the second class
        best = operator.apply("ReduceMax", raw, integers([1]), keepdims=0)
        comparison, threshold = ("GreaterOrEqual", 0.5) if (weights >= 0).all() else ("Greater", 0)
        is_high = operator.apply(comparison, best, constant(threshold))
        label = operator.apply("Where", is_high, integers(labels[1]), label)
    return [label, transformed(operator, raw, transform_of(operator), len(labels))]


def _weights_by_pair(operator: Operator, counts: Sequence[int]) -> Array:
    """[pairs, vectors]. The file gives each vector a coefficient for each class but its own."""
    coefficients = matrix(operator, "coefficients", len(counts) - 1)
    owners = np.repeat(range(len(counts)), counts)
    if coefficients.shape[1] != owners.size:
        raise ValueError(f"each of its {owners.size} support vectors needs {len(counts) - 1} coefficients")
    first, second = np.triu_indices(len(counts), 1)
    of_first = np.where(owners == first[:, None], coefficients[second - 1], 0)
    return np.where(owners == second[:, None], coefficients[first], of_first)


def _kernel(operator: Operator, count: int) -> Operand:
    """[samples, support vectors]"""
    x, vectors = samples(operator), matrix(operator, "support_vectors", count)
    gamma, offset, degree = operator.attribute("kernel_params", ()) or (0, 0, 0)
    kind = operator.choice("kernel_type", {name: name for name in ("LINEAR", "POLY", "RBF", "SIGMOID")}, "LINEAR")
    if kind == "LINEAR":
        return weighted(operator, x, vectors)
    if kind == "RBF":
        return operator.apply("Exp", operator.apply("Mul", _distances(operator, x, vectors, gamma), constant(-gamma)))
    products = weighted(operator, x, gamma * vectors, np.full(count, offset))
    return operator.apply("Pow", products, constant(degree)) if kind == "POLY" else operator.apply("Tanh", products)


def _distances(operator: Operator, x: Operand, vectors: Array, gamma: float) -> Operand:
    """Squared. A matrix product is faster than differences, but its terms cancel if the vectors lie far apart."""
    center = vectors.mean(0).astype(np.float32)
    norms = np.square(vectors - center).sum(1)
    x = operator.apply("Reshape", x, joined(operator, [extent(operator, x, 0), integers([center.size])]), allowzero=1)
    if abs(gamma) * norms.max() > _MOST_CANCELLED:
        return _distances_by_feature(operator, x, vectors)
    x = operator.apply("Sub", x, constant(center))
    own_norms = operator.apply("ReduceSumSquare", x, integers([1]))
    return operator.apply("Add", weighted(operator, x, 2 * (center - vectors), norms), own_norms)


def _distances_by_feature(operator: Operator, x: Operand, vectors: Array) -> Operand:
    features, coordinates = operator.apply("Transpose", x), constant(vectors.T)

    def add_feature(inner: Operator, at: Operand, sums: Operand) -> Operand:
        own = reshaped(inner, looked_up(inner, features, at), -1, 1)
        others = looked_up(inner, coordinates, at)
        return inner.apply("Add", sums, inner.compute(Binary("SquaredDifference"), [own, others]))

    shape = joined(operator, [extent(operator, x, 0), integers([len(vectors)])])
    return repeated(operator, vectors.shape[1], operator.apply("Expand", constant(0), shape), add_feature)
