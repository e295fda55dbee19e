"""A stretch of a graph whose shapes all follow from its inputs.

It is planned once for each class of sizes. The first sizes that no plan serves are the example for the next: their
extents become symbols, and the class holds all sizes for which each comparison made in planning comes out the same.
"""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice
from operator import attrgetter

from onert_py.errors import ExecutionError
from onert_py.exec.binding import Binding, StagePlan
from onert_py.exec.buffers import EXCHANGED_BYTES, Arena
from onert_py.exec.execution import Execution
from onert_py.exec.function import IFunction
from onert_py.exec.in_place import find_rooms
from onert_py.exec.job import Job, Schedule
from onert_py.exec.memory import Memory
from onert_py.exec.memory_planner import Uses, plan_memory
from onert_py.exec.parts import find_parts
from onert_py.ir import DYNAMIC, Array, Node, Operand, Tensor
from onert_py.ir.dims import (
    MAX_EXTENT,
    Dim,
    atom_of,
    is_fixed,
    substituted,
    symbol,
)
from onert_py.ir.shapes import Tensors
from onert_py.ir.size_class import SizeClass, Sizes
from onert_py.support.fork_safety import delaying_fork

MAX_PLANS = 64
"""For one stage. Sizes fall into a handful of classes, so this only bounds the memory that a freak can take."""
_SLOW_BINDINGS_KEPT = 16
_MAX_ROUNDS = 3
_MOST_COPIED_BYTES = 4 << 20
_shape_of = attrgetter("shape")


@dataclass
class _Workspace:
    """What a stage keeps for one execution."""

    arena: Arena = field(default_factory=Arena)
    bindings: dict[object, Binding] = field(default_factory=dict)


def arena_bytes(execution: Execution) -> dict[str, int]:
    """How much the execution has set aside for tensors so far, by the name of the memory."""
    sizes: Counter[str] = Counter()
    for workspace in execution.private.values():
        for (memory, _), buffer in workspace.arena.buffers.items() if isinstance(workspace, _Workspace) else ():
            sizes[memory.name] += buffer.size
    return dict(sizes)


@dataclass(eq=False)
class Stage:
    nodes: Sequence[Node]
    arithmetic: Collection[Node]
    """The nodes that are shape arithmetic, and so have no job."""
    inputs: Sequence[Operand]
    outputs: Sequence[Operand]
    steering: Sequence[int]
    """The positions of the inputs whose values decide shapes."""
    schedule: Schedule
    aliases: Mapping[Operand, Operand]
    memories: Mapping[Operand, Memory]
    binds_cheaply: bool
    """All its functions do."""
    is_whole_model: bool = False
    in_place: Mapping[Operand, Operand] = field(default_factory=dict)
    """Outputs, each with the input whose storage it may have."""

    def __post_init__(self) -> None:
        self._plans: dict[object, list[StagePlan]] = defaultdict(list)
        self._examples: dict[object, list[int]] = {}
        self._varied: dict[object, set[int]] = defaultdict(set)

    def run(self, execution: Execution, inputs: Sequence[Array]) -> list[Array]:
        return self.binding(execution, inputs).run(inputs)

    def binding(self, execution: Execution, inputs: Sequence[Array]) -> Binding:
        key: tuple[object, ...] = tuple(map(_shape_of, inputs))
        if self.steering:
            key += tuple(inputs[at].tobytes() for at in self.steering)
        try:
            return execution.private[self].bindings[key]
        except KeyError:
            pass
        workspace: _Workspace = execution.private.setdefault(self, _Workspace())
        if len(workspace.bindings) >= (1 if self.binds_cheaply else _SLOW_BINDINGS_KEPT):
            del workspace.bindings[next(iter(workspace.bindings))]
        start = time.perf_counter()
        with delaying_fork(), execution.model.binding_lock:
            plan, sizes, measures = self._plan_for(inputs, is_observed=execution.observer is not None)
            workspace.bindings[key] = Binding(plan, sizes, measures, workspace.arena, execution)
        execution.planning_seconds += time.perf_counter() - start
        return workspace.bindings[key]

    def warm_up(self, execution: Execution, expected: Tensors) -> None:
        if all(x in expected for x in self.inputs) and all(
            expected[self.inputs[at]].values is not None for at in self.steering
        ):
            self.binding(execution, [expected[operand].stand_in() for operand in self.inputs])

    def add_shapes(self, tensors: Tensors) -> None:
        """Add all the stage's tensors to those of its inputs."""
        tensors.propagate(self.nodes, self.arithmetic)

    def work(self, tensors: Tensors, example: Sequence[Array], is_observed: bool) -> tuple[IFunction, Uses]:
        """What is left to run for the class of sizes in charge, of which these inputs are the example."""
        jobs = [job for job in self.schedule.jobs if not tensors.has_values_of(job.node)]
        tensors.rooms = find_rooms(self.in_place, jobs, tensors)
        tensors.parts = find_parts(jobs, tensors, [*self.inputs, *self.outputs], self.aliases)
        function = self.schedule.combine([job.observed() for job in jobs] if is_observed else jobs)
        taken_over = {output: source for output, source in self.in_place.items() if output in tensors.rooms}
        uses = self.uses(jobs)
        return function.specialize(tensors), replace(
            uses, aliases={**uses.aliases, **taken_over}
        ) if taken_over else uses

    def uses(self, jobs: Sequence[Job]) -> Uses:
        steps = [job.node.present_inputs + job.node.outputs for job in jobs]
        return Uses(self.inputs, steps, self.outputs, self.aliases, self.memories, self.schedule.shared)

    def _is_exchanged(self, tensors: Tensors, size: int) -> bool:
        """A model of fixed shapes keeps its ends in the arena and is bound once, unless copying them costs far more."""
        if not (self.binds_cheaply and is_fixed(size)):
            return self.binds_cheaply
        results = filter(is_fixed, (tensors[operand].nbytes for operand in self.outputs))
        return size >= EXCHANGED_BYTES and (not self.is_whole_model or sum(results) >= _MOST_COPIED_BYTES)

    def _plan_for(self, inputs: Sequence[Array], is_observed: bool) -> tuple[StagePlan, Sizes, list[int]]:
        numbers = list(chain.from_iterable(map(_shape_of, inputs)))
        for at in self.steering:
            numbers += Tensor.holding(inputs[at]).entries()
        kind = tuple(array.ndim for array in inputs), tuple(inputs[at].shape for at in self.steering), is_observed
        plans = self._plans[kind]
        for plan in chain(plans, self._new_plans(kind, inputs, numbers, is_observed)):
            with suppress(ExecutionError):  # planning for these numbers will report it
                if measured := plan.measured(numbers):
                    return plan, *measured
        raise AssertionError("a plan does not serve its own example")

    def _new_plans(
        self, kind: object, inputs: Sequence[Array], numbers: list[int], is_observed: bool
    ) -> Iterator[StagePlan]:
        plan = self._new_plan(kind, inputs, numbers, is_observed)
        if sum(map(len, self._plans.values())) >= MAX_PLANS:
            self._plans[max(self._plans, key=lambda each: len(self._plans[each]))].pop(0)
        self._plans[kind].append(plan)
        yield plan

    def _new_plan(self, kind: object, inputs: Sequence[Array], numbers: list[int], is_observed: bool) -> StagePlan:
        first = self._examples.setdefault(kind, numbers)
        self._varied[kind].update(at for at, number in enumerate(numbers) if number != first[at])
        extents = self._extents(inputs, numbers, self._varied[kind])
        example = {atom_of(extent): number for extent, number in zip(extents, numbers) if isinstance(extent, Dim)}
        for rounds_left in reversed(range(_MAX_ROUNDS)):
            size_class = SizeClass(example)
            with size_class.in_charge():
                tensors = self._input_tensors(inputs, extents)
                self._add_shapes_or_explain(tensors, inputs, numbers)
                # Extents that have to be equal are best written alike: kernels can then merge axes, and share work.
                if rounds_left and (solutions := size_class.solved()):
                    extents = [substituted(extent, solutions, {}) for extent in extents]
                    continue
                function, uses = self.work(tensors, inputs, is_observed)
                memory = plan_memory(uses, tensors, partial(self._is_exchanged, tensors))
            break
        return StagePlan(self.inputs, self.outputs, tensors, function, memory, extents, size_class.answers)

    def _add_shapes_or_explain(self, tensors: Tensors, inputs: Sequence[Array], numbers: list[int]) -> None:
        try:
            self.add_shapes(tensors)
        except ExecutionError:
            self.add_shapes(self._input_tensors(inputs, numbers))  # the same error, in numbers
            raise

    def _extents(self, inputs: Sequence[Array], numbers: list[int], varied: set[int]) -> list[int]:
        """A symbol for each number, unless it is the declared one, or a 0, or a 1 that has never been anything else."""
        declared: list[int] = []
        for at, (operand, array) in enumerate(zip(self.inputs, inputs)):
            shape = array.shape if at in self.steering else operand.shape
            declared += shape if shape is not None and len(shape) == array.ndim else [DYNAMIC] * array.ndim
        extents = []
        for at, (number, fixed) in enumerate(zip(numbers, declared)):
            is_fixed = number in (fixed, 0) or (number == 1 and at not in varied)
            extents.append(number if is_fixed else symbol(1))
        kinds = [inputs[at].dtype.kind for at in self.steering for _ in range(inputs[at].size)]
        for at, (number, kind) in enumerate(zip(numbers[len(declared) :], kinds), len(declared)):
            if kind == "f":
                extents.append(symbol(-(2**63), 2**63))
            elif abs(number) > MAX_EXTENT or kind == "b" or (number <= 1 and at not in varied):
                extents.append(number)
            else:
                extents.append(symbol(1 if number > 0 else -MAX_EXTENT))
        return extents

    def _input_tensors(self, inputs: Sequence[Array], extents: list[int]) -> Tensors:
        left = iter(extents)
        tensors = Tensors(
            (x, Tensor(x.element, tuple(islice(left, array.ndim)))) for x, array in zip(self.inputs, inputs)
        )
        for at in self.steering:
            operand, array = self.inputs[at], inputs[at]
            tensors[operand] = Tensor.of_entries(operand.element, array.shape, list(islice(left, array.size)))
        return tensors
