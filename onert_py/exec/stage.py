"""A stretch of a graph whose shapes all follow from the shapes of its inputs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

import numpy as np

from onert_py.errors import ExecutionError
from onert_py.exec.execution import Execution, Shortcut
from onert_py.exec.frame import Frame
from onert_py.exec.job import Schedule
from onert_py.exec.memory import HostTensor, Memory
from onert_py.ir import Array, Node, Operand, Storage, Tensor
from onert_py.ir.shapes import Tensors, Timing
from onert_py.support.fork_safety import delaying_fork

MAX_BINDINGS = 16
MAX_ARENA_BYTES = 1 << 36
_shape_of = attrgetter("shape")


@dataclass(frozen=True)
class ArenaPlan:
    size: int
    storages: Mapping[Operand, Storage]


class Binding:
    """A stage made ready for one set of input shapes."""

    def __init__(self, stage: Stage, frame: Frame) -> None:
        self.frame = frame
        self.function = stage.schedule.function(observed=frame.execution.observer is not None).bind(frame)
        places = frame.places
        self._writers = [(at, places[operand].write) for at, operand in enumerate(stage.inputs) if operand in places]
        self._readers = [places[out].read if out in places else frame.tensors[out].data.copy for out in stage.outputs]
        self._input_places = [places.get(operand) for operand in stage.inputs]
        self._places = [places.get(out) for out in stage.outputs]
        self.shortcut = self._shortcut()

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        for position, write in self._writers:
            write(inputs[position])
        self.function.run(self.frame)
        return [read() for read in self._readers]

    def _shortcut(self) -> Shortcut | None:
        """run() and the checks on its inputs in one frame of Python, if all the ends are in host memory."""
        ends = [place.array for place in (*self._input_places, *self._places) if isinstance(place, HostTensor)]
        count, frame, run_layers, ndarray = len(self._input_places), self.frame, self.function.run, np.ndarray
        if len(ends) < count + len(self._places):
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

    def borrow(self, inputs: Sequence[Array]) -> list[Array]:
        """As run(), without copying the outputs that are in host memory."""
        for position, write in self._writers:
            write(inputs[position])
        self.function.run(self.frame)
        return [x.array if isinstance(x, HostTensor) else read() for x, read in zip(self._places, self._readers)]


@dataclass
class _Workspace:
    """A stage's arenas in one execution, and the bindings that share them."""

    arenas: dict[Memory, tuple[int, Any]] = field(default_factory=dict)
    bindings: dict[object, Binding] = field(default_factory=dict)

    def arena(self, memory: Memory, size: int) -> Any:
        if size > MAX_ARENA_BYTES:
            raise ExecutionError(f"the tensors need {size >> 30} GiB at once; the limit is {MAX_ARENA_BYTES >> 30} GiB")
        capacity, buffer = self.arenas.get(memory, (0, None))
        if buffer is None or size > capacity:
            self.bindings.clear()
            capacity = max(size, min(capacity * 3 // 2, memory.max_buffer_bytes))
            buffer = memory.allocate(capacity)
            self.arenas[memory] = capacity, buffer
        return buffer


def arena_bytes(execution: Execution) -> dict[str, int]:
    """How much the execution has set aside for tensors so far, by the name of the memory."""
    sizes: Counter[str] = Counter()
    for workspace in execution.private.values():
        if isinstance(workspace, _Workspace):
            sizes.update({memory.name: capacity for memory, (capacity, _) in workspace.arenas.items()})
    return dict(sizes)


@dataclass(eq=False)
class Stage:
    nodes: Sequence[Node]
    timings: Mapping[Node, Timing]
    inputs: Sequence[Operand]
    outputs: Sequence[Operand]
    shape_values: Sequence[int]
    """Which inputs are an earlier stage's shape arithmetic, so that a binding depends on their values."""
    schedule: Schedule
    plan_arenas: Callable[[Stage, Tensors], Mapping[Memory, ArenaPlan]]

    def run(self, execution: Execution, inputs: Sequence[Array]) -> list[Array]:
        return self.binding(execution, inputs).run(inputs)

    def binding(self, execution: Execution, inputs: Sequence[Array]) -> Binding:
        key: tuple[object, ...] = tuple(map(_shape_of, inputs))
        if self.shape_values:
            key += tuple(inputs[at].tobytes() for at in self.shape_values)
        try:
            return execution.private[self].bindings[key]
        except KeyError:
            tensors = Tensors(
                (operand, Tensor(operand.element, array.shape, array.copy() if at in self.shape_values else None))
                for at, (operand, array) in enumerate(zip(self.inputs, inputs))
            )
            return self._bind(execution, tensors, key)

    def warm_up(self, execution: Execution, expected: Tensors) -> None:
        if not self.shape_values and all(operand in expected for operand in self.inputs):
            key = tuple(expected[operand].shape for operand in self.inputs)
            if self not in execution.private or key not in execution.private[self].bindings:
                self._bind(execution, Tensors((operand, expected[operand]) for operand in self.inputs), key)

    @delaying_fork()
    def _bind(self, execution: Execution, tensors: Tensors, key: object) -> Binding:
        workspace: _Workspace = execution.private.setdefault(self, _Workspace())
        tensors.propagate(self.nodes, self.timings)
        places = {}
        for memory, plan in self.plan_arenas(self, tensors).items():
            arena = workspace.arena(memory, plan.size)
            places.update({operand: memory.tensor(arena, storage) for operand, storage in plan.storages.items()})
        if len(workspace.bindings) >= MAX_BINDINGS:
            del workspace.bindings[next(iter(workspace.bindings))]
        with execution.model.binding_lock:
            workspace.bindings[key] = Binding(self, Frame(execution, tensors, places))
        return workspace.bindings[key]
