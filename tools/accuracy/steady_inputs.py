"""Made-up inputs for a test case. On plain noise a deep network can amplify roundings until no two runtimes agree."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from onert_py.ir import Array
from onert_py.session import Session
from onert_py.testing.deviation import TOLERANCE, deviation
from onert_py.tools.io.inputs import Feed, random_feed

_RANGES = (-1, 1), (0, 1), (0.25, 0.75), (0.45, 0.55)
_STEADY = TOLERANCE / 10


def steady_case(session: Session) -> tuple[Feed, list[Array]]:
    """Inputs and outputs. Floats take the widest range in which their last bit hardly matters, or else the best."""
    noise, cases = random_feed(session.inputs), []

    def first_results(feed: Feed) -> list[Array]:
        session.reset()
        return session.run(feed)

    if not any(x.dtype.kind == "f" for x in noise):
        return noise, first_results(noise)
    for low, high in _RANGES:
        feed = _with_floats(noise, partial(_stretched, low, high))
        outputs = first_results(feed)
        nudged = first_results(_with_floats(feed, lambda x: np.nextafter(x, np.zeros_like(x))))
        cases.append((deviation(nudged, outputs, _STEADY), feed, outputs))
        if cases[-1][0].equal:
            return feed, outputs
    return min(cases, key=lambda case: case[0].error)[1:]


def _stretched(low: float, high: float, noise: Array) -> Array:
    return noise * ((high - low) / 2) + (high + low) / 2


def _with_floats(feed: Feed, change: Callable[[Array], Array]) -> Feed:
    return [np.asarray(change(x), x.dtype) if x.dtype.kind == "f" else x for x in feed]
