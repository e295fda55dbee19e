"""A stage's plan for a class of sizes, and that plan made ready for one set of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from onert_py.errors import ExecutionError
from onert_py.exec.buffers import EXCHANGED_BYTES, MAX_ARENA_BYTES, Arena, Buffer, MemoryPlan
from onert_py.exec.execution import Execution, Shortcut
from onert_py.exec.frame import Frame, Places, SizedTensors
from onert_py.exec.function import IFunction
from onert_py.exec.memory import HOST, HostTensor
from onert_py.exec.recycling import Recycler
from onert_py.ir import Array, Operand
from onert_py.ir.dims import Atom
from onert_py.ir.shapes import Tensors
from onert_py.ir.size_class import Evaluator, Sizes


@dataclass(frozen=True, eq=False)
class StagePlan:
    """It holds no memory, so executions share it."""

    inputs: Sequence[Operand]
    outputs: Sequence[Operand]
    symbols: Sequence[Atom]
    """One for each extent of the inputs, and each value of those that steer shapes."""
    tensors: Tensors
    function: IFunction
    memory: MemoryPlan
    buffer_sizes: Evaluator
    """Gives None for sizes outside the class."""


class _Bound(NamedTuple):
    frame: Frame
    function: IFunction
    writers: list[tuple[int, Callable[[Array], None]]]
    readers: list[Callable[[], Array]]


class Binding:
    """Small inputs are copied into the arena and small outputs out of it. Large ones have a buffer for each run."""

    def __init__(
        self, plan: StagePlan, sizes: Sizes, buffer_sizes: Sequence[int], arena: Arena, execution: Execution
    ) -> None:
        if (total := sum(buffer_sizes)) > MAX_ARENA_BYTES:
            raise ExecutionError(
                f"the tensors need {total >> 30} GiB at once; the limit is {MAX_ARENA_BYTES >> 30} GiB"
            )
        self._plan, self._sizes, self._execution = plan, sizes, execution
        self._tensors = SizedTensors(plan.tensors, sizes) if sizes.numbers else plan.tensors
        self._exchanged: dict[int, Recycler] = {}
        self._buffers: list[Buffer] = []
        for number, ((memory, _, is_exchangeable), size) in enumerate(zip(plan.memory.buffers, buffer_sizes)):
            if is_exchangeable and size >= EXCHANGED_BYTES:
                self._exchanged[number] = Recycler()
                self._buffers.append(Buffer(None, size, 0))
            else:
                self._buffers.append(arena.buffer(memory, number, size))
        self._bound = None if self._exchanged else self._bind(self._buffers)

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        """The results are not the arena's, but may be views of the inputs or of each other."""
        return [read() for read in self._computed(inputs).readers]

    def borrow(self, inputs: Sequence[Array]) -> list[Array]:
        """As run(), without copying the outputs that are in host memory."""
        bound = self._computed(inputs)
        places = map(bound.frame.places.get, self._plan.outputs)
        return [x.array if isinstance(x, HostTensor) else read() for x, read in zip(places, bound.readers)]

    def shortcut(self, inputs: Sequence[Array]) -> Shortcut | None:
        """run() and the checks on its inputs in one frame of Python, if all the ends are copied in host memory."""
        if self._bound is None:
            return None
        frame, run_layers, ndarray, count = self._bound.frame, self._bound.function.run, np.ndarray, len(inputs)
        places = map(frame.places.get, (*self._plan.inputs, *self._plan.outputs))
        ends = [place.array for place in places if isinstance(place, HostTensor)]
        if len(ends) < count + len(self._plan.outputs):
            return None
        targets, results = [(at, x, x.shape, x.dtype) for at, x in enumerate(ends[:count])], ends[count:]

        def run(inputs: Any) -> list[Array] | None:
            if type(inputs) is not list or len(inputs) != count:
                return None
            for at, target, shape, dtype in targets:
                value = inputs[at]
                if type(value) is not ndarray or value.shape != shape or value.dtype != dtype:
                    return None
                target[...] = value
            run_layers(frame)
            return [results[0].copy()] if len(results) == 1 else [result.copy() for result in results]

        return run

    def _computed(self, inputs: Sequence[Array]) -> _Bound:
        bound = self._bound or self._bind(self._with_exchanged(inputs))
        for position, write in bound.writers:
            write(inputs[position])
        bound.function.run(bound.frame)
        return bound

    def _with_exchanged(self, inputs: Sequence[Array]) -> list[Buffer]:
        buffers, homes = list(self._buffers), self._plan.memory.homes
        for operand, array in zip(self._plan.inputs, inputs):
            if operand in homes and (number := homes[operand].buffer) in self._exchanged:
                content, address = HOST.readable(array, self._exchanged[number].buffer)
                buffers[number] = Buffer(content, array.nbytes, address)
        for number, recycler in self._exchanged.items():
            if buffers[number].content is None:
                content, address = recycler.buffer(buffers[number].size)
                buffers[number] = Buffer(content, content.size, address)
        return buffers

    def _bind(self, buffers: Sequence[Buffer]) -> _Bound:
        plan, homes = self._plan, self._plan.memory.homes
        frame = Frame(self._execution, self._tensors, Places(plan.memory, buffers, self._tensors, self._sizes))
        with self._execution.model.binding_lock:
            function = plan.function.bind(frame)

        def reader(operand: Operand) -> Callable[[], Array]:
            if operand not in homes:
                return frame.array(operand).copy
            return frame.array(operand).view if homes[operand].buffer in self._exchanged else frame.places[operand].read

        copied = ((at, x) for at, x in enumerate(plan.inputs) if x in homes and homes[x].buffer not in self._exchanged)
        return _Bound(
            frame, function, [(at, frame.places[x].write) for at, x in copied], list(map(reader, plan.outputs))
        )
