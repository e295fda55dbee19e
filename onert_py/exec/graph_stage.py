"""Planning a stage from the nodes of its graph.

The first sizes that no plan serves are the example for the next: their extents become symbols, and the class holds all
sizes for which each comparison made in planning comes out the same.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

from onert_py.errors import ExecutionError
from onert_py.exec.buffers import EXCHANGED_BYTES, MOST_COPIED_BYTES
from onert_py.exec.function import IFunction
from onert_py.exec.in_place import find_rooms
from onert_py.exec.job import Job, Schedule
from onert_py.exec.memory import Memory
from onert_py.exec.memory_planner import Uses, plan_memory
from onert_py.exec.parts import find_parts
from onert_py.exec.stage import Stage, kind_of
from onert_py.exec.stage_plan import StagePlan
from onert_py.ir import DYNAMIC, Array, Node, Operand, Tensor
from onert_py.ir.dims import MAX_EXTENT, Dim, atom_of, is_fixed, substituted, symbol
from onert_py.ir.shapes import Sketch, Tensors
from onert_py.ir.size_class import SizeClass

_MAX_ROUNDS = 3


@dataclass(eq=False)
class GraphStage(Stage):
    nodes: Sequence[Node]
    arithmetic: Collection[Node]
    """The nodes that are shape arithmetic, and so have no job."""
    inputs: Sequence[Operand]
    outputs: Sequence[Operand]
    steering: Sequence[int]
    schedule: Schedule
    aliases: Mapping[Operand, Operand]
    memories: Mapping[Operand, Memory]
    binds_cheaply: bool
    is_whole_model: bool = False
    in_place: Mapping[Operand, Operand] = field(default_factory=dict)
    """Outputs, each with the input whose storage it may have."""

    def __post_init__(self) -> None:
        self.plans = defaultdict(list)
        self._examples: dict[object, list[int]] = {}
        self._varied: dict[object, set[int]] = defaultdict(set)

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
        ends = filter(is_fixed, (tensors[operand].nbytes for operand in (*self.inputs, *self.outputs)))
        return size >= EXCHANGED_BYTES and (not self.is_whole_model or sum(ends) >= MOST_COPIED_BYTES)

    def new_plan(self, inputs: Sequence[Array], numbers: list[int], is_observed: bool = False) -> StagePlan:
        kind = kind_of(inputs, numbers, is_observed)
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
            self.add_shapes(Sketch(self._input_tensors(inputs, numbers)))  # the same error, in numbers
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
