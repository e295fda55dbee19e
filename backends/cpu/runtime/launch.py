"""The plans of neighbouring layers, as one launch table and one foreign call."""

from __future__ import annotations

from collections.abc import Callable
from itertools import accumulate, chain

import numpy as np

from onert_py.backends.cpu.runtime.code import CodeLibrary
from onert_py.backends.cpu.runtime.plan import Call, Constant, KernelSpec, Plan, Ref, Series, Temporary, Variable
from onert_py.backends.cpu.runtime.pool import ThreadPool
from onert_py.exec import HOST, Execution, Frame, IFunction
from onert_py.exec.memory import HOST_SLACK
from onert_py.ir import Array, Operand

_FIXED_REGIONS = (Temporary.SCRATCH, Temporary.SHARED, "syscall", "table", "pool")


class LaunchTable:
    """The words that runtime/runner.py walks. They hold no addresses, only offsets into numbered regions."""

    def __init__(self, plans: list[Plan]) -> None:
        self.regions: dict[object, int] = {base: index for index, base in enumerate(_FIXED_REGIONS)}
        phases = [tasks for plan in plans for tasks in plan.phases]
        self.is_parallel = any(len(tasks) > 1 for tasks in phases)
        self.words = np.concatenate([np.array([len(phases)], np.int64), *chain.from_iterable(map(self._phase, phases))])

    @property
    def bases(self) -> list[object]:
        """What the regions after the fixed ones hold."""
        return list(self.regions)[len(_FIXED_REGIONS) :]

    def _phase(self, tasks: list[list[Series]]) -> list[Array]:
        distinct = {id(series.calls): series.calls for task in tasks for series in task}
        first_rounds = {key: self._calls(calls) for key, calls in distinct.items()}
        encoded = [[_repeated(*first_rounds[id(calls)], rounds) for calls, rounds in task] for task in tasks]
        starts = list(accumulate((sum(map(len, task)) for task in encoded), initial=3 + len(tasks)))
        return [np.array([starts[-1], len(tasks), *starts], np.int64), *chain.from_iterable(encoded)]

    def _calls(self, calls: list[Call]) -> tuple[Array, dict[int, int]]:
        """The words, and by its position the step of each that has one."""
        words: list[int] = []
        steps = {}
        regions = self.regions
        for kernel, arguments in calls:
            start = len(words)
            words += 0, regions.setdefault(kernel, len(regions))
            for argument in arguments:
                if isinstance(argument, Ref):
                    base, offset, step = argument
                    words += regions.setdefault(base, len(regions)), offset
                    if step:
                        steps[len(words) - 1] = step
                else:
                    words.append(argument)
            words[start] = len(words) - start
        return np.array(words, np.int64), steps


def _repeated(words: Array, steps: dict[int, int], rounds: range) -> Array:
    if rounds == range(1):
        return words
    change = np.zeros(len(words), np.int64)
    change[list(steps)] = list(steps.values())
    return (words + np.arange(rounds.start, rounds.stop)[:, None] * change).ravel()


class Launch(IFunction):
    """Native layers, bound to a frame."""

    def __init__(self, plan: Plan, library: CodeLibrary, pool: ThreadPool) -> None:
        self.plans = [plan]
        self._library = library
        self._pool = pool
        self._call: Callable[[], None] | None = None
        self._guard = plan.guard

    def absorb(self, following: IFunction) -> bool:
        if self._guard or not isinstance(following, Launch):  # nothing may run on the results of bad inputs
            return False
        self.plans += following.plans
        self._guard = following._guard
        return True

    def seal(self, frame: Frame) -> None:
        self._call = self._link(frame)

    def run(self, frame: Frame) -> None:
        if self._call is None:
            self._call = self._link(frame)
        if self._table.is_parallel:
            self._pool.start()
        self._call()
        if self._guard and self._temporaries[self._guard.word.offset]:
            self._guard.explain.run(frame)

    def _link(self, frame: Frame) -> Callable[[], None]:
        self._table = table = LaunchTable(self.plans)
        scratch, shared = (max(plan.sizes[where] for plan in self.plans) + HOST_SLACK for where in Temporary)
        self._temporaries = _temporaries(frame.execution, shared + scratch * self._pool.threads)
        addresses = [self._address(base, frame) for base in table.bases]
        self.plans = []
        return self._pool.launcher(table.words, self._temporaries, shared, scratch, addresses)

    def _address(self, base: object, frame: Frame) -> int:
        if isinstance(base, KernelSpec):
            return self._library[base].address
        if isinstance(base, Variable):
            return frame.execution.variables[base.name].ctypes.data
        if isinstance(base, Constant):
            return base.values.ctypes.data
        assert isinstance(base, Operand)
        return frame.array(base).ctypes.data


def _temporaries(execution: Execution, size: int) -> Array:
    """One buffer serves all the launches of an execution, since they run one at a time."""
    buffer = execution.private.get(Temporary)
    if buffer is None or buffer.size < size:
        buffer = execution.private[Temporary] = HOST.allocate(size * 5 // 4)
    return buffer
