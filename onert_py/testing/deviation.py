"""How far a result is from the right one."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from onert_py.ir import Array

TOLERANCE = 1e-3


@dataclass(frozen=True)
class Deviation:
    error: float
    """The largest difference: for floats as a share of the largest expected magnitude, else in whole steps."""
    equal: bool
    """Floats are within the tolerance, and all else is the same."""


def deviation(got: Sequence[Array], expected: Sequence[Array], tolerance: float) -> Deviation:
    if [(array.shape, array.dtype) for array in got] != [(array.shape, array.dtype) for array in expected]:
        return Deviation(math.inf, equal=False)
    errors = [(_error(ours, right), tolerance * (right.dtype.kind in "fc")) for ours, right in zip(got, expected)]
    return Deviation(max((error for error, _ in errors), default=0.0), all(error <= limit for error, limit in errors))


def _error(got: Array, expected: Array) -> float:
    differs = (got != expected) & ((got == got) | (expected == expected))  # NaN matches NaN
    if not differs.any():
        return 0.0
    if expected.dtype.kind not in "iufc":
        return 1.0
    wide = np.result_type(expected.dtype, np.float64)
    with np.errstate(all="ignore"):
        largest = np.abs(got[differs].astype(wide) - expected[differs].astype(wide)).max()
        if expected.dtype.kind in "iu":
            return max(float(largest), 1.0)  # float64 cannot tell all int64 apart
        error = float(largest / np.abs(expected[np.isfinite(expected)]).max(initial=0))
    return math.inf if math.isnan(error) else error
