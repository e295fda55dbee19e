"""Tree ensembles: from the combined votes to values, labels and probabilities."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from onert_py.ir import FLOAT32, Array, Operand
from onert_py.loaders.onnx.casts import cast
from onert_py.loaders.onnx.ml.ensemble import Ensemble, read_numbered_nodes, read_separate_leaves
from onert_py.loaders.onnx.ml.scores import (
    TRANSFORMS,
    best_label,
    for_both_classes,
    label_above,
    transform_of,
    transformed,
    with_opposite,
)
from onert_py.loaders.onnx.ml.tables import class_labels, column, floats, spells
from onert_py.loaders.onnx.operator import Operator, scalar

_AGGREGATES = ("AVERAGE", "SUM", "MIN", "MAX")
"""In the order in which TreeEnsemble numbers them."""


@spells("TreeEnsemble")
def tree_ensemble(operator: Operator) -> Operand:
    aggregate = operator.choice("aggregate_function", dict(enumerate(_AGGREGATES)), 1)
    transform = operator.choice("post_transform", dict(enumerate(TRANSFORMS)), 0)
    ensemble = read_separate_leaves(operator)
    scores = transformed(operator, _aggregated(operator, ensemble, aggregate, np.empty(0)), transform, ensemble.targets)
    return cast(operator, scores, operator.input(0).element)


@spells("TreeEnsembleRegressor")
def regressor(operator: Operator) -> Operand:
    aggregate = operator.choice("aggregate_function", {name: name for name in _AGGREGATES}, "SUM")
    ensemble = read_numbered_nodes(operator, "target", operator.attribute("n_targets"))
    scores = _aggregated(operator, ensemble, aggregate, _base_values(operator, ensemble.targets))
    return cast(operator, transformed(operator, scores, transform_of(operator), ensemble.targets), FLOAT32)


@spells("TreeEnsembleClassifier")
def classifier(operator: Operator) -> list[Operand]:
    labels = class_labels(operator, "classlabels_int64s")
    ensemble = read_numbered_nodes(operator, "class", len(labels))
    label, scores = (_two_classes if len(labels) == 2 else _any_classes)(operator, ensemble, labels)
    return [label, cast(operator, scores, FLOAT32)]


def _aggregated(operator: Operator, ensemble: Ensemble, aggregate: str, base: Array) -> Operand:
    """Of several targets, one that gets no vote is 0, whatever its base value."""
    is_extreme = aggregate in ("MIN", "MAX")
    scores = ensemble.combined(aggregate.title() if is_extreme else "Sum")
    if aggregate == "AVERAGE":
        scores = operator.apply("Div", scores, scalar(ensemble.trees, scores))
    scores = _based(operator, scores, base)
    if is_extreme or (base.size and ensemble.targets > 1):
        return _chosen(operator, ensemble.has_votes(), scores, scalar(base if base.size == 1 else 0, scores))
    return scores


def _any_classes(operator: Operator, ensemble: Ensemble, labels: Sequence[int]) -> list[Operand]:
    base = _base_values(operator, len(labels))
    raw = _based(operator, ensemble.combined("Sum"), base)
    if len(labels) == 1:
        label = label_above(operator, raw, 0, (0, 1))
    else:  # a class that has neither a base value nor a vote cannot win
        contest = raw if base.size else _chosen(operator, ensemble.has_votes(), raw, scalar(-math.inf, raw))
        label = best_label(operator, contest, labels)
    return [label, transformed(operator, raw, transform_of(operator), len(labels))]


def _two_classes(operator: Operator, ensemble: Ensemble, labels: Sequence[int]) -> list[Operand]:
    """Exporters mostly store one score, of the second class, as votes for the first."""
    sums = ensemble.combined("Sum")
    base = floats(operator, "base_values")
    transform = transform_of(operator)
    if base.size > 2:
        raise ValueError(f"it has {base.size} base values for 2 classes")
    has_votes = ensemble.has_votes()
    has_second = column(operator, has_votes, 1)
    is_single = len(set(ensemble.votes.targets.tolist())) == 1
    is_probability = is_single and bool((ensemble.votes.weights >= 0).all())
    both = _based(operator, sums, base * (1, 0) if base.size == 1 else base)
    first = column(operator, both, 0)
    if base.size == 2:  # ONNX Runtime then sets the second class's own votes aside
        margin = _based(operator, column(operator, sums, 0), base[1:])
        both = _chosen(operator, has_second, with_opposite(operator, margin), both)
    scores = transformed(operator, _chosen(operator, has_votes, both, scalar(0, both)), transform, 2)
    if base.size < 2:
        scores = _chosen(operator, has_second, scores, for_both_classes(operator, first, transform, is_probability))
    decisive = _chosen(operator, has_second, column(operator, both, 1), first)
    return [label_above(operator, decisive, 0.5 * is_probability, labels if is_single else (0, 1)), scores]


def _base_values(operator: Operator, targets: int) -> Array:
    base = floats(operator, "base_values")
    if base.size not in (0, targets):
        raise ValueError(f"it has {base.size} base values for {targets} targets")
    return base


def _based(operator: Operator, scores: Operand, base: Array) -> Operand:
    return operator.apply("Add", scores, scalar(base, scores)) if base.size else scores


def _chosen(operator: Operator, condition: Operand, if_true: Operand, if_false: Operand) -> Operand:
    if condition.data is not None and condition.data.all():
        return if_true
    if condition.data is not None and not condition.data.any() and if_false.shape:
        return if_false
    return operator.apply("Where", condition, if_true, if_false)
