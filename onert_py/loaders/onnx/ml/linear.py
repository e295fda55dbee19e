"""Linear models."""

from __future__ import annotations

from onert_py.ir import Operand
from onert_py.loaders.onnx.ml.scores import best_label, for_both_classes, label_above, transform_of, transformed
from onert_py.loaders.onnx.ml.tables import class_labels, floats, matrix, samples, spells, weighted
from onert_py.loaders.onnx.operator import Operator


@spells("LinearRegressor")
def regressor(operator: Operator) -> Operand:
    targets = operator.attribute("targets", 1)
    intercepts = floats(operator, "intercepts")
    weights = matrix(operator, "coefficients", targets)
    bias = intercepts if intercepts.size == targets else None
    return transformed(operator, weighted(operator, samples(operator), weights, bias), transform_of(operator), targets)


@spells("LinearClassifier")
def classifier(operator: Operator) -> list[Operand]:
    labels = class_labels(operator, "classlabels_ints")
    intercepts = floats(operator, "intercepts")
    columns = intercepts.size or len(labels)
    weights = matrix(operator, "coefficients", columns)
    bias = intercepts if intercepts.size else None
    raw = weighted(operator, samples(operator), weights, bias)
    if len(labels) < max(columns, 2):
        raise ValueError(f"it has {max(columns, 2)} classes, but {len(labels)} labels")
    if columns == 1:
        scores = for_both_classes(operator, raw, transform_of(operator), is_probability=True)
        return [label_above(operator, raw, 0, labels), scores]
    return [best_label(operator, raw, labels), transformed(operator, raw, transform_of(operator), columns)]
