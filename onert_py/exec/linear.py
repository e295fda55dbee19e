"""The executor that runs a graph's nodes one after another."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from onert_py.errors import ExecutionError
from onert_py.exec.execution import Execution, GivenUp, IExecutor, Shortcut
from onert_py.exec.memory import owner_of
from onert_py.exec.stage import Stage, Step
from onert_py.ir import Array, Shape

if TYPE_CHECKING:
    from onert_py.exec.job import Job, Schedule


class Cut(NamedTuple):
    """The steps that compute some of a graph's outputs."""

    inputs: Sequence[Hashable]
    outputs: Sequence[Hashable]
    steps: Sequence[Step]
    constants: Mapping[Any, Array]
    """Those that are outputs, or inputs of steps."""
    updated: Collection[int]
    """The positions of the outputs that are written over inputs."""
    expected: Mapping[Any, Shape]
    """The likely shapes of inputs, and of what nodes between stages give."""


Cutter = Callable[[tuple[int, ...] | None, GivenUp], Cut]
"""Of one graph: from the positions of the outputs, or None for all. The cuts share their weights and code."""


class LinearExecutor(IExecutor):
    def __init__(self, cutter: Cutter, wanted: tuple[int, ...] | None = None, given_up: GivenUp = ()) -> None:
        self.cutter, self._arguments = cutter, (wanted, given_up)
        self.cut = cut = cutter(wanted, given_up)
        self.steps = steps = cut.steps
        # Most graphs are a single stage, which needs no table of values.
        is_whole = len(steps) == 1 and (steps[0].inputs, steps[0].outputs) == (cut.inputs, cut.outputs)
        self._whole = steps[0] if is_whole and isinstance(steps[0], Stage) else None
        self._owners = {id(owner_of(data)) for data in cut.constants.values()}
        fresh = {value for step in steps if step.gives_fresh_arrays for value in step.outputs}
        self._are_fresh = bool(self._whole) or len(fresh.intersection(cut.outputs)) == len(cut.outputs)
        last_reader = {value: step for step in steps for value in step.inputs if value not in cut.outputs}
        self._dead_after = [[x for x in dict.fromkeys(step.inputs) if last_reader.get(x) is step] for step in steps]

    def __reduce__(self) -> tuple[Any, ...]:
        """Without its plans."""
        return type(self), (self.cutter, *self._arguments)

    @classmethod
    def schedule(cls, jobs: Sequence[Job]) -> Schedule:
        """Arrange the jobs of one stage."""
        from onert_py.exec.job import Schedule  # a Program runs without it

        return Schedule(jobs)

    def execute(self, execution: Execution, inputs: Sequence[Array]) -> list[Array]:
        try:
            if self._whole:
                return self._unshared(self._whole.binding(execution, inputs).run(inputs), inputs)
            return self._unshared(self._step_by_step(execution, inputs), inputs)
        except MemoryError as error:
            raise ExecutionError("there is not enough memory for the run; use smaller inputs or free some") from error

    def borrow(self, execution: Execution, inputs: Sequence[Array]) -> list[Array]:
        if self._whole:
            return self._whole.binding(execution, inputs).borrow(inputs)
        return self.execute(execution, inputs)

    def shortcut(self, execution: Execution, inputs: Sequence[Array]) -> Shortcut | None:
        return self._whole.binding(execution, inputs).shortcut(inputs) if self._whole else None

    def warm_up(self, execution: Execution, shapes: Sequence[Shape] | None = None) -> list[Shape | None]:
        cut = self.cut
        known: dict[Hashable, Shape | None] = dict(cut.expected if shapes is None else zip(cut.inputs, shapes))
        for step in self.steps:
            given = [shape for value in step.inputs if (shape := known.get(value)) is not None]
            if isinstance(step, Stage) and not step.steering and len(given) == len(step.inputs):
                stand_ins = [np.broadcast_to(np.uint8(0), shape) for shape in given]
                known.update(zip(step.outputs, step.binding(execution, stand_ins).output_shapes()))
        return list(map(known.get, cut.outputs))

    def pruned(self, wanted: Sequence[int], given_up: GivenUp = ()) -> IExecutor:
        is_all = list(wanted) == list(range(len(self.cut.outputs)))
        if is_all and not given_up:
            return self
        other = type(self)(self.cutter, tuple(wanted), given_up)
        return self if is_all and not other.cut.updated else other

    def _step_by_step(self, execution: Execution, inputs: Sequence[Array]) -> list[Array]:
        cut = self.cut
        values = dict(zip(cut.inputs, inputs))
        values.update(cut.constants)
        value_of = values.__getitem__
        for step, dead in zip(self.steps, self._dead_after):
            values.update(zip(step.outputs, step.run(execution, list(map(value_of, step.inputs)))))
            for value in dead:
                del values[value]
        return list(map(value_of, cut.outputs))

    def _unshared(self, results: list[Array], inputs: Sequence[Array]) -> list[Array]:
        """Copies of those that are views of an input, a constant or each other, or are not plain arrays."""
        taken, updated = None, self.cut.updated
        for at, result in enumerate(results):
            if (result.base is None and self._are_fresh) or at in updated:
                continue
            taken = taken or {*self._owners, *map(id, map(owner_of, (*inputs, *(results[at] for at in updated))))}
            owner = id(owner_of(result))
            if owner in taken or not result.flags.carray:
                results[at] = result.copy()
            taken.add(owner)
        return results
