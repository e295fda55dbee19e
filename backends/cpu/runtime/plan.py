"""What a layer wants done: kernel calls on places that are not yet addresses, with counts that may be Dims."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple, Union

import numpy as np

from onert_py.backends.cpu.codegen.function import Function
from onert_py.exec import HOST, IHostFunction
from onert_py.exec.memory import is_mapped
from onert_py.ir import Array, Operand, Shape, Tensor
from onert_py.ir.dims import Undecided, bounds, is_fixed, symbol
from onert_py.support.integers import round_up

MAX_TASKS = 255
TASK = symbol(0, MAX_TASKS - 1)
"""The number of the task, within a Fork."""


class KernelSpec(ABC):
    """A frozen dataclass that fixes a kernel's code. Its repr is the kernel's key in the cache, so it holds no Dim."""

    @abstractmethod
    def emit(self, f: Function) -> None: ...


class Temporary(Enum):
    """Memory that holds nothing from one layer to the next."""

    SCRATCH = 0
    """A thread's own, for the length of a task."""
    SHARED = 1
    """Passes results from one phase of a layer to the next."""


class Constant:
    """Values that kernels read, in an aligned buffer of their own or in a file of the cache."""

    def __init__(self, values: Array) -> None:
        self.values = values if is_mapped(values) else HOST.copy_of(values)

    def __reduce__(self) -> tuple[object, ...]:
        return Constant, (self.values,)

    @classmethod
    def zeros(cls, rows: int, size: int) -> Constant:
        """Rows of `size` bytes, to be filled in."""
        return cls(np.broadcast_to(np.uint8(0), (rows, size)))


@dataclass(frozen=True)
class Variable:
    name: str


class Ref(NamedTuple):
    """A place, as a number of bytes from the start of something whose address is not known yet.

    A Tensor is one that holds Dims. The launch writes out their numbers.
    """

    base: Operand | Constant | Tensor | Variable | Temporary
    offset: int = 0

    @classmethod
    def of(cls, operand: Operand, tensor: Tensor) -> Ref:
        """Of the operand's values, which need no storage if the tensor has them."""
        if tensor.values is None:
            return cls(operand)
        return cls(tensor if tensor.holds_dims else Constant(tensor.values))

    def at(self, offset: int) -> Ref:
        return Ref(self.base, self.offset + offset)


class Choice(NamedTuple):
    """One of several kernels that take the same arguments."""

    kernels: tuple[KernelSpec, ...]
    number: int


class Call(NamedTuple):
    """The arguments are in the order that the kernel's docstring gives. Counts are at least 1; strides are bytes."""

    kernel: KernelSpec | Choice
    arguments: list[Ref | int]


class Loop(NamedTuple):
    """The body, with `round` going from 0 up to the count."""

    body: Task
    round: int
    rounds: int


class When(NamedTuple):
    """The body, if the condition is above 0."""

    body: Task
    condition: int


class While(NamedTuple):
    """The test, and then, for as long as the condition is above 0, the body and the test again."""

    body: Task
    test: Task
    condition: int


class Fork(NamedTuple):
    """A phase: tasks that may run at once. If there are more than bodies, the last serves the rest. None may fork."""

    bodies: list[Task]
    tasks: int


class Let(NamedTuple):
    """Gives a symbol a value, or the signed integer of `size` bytes at a place.

    A symbol that gets several values may only be read by another Let, since Dims are worked out once where they can be.
    """

    name: int
    value: int | Ref
    size: int = 8


class Leave(NamedTuple):
    """Ends the launch with a status other than 0. It can be resumed from there."""

    status: int


Task = list[Union[Call, Loop, When, While, Fork, Let, Leave]]  # noqa: UP007 (they refer to it)
"""What one thread does, in order."""


class Guard(NamedTuple):
    """Kernels cannot raise. On bad inputs they set this shared word to 1, and `explain` is then run to say why."""

    word: Ref
    explain: IHostFunction


@dataclass
class Plan:
    """All the work of one layer, and the bytes of each kind of temporary memory that it needs."""

    calls: Task = field(default_factory=list)
    sizes: dict[Temporary, int] = field(default_factory=lambda: dict.fromkeys(Temporary, 0))
    guard: Guard | None = None
    in_place: Task | None = None
    """If the output may share the first input's storage: the calls that are then left."""

    def kernels(self) -> set[KernelSpec]:
        kernels = set(_kernels(self.calls))
        if not all(is_fixed(*vars(kernel).values()) for kernel in kernels):
            raise Undecided
        return kernels

    def reserve(self, size: int, where: Temporary = Temporary.SCRATCH) -> Ref:
        ref = Ref(where, self.sizes[where])
        self.sizes[where] += round_up(size, HOST.alignment)
        return ref


def repeated(rounds: int, body: Callable[[int], Task], unrolled: int = 2) -> Task:
    """The body for each round. Up to `unrolled` rounds are written out, which spares the launch its arithmetic."""
    if is_fixed(rounds) and rounds <= unrolled:
        return [call for each in range(rounds) for call in body(each)]
    if bounds(rounds)[1] <= 1:
        return when(rounds, lambda: body(0))
    each = symbol(0, bounds(rounds)[1] - 1)
    calls = body(each)
    return [Loop(calls, each, rounds)] if calls else []


def nested(extents: Shape, body: Callable[[Shape], Task], outer: Shape = ()) -> Task:
    """The body for each index of these extents."""
    return repeated(extents[0], lambda at: nested(extents[1:], body, (*outer, at))) if extents else body(outer)


def when(condition: int, body: Callable[[], Task]) -> Task:
    """The body, if the condition is above 0. It is not even planned if that cannot be."""
    low, high = bounds(condition)
    calls = body() if high > 0 else []
    return calls if low > 0 or not calls else [When(calls, condition)]


def _kernels(task: Task) -> Iterator[KernelSpec]:
    for each in task:
        if isinstance(each, Call):
            yield from each.kernel.kernels if isinstance(each.kernel, Choice) else [each.kernel]
        elif isinstance(each, Fork):
            yield from (kernel for body in each.bodies for kernel in _kernels(body))
        elif isinstance(each, Loop | When | While):
            yield from _kernels(each.body + each.test if isinstance(each, While) else each.body)
