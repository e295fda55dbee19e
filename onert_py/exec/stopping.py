"""Stopping a run from outside. Only loops can be endless, so only they look."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from onert_py.errors import ExecutionError
from onert_py.exec.execution import Execution

GRACE_SECONDS = 2.0
"""How long loops may go on once their Session is being closed."""
_is_cancelled: ContextVar[Callable[[], bool]] = ContextVar("is_cancelled", default=lambda: False)


@contextmanager
def cancellable(is_cancelled: Callable[[], bool]) -> Iterator[None]:
    """The runs that this thread makes meanwhile stop once the function says so."""
    token = _is_cancelled.set(is_cancelled)
    try:
        yield
    finally:
        _is_cancelled.reset(token)


def stop_loops_soon(execution: Execution) -> None:
    execution.deadlines.append(time.monotonic() + GRACE_SECONDS)


def raise_if_stopped(execution: Execution) -> None:
    if _is_cancelled.get()():
        raise ExecutionError("the run was cancelled")
    if execution.deadlines and time.monotonic() > execution.deadlines[0]:
        raise ExecutionError("a loop was still running when its Session was closed; wait for the run before closing")
