"""The plans of neighbouring layers, as one launch table and one foreign call."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from onert_py.backends.cpu.runtime.code import CodeLibrary
from onert_py.backends.cpu.runtime.plan import Constant, KernelSpec, Leave, Let, Plan, Task, Temporary, Variable, When
from onert_py.backends.cpu.runtime.pool import Leader, ThreadPool, temporaries_of
from onert_py.backends.cpu.runtime.runner import RESUME, STATUS
from onert_py.backends.cpu.runtime.table import REGISTERS, LaunchTable
from onert_py.exec import HOST, Execution, Frame, IFunction
from onert_py.exec.buffers import Home
from onert_py.exec.frame import Places
from onert_py.exec.memory import HOST_SLACK
from onert_py.ir import Array, Operand
from onert_py.ir.arithmetic import Evaluator
from onert_py.ir.dims import maximum, symbol
from onert_py.ir.size_class import Sizes, evaluator
from onert_py.support.integers import round_up


class Launch(IFunction):
    """Native layers, planned for a class of sizes. Executions share it, and each links it to its own memory."""

    def __init__(self, plan: Plan, library: CodeLibrary, pool: ThreadPool) -> None:
        self.plans, self.guards = [plan], [plan.guard] if plan.guard else []
        self.library, self.pool = library, pool
        self._linked: WeakKeyDictionary[Execution, LinkedLaunch] = WeakKeyDictionary()

    def unjoined(self) -> Launch:
        """A launch of its first plan, which may absorb others and leave this one as it is."""
        return Launch(self.plans[0], self.library, self.pool)

    def absorb(self, following: IFunction) -> bool:
        if not isinstance(following, Launch):
            return False
        self.plans += following.plans
        self.guards += following.guards
        return True

    @cached_property
    def table(self) -> LaunchTable:
        """Nothing may run on the results of bad inputs, so a tripped guard ends the launch with its number."""
        calls: Task = []
        numbers = itertools.count(1)
        for plan in self.plans:
            calls += plan.calls
            if plan.guard:
                tripped = symbol(0, 1)
                calls += Let(tripped, plan.guard.word, 4), When([Leave(next(numbers))], tripped)
        return LaunchTable(calls)

    @cached_property
    def measures(self) -> list[int]:
        """The bytes of a thread's scratch and of shared memory, and then the table's parameters."""
        sizes = [maximum(*dict.fromkeys(plan.sizes[where] for plan in self.plans)) for where in Temporary]
        parameters, self.plans = self.table.parameters.values(), self.plans[:1]
        return [*(round_up(size, HOST.alignment) + HOST_SLACK for size in sizes), *parameters]

    @cached_property
    def numbers(self) -> Evaluator:
        return evaluator(self.measures)

    def bind(self, frame: Frame) -> LinkedLaunch:
        if frame.execution not in self._linked:
            self._linked[frame.execution] = LinkedLaunch(self, frame.execution)
        return self._linked[frame.execution]

    def run(self, frame: Frame) -> None:
        self.bind(frame).run(frame)


class LinkedLaunch(IFunction):
    """It follows whichever frame it is run on, by writing a few sizes and addresses. The table never changes."""

    def __init__(self, launch: Launch, execution: Execution) -> None:
        self._table = table = launch.table
        self._numbers = launch.numbers
        self._guards = launch.guards
        self._pool = launch.pool
        self._library = launch.library
        self.registers = HOST.allocate(table.register_bytes).view(np.int64)
        self._parameters = np.array(list(table.parameters), np.intp) // 8
        addresses = [self._address(base, execution) for base in table.bases]
        self._leader = Leader(launch.pool, table.words.ctypes.data, addresses)
        self._operands = {at: base for at, base in enumerate(table.bases) if isinstance(base, Operand)}
        self._homes: Mapping[Operand, Home] | None = None
        self._sizes: Sizes | None = None
        self._addresses: Array | None = None

    def seal(self, frame: Frame) -> None:
        self._follow(frame)

    def run(self, frame: Frame) -> None:
        if frame.places.addresses is not self._addresses:  # type: ignore[attr-defined]
            self._follow(frame)
        if self._table.is_parallel:
            self._pool.start()
        if self._guards:
            self._run_guarded(frame)
        else:
            self._leader.call()

    def _run_guarded(self, frame: Frame) -> None:
        """If `explain` finds nothing wrong, it has computed its layer's results, and the launch resumes."""
        self.registers[RESUME // 8] = 0
        while True:
            self.registers[STATUS // 8] = 0
            self._leader.call()
            if not (number := self.registers.item(STATUS // 8)):
                return
            self._guards[number - 1].explain.run(frame)

    def _follow(self, frame: Frame) -> None:
        places, self._addresses = frame.places, None
        assert isinstance(places, Places)
        if places.homes is not self._homes:
            homes = np.array([(at, *places.homes[x]) for at, x in self._operands.items()], np.int64).reshape(-1, 3)
            (self._regions, self._buffers, self._offsets), self._homes = homes.T.copy(), places.homes
        if places.sizes is not self._sizes:
            self._resize(places.sizes, frame.execution)
        self._leader.regions[:, self._regions] = places.addresses[self._buffers] + self._offsets
        self._addresses = places.addresses

    def _resize(self, sizes: Sizes, execution: Execution) -> None:
        self._sizes = None
        numbers = self._numbers(sizes.numbers)
        scratch, shared = numbers[:2]
        self._temporaries = temporaries_of(execution, shared + scratch * self._pool.threads)
        self._leader.use(self._temporaries, shared, scratch)
        if self._table.parameters:
            self.registers[self._parameters] = numbers[2:]
        self._sizes = sizes

    def _address(self, base: object, execution: Execution) -> int:
        """0 for what depends on the frame."""
        if isinstance(base, KernelSpec):
            return self._library[base].address
        if isinstance(base, Variable):
            return execution.variables[base.name].ctypes.data
        if isinstance(base, Constant):
            return base.values.ctypes.data
        return self.registers.ctypes.data if base == REGISTERS else 0
