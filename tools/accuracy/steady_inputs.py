"""Made-up inputs for a check. On plain noise a deep network can amplify roundings until no two runtimes agree."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from onert_py.ir import Array
from onert_py.session import Session
from onert_py.testing.deviation import TOLERANCE, deviation
from onert_py.tools.io.inputs import Feed

_RANGES = (-1, 1), (0, 1), (0.25, 0.75), (0.45, 0.55)
_STEADY = TOLERANCE / 10


def steadied(session: Session, feeds: Sequence[Feed], checked: int = 1) -> list[Feed]:
    """Random feeds, with their floats in the widest range in which the last bit hardly matters, or else the best.

    That is tried on the first few, whose outputs will be `checked`.
    """
    if not any(x.dtype.kind == "f" for x in feeds[0]):
        return list(feeds)
    errors = {}
    for bounds in _RANGES:
        trials = (_with_floats(feed, partial(_stretched, *bounds)) for feed in feeds[:checked])
        errors[bounds] = max(_amplified(session, feed) for feed in trials)
        if errors[bounds] <= _STEADY:
            break
    best = min(errors, key=errors.__getitem__)
    return [_with_floats(feed, partial(_stretched, *best)) for feed in feeds]


def _amplified(session: Session, feed: Feed) -> float:
    """What a change in the last bit of each float does to the outputs."""
    results = []
    for each in _with_floats(feed, lambda x: np.nextafter(x, np.zeros_like(x))), feed:
        results.append(session.run(each))
        session.reset()
    return deviation(results[0], results[1], _STEADY).error


def _stretched(low: float, high: float, noise: Array) -> Array:
    return noise * ((high - low) / 2) + (high + low) / 2


def _with_floats(feed: Feed, change: Callable[[Array], Array]) -> Feed:
    return [np.asarray(change(x), x.dtype) if x.dtype.kind == "f" else x for x in feed]
