"""What a Session's layers are planned for and run on."""

from __future__ import annotations

import math

from onert_py.backends.cpu.runtime.code import CodeLibrary
from onert_py.backends.cpu.runtime.interning import Interned
from onert_py.backends.cpu.runtime.launch import Launch
from onert_py.backends.cpu.runtime.plan import MAX_TASKS, Constant, Plan
from onert_py.backends.cpu.runtime.pool import ThreadPool
from onert_py.backends.cpu.runtime.runner import POOL_BYTES, ROUTINES
from onert_py.backends.cpu.target import Target
from onert_py.ir.dims import clamped, is_fixed, same
from onert_py.options import Options

BYTES_PER_CYCLE = 16
"""From beyond a core's own caches."""
_MIN_TASK_CYCLES = 1_500
"""Below this, handing work over and fetching its data from another core cost more than they save."""
_LONG_TASK_CYCLES = 400_000
"""Above this, finer tasks let a fast core make up for a slow one."""
_STREAMED_BYTES = 4 << 20
"""A model with fewer finds them in a cache, where reading several panels at once only costs time."""


class Machine:
    """`cache_bytes` is one core's share of the level-2 cache. Costs are estimated in cycles of one core."""

    def __init__(self, target: Target, threads: int, cache_bytes: int, options: Options) -> None:
        self.target = target
        self.threads = threads
        self.cache_bytes = cache_bytes
        self.library = library = CodeLibrary(target)
        self.pool = ThreadPool(lambda name: library[ROUTINES[name]], POOL_BYTES, threads, options.spin)
        self.shares_weights = options.shares_weights
        """Several signatures run here. Their layers must pack the same weights alike, whatever shapes they expect."""
        self.streams_weights = options.weight_bytes >= _STREAMED_BYTES and not target.reads_in_one_stream
        """Each run reads the weights from memory, and does best to read several panels at once."""
        self.small_weights = options.small_weights
        self._interned = Interned()

    def shared(self, constant: Constant) -> Constant:
        """The constant, now in the buffer of any equal one. It must be filled in, and not yet be part of a launch."""
        constant.values = self._interned.equal_to(constant.values)
        return constant

    def launch(self, plan: Plan) -> Launch:
        """Compiling its kernels starts now."""
        for kernel in plan.kernels():
            self.library.prepare(kernel)
        return Launch(plan, self.library, self.pool)

    def task_count(self, units: int, cycles_each: float = 1) -> int:
        """Into how many tasks to cut this much work."""
        cycles = int(units * cycles_each) if is_fixed(units) else units * math.ceil(16 * cycles_each) // 16
        threads = clamped(cycles // _MIN_TASK_CYCLES, 1, self.threads)
        if same(threads, 1):
            return 1
        return threads * clamped(cycles // (self.threads * _LONG_TASK_CYCLES), 1, min(4, MAX_TASKS // self.threads))
