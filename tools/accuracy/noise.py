"""What quantization or float16 costs: a model's tensors against those of the float model that it was made from."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from onert_py.errors import OnertError, OptionError
from onert_py.interface import TensorInfo, shapes_agree
from onert_py.ir import Array, Operand
from onert_py.loaders import Request, load
from onert_py.session import Session
from onert_py.tools.accuracy.classes import is_list_of_scores
from onert_py.tools.accuracy.shared_tensors import SharedTensor, shared_tensors
from onert_py.tools.editing import Key, open_model_file
from onert_py.tools.report import Report

_LEAST_SLICE = 32
"""Fewer values say too little about a slice."""


@dataclass
class _Noise:
    """Sums of squares, over all inputs so far."""

    signal: float = 0.0
    noise: float = 0.0

    def add(self, ours: Array, right: Array) -> None:
        errors = _errors(ours, right)
        signal = right[np.isfinite(right)].astype(np.float64)
        self.signal += float(signal @ signal)
        self.noise += float(errors @ errors)

    def decibels(self) -> float:
        with np.errstate(all="ignore"):
            return float(10 * np.log10(self.signal / self.noise)) if self.noise else math.inf


def _errors(ours: Array, right: Array) -> Array:
    """Where the float model is not finite, as under a mask, there is nothing to measure."""
    with np.errstate(all="ignore"):
        errors = np.abs(np.subtract(ours, right, dtype=np.float64))[np.isfinite(right)]
    return np.where(np.isnan(errors), math.inf, errors)


@dataclass
class _Measured:
    tensor: SharedTensor
    shape: Sequence[int] | None = None
    so_far: _Noise = field(default_factory=_Noise)
    alone: _Noise | None = None
    """With the layer's inputs taken from the float model."""

    def report(self) -> Report:
        return {
            "name": self.tensor.name,
            "op": self.tensor.op,
            "type": str(self.tensor.element.dtype),
            "shape": list(self.shape or ()),
            "snr_db": self.so_far.decibels(),
            "alone_db": self.alone and self.alone.decibels(),
        }


class _Answer:
    """One of the final outputs."""

    def __init__(self, name: str) -> None:
        self._name, self._noise = name, _Noise()
        self._spans: dict[tuple[int, int], Array] = {}
        """By axis and extent: the widest range of the values within each slice, in our model and in the float one."""
        self._counts: Counter[str] = Counter()
        self._largest_error = 0.0

    def add(self, ours: Array, right: Array, holds_numbers: bool) -> None:
        self._counts["runs"] += 1
        if ours.shape != right.shape:
            self._counts["other_shape"] += 1
        elif not holds_numbers:
            self._counts.update(values=right.size, same_values=int(np.sum(ours == right)))
        else:
            self._add_numbers(ours, right)

    def _add_numbers(self, ours: Array, right: Array) -> None:
        self._counts["measured"] += 1
        self._noise.add(ours, right)
        self._largest_error = float(_errors(ours, right).max(initial=self._largest_error))
        for axis, extent in enumerate(right.shape):
            if extent > 1 and right.size >= extent * _LEAST_SLICE:
                with np.errstate(all="ignore"):
                    spans = [np.ptp(np.moveaxis(array, axis, 0).reshape(extent, -1), axis=1) for array in (ours, right)]
                self._spans[axis, extent] = np.fmax(self._spans.get((axis, extent), 0), spans)
        if is_list_of_scores(right):
            best, ranking = np.argmax(right), np.argsort(-ours.ravel(), kind="stable")
            self._counts.update(ranked=1, same_top_1=int(ranking[0] == best), in_top_5=int(best in ranking[:5]))

    def report(self) -> Report:
        counts = self._counts
        report: Report = {"name": self._name, "other_shape": counts["other_shape"] / counts["runs"]}
        if counts["measured"]:
            report |= {"snr_db": self._noise.decibels(), "largest_error": self._largest_error}
        if counts["values"]:
            report["same_values"] = counts["same_values"] / counts["values"]
        if counts["ranked"]:
            report |= {name: counts[name] / counts["ranked"] for name in ("same_top_1", "in_top_5")}
        flattened = [
            {"axis": axis, "slices": extent, "count": int(flat.sum()), "float_span": float(right[flat].max())}
            for (axis, extent), (ours, right) in self._spans.items()
            if (flat := (ours == 0) & (right > 0)).any()
        ]
        return report | {"flattened": max(flattened, key=lambda each: each["count"] / each["slices"], default=None)}


class NoiseMeter:
    """Inputs are those of the float model. They are quantized for the other where it needs that."""

    def __init__(self, path: str, float_path: str, options: Mapping[str, Any]) -> None:
        self._path, self._options = path, options
        request = Request(options["signature"], input_shapes=options["input_shapes"])
        self._model, original = load(path, request), load(float_path, request)
        self._session = Session(path, **options)
        self._input_order = _pairing(self._model.main.inputs, original.main.inputs, "inputs")
        self._output_order = _pairing(self._model.main.outputs, original.main.outputs, "outputs")
        self._shared = list(map(_Measured, shared_tensors(self._model, original)))
        self._answers = [_Answer(info.name) for info in self._session.outputs]
        float_options = {**options, "fp16": False}
        self.float_session = Session(float_path, **float_options)
        self.remarks: list[str] = []
        self._cut: Session | None = None
        self._may_cut = True
        if self._shared:
            self._tensors = Session(path, outputs=[each.tensor.key for each in self._shared], **options)
            self._float_tensors = Session(
                float_path, outputs=[x.tensor.float_key for x in self._shared], **float_options
            )

    def add(self, float_feed: Sequence[Array]) -> None:
        float_infos = self.float_session.inputs
        feed = [
            _converted(float_feed[at], float_infos[at], x) for at, x in zip(self._input_order, self._session.inputs)
        ]
        outputs = _fresh_run(self._session, feed)
        expected = _fresh_run(self.float_session, float_feed)
        for answer, info, ours, at in zip(self._answers, self._session.outputs, outputs, self._output_order):
            right = self.float_session.outputs[at].dequantize(expected[at])
            answer.add(info.dequantize(ours), right, holds_numbers=right.dtype.kind == "f")
        if not self._shared:
            return
        rights = _fresh_run(self._float_tensors, float_feed)
        given = {}
        for each, stored, right in zip(self._shared, _fresh_run(self._tensors, feed), rights):
            if stored.shape == right.shape:
                each.shape = right.shape
                each.so_far.add(each.tensor.real(stored), right)
                given[each.tensor.key] = each.tensor.stored(right)
        if self._may_cut and given:
            self._add_alone(feed, given, rights)

    def _add_alone(self, feed: Sequence[Array], given: Mapping[Key, Array], rights: Sequence[Array]) -> None:
        """The model is cut at every shared tensor, for the first shapes that it meets."""
        arrays = [*feed, *given.values()]
        try:
            if self._cut is None:
                file = open_model_file(self._path, self._model)
                content = file.whole({**dict(zip(file.inputs, feed)), **given}, list(given))
                options = {name: x for name, x in self._options.items() if name not in ("signature", "input_shapes")}
                self._cut = Session(content, **options)
            if [info.shape for info in self._cut.inputs] != [array.shape for array in arrays]:
                return
            results = dict(zip(given, _fresh_run(self._cut, arrays)))
        except OnertError as error:
            self.remarks.append(f"The layers cannot be measured alone: {error}")
            self._may_cut = False
            return
        for each, right in zip(self._shared, rights):
            if each.tensor.key in results and results[each.tensor.key].shape == right.shape:
                each.alone = each.alone or _Noise()
                each.alone.add(each.tensor.real(results[each.tensor.key]), right)

    def report(self) -> Report:
        tensors = [each.report() for each in self._shared if each.shape is not None]
        unshared = "The models share no tensor by name, so only their outputs are compared."
        remarks = self.remarks if tensors else [unshared]
        return {"outputs": [answer.report() for answer in self._answers], "tensors": tensors, "remarks": remarks}


def _fresh_run(session: Session, feed: Sequence[Array]) -> list[Array]:
    session.reset()
    return session.run(feed)


def _converted(array: Array, source: TensorInfo, target: TensorInfo) -> Array:
    if (source.dtype, source.quantization) == (target.dtype, target.quantization):
        return array
    return target.quantize(source.dequantize(array))


def _pairing(ours: Sequence[Operand], theirs: Sequence[Operand], side: str) -> list[int]:
    """For each of ours, the position of the float model's: by name if the names agree, since converters reorder."""
    names = [operand.name for operand in theirs]
    own_names = [operand.name for operand in ours]
    by_name = len(set(names)) == len(names) and sorted(names) == sorted(own_names)
    order = list(map(names.index, own_names)) if by_name else list(range(len(ours)))
    if len(ours) != len(theirs) or not all(shapes_agree(x.shape, theirs[at].shape) for x, at in zip(ours, order)):
        own, other = (", ".join(str(TensorInfo.of(x)) for x in each) for each in (ours, theirs))
        raise OptionError(f"--against needs the same network in floats, but its {side} are {other}, not {own}")
    return order
