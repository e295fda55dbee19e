"""Keeping a run on the CPUs that were chosen for it."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from onert_py.errors import OptionError
from onert_py.exec.execution import Execution, GivenUp, IExecutor
from onert_py.ir import Array, Shape
from onert_py.options import MAX_CPUS


@contextmanager
def confined_to(cpus: frozenset[int] | None) -> Iterator[None]:
    """Move the calling thread for a while. Threads that it starts meanwhile stay there."""
    if cpus is None:
        yield
        return
    before = os.sched_getaffinity(0)
    with suppress(OSError):  # they have all gone offline, and any other CPU is better than none
        os.sched_setaffinity(0, cpus)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def require_usable(cpus: frozenset[int]) -> None:
    """The thread's present mask is no limit: CPUs that are set aside for real-time work lie outside it."""
    with confined_to(frozenset(range(MAX_CPUS))):
        usable = os.sched_getaffinity(0)
    if not cpus <= usable:
        raise OptionError(f"cpus names {sorted(cpus - usable)}, but this process may only use {sorted(usable)}")


class ConfinedExecutor(IExecutor):
    def __init__(self, executor: IExecutor, cpus: frozenset[int]) -> None:
        self._executor = executor
        self._cpus = cpus

    def execute(self, execution: Execution, inputs: Sequence[Array]) -> list[Array]:
        with confined_to(self._cpus):
            return self._executor.execute(execution, inputs)

    def borrow(self, execution: Execution, inputs: Sequence[Array]) -> list[Array]:
        with confined_to(self._cpus):
            return self._executor.borrow(execution, inputs)

    def pruned(self, wanted: Sequence[int], given_up: GivenUp = ()) -> IExecutor:
        return ConfinedExecutor(self._executor.pruned(wanted, given_up), self._cpus)

    def warm_up(self, execution: Execution, shapes: Sequence[Shape] | None = None) -> list[Shape | None] | None:
        with confined_to(self._cpus):
            return self._executor.warm_up(execution, shapes)
