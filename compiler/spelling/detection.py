"""Each kind of NMS, round one GreedySuppression."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from onert_py.compiler.spelling.indexing import true_positions
from onert_py.compiler.spelling.terms import Speller, Term, require, spells
from onert_py.ir import FLOAT32, INT32, INT64
from onert_py.ops.detection import DetectionPostProcess, GreedySuppression, NonMaxSuppression, SuppressByClass
from onert_py.ops.gather import GatherElements, GatherND
from onert_py.ops.search import TopK


def _ordered_corners(speller: Speller, boxes: Term, centred: bool = False) -> Term:
    a, b = boxes.part(-1, 0, 2), boxes.part(-1, 2)
    return speller.concat([a - b / 2, a + b / 2] if centred else [a.at_most(b), a.at_least(b)], -1)


@spells(SuppressByClass)
def suppress_by_class(
    speller: Speller,
    op: SuppressByClass,
    boxes: Term,
    scores: Term,
    most: Term | None = None,
    overlap: Term | None = None,
    floor: Term | None = None,
) -> Term:
    require(boxes.element == scores.element == FLOAT32 and scores.rank == 3)
    slots = speller.term(most or 0).reshape().at_least(0).at_most(scores.shape[2])
    settings = slots, speller.term(overlap or 0, FLOAT32), speller.term(floor or -math.inf, FLOAT32)
    corners = _ordered_corners(speller, boxes, op.centred)
    chosen = speller.apply(GreedySuppression(), corners, scores, *settings, element=INT32)
    places = true_positions(speller, chosen >= 0)
    survivors = speller.apply(GatherND(), chosen, places).cast(INT64)
    return speller.concat([places.part(1, 0, 2), survivors.with_axes(1)], 1)


@spells(NonMaxSuppression)
def non_max_suppression(
    speller: Speller,
    op: NonMaxSuppression,
    boxes: Term,
    scores: Term,
    limit: Term,
    overlap: Term,
    floor: Term,
    sigma: Term | None = None,
) -> list[Term]:
    is_hard = not sigma or (sigma.operand.data is not None and not sigma.operand.data.any())
    require(is_hard and boxes.element == scores.element == overlap.element == floor.element == FLOAT32)
    inputs = _ordered_corners(speller, boxes).with_axes(0), scores.with_axes(0, 1), limit, overlap, floor
    chosen = speller.apply(GreedySuppression(suppresses_ties=True), *inputs, element=INT32).reshape(-1)
    return [chosen.at_least(0), scores.padded([(1, 0)]).take(chosen + 1), (chosen >= 0).cast(INT32).reduce("Sum", 0)]


class _Detections(NamedTuple):
    anchors: Term
    """One for each detection, and -1 where there is none."""
    labels: Term
    scores: Term
    """Like the labels, a row for each detection."""


@spells(DetectionPostProcess)
def post_process(speller: Speller, op: DetectionPostProcess, codes: Term, scores: Term, anchors: Term) -> list[Term]:
    require(op.max_detections and min(codes.declared + scores.declared) > 0)
    corners = _decoded(speller, op, codes, anchors)
    by_anchor = scores.reshape(*scores.shape[1:]).part(1, -op.classes)
    found = (_of_each_class if op.detections_per_class else _of_best_classes)(speller, op, corners, by_anchor)
    is_found, labelled = (found.anchors >= 0).with_axes(1), found.labels.declared[1]
    boxes = corners.take(found.anchors.at_least(0)).where(is_found, 0).with_axes(1) * speller.constant(
        np.ones((labelled, 1)), FLOAT32
    )
    results = boxes, found.labels.cast(FLOAT32).where(is_found, 0), found.scores.where(is_found, 0)
    rows_per_box = 1 if op.detections_per_class else op.classes_per_detection
    amounts = [(0, op.max_detections * op.classes_per_detection // rows_per_box - found.labels.declared[0])]
    padded = (x.padded([*amounts, (0, rows_per_box - labelled)]) for x in results)
    return [*(x.reshape(*shape) for x, shape in zip(padded, op.output_shapes)), is_found.cast(FLOAT32).reduce("Sum", 0)]


def _floats(x: Term) -> Term:
    return x.real().cast(FLOAT32)


def _decoded(speller: Speller, op: DetectionPostProcess, codes: Term, anchors: Term) -> Term:
    """As [anchors, 4]. The arithmetic has a row for each of the four numbers, which suits vectors."""
    steps = _floats(codes.reshape(*codes.shape[1:]).part(1, 0, 4).transpose((1, 0)))
    steps = steps / speller.constant(op.scales, FLOAT32).with_axes(1)
    priors = _floats(anchors).transpose((1, 0))
    centres = steps.part(0, 0, 2) * priors.part(0, 2) + priors.part(0, 0, 2)
    halves = steps.part(0, 2).unary("Exp") * (priors.part(0, 2) * 0.5)
    return speller.concat([centres - halves, centres + halves], 0).transpose((1, 0))


def _suppressed(speller: Speller, op: DetectionPostProcess, corners: Term, scores: Term, most: int) -> Term:
    """From scores [classes, anchors] to anchors [classes, most]."""
    just_below = np.nextafter(np.float32(op.score_threshold), np.float32(-np.inf))
    settings = speller.constant(most), *(speller.constant(x, FLOAT32) for x in (op.iou_threshold, just_below))
    chosen = speller.apply(GreedySuppression(), corners.with_axes(0), scores.with_axes(0), *settings, element=INT32)
    return chosen.reshape(-1, most)


def _top(speller: Speller, values: Term, count: int) -> list[Term]:
    count = min(count, values.declared[-1])
    return speller.apply_all(TopK(), [values, speller.constant(count)], [values.element, INT32])


def _of_best_classes(speller: Speller, op: DetectionPostProcess, corners: Term, scores: Term) -> _Detections:
    best = _floats(scores.reduce("Max", 1)).with_axes(0)
    anchors = _suppressed(speller, op, corners, best, op.max_detections).reshape(-1)
    values, labels = _top(speller, scores.take(anchors.at_least(0)), op.classes_per_detection)
    return _Detections(anchors, labels, _floats(values))


def _of_each_class(speller: Speller, op: DetectionPostProcess, corners: Term, scores: Term) -> _Detections:
    by_class = _floats(scores.transpose((1, 0)))
    most = min(op.max_detections, op.detections_per_class or 0)
    anchors = _suppressed(speller, op, corners, by_class, most)
    values = speller.apply(GatherElements(1), by_class, anchors.at_least(0)).where(anchors >= 0, math.nan)
    values, places = _top(speller, values.reshape(-1), op.max_detections)
    return _Detections(anchors.reshape(-1).take(places), (places // most).with_axes(1), values.with_axes(1))
