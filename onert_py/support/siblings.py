"""Objects that are made on demand, one for each name, and belong to the first of their kind."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from typing import Generic, Protocol, TypeVar

from onert_py.support.fork_safety import fork_safe


class Closable(Protocol):
    def close(self) -> None: ...


Member = TypeVar("Member", bound=Closable)


class Siblings(Generic[Member]):
    """Each member has one. Links to the first are weak, since a cycle would delay freeing memory and threads."""

    def __init__(self, member: Member, name: str | None, first: Siblings[Member] | None) -> None:
        self._member, self._name = weakref.ref(member), name
        self._first = weakref.ref(first) if first else lambda: None
        self._made: dict[str | None, Member] = {}
        self._lock = fork_safe(threading.Lock())

    def get(self, name: str, make: Callable[[Siblings[Member]], Member]) -> Member:
        """`make` is given the first's Siblings. A member that has outlived the first takes its part."""
        if name == self._name and (member := self._member()):
            return member
        if first := self._first():
            return first.get(name, make)
        with self._lock:
            if name not in self._made:
                self._made[name] = make(self)
            return self._made[name]

    def close(self) -> None:
        """Close those that belong to this member, and have the first forget it."""
        while self._made:
            self._made.popitem()[1].close()
        if (first := self._first()) and first._made.get(self._name) is self._member():
            first._made.pop(self._name, None)
