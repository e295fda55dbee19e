"""Encoding plans as the words that runner.py walks."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from onert_py.backends.cpu.runtime.plan import (
    TASK,
    Call,
    Choice,
    Fork,
    Leave,
    Let,
    Loop,
    Ref,
    Task,
    Temporary,
    When,
    While,
)
from onert_py.backends.cpu.runtime.runner import FIRST_FREE_REGISTER, HEADER_WORDS, RESUME, Kind, Tag
from onert_py.ir import Tensor
from onert_py.ir.dims import Atom, Dim, Undecided, atom_of, bounds, dim_of, floor_divided, is_fixed, symbols_of
from onert_py.support.integers import round_up

REGISTERS = "registers"
"""The base that stands for the table's registers."""
_FIXED_REGIONS = (Temporary.SCRATCH, Temporary.SHARED, "syscall", "table", "pool")
_FUNCTIONS: dict[object, Kind] = {min: Kind.MIN, max: Kind.MAX, floor_divided: Kind.DIVIDE}
_LARGEST_IMMEDIATE = 1 << 60
_CACHE_LINES = 128
_ZERO, _ONE = (number << 2 | Tag.NUMBER for number in (0, 1))
_JUMP_WORDS = 5


@dataclass
class _Scope:
    """A stretch of records. A Dim is worked out in the outermost one that has its symbols, and there only once."""

    is_in_fork: bool
    symbols: set[Atom] = field(default_factory=set)
    words: list[int] = field(default_factory=list)
    operands: dict[object, int] = field(default_factory=dict)

    def add(self, kind: int, *words: int) -> None:
        self.words += len(words) + 2, kind, *words

    def skip(self, words: int, unless_positive: int) -> None:
        self.add(Kind.JUMP, unless_positive, _ONE, _number(words))


class LaunchTable:
    """The words hold no addresses, only offsets into numbered regions; and no sizes, only ways to work them out."""

    def __init__(self, task: Task) -> None:
        self.parameters: dict[int, int] = {}
        """What the registers at these byte offsets must be given before a launch."""
        self.is_parallel = self.is_resumable = False
        self._bases: list[object] = list(_FIXED_REGIONS)
        self._regions: dict[object, int] = {base: index for index, base in enumerate(_FIXED_REGIONS)}
        self._scopes = [_Scope(is_in_fork=False)]
        self._shared_bytes, self._own_bytes, self._most_own_bytes, self._most_tasks = FIRST_FREE_REGISTER, 0, 0, 0
        self._encode(task)
        entry = _Scope(is_in_fork=False)
        if self.is_resumable:
            entry.add(Kind.JUMP, _ZERO, _ONE, RESUME << 2 | Tag.SHARED)
        records = entry.words + self._scopes[0].words
        first_own, own_stride = (round_up(size, _CACHE_LINES) for size in (self._shared_bytes, self._most_own_bytes))
        has_registers = self._shared_bytes > FIRST_FREE_REGISTER or self._most_own_bytes or self.is_resumable
        self.register_bytes = first_own + own_stride * self._most_tasks if has_registers else 0
        region = self._region(REGISTERS) if has_registers else 0
        self.words = np.array([HEADER_WORDS + len(records), region, first_own, own_stride, *records], np.int64)
        del self._scopes, self._regions

    @property
    def bases(self) -> list[object]:
        """What the regions after the fixed ones hold."""
        return self._bases[len(_FIXED_REGIONS) :]

    def _encode(self, task: Task) -> None:
        scope = self._scopes[-1]
        for each in task:
            match each:
                case Call():
                    self._call(each)
                case Fork():
                    self._fork(each)
                case Loop():
                    self._loop(each)
                case When(body, condition):
                    test = self._operand(condition)
                    with self._nested() as inner:
                        self._encode(body)
                    scope.skip(len(inner.words), test)
                    scope.words += inner.words
                case While():
                    self._while(each)
                case Let():
                    self._let(each)
                case Leave(status):
                    self.is_resumable = True
                    scope.add(Kind.LEAVE, status)

    def _call(self, call: Call) -> None:
        kernel = call.kernel
        words = [self._choice(kernel) if isinstance(kernel, Choice) else self._region(kernel)]
        for argument in call.arguments:
            if isinstance(argument, Ref):
                words += self._place(argument)
            else:
                words.append(argument)
        if is_fixed(*words):
            self._scopes[-1].add(*words)
        else:
            self._scopes[-1].add(Kind.CALL, *map(self._operand, words))

    def _fork(self, fork: Fork) -> None:
        assert not self._scopes[-1].is_in_fork
        self.is_parallel, self._most_tasks = True, max(self._most_tasks, bounds(fork.tasks)[1])
        count = self._operand(fork.tasks)
        bodies = list[int]()
        starts = [5 + len(fork.bodies)]
        for body in fork.bodies:
            with self._nested(is_in_fork=True) as inner:
                self._own_bytes = 0
                self._define(TASK)  # the runner puts it in the first register
                self._encode(body)
            bodies += inner.words
            starts.append(starts[0] + len(bodies))
        self._scopes[-1].add(Kind.FORK, count, len(fork.bodies), *starts, *bodies)

    def _loop(self, loop: Loop) -> None:
        scope, rounds = self._scopes[-1], self._operand(loop.rounds)
        with self._nested() as inner:
            counter = self._define(loop.round)
            self._encode(loop.body)
        inner.add(Kind.MULTIPLY_ADD, counter, counter, _ONE, _ONE)
        inner.add(Kind.JUMP, counter, rounds, _number(-len(inner.words) - _JUMP_WORDS))
        scope.add(Kind.MULTIPLY_ADD, counter, _ZERO, _ZERO, _ZERO)
        scope.skip(len(inner.words), rounds)
        scope.words += inner.words

    def _while(self, loop: While) -> None:
        with self._nested() as head:
            self._encode(loop.test)
            test = self._operand(loop.condition)
            with self._nested() as body:
                self._encode(loop.body)
        head.skip(len(body.words) + _JUMP_WORDS, test)
        head.words += body.words
        head.skip(-len(head.words) - _JUMP_WORDS, _ZERO)
        self._scopes[-1].words += head.words

    def _let(self, let: Let) -> None:
        name, scope = atom_of(let.name), self._scopes[-1]
        is_defined = any(name in each.symbols for each in self._scopes)
        register = self._operand(let.name) if is_defined else self._define(let.name)
        if isinstance(let.value, Ref):
            region, offset = self._place(let.value)
            scope.add(Kind.LOAD, register, region, self._operand(offset), 64 - 8 * let.size)
        else:
            scope.add(Kind.MULTIPLY_ADD, register, self._operand(let.value), _ONE, _ZERO)

    @contextmanager
    def _nested(self, is_in_fork: bool = False) -> Iterator[_Scope]:
        self._scopes.append(_Scope(is_in_fork or self._scopes[-1].is_in_fork))
        yield self._scopes[-1]
        self._scopes.pop()

    def _region(self, base: object) -> int:
        if base not in self._regions:
            self._regions[base] = len(self._bases)
            self._bases.append(base)
        return self._regions[base]

    def _choice(self, choice: Choice) -> int:
        if choice.kernels not in self._regions:
            self._regions[choice.kernels] = len(self._bases)
            self._bases += choice.kernels
        return self._regions[choice.kernels] + choice.number

    def _place(self, ref: Ref) -> tuple[int, int]:
        """A region and an offset."""
        if not isinstance(tensor := ref.base, Tensor):
            return self._region(ref.base), ref.offset
        scope = self._scope_of(symbols_of(tensor.entries()))
        if tensor not in scope.operands:
            assert not scope.is_in_fork
            scope.operands[tensor] = start = self._shared_bytes
            self._shared_bytes += round_up(tensor.nbytes, 8) + 8
            for at, entry in enumerate(tensor.entries()):  # each overwrites the spare bytes of the one before
                register = (start + at * tensor.dtype.itemsize) << 2 | Tag.SHARED
                scope.add(Kind.MULTIPLY_ADD, register, self._operand(entry), _ONE, _ZERO)
        return self._region(REGISTERS), scope.operands[tensor] + ref.offset

    def _operand(self, value: int | Atom) -> int:
        if not isinstance(value, Dim | Atom):
            return _number(int(value)) if abs(value) < _LARGEST_IMMEDIATE else self._parameter(value)
        scope = self._scope_of(frozenset([value]) if isinstance(value, Atom) and not value.function else value.symbols)
        if value not in scope.operands:
            scope.operands[value] = self._sum(value, scope) if isinstance(value, Dim) else self._atom(value, scope)
        return scope.operands[value]

    def _sum(self, dim: Dim, scope: _Scope) -> int:
        if dim.atom:
            return self._operand(dim.atom)
        total = self._operand(dim.terms.get((), 0))
        for product, coefficient in dim.terms.items():
            if product:
                term, *others = map(self._operand, product)
                for factor in others:
                    term = self._computed(scope, Kind.MULTIPLY_ADD, term, factor, _ZERO)
                total = self._computed(scope, Kind.MULTIPLY_ADD, term, self._operand(coefficient), total)
        return total

    def _atom(self, atom: Atom, scope: _Scope) -> int:
        if atom.function in _FUNCTIONS:
            return self._computed(scope, _FUNCTIONS[atom.function], *map(self._operand, atom.arguments))
        if any(atom.symbols & each.symbols for each in self._scopes):  # Python would have to work it out midway
            raise Undecided
        return self._parameter(dim_of(atom))

    def _computed(self, scope: _Scope, kind: Kind, *operands: int) -> int:
        register = self._register(scope)
        scope.add(kind, register, *operands)
        return register

    def _parameter(self, value: int) -> int:
        self.parameters[self._shared_bytes] = value
        return self._register(self._scopes[0])

    def _define(self, name: int) -> int:
        scope = self._scopes[-1]
        scope.symbols.add(atom_of(name))
        return scope.operands.setdefault(atom_of(name), self._register(scope))

    def _scope_of(self, symbols: frozenset[Atom]) -> _Scope:
        return next((each for each in reversed(self._scopes) if not each.symbols.isdisjoint(symbols)), self._scopes[0])

    def _register(self, scope: _Scope) -> int:
        if not scope.is_in_fork:
            self._shared_bytes += 8
            return (self._shared_bytes - 8) << 2 | Tag.SHARED
        self._own_bytes += 8
        self._most_own_bytes = max(self._most_own_bytes, self._own_bytes)
        return (self._own_bytes - 8) << 2 | Tag.OWN


def _number(value: int) -> int:
    return value << 2 | Tag.NUMBER
