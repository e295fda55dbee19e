"""The threads that help with a run. They are Python threads that spend their life in native code.

Compiled packages bring their own routines, so the calls made here are frozen: see docs/program-format.md.
"""

from __future__ import annotations

import ctypes
import os
import threading
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from onert_py.backends.cpu.runtime.executable import Code
from onert_py.exec import HOST, Execution
from onert_py.ir import Array
from onert_py.support.fork_safety import delaying_fork, fork_safe

_SCRATCH, _SHARED, _TABLE, _POOL = 0, 1, 3, 4  # among the fixed regions
_KERNEL = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)
_SYSCALL_ADDRESS = ctypes.cast(ctypes.CDLL(None).syscall, ctypes.c_void_p).value or 0


class ThreadPool:
    """`routine` gives the code of runtime/runner.py by name, and `block_bytes` is the memory that it shares."""

    def __init__(self, routine: Callable[[str], Code], block_bytes: int, threads: int, spin: bool) -> None:
        self.threads = threads
        self._spin = spin
        self.block = HOST.allocate(block_bytes)
        self.routine = routine
        self._is_started = False
        self._starting = fork_safe(threading.Lock())
        fork_safe(self)

    def start(self) -> None:
        """Start the workers, unless that has been done. No thread may share out tasks before this returns."""
        if self._is_started:
            return
        with delaying_fork(), self._starting:
            if self._is_started:
                return
            spin = self._spin and self.threads <= len(os.sched_getaffinity(0))  # else they take each other's cores
            _call(self.routine("start"), self.block, self.threads, spin)
            work = self.routine("work")
            weakref.finalize(self, _call, self.routine("stop"), self.block)
            self._is_started = True
            with suppress(RuntimeError):  # the system allows no more threads, so the others take their tasks
                for number in range(1, self.threads):
                    arguments = work, self.block, number
                    threading.Thread(target=_call, args=arguments, name="onert_py", daemon=True).start()

    def _at_fork_reinit(self) -> None:
        """A child inherits no workers, and its own must not take up the tasks of a run that the fork cut short."""
        self.block[:] = 0
        self._is_started = False


class Leader:
    """`call` runs the table at an address. `addresses` are its regions after the fixed ones. None is kept alive."""

    def __init__(self, pool: ThreadPool, table: int, addresses: Sequence[int]) -> None:
        row = [0, 0, _SYSCALL_ADDRESS, table, pool.block.ctypes.data, *addresses]
        self._rows = np.tile(np.array(row, np.int64), (pool.threads, 1))
        self.regions = self._rows[:, len(row) - len(addresses) :]
        """Those addresses, for each thread. They may be changed between calls."""
        arguments = np.array([_TABLE, 0, _POOL, 0, 8 * len(row)], np.int64)
        pointers = (array.ctypes.data_as(ctypes.c_void_p) for array in (arguments, self._rows))  # they hold the arrays
        self.call: Callable[[], None] = partial(_KERNEL(pool.routine("lead").address), *pointers)
        self._used: tuple[Array | None, int, int] = None, 0, 0

    def use(self, temporaries: Array, shared: int, scratch: int) -> None:
        """`temporaries` holds `shared` bytes, then `scratch` bytes for each thread."""
        if self._used[0] is not temporaries or self._used[1:] != (shared, scratch):
            start = temporaries.ctypes.data
            for thread, row in enumerate(self._rows):
                row[_SCRATCH], row[_SHARED] = start + shared + thread * scratch, start
            self._used = temporaries, shared, scratch


def temporaries_of(execution: Execution, size: int) -> Array:
    """One buffer serves all the launches of an execution, since they run one at a time."""
    buffer = execution.private.get(Leader)
    if buffer is None or buffer.size < size:
        buffer = execution.private[Leader] = HOST.allocate(size * 5 // 4)
    return buffer


def _call(code: Code, block: Array, *integers: int) -> None:
    """Holds no reference to the pool, which can therefore be collected while its workers sleep."""
    arguments = np.array([_POOL, 0, *integers], np.int64)
    regions = np.array([0, 0, _SYSCALL_ADDRESS, 0, block.ctypes.data], np.int64)
    _KERNEL(code.address)(arguments.ctypes.data, regions.ctypes.data)
