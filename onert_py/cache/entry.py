"""One model, at one entry point and with one set of options, as the cache holds it.

The Program is all that a start reads. The compiled model behind it is a pickle, which is only loaded to plan a new
class of sizes, to run what is not native, or to show the graph.
"""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from onert_py.backends.bulk.loaded import CutKey, LoadedProgram
from onert_py.backends.cpu.runtime.pool import ThreadPool
from onert_py.cache.stores import Damaged, Piece, Stores
from onert_py.errors import ExecutionError
from onert_py.exec.binding import IPlan
from onert_py.exec.execution import IExecutor, RunnableModel
from onert_py.exec.stage import Step
from onert_py.ir import Array
from onert_py.ir.program import Fields, Program
from onert_py.support.disk_cache import DiskCache
from onert_py.support.fork_safety import delaying_fork, fork_safe

if TYPE_CHECKING:
    from onert_py.cache.growth import Growth
    from onert_py.ir import Graph

MODEL, READERS = range(2)
"""The pickles, among an entry's pieces."""


class Entry:
    """The description's "cache" has the `stores`, the `pieces` of the pickles, and those that the Program `reads`."""

    def __init__(self, disk: DiskCache, key: str, program: Program, stores: Stores) -> None:
        self._disk, self._key, self.program, self.stores = disk, key, program, stores
        self.fields: Fields = program.description["cache"]
        self.pool: ThreadPool | None = None
        self._lock = fork_safe(threading.RLock())

    def verify(self) -> None:
        """What a run may not need is taken on trust for now, unless a store has been touched. Raises Damaged."""
        if self.stores.listed != self.fields["stores"]:
            for piece in self.fields["pieces"]:
                self.stores.read(Piece(*piece))
        for piece in self.fields["reads"]:
            self.stores.read(Piece(*piece), stays_resident=True)

    def save(self, program: Program) -> None:
        self.fields["stores"] = self.stores.listed[:]
        self._disk.put(self._key, bytes(program.file()))

    def unpickled(self, position: int) -> Any:
        from onert_py.cache.pickling import loaded

        try:
            with delaying_fork():
                return loaded(position, lambda at: self.stores.read(Piece(*self.fields["pieces"][at])), self.pool)
        except Damaged:
            self._disk.put(self._key, b"")
            raise ExecutionError("the disk has damaged this model's entry in the cache; make a new Session") from None

    @cached_property
    def _growth(self) -> Growth:
        from onert_py.cache.growth import Growth

        return Growth(self.unpickled(MODEL), self.program, self.stores)

    def executors(self) -> Mapping[Graph, IExecutor]:
        with delaying_fork(), self._lock:
            return self._growth.executors

    def cut(self, key: CutKey) -> tuple[Fields, Mapping[int, Array]]:
        with delaying_fork(), self._lock:
            return self._growth.cut(key)

    def step(self, key: CutKey, position: int) -> Step:
        with delaying_fork(), self._lock:
            return self._growth.step(key, position)

    def plan(self, key: CutKey, position: int, inputs: Sequence[Array], numbers: list[int]) -> IPlan:
        with delaying_fork(), self._lock:
            plan, grown = self._growth.plan(key, position, inputs, numbers)
            if grown:
                self.save(grown)
            return plan


class CachedModel(RunnableModel):
    """`pool` is that of another entry point of the model."""

    def __init__(self, entry: Entry, spin: bool, pool: ThreadPool | None) -> None:
        description = entry.program.description
        (threads,), (signature,) = map(int, description["graphs"]), description["signatures"]
        program = LoadedProgram(entry.program, threads, spin, entry.stores.contents, entry, pool)
        self.pool = entry.pool = program.pool
        self._entry = entry
        variables = {name: program.areas.array(each) for name, each in description["variables"].items()}
        initializers = list(map(program.executor, entry.fields["initializers"]))
        super().__init__(program.executor(signature["graph"]), variables, initializers, is_reentrant=True)

    @cached_property
    def executors(self) -> Mapping[Graph, IExecutor]:
        return self._entry.executors()
