"""Choosing among overlapping boxes. Of equal scores, the one with the lower index comes first."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from onert_py.ir import Array, Element, Op, Shape, Tensor

_BLOCK = 32
"""How many candidates are decoded and compared at a time. Most images need only the first block."""

Decoder = Callable[[Array], Array]
"""From the indices of anchors to their boxes."""


@dataclass(frozen=True)
class DetectionPostProcess(Op):
    """The end of an SSD: decodes boxes [1, N, 4 or more] against anchors [N, 4], both (y, x, height, width).

    Scores are [1, N, classes], with or without a background column in front. The results are boxes as
    (ymin, xmin, ymax, xmax), classes, scores, and how many boxes were found. Unused rows are zero.
    """

    classes: int
    max_detections: int
    score_threshold: float
    iou_threshold: float
    scales: tuple[float, ...]
    """What each of a box's four numbers is divided by."""
    classes_per_detection: int = 1
    detections_per_class: int | None = None
    """If set, a box only suppresses those of its own class: regular NMS. If not, it stands for its best class."""

    @property
    def output_shapes(self) -> list[Shape]:
        rows = self.max_detections * self.classes_per_detection
        return [(1, rows, 4), (1, rows), (1, rows), (1,)]

    def check(self, inputs: Sequence[Element | None], out: Element) -> None:
        counts = self.classes, self.classes_per_detection, self.detections_per_class
        if self.max_detections < 0 or any(count is not None and count < 1 for count in counts):
            raise ValueError("the numbers of classes and detections must be positive")
        if not 0 < self.iou_threshold <= 1:
            raise ValueError(f"the IoU threshold is {self.iou_threshold}, but must be above 0 and at most 1")

    def infer(self, boxes: Tensor, scores: Tensor, anchors: Tensor) -> list[Shape]:
        count = anchors.size // 4
        if anchors.shape != (count, 4) or boxes.shape[:-1] != (1, count) or boxes.shape[-1] < 4:
            raise ValueError(f"boxes {list(boxes.shape)} and anchors {list(anchors.shape)} are not [1, N, 4], [N, 4]")
        if scores.shape not in ((1, count, self.classes), (1, count, self.classes + 1)):
            raise ValueError(f"scores of shape {list(scores.shape)} do not fit {count} boxes of {self.classes} classes")
        return self.output_shapes

    def evaluate(self, out: Element, boxes: Tensor, scores: Tensor, anchors: Tensor) -> list[Array]:
        def decode(chosen: Array) -> Array:
            codes = _real(boxes.data[0, chosen, :4], boxes.element) / np.array(self.scales)
            priors = _real(anchors.data[chosen], anchors.element)
            centres = (codes[:, :2] * priors[:, 2:] + priors[:, :2]).astype(np.float32)
            halves = (0.5 * np.exp(codes[:, 2:]) * priors[:, 2:]).astype(np.float32)
            return np.concatenate([centres - halves, centres + halves], 1)

        stored = scores.data[0, :, -self.classes :]
        select = self._select_regular if self.detections_per_class else self._select_fast
        chosen, labels = select(stored, scores.element, decode)
        found, labelled = labels.shape
        results = [np.zeros(shape, np.float32) for shape in self.output_shapes]
        values = decode(chosen)[:, None], labels, _real(stored[chosen[:, None], labels], scores.element)
        rows_per_box = 1 if self.detections_per_class else self.classes_per_detection
        for result, value in zip(results, values):
            result.reshape(-1, rows_per_box, *result.shape[2:])[:found, :labelled] = value
        results[3][0] = found
        return results

    def _select_fast(self, scores: Array, element: Element, decode: Decoder) -> tuple[Array, Array]:
        """The chosen anchors, and a row of classes for each."""
        best = scores[np.arange(len(scores)), scores.argmax(1)]  # NumPy's max is slower on short rows
        chosen = np.fromiter(islice(self._survivors(best, element, decode), self.max_detections), np.intp)
        return chosen, _falling(scores[chosen])[:, : self.classes_per_detection]

    def _select_regular(self, scores: Array, element: Element, decode: Decoder) -> tuple[Array, Array]:
        found: list[tuple[float, int, int]] = []
        limit = min(self.max_detections, self.detections_per_class or 0)
        for label, best in enumerate(np.fmax.reduce(scores).tolist() if limit and len(scores) else []):
            if len(found) < self.max_detections or -best < found[-1][0]:
                survivors = islice(self._survivors(scores[:, label], element, decode), limit)
                found += [(-float(scores[anchor, label]), label, anchor) for anchor in survivors]
                found = sorted(found)[: self.max_detections]
        pairs = np.array([entry[1:] for entry in found], np.intp).reshape(-1, 2)
        return pairs[:, 1], pairs[:, :1]

    def _survivors(self, scores: Array, element: Element, decode: Decoder) -> Iterator[int]:
        """The anchors that no better one suppresses, best first. Only as many are decoded as the caller needs."""
        passing = np.count_nonzero(_real(scores, element) >= np.float32(self.score_threshold))
        candidates = _falling(scores)[:passing]
        kept = np.empty((0, 4), np.float32)
        for start in range(0, passing, _BLOCK):
            block = candidates[start : start + _BLOCK]
            boxes = decode(block)
            spares = ~(overlaps(np.concatenate([boxes, kept]), boxes) > np.float32(self.iou_threshold))
            alive = np.logical_and.reduce(spares[len(block) :])
            for at, anchor in enumerate(block.tolist()):
                if alive[at]:
                    yield anchor
                    alive[at + 1 :] &= spares[at, at + 1 :]
            kept = np.concatenate([kept, boxes[alive]])


class NonMaxSuppression(Op):
    """Chooses up to `limit` of boxes [N, 4], each given by two opposite corners.

    A positive `sigma` also lowers the scores of the overlapping boxes that remain: soft NMS. The results are
    indices and scores, both padded with zeros, and how many there are.
    """

    shape_inputs = (2,)

    def infer(self, boxes: Tensor, scores: Tensor, limit: Tensor, *settings: Tensor | None) -> list[Shape]:
        if scores.rank != 1 or boxes.shape != (scores.size, 4):
            raise ValueError(f"boxes {list(boxes.shape)} and scores {list(scores.shape)} are not [N, 4] and [N]")
        if any(setting and setting.size != 1 for setting in (limit, *settings)):
            raise ValueError("the limit, the thresholds and sigma must be single numbers")
        return [limit.ints(), limit.ints(), ()]

    def evaluate(
        self,
        out: Element,
        boxes: Tensor,
        scores: Tensor,
        limit: Tensor,
        iou_threshold: Tensor,
        score_threshold: Tensor,
        sigma: Tensor | None = None,
    ) -> list[Array]:
        softness = sigma.data.item() if sigma else 0.0
        if softness < 0:
            raise ValueError(f"sigma is {softness}, but cannot be negative")
        corners = np.sort(boxes.real().reshape(-1, 2, 2), axis=1).reshape(-1, 4)
        indices = np.zeros(limit.ints(), np.int64)
        chosen_scores = np.zeros(limit.ints(), np.float32)
        threshold = score_threshold.data.item()
        left = np.flatnonzero(scores.real() > threshold)
        current = scores.real()[left]
        found = 0
        while found < len(indices) and len(left):
            best = current.argmax()
            indices[found], chosen_scores[found] = left[best], current[best]
            found += 1
            shared = overlaps(corners[left[best], None], corners[left])[0]
            if softness:
                current = current * np.exp(-0.5 / softness * shared * shared)
            stays = (shared < iou_threshold.data.item()) & (current > threshold)
            stays[best] = False
            left, current = left[stays], current[stays]
        return [indices, chosen_scores, np.array(found)]


def overlaps(some: Array, others: Array) -> Array:
    """Intersection over union for each pair of (ymin, xmin, ymax, xmax) boxes; 0 if they do not meet."""
    a, b = some.T[:, :, None], others.T[:, None, :]
    height, width = np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0)
    shared = height * width
    union = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared
    return np.where(shared > 0, shared / union, 0)


def _falling(scores: Array) -> Array:
    """The order of each row, highest first. Inverting the bits of integers reverses it without overflow."""
    return np.argsort(-scores if scores.dtype.kind == "f" else ~scores, kind="stable")


def _real(stored: Array, element: Element) -> Array:
    return (stored.astype(np.float32) - element.zero_point) * np.float32(element.scale)


@dataclass(frozen=True)
class SuppressByClass(Op):
    """From boxes [batch, N, 4] and scores [batch, classes, N] to a row of (batch, class, box) for each survivor."""

    centred: bool = False
    """A box is its centre and its size, and not two opposite corners."""
    data_dependent = True

    def evaluate(
        self,
        out: Element,
        boxes: Tensor,
        scores: Tensor,
        most_per_class: Tensor | None = None,
        iou_threshold: Tensor | None = None,
        score_threshold: Tensor | None = None,
    ) -> Array:
        if scores.rank != 3 or boxes.shape != (scores.shape[0], scores.shape[2], 4):
            raise ValueError(f"boxes {list(boxes.shape)} and scores {list(scores.shape)} are not [B, N, 4], [B, C, N]")
        most = max(most_per_class.data.item(), 0) if most_per_class else 0
        iou = np.float32(iou_threshold.data.item() if iou_threshold else 0)
        floor = score_threshold.data.item() if score_threshold else -np.inf
        a, b = boxes.data[..., :2], boxes.data[..., 2:]
        corners = np.concatenate([a - b / 2, a + b / 2] if self.centred else [np.minimum(a, b), np.maximum(a, b)], 2)
        found = _by_class(corners, scores.data, most, iou, floor)
        rows = [(batch, label, box) for batch, label, survivors in found for box in survivors]
        return np.array(rows, np.int64).reshape(-1, 3)


@dataclass(frozen=True)
class GreedySuppression(Op):
    """What every kind of NMS shares. For each image and class it gives `most` indices of boxes, padded with -1.

    It takes corners [batch, N, 4] with the low ones first, scores [batch, classes, N], `most`, the overlap past which
    a better box suppresses another, and the score that a box must exceed.
    """

    suppresses_ties: bool = False
    """An overlap need only reach the threshold."""
    shape_inputs = (2,)

    def infer(self, corners: Tensor, scores: Tensor, most: Tensor, overlap: Tensor, floor: Tensor) -> Shape:
        if scores.rank != 3 or corners.shape != (scores.shape[0], scores.shape[2], 4):
            raise ValueError(
                f"boxes {list(corners.shape)} and scores {list(scores.shape)} are not [B, N, 4], [B, C, N]"
            )
        if any(setting.size != 1 for setting in (most, overlap, floor)):
            raise ValueError("the limit and the thresholds must be single numbers")
        return (*scores.shape[:2], *most.ints())

    def evaluate(
        self, out: Element, corners: Tensor, scores: Tensor, most: Tensor, overlap: Tensor, floor: Tensor
    ) -> Array:
        result = np.full(self.infer(corners, scores, most, overlap, floor), -1)
        iou = np.float32(overlap.data.item())
        iou = np.nextafter(iou, np.float32(-np.inf)) if self.suppresses_ties else iou
        for batch, label, boxes in _by_class(corners.data, scores.data, most.data.item(), iou, floor.data.item()):
            result[batch, label, : len(boxes)] = boxes
        return result


def _by_class(
    corners: Array, scores: Array, most: int, iou: np.float32, floor: float
) -> Iterator[tuple[int, int, list[int]]]:
    passing = scores > floor
    for batch, label in np.argwhere(passing.any(2)).tolist():
        candidates = np.flatnonzero(passing[batch, label])
        ranked = candidates[np.argsort(-scores[batch, label, candidates], kind="stable")]
        yield batch, label, list(islice(_survivors(corners[batch], ranked, iou), most))


def _survivors(corners: Array, ranked: Array, iou: np.float32) -> Iterator[int]:
    while ranked.size:
        yield ranked[0]
        ranked = ranked[1:][~(overlaps(corners[ranked[:1]], corners[ranked[1:]])[0] > iou)]
