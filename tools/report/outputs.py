"""A model's outputs as people read them."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from onert_py.errors import InputError
from onert_py.interface import TensorInfo
from onert_py.ir import Array
from onert_py.metadata import TensorMetadata, label_lines
from onert_py.session import Session
from onert_py.tools.io.files import reading
from onert_py.tools.report import Report
from onert_py.tools.report.terminal import say, tensor_text

SHOWN_VALUES = 10
MAX_RANKINGS = 256


def read_labels(path: Path) -> tuple[str, ...]:
    with reading(path, "UTF-8 text with a label on each line"):
        if not (labels := label_lines(path.read_bytes())):
            raise ValueError("it is empty")
    return labels


def result_of(session: Session, outputs: Sequence[Array], labels: Sequence[str], top: int | None) -> Report:
    """The labels that the model carries serve where none are given, and only for an output that they fit."""
    described = list(zip(session.outputs, session.metadata.outputs, outputs))
    result: Report = {"outputs": [_summary(*each, labels) for each in described]}
    scores = [
        (info, array, labels or about.labels) for info, about, array in described if not about.holds_class_numbers
    ]
    candidates = [(info, array, names) for info, array, names in scores if names]
    if top and not labels:
        candidates += [(info, array, ()) for info, array, _ in scores]
    if rankings := next(filter(None, (_rankings(*each, top or 5) for each in candidates)), None):
        result["top"] = rankings
    elif top or (labels and not any("labels" in summary for summary in result["outputs"])):
        wanted = f"one score for each of the {len(labels)} labels" if labels else "a list of scores"
        raise InputError(f"no output is {wanted}: their shapes are {[list(array.shape) for array in outputs]}")
    return result


def _summary(info: TensorInfo, about: TensorMetadata, array: Array, labels: Sequence[str]) -> Report:
    first = array.ravel()[:SHOWN_VALUES]
    values: list[Any] = first.tolist() if array.dtype.kind in "biuf" else list(map(str, first))
    summary: Report = {"name": info.name, "dtype": str(array.dtype), "shape": list(array.shape), "first_values": values}
    if about.holds_class_numbers and (names := dict(enumerate(labels or about.labels))):
        summary["labels"] = [names.get(value) for value in values]
    return summary


def _rankings(info: TensorInfo, array: Array, labels: Sequence[str], count: int) -> list[list[Report]]:
    """The best classes in each row, if the output has a score for each label."""
    classes = len(labels) if labels else next((n for n in reversed(array.shape) if n > 1), 1)
    axes = array.shape if classes > 1 else array.shape[-1:]  # a batch of 1 is not one class
    if classes not in axes or array.size // classes > MAX_RANKINGS or array.dtype.kind not in "iuf":
        return []
    axis = max(axis for axis, extent in enumerate(array.shape) if extent == classes)
    scores = info.dequantize(array).astype(np.float64)
    return [ranking(row, labels, count) for row in np.moveaxis(scores, axis, -1).reshape(-1, classes)]


def ranking(scores: Array, labels: Sequence[str], count: int) -> list[Report]:
    best = np.argsort(-scores, kind="stable")[:count].tolist()
    return [{"index": at, "label": labels[at] if labels else None, "score": scores[at].item()} for at in best]


def class_text(entry: Report) -> str:
    return f"{entry['label']} (class {entry['index']})" if entry["label"] else f"class {entry['index']}"


def show_result(result: Report) -> None:
    for best in result.get("top", ()):
        for place, entry in enumerate(best, 1):
            say(f"{place:2}. {entry['score']:8.4f}  {class_text(entry)}")
    for output in () if "top" in result and len(result["outputs"]) == 1 else result["outputs"]:
        values = [f"{value:.6g}" if isinstance(value, float) else str(value) for value in output["first_values"]]
        if "labels" in output:
            values = [f"{value} ({label})" if label else value for value, label in zip(values, output["labels"])]
        say(f"{tensor_text(output)}: {' '.join(values)}{' ...' * (int(np.prod(output['shape'])) > len(values))}")
