"""The code that walks a launch table, and the worker threads' loop.

A table is int64 words: a header, and then records. The header is the table's length, the region that holds its
registers, and the offset and stride in bytes of the tasks' own ones. A record is its length, its kind, and its words.
A kind that is not negative is the region of a kernel, and the words are that kernel's arguments. Kind has the others.

An operand is a number or a register's offset in bytes, times 4, plus its Tag.

Threads claim tasks and wait for finished tasks, never for each other, so a thread that gets no core delays nobody.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

from onert_py.backends.cpu.codegen.function import Function
from onert_py.backends.cpu.codegen.values import F32, F64, I32, I64, POINTER, Value
from onert_py.backends.cpu.runtime.plan import MAX_TASKS, KernelSpec


class Kind(IntEnum):
    CALL = -1
    """An operand for the kernel's region, and one for each argument."""
    MULTIPLY_ADD = -2
    """This and the next three: the register to write, then the operands."""
    MIN = -3
    MAX = -4
    DIVIDE = -5
    """Rounding down. A divisor of 0 gives 0."""
    LOAD = -6
    """The register, a region, an operand for the offset, and how many of the top bits read are not the value's."""
    JUMP = -7
    """If the first operand is below the second, skip as many words as the third says."""
    FORK = -8
    """An operand that counts the tasks, the number of bodies, the start of each and the end of the last, bodies."""
    LEAVE = -9
    """The status."""


class Tag(IntEnum):
    NUMBER = 0
    SHARED = 1
    """Only the leader writes these registers."""
    OWN = 2
    """A task's. The first holds its number."""


HEADER_WORDS = 4
STATUS, RESUME, FIRST_FREE_REGISTER = 0, 8, 16
"""Leaving a table sets these two shared registers: why, and how many words to skip in order to go on."""
_MAX_ARGUMENTS = 512
_TABLE_REGION = 3

# A ticket is a phase's serial number times 256, plus its number of tasks.
# The pool's shared block, in bytes. What different threads write lies on different cache lines.
TICKET, PHASE, REGIONS, REGIONS_STRIDE, THREADS, SPINS, STOP = range(0, 56, 8)
FINISHED = 128
SLEEPERS = 256
BUSY = 384
CLAIMS = 512
CLAIM_STRIDE = 64
POOL_BYTES = CLAIMS + CLAIM_STRIDE * MAX_TASKS

_SYSTEM_CALLS = {
    "x86_64": {"futex": 202, "sched_yield": 24},
    "aarch64": {"futex": 98, "sched_yield": 124},
    "armv7": {"futex": 240, "sched_yield": 158},
}
_FUTEX_WAIT, _FUTEX_WAKE = 128, 129
_SPINS_BEFORE_YIELD = 4096
_SPINS_BEFORE_SLEEP = 10_000  # some hundred microseconds: enough to bridge the Python between two runs


@dataclass(frozen=True)
class Lead(KernelSpec):
    """Runs a table. `regions` has a row for each thread. Arguments: the table, the pool's block, the bytes in a row."""

    def emit(self, f: Function) -> None:
        table = f.pointer_argument()
        pool = f.pointer_argument()
        stride = f.integer_argument().to(I64)
        alone = _atomic(pool + BUSY, "xchg", 1).differs(0)  # another run has the workers

        def fork(record: Value, count: Value) -> None:
            by_itself = alone | (count <= 1)
            with f.when(by_itself & (count > 0)):
                for task in f.range(count):
                    _run_task(record, task, f.regions)
            with f.when(by_itself ^ 1):
                _share(pool, record, count, stride)

        start = f.literal(I64, HEADER_WORDS)
        _Walker(table, f.regions, f.literal(I64, 0)).walk(table, start, table.load(I64), fork)
        with f.when(alone ^ 1):
            _publish(pool + BUSY, f.literal(I64, 0), "release")


@dataclass(frozen=True)
class Start(KernelSpec):
    """Readies a pool for new workers. Arguments: the pool's block, the number of threads, 1 to let them spin."""

    def emit(self, f: Function) -> None:
        pool = f.pointer_argument()
        (pool + THREADS).store(f.integer_argument().to(I64))
        (pool + SPINS).store(f.integer_argument().to(I64) * _SPINS_BEFORE_SLEEP)
        _publish(pool + SLEEPERS, f.literal(I64, 0))


@dataclass(frozen=True)
class Work(KernelSpec):
    """Serves a pool until it is stopped. Arguments: the pool's block, the thread's number."""

    def emit(self, f: Function) -> None:
        pool, thread = f.pointer_argument(), f.integer_argument().to(I64)
        served = [f.literal(I64, 0)]
        with f.repeat(served) as again:
            served[0] = _await_new_ticket(pool, served[0])
            _claim_tasks(pool, served[0], thread)
            again.append(_observe(pool + STOP).equals(0))


@dataclass(frozen=True)
class Stop(KernelSpec):
    """Ends a pool's workers. Argument: the pool's block."""

    def emit(self, f: Function) -> None:
        pool = f.pointer_argument()
        _publish(pool + STOP, f.literal(I64, 1))
        _announce(pool, f.literal(I64, 0))


ROUTINES = {"lead": Lead(), "start": Start(), "work": Work(), "stop": Stop()}


def _share(pool: Value, phase: Value, count: Value, stride: Value) -> None:
    f = pool.f
    (pool + PHASE).store(phase)
    (pool + REGIONS).store(f.regions)
    (pool + REGIONS_STRIDE).store(stride)
    all_finished = _observe(pool + FINISHED) + count
    _claim_tasks(pool, _announce(pool, count), f.literal(I64, 0))
    spins = [f.literal(I64, 0)]
    with f.repeat(spins) as again:
        waiting = _observe(pool + FINISHED) < all_finished
        with f.when(waiting):
            _pause(f)
        with f.when(waiting & (spins[0] > _SPINS_BEFORE_YIELD)):  # the task's thread may need this core
            _system_call(f, "sched_yield")
        spins[0] += 1
        again.append(waiting)


def _announce(pool: Value, count: Value) -> Value:
    ticket = (_observe(pool + TICKET) | MAX_TASKS) + 1 + count
    _publish(pool + TICKET, ticket)
    with pool.f.when(_observe(pool + SLEEPERS).differs(0)):
        _system_call(pool.f, "futex", pool + TICKET, count.like(_FUTEX_WAKE), count.like(2**31 - 1), count.like(0))
    return ticket


def _await_new_ticket(pool: Value, served: Value) -> Value:
    """Spin for a while, since waking from sleep costs as much as a small layer."""
    f = pool.f
    spins = [f.literal(I64, 0)]
    with f.repeat(spins) as again:
        ticket = _observe(pool + TICKET)
        waiting = ticket.equals(served)
        with f.when(waiting):
            _pause(f)
        with f.when(waiting & (spins[0] >= (pool + SPINS).load(I64))):
            _atomic(pool + SLEEPERS, "add", 1)
            _system_call(f, "futex", pool + TICKET, served.like(_FUTEX_WAIT), served & 0xFFFFFFFF, served.like(0))
            _atomic(pool + SLEEPERS, "sub", 1)
        spins[0] += 1
        again.append(waiting)
    return ticket


def _claim_tasks(pool: Value, ticket: Value, thread: Value) -> None:
    """Take this thread's share from its front, then go backwards through the others'.

    A thread thus meets the same part of each layer, which is still in its cache. A claim raises the task's word to
    the ticket, so a thread that is late with an old ticket can claim nothing.
    """
    f, count, threads = pool.f, ticket & MAX_TASKS, (pool + THREADS).load(I64)
    first, stop = (_quotient((thread + edge) * count + threads - 1, threads) for edge in (0, 1))
    with f.when(count > 0):
        for turn in f.range(count):
            task = (turn < stop - first).select(first + turn, stop - 1 - turn)
            task = (task < 0).select(task + count, task)
            claim = pool + CLAIMS + task * CLAIM_STRIDE
            with f.when(_observe(claim) < ticket), f.when(_atomic(claim, "max", ticket) < ticket):
                regions = (pool + REGIONS).load(POINTER) + thread * (pool + REGIONS_STRIDE).load(I64)
                _run_task((pool + PHASE).load(POINTER), task, regions)
                _atomic(pool + FINISHED, "add", 1)


def _quotient(dividend: Value, divisor: Value) -> Value:
    """Exact for numbers this small. Not every 32-bit Arm core can divide integers."""
    return (dividend.to(I32).to(F32) / divisor.to(I32).to(F32)).to(I32).to(I64)


def _run_task(fork: Value, task: Value, regions: Value) -> None:
    walker = _Walker((regions + 8 * _TABLE_REGION).load(POINTER), regions, task)
    with fork.f.when(_word(walker.table, 3) > 0):
        walker.own.store(task)
    body = task.minimum(_word(fork, 3) - 1)
    walker.walk(fork, _word(fork + body * 8, 4), _word(fork + body * 8, 5))


class _Walker:
    """Emits the loop that does what records say."""

    def __init__(self, table: Value, regions: Value, task: Value) -> None:
        self.f, self.table, self.regions = table.f, table, regions
        self.shared = self._region(_word(table, 1))
        self.own = self.shared + _word(table, 2) + task * _word(table, 3)

    def walk(self, base: Value, start: Value, end: Value, fork: Callable[[Value, Value], None] | None = None) -> None:
        """The positions count words from `base`. Only the leader, which passes `fork`, can fork or leave."""
        f, position, skipped = self.f, [start], self.f.stack(8)
        with f.when(start < end), f.repeat(position) as again:
            record = base + position[0] * 8
            kind, following = _word(record, 1), position[0] + record.load(I64)
            skipped.store(kind.like(0))
            with f.when(kind >= 0):
                self._call(kind, record + 16)
            with f.when(kind < 0):
                self._compute(kind, record)
                with f.when(kind.equals(Kind.JUMP)), f.when(self._operand(record, 2) < self._operand(record, 3)):
                    skipped.store(self._operand(record, 4))
                if fork:
                    with f.when(kind.equals(Kind.FORK)):
                        fork(record, self._operand(record, 2))
                    with f.when(kind.equals(Kind.LEAVE)):
                        (self.shared + STATUS).store(_word(record, 2))
                        (self.shared + RESUME).store(following - start - _word(base, HEADER_WORDS))
                        skipped.store(end)
            position[0] = following + skipped.load(I64)
            again.append(position[0] < end)

    def _compute(self, kind: Value, record: Value) -> None:
        f = self.f
        with f.when(kind.equals(Kind.CALL)):
            words = f.stack(8 * _MAX_ARGUMENTS)
            for offset in f.range((record.load(I64) - 2) * 8, 8):
                (words + offset).store(self._operand(record + offset, 2))
            self._call(words.load(I64), words + 8)
        with f.when((kind <= Kind.MULTIPLY_ADD) & (kind >= Kind.DIVIDE)):
            result = self._register(_word(record, 2))
            a = self._operand(record, 3)
            b = self._operand(record, 4)
            with f.when(kind.equals(Kind.MULTIPLY_ADD)):
                result.store(a * b + self._operand(record, 5))
            with f.when(kind.equals(Kind.MIN) | kind.equals(Kind.MAX)):
                result.store(kind.equals(Kind.MIN).select(a.minimum(b), a.maximum(b)))
            with f.when(kind.equals(Kind.DIVIDE)):
                result.store(_floor_divided(a.to(f.word), b.to(f.word)).to(I64))
        with f.when(kind.equals(Kind.LOAD)):
            value = (self._region(_word(record, 3)) + self._operand(record, 4)).load(I64)
            spare = _word(record, 5)
            self._register(_word(record, 2)).store((value << spare) >> spare)

    def _call(self, region: Value, arguments: Value) -> None:
        self.f.do(f"call void {self._region(region).name}({arguments}, {self.regions})")

    def _region(self, number: Value) -> Value:
        return (self.regions + number * 8).load(POINTER)

    def _register(self, operand: Value) -> Value:
        return (operand & Tag.OWN).differs(0).select(self.own, self.shared) + (operand >> 2)

    def _operand(self, record: Value, index: int) -> Value:
        """Without a branch, which could seldom be predicted: a number reads its own word."""
        word = _word(record, index)
        is_number = (word & 3).equals(Tag.NUMBER)
        return is_number.select(word >> 2, is_number.select(record, self._register(word)).load(I64))


def _word(record: Value, index: int) -> Value:
    return (record + 8 * index).load(I64)


def _floor_divided(dividend: Value, divisor: Value) -> Value:
    is_zero = divisor.equals(0)
    divisor = is_zero.select(divisor.like(1), divisor)
    if dividend.f.target.is_armv7:  # not every such core can divide integers
        quotient = (dividend.to(F64) / divisor.to(F64)).to(I32)
    else:
        quotient = dividend.binary("sdiv", divisor)
    rest = dividend - quotient * divisor
    rounded_up = rest.differs(0) & ((rest ^ divisor) < 0)
    return is_zero.select(quotient.like(0), rounded_up.select(quotient - 1, quotient))


def _observe(word: Value) -> Value:
    return word.f.emit(I64, f"load atomic i64, {word} seq_cst, align 8")


def _publish(word: Value, value: Value, order: str = "seq_cst") -> None:
    word.f.do(f"store atomic {value}, {word} {order}, align 8")


def _atomic(word: Value, operation: str, operand: Value | int) -> Value:
    """Returns what the word held before."""
    return word.f.emit(I64, f"atomicrmw {operation} {word}, {word.f.literal(I64, 0).like(operand)} seq_cst")


def _pause(f: Function) -> None:
    if f.target.is_arm:
        barrier = "llvm.arm.isb" if f.target.is_armv7 else "llvm.aarch64.isb"  # 'yield' takes no time on most cores
        f.call_void(barrier, f.literal(I32, 15))
    else:
        f.call_void("llvm.x86.sse2.pause")


def _system_call(f: Function, name: str, *arguments: Value) -> None:
    """Through libc's syscall(), which is region 2: llvmlite cannot assemble inline code for another architecture."""
    words = [f.literal(f.word, _SYSTEM_CALLS[f.target.architecture][name])]
    words += (argument if argument.type == POINTER else argument.to(f.word) for argument in arguments)
    syscall = (f.regions + 16).load(POINTER)
    f.emit(f.word, f"call {f.word} ({f.word}, ...) {syscall.name}({', '.join(map(str, words))})")
