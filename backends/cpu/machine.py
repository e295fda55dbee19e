"""What a Session's layers are planned for and run on."""

from __future__ import annotations

from itertools import pairwise

from onert_py.backends.cpu.runtime.code import CodeLibrary
from onert_py.backends.cpu.runtime.pool import ThreadPool
from onert_py.backends.cpu.runtime.runner import MAX_TASKS, POOL_BYTES, ROUTINES
from onert_py.backends.cpu.target import Target
from onert_py.support.integers import ceil_div

BYTES_PER_CYCLE = 16
"""From beyond a core's own caches."""
_MIN_TASK_CYCLES = 1_500
"""Below this, handing work over and fetching its data from another core cost more than they save."""
_LONG_TASK_CYCLES = 400_000
"""Above this, finer tasks let a fast core make up for a slow one."""


class Machine:
    """`cache_bytes` is one core's share of the level-2 cache. Costs are estimated in cycles of one core."""

    def __init__(self, target: Target, threads: int, cache_bytes: int, spin: bool) -> None:
        self.target = target
        self.threads = threads
        self.cache_bytes = cache_bytes
        self.library = library = CodeLibrary(target)
        self.pool = ThreadPool(lambda name: library[ROUTINES[name]], POOL_BYTES, threads, spin)

    def task_count(self, cycles: float) -> int:
        """Into how many tasks to cut work that takes one thread about this long."""
        threads = int(min(max(cycles // _MIN_TASK_CYCLES, 1), self.threads))
        each = int(min(max(cycles // (threads * _LONG_TASK_CYCLES), 1), 4, MAX_TASKS // threads))
        return 1 if threads == 1 else threads * each


def parts(whole: range, count: int, granule: int = 1) -> list[range]:
    """At most `count` nearly equal parts, none empty, cut at multiples of `granule` from the start."""
    granules = ceil_div(len(whole), granule)
    count = max(min(count, granules), 1)
    cuts = [ceil_div(granules * index, count) * granule for index in range(count + 1)]
    return [whole[start:stop] for start, stop in pairwise(cuts)]
