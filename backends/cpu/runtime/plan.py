"""What a layer wants done: kernel calls on places that are not yet addresses."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

import numpy as np

from onert_py.backends.cpu.codegen.function import Function
from onert_py.exec import HOST, IFunction
from onert_py.ir import Array, Operand
from onert_py.support.integers import round_up


class KernelSpec(ABC):
    """A frozen dataclass that fixes a kernel's code. Its repr is the kernel's key in the cache."""

    @abstractmethod
    def emit(self, f: Function) -> None: ...


class Temporary(Enum):
    """Memory that holds nothing from one layer to the next."""

    SCRATCH = 0
    """A thread's own, for the length of a task."""
    SHARED = 1
    """Passes results from one phase of a layer to the next."""


class Constant:
    """Values that kernels read, in an aligned buffer of their own."""

    def __init__(self, values: Array) -> None:
        self.values = HOST.copy_of(values)

    @classmethod
    def zeros(cls, rows: int, size: int) -> Constant:
        """Rows of `size` bytes, to be filled in."""
        return cls(np.broadcast_to(np.uint8(0), (rows, size)))


@dataclass(frozen=True)
class Variable:
    name: str


class Ref(NamedTuple):
    """A place, as a number of bytes from the start of something whose address is not known yet."""

    base: Operand | Constant | Variable | Temporary
    offset: int = 0
    step: int = 0
    """How far it moves in each round of a Series."""

    def at(self, offset: int, step: int = 0) -> Ref:
        return Ref(self.base, self.offset + offset, self.step + step)


class Call(NamedTuple):
    """The arguments are in the order that the kernel's docstring gives. Counts are at least 1; strides are bytes."""

    kernel: KernelSpec
    arguments: list[Ref | int]


Task = list[Call]
"""One thread makes these calls, in order."""


class Series(NamedTuple):
    """The same calls on evenly spaced places. Planning them once keeps binding quick, however large the tensors."""

    calls: list[Call]
    rounds: range = range(1)


class Guard(NamedTuple):
    """Kernels cannot raise. On bad inputs they set this shared word to 1, and `explain` is then run to say why."""

    word: Ref
    explain: IFunction


@dataclass
class Plan:
    """All the work of one layer, and the bytes of each kind of temporary memory that it needs."""

    phases: list[list[list[Series]]] = field(default_factory=list)
    """The tasks of a phase may run at once; a phase starts when the one before has ended."""
    sizes: dict[Temporary, int] = field(default_factory=lambda: dict.fromkeys(Temporary, 0))
    guard: Guard | None = None

    def add_phase(self, tasks: Sequence[Task]) -> None:
        self.add_series([[Series(task)] for task in tasks if task])

    def add_series(self, tasks: list[list[Series]]) -> None:
        """A phase whose tasks repeat themselves."""
        if len(tasks) == 1 and self.phases and len(self.phases[-1]) == 1:
            self.phases[-1][0] += tasks[0]
        elif tasks:
            self.phases.append(tasks)

    def kernels(self) -> set[KernelSpec]:
        return {call.kernel for tasks in self.phases for task in tasks for series in task for call in series.calls}

    def reserve(self, size: int, where: Temporary = Temporary.SCRATCH) -> Ref:
        ref = Ref(where, self.sizes[where])
        self.sizes[where] += round_up(size, HOST.alignment)
        return ref
