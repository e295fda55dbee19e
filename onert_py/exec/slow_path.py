"""Telling the user when NumPy, and not a kernel, takes a noticeable share of the time."""

from __future__ import annotations

import time
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from onert_py.exec.execution import Execution, GivenUp, IExecutor, Shortcut
from onert_py.ir import Array, Node, Shape

_NOTICEABLE_SHARE = 0.1
_MOST_NAMED = 5


@dataclass
class _Watch:
    runs_left: int = 4


class WatchedExecutor(IExecutor):
    """Times a Session's first runs, less their planning, and warns at most once."""

    def __init__(self, executor: IExecutor, watch: _Watch | None = None) -> None:
        self._executor, self._watch = executor, watch or _Watch()

    def execute(self, execution: Execution, inputs: Sequence[Array]) -> list[Array]:
        return self._watched(self._executor.execute, execution, inputs)

    def borrow(self, execution: Execution, inputs: Sequence[Array]) -> list[Array]:
        return self._watched(self._executor.borrow, execution, inputs)

    def shortcut(self, execution: Execution, inputs: Sequence[Array]) -> Shortcut | None:
        return None if self._watch.runs_left > 0 else self._executor.shortcut(execution, inputs)

    def warm_up(self, execution: Execution, shapes: Sequence[Shape] | None = None) -> list[Shape | None] | None:
        return self._executor.warm_up(execution, shapes)

    def pruned(self, wanted: Sequence[int], given_up: GivenUp = ()) -> IExecutor:
        return WatchedExecutor(self._executor.pruned(wanted, given_up), self._watch)

    def _watched(
        self, run: Callable[[Execution, Sequence[Array]], list[Array]], execution: Execution, inputs: Sequence[Array]
    ) -> list[Array]:
        if self._watch.runs_left <= 0:
            return run(execution, inputs)
        execution.in_numpy.clear()
        start = time.perf_counter() - execution.planning_seconds
        results = run(execution, inputs)
        share = sum(execution.in_numpy.values()) / (time.perf_counter() - execution.planning_seconds - start)
        self._watch.runs_left -= 1
        if share > _NOTICEABLE_SHARE:
            self._watch.runs_left = 0
            warnings.warn(_message(share, execution.in_numpy), stacklevel=1)
        return results


def _message(share: float, seconds: dict[Node, float]) -> str:
    slowest_first = sorted(seconds, key=seconds.__getitem__, reverse=True)
    causes = Counter(
        f"{node.code or node.op.label} ({node.reason if node.backend == 'reference' else 'no kernel for its shapes'})"
        for node in slowest_first
    )
    named = ", ".join(list(causes)[:_MOST_NAMED]) + ", and others" * (len(causes) > _MOST_NAMED)
    return f"the slow reference backend takes {share:.0%} of this model's time, for {named}; placement() lists them all"
