"""A stage's plan, made ready for one set of sizes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from onert_py.errors import ExecutionError
from onert_py.exec.buffers import EXCHANGED_BYTES, MAX_ARENA_BYTES, MOST_COPIED_BYTES, Arena, Buffer, BufferPlan
from onert_py.exec.exchange import updatable
from onert_py.exec.execution import Execution, Shortcut
from onert_py.exec.memory import ITensor
from onert_py.ir import Array, Shape
from onert_py.ir.arithmetic import Evaluator

_RUNS_BEFORE_SETTLING = 2


class End(NamedTuple):
    """An input or output in a buffer of the host. The slices pick extents from the plan's measures."""

    buffer: int
    offset: int
    dtype: np.dtype[Any]
    shape: slice
    room: slice | None
    strides: slice | None


class Work(NamedTuple):
    """What runs on one set of buffers. The inputs and outputs, by position, are those that have no End."""

    run: Callable[[], None]
    inputs: Mapping[int, ITensor]
    outputs: Mapping[int, Array | ITensor]


Binder = Callable[[Sequence[Buffer]], Work]


class Unexplained(Exception):
    """A kernel met bad inputs, and the plan lacks the op that can say why. `rerun` takes the stage's inputs."""

    def __init__(self, rerun: Callable[[Sequence[Array]], list[Array]]) -> None:
        self.rerun = rerun


class IPlan(ABC):
    """For one class of sizes. It holds no memory, so executions share it."""

    buffers: Sequence[BufferPlan]
    input_ends: Sequence[End | None]
    output_ends: Sequence[End | None]
    measure: Evaluator
    """From a stage's numbers, if they are in the class, to measures. The first are the buffers' sizes."""

    @abstractmethod
    def binder(self, execution: Execution, measures: Sequence[int]) -> Binder: ...

    @cached_property
    def updated_buffers(self) -> set[int]:
        return {end.buffer for end in self.input_ends if end and end.room}


class _Bound(NamedTuple):
    run: Callable[[], None]
    targets: list[tuple[int, Array | ITensor]]
    """Where the inputs that are copied go, with their positions."""
    results: list[tuple[Array | ITensor, bool]]
    """Each with whether it is handed over as it is."""


class Binding:
    """Small inputs are copied into the arena and small outputs out of it. Large ones have a buffer for each run."""

    def __init__(self, plan: IPlan, measures: Sequence[int], arena: Arena, execution: Execution) -> None:
        if (total := sum(measures[: len(plan.buffers)])) > MAX_ARENA_BYTES:
            raise ExecutionError(
                f"the tensors need {total >> 30} GiB at once; the limit is {MAX_ARENA_BYTES >> 30} GiB"
            )
        self._plan, self._measures, self._arena = plan, measures, arena
        self._binder = plan.binder(execution, measures)
        self._runs = 0
        self._place(EXCHANGED_BYTES)

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        """The results are not the arena's, but may be views of the inputs or of each other."""
        results = self._computed(inputs)
        return [x if is_given else x.copy() if type(x) is np.ndarray else x.read() for x, is_given in results]

    def borrow(self, inputs: Sequence[Array]) -> list[Array]:
        """As run(), without copying the outputs that are in host memory."""
        return [x.read() if isinstance(x, ITensor) else x for x, _ in self._computed(inputs)]

    def output_shapes(self) -> list[Shape | None]:
        """None for one that is not in a buffer of the host."""
        return [end and tuple(self._measures[end.shape]) for end in self._plan.output_ends]

    def shortcut(self, inputs: Sequence[Array]) -> Shortcut | None:
        """run() and the checks on its inputs in one frame of Python, if all the ends are copied in host memory."""
        if self._runs >= _RUNS_BEFORE_SETTLING and self._bound is None:
            self._settle()
        if self._bound is None or not all((*self._plan.input_ends, *self._plan.output_ends)):
            return None
        run_layers, ndarray, count = self._bound.run, np.ndarray, len(inputs)
        targets = [(at, x, x.shape, x.dtype) for at, x in self._bound.targets if isinstance(x, ndarray)]
        results = [x for x, _ in self._bound.results if isinstance(x, ndarray)]

        def run(inputs: Any) -> list[Array] | None:
            if type(inputs) is not list or len(inputs) != count:
                return None
            for at, target, shape, dtype in targets:
                value = inputs[at]
                if type(value) is not ndarray or value.shape != shape or value.dtype != dtype:
                    return None
                target[...] = value
            try:
                run_layers()
            except Unexplained as problem:
                return problem.rerun(inputs)
            return [results[0].copy()] if len(results) == 1 else [result.copy() for result in results]

        return run

    def _settle(self) -> None:
        """Sizes that repeat are run as fixed ones are: copying the ends costs less than binding for each run."""
        ends = {end.buffer for end in (*self._plan.input_ends, *self._plan.output_ends) if end}
        if not self._plan.updated_buffers and sum(self._measures[at] for at in ends) < MOST_COPIED_BYTES:
            self._arena.recyclers.clear()
            self._place(MAX_ARENA_BYTES)

    def _place(self, exchanged_bytes: int) -> None:
        plan, arena, updated = self._plan, self._arena, self._plan.updated_buffers
        self._buffers: list[Buffer | None] = [
            None
            if is_exchangeable and (size >= exchanged_bytes or number in updated)
            else arena.buffer(memory, number, size)
            for number, ((memory, _, is_exchangeable), size) in enumerate(zip(plan.buffers, self._measures))
        ]
        """None for those that are exchanged."""
        kept = list(filter(None, self._buffers))
        self._bound = self._bind(kept) if len(kept) == len(self._buffers) else None

    def _computed(self, inputs: Sequence[Array]) -> list[tuple[Any, bool]]:
        run, targets, results = self._bound or self._bind(self._with_exchanged(inputs))
        for position, target in targets:
            if isinstance(target, np.ndarray):
                target[...] = inputs[position]
            else:
                target.write(inputs[position])
        try:
            run()
        except Unexplained as problem:
            return [(result, True) for result in problem.rerun(inputs)]
        return results

    def _with_exchanged(self, inputs: Sequence[Array]) -> list[Buffer]:
        buffers, measures, recyclers = self._buffers[:], self._measures, self._arena.recyclers
        self._runs += 1
        for end, array in zip(self._plan.input_ends, inputs):
            if end and buffers[number := end.buffer] is None:
                place = updatable(array, tuple(measures[end.room])) if end.room else recyclers[number].readable(array)
                buffers[number] = Buffer(*place)
        return [buffer or Buffer(*recyclers[at].buffer(measures[at])) for at, buffer in enumerate(buffers)]

    def _bind(self, buffers: Sequence[Buffer]) -> _Bound:
        plan, measures, kept, work = self._plan, self._measures, self._buffers, self._binder(buffers)

        def view(end: End) -> Array:
            shape, strides = measures[end.shape], end.strides and measures[end.strides]
            return np.ndarray(
                shape, end.dtype, buffers[end.buffer].content, end.offset and end.offset * all(shape), strides
            )

        copied = [(at, view(end)) for at, end in enumerate(plan.input_ends) if end and kept[end.buffer]]
        outputs = enumerate(plan.output_ends)
        results = [(view(end), not kept[end.buffer]) if end else (work.outputs[at], False) for at, end in outputs]
        return _Bound(work.run, [*copied, *work.inputs.items()], results)
