"""The code that walks a launch table, and the worker threads' loop.

A table is int64 words:

    table = number of phases, then each phase
    phase = its length, number of tasks, the start of each task and the end of the last (from the phase's start), tasks
    task  = calls
    call  = its length, the region that holds the kernel, the kernel's arguments

Threads claim tasks and wait for finished tasks, never for each other, so a thread that gets no core delays nobody.
"""

from __future__ import annotations

from dataclasses import dataclass

from onert_py.backends.cpu.codegen.function import Function
from onert_py.backends.cpu.codegen.values import F32, I32, I64, POINTER, Value
from onert_py.backends.cpu.runtime.plan import KernelSpec

MAX_TASKS = 255
"""In one phase. A ticket is a phase's serial number times 256, plus its number of tasks."""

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
class Leader(KernelSpec):
    """Runs a table. `regions` has a row for each thread. Arguments: the table, the pool's block, the bytes in a row."""

    def emit(self, f: Function) -> None:
        table, pool, stride = f.pointer_argument(), f.pointer_argument(), f.integer_argument().to(I64)
        alone = _atomic(pool + BUSY, "xchg", 1).differs(0)  # another run has the workers
        cursor = [table + 8]
        for _ in f.range(table.load(I64), carried=cursor):
            (phase,) = cursor
            count = (phase + 8).load(I64)
            by_itself = alone | count.equals(1)
            with f.when(by_itself):
                _run_tasks(phase, f.literal(I64, 0), count, f.regions)
            with f.when(by_itself ^ 1):
                _share(pool, phase, count, stride)
            cursor[0] = phase + phase.load(I64) * 8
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
class Worker(KernelSpec):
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


ROUTINES = {"lead": Leader(), "start": Start(), "work": Worker(), "stop": Stop()}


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
                _run_tasks((pool + PHASE).load(POINTER), task, task + 1, regions)
                _atomic(pool + FINISHED, "add", 1)


def _quotient(dividend: Value, divisor: Value) -> Value:
    """Exact for numbers this small. Not every 32-bit Arm core can divide integers."""
    return (dividend.to(I32).to(F32) / divisor.to(I32).to(F32)).to(I32).to(I64)


def _run_tasks(phase: Value, first: Value, stop: Value, regions: Value) -> None:
    f = phase.f
    position, end = [(phase + 16 + first * 8).load(I64)], (phase + 16 + stop * 8).load(I64)
    with f.repeat(position) as again:
        call = phase + position[0] * 8
        kernel = (regions + (call + 8).load(I64) * 8).load(POINTER)
        f.do(f"call void {kernel.name}({call + 16}, {regions})")
        position[0] += call.load(I64)
        again.append(position[0] < end)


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
