"""Surviving fork. A child has none of the other threads, so it would wait for ever for a lock that one of them held."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar
from weakref import WeakSet

_LONGEST_DELAY = 30
"""Seconds. It ends a deadlock with the fork handlers of other libraries."""

Lock = TypeVar("Lock")
_locks: WeakSet[Any] = WeakSet()
_delaying: list[int] = []
_forking: list[int] = []
_changed = threading.Condition()


def fork_safe(lock: Lock) -> Lock:
    """A child finds the lock open. Any object with an _at_fork_reinit() method will do."""
    _locks.add(lock)
    return lock


@contextmanager
def delaying_fork() -> Iterator[None]:
    """For work that takes locks which are not ours to open, as importing and LLVM do. Threads may do it at once."""
    thread = threading.get_ident()
    with _changed:
        _changed.wait_for(lambda: not _forking or thread in _delaying)
        _delaying.append(thread)
    try:
        yield
    finally:
        _stop_delaying()


def start_delaying_fork(work: Callable[[], object]) -> threading.Thread:
    """A thread that does such work from its start, so that no child finds the work half done."""

    def run() -> None:
        try:
            work()
        finally:
            _stop_delaying()

    with delaying_fork(), _changed:
        (thread := threading.Thread(target=run)).start()
        _delaying.append(thread.ident or 0)
    return thread


def _stop_delaying() -> None:
    with _changed:
        _delaying.remove(threading.get_ident())
        _changed.notify_all()


def _before() -> None:
    with _changed:
        _forking.append(threading.get_ident())
        _changed.wait_for(lambda: set(_delaying) <= set(_forking), _LONGEST_DELAY)


def _in_parent() -> None:
    with _changed:
        _forking.remove(threading.get_ident())
        _changed.notify_all()


def _in_child() -> None:
    _forking.clear()
    _delaying[:] = [thread for thread in _delaying if thread == threading.get_ident()]
    for lock in _locks:
        lock._at_fork_reinit()  # as the logging module does with its own


fork_safe(_changed)
os.register_at_fork(before=_before, after_in_parent=_in_parent, after_in_child=_in_child)
