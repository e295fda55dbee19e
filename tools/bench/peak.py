"""The most multiply-adds a second that a backend reaches on this machine."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from onert_py.errors import BackendError, UnsupportedError
from onert_py.loaders.tflite.reader import SCHEMA_VERSION
from onert_py.loaders.tflite.schema import Schema
from onert_py.session import Session
from onert_py.tools.editing.records import Record, file_content

_ROWS, _DEPTH, _OUTPUTS = 480, 512, 192
"""Whole tiles on every target, sums long enough to hide their start and end, and weights that stay in the cache."""
_LEAST_RUNS, _SECONDS = 5, 0.1
_SCHEMA = Schema(is_circle=False)


def peak_rate(backend: str, dtype: str, options: Mapping[str, Any]) -> float | None:
    """Measured on the dense layer that suits it best. None if it cannot run that."""
    try:
        session = Session(_dense_layer(np.dtype(dtype)), backend, strict=True, **options)
    except (BackendError, UnsupportedError):
        return None
    feed = [np.ones((_ROWS, _DEPTH), dtype)]
    times: list[float] = []
    end = time.perf_counter() + _SECONDS
    while len(times) < _LEAST_RUNS or time.perf_counter() < end:
        times.append(max(timed.seconds for timed in session.profile(feed).ops if timed.backend == backend))
    return _ROWS * _DEPTH * _OUTPUTS / min(times)


def _dense_layer(dtype: np.dtype[Any]) -> bytes:
    weights = np.random.default_rng(0).integers(-7, 8, (_OUTPUTS, _DEPTH)).astype("f4" if dtype.kind == "f" else "i1")
    tensors = [
        _tensor((_ROWS, _DEPTH), dtype, 1),
        _tensor(weights.shape, weights.dtype, 1).but(Buffer=1),
        _tensor((_ROWS, _OUTPUTS), dtype, 100),
    ]
    operator = Record("Operator", {"Inputs": np.array([0, 1, -1], "i4"), "Outputs": np.array([2], "i4")})
    ends = {"Inputs": np.array([0], "i4"), "Outputs": np.array([2], "i4")}
    model = {
        "Version": SCHEMA_VERSION,
        "OperatorCodes": [Record("OperatorCode", {"BuiltinCode": _SCHEMA.table("BuiltinOperator").FULLY_CONNECTED})],
        "Subgraphs": [Record("SubGraph", {"Tensors": tensors, "Operators": [operator], **ends})],
        "Buffers": [Record("Buffer", {}), Record("Buffer", {"Data": weights.ravel().view(np.uint8)})],
    }
    return file_content(Record("Model", model), _SCHEMA)


def _tensor(shape: tuple[int, ...], dtype: np.dtype[Any], scale: float) -> Record:
    quantization = Record("QuantizationParameters", {"Scale": np.array([scale], "f4"), "ZeroPoint": np.zeros(1, "i8")})
    fields = {"Shape": np.array(shape, "i4"), "Type": getattr(_SCHEMA.table("TensorType"), dtype.name.upper())}
    return Record("Tensor", fields | {"Quantization": None if dtype.kind == "f" else quantization})
