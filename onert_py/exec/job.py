"""A node as an executor sees it, and the arrangement that an executor makes of a stage's nodes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from onert_py.exec.frame import Frame
from onert_py.exec.function import FunctionSequence, HookFunction, IFunction
from onert_py.exec.memory import Memory
from onert_py.ir import Array, Node, Operand


@dataclass(frozen=True, eq=False)
class Job:
    """A node with the function that runs it."""

    node: Node
    function: IFunction
    memories: Mapping[Operand, Memory]
    """Where each of its computed operands lives."""
    lane: Memory
    """The device whose memory the node reads or writes, or else the host."""
    sync: Callable[[], None]
    """Waits for that device."""
    binds_cheaply: bool = False

    def observed(self) -> Job:
        return replace(self, function=_hooked(self.node, self.function, self.sync))


def in_sequence(jobs: Sequence[Job]) -> IFunction:
    return FunctionSequence(job.function for job in jobs)


@dataclass(frozen=True)
class Schedule:
    jobs: Sequence[Job]
    """In an order in which they can run."""
    combine: Callable[[Sequence[Job]], IFunction] = in_sequence
    """Makes the function that runs them all."""
    shared: frozenset[Operand] = frozenset()
    """Operands that two threads use. No order says when those are dead, so their storage is never reused."""


def dependencies(jobs: Sequence[Job]) -> dict[Job, list[Job]]:
    """What each job must wait for: its producers and, if it touches state, the last job that did."""
    producer: dict[Operand, Job] = {}
    last_impure: list[Job] = []
    result = {}
    for job in jobs:
        result[job] = [producer[operand] for operand in job.node.present_inputs if operand in producer]
        if not job.node.op.pure:
            result[job] += last_impure
            last_impure = [job]
        producer.update(dict.fromkeys(job.node.outputs, job))
    return result


def _hooked(node: Node, function: IFunction, sync: Callable[[], None]) -> HookFunction:
    """The function, reporting to the observer of whichever execution runs it."""

    def setup(frame: Frame) -> None:
        assert frame.execution.observer
        frame.execution.observer.node_begin(node, partial(_read, frame))

    def teardown(frame: Frame) -> None:
        assert frame.execution.observer
        sync()
        frame.execution.observer.node_end(node, partial(_read, frame))

    return HookFunction(function, setup, teardown)


def _read(frame: Frame, operand: Operand) -> Array:
    return frame.places[operand].read() if operand in frame.places else frame.tensors[operand].data.copy()
