"""The executor that runs a graph's nodes one after another."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Protocol

from onert_py.errors import ExecutionError
from onert_py.exec.execution import Execution, GivenUp, IExecutor, Shortcut
from onert_py.exec.function import IHostFunction
from onert_py.exec.job import Job, Schedule
from onert_py.exec.memory import owner_of
from onert_py.exec.stage import Stage
from onert_py.ir import Array, Operand, Tensor
from onert_py.ir.shapes import Tensors, require_within_limits


class DynamicStep:
    """A node whose output shapes are only known once it has run. It runs between two stages."""

    def __init__(self, function: IHostFunction) -> None:
        self.function = function
        self.inputs = function.node.present_inputs
        self.outputs = function.node.outputs

    def run(self, execution: Execution, inputs: Sequence[Array]) -> list[Array]:
        """The results may be views of the inputs."""
        node, observer = self.function.node, execution.observer
        values = dict(zip(self.inputs, inputs))
        if observer:
            observer.node_begin(node, lambda operand: values[operand].copy())
        tensors = [Tensor.holding(values[x], x.element) if x else None for x in node.inputs]
        if not node.op.data_dependent:
            require_within_limits(node, node.infer(tensors))
        results = self.function.compute(tensors, execution)
        if observer:
            values.update(zip(self.outputs, results))
            observer.node_end(node, lambda operand: values[operand].copy())
        return results


Step = Stage | DynamicStep


class Cutter(Protocol):
    """Of one graph. All the steps that it gives share their functions."""

    def steps(self, outputs: Sequence[Operand], in_place: Mapping[Operand, Operand]) -> list[Step]:
        """Those that compute some of the graph's outputs."""

    def in_place(self, given_up: Mapping[Operand, Operand]) -> Mapping[Operand, Operand]:
        """Those of the outputs that can be written over the inputs which are given up for them."""


class LinearExecutor(IExecutor):
    """`in_place` has outputs, each with the input that it may overwrite."""

    def __init__(
        self,
        inputs: Sequence[Operand],
        outputs: Sequence[Operand],
        cutter: Cutter,
        in_place: Mapping[Operand, Operand] | None = None,
    ) -> None:
        self.inputs, self.outputs, self._cutter = inputs, outputs, cutter
        self.steps = steps = cutter.steps(outputs, in_place or {})
        self._updated = {outputs.index(output) for output in in_place or ()}
        # Most graphs are a single stage, which needs no table of values.
        is_whole = len(steps) == 1 and (steps[0].inputs, steps[0].outputs) == (inputs, outputs)
        self._whole = steps[0] if is_whole and isinstance(steps[0], Stage) else None
        read = (*outputs, *(operand for step in steps for operand in step.inputs))
        self._constants = {operand: operand.data for operand in read if operand.data is not None}
        self._owners = {id(owner_of(data)) for data in self._constants.values()}
        last_reader = {operand: step for step in steps for operand in step.inputs if operand not in outputs}
        self._dead_after = {
            step: [x for x in dict.fromkeys(step.inputs) if last_reader.get(x) is step] for step in steps
        }

    @classmethod
    def schedule(cls, jobs: Sequence[Job]) -> Schedule:
        """Arrange the jobs of one stage."""
        return Schedule(jobs)

    def execute(self, execution: Execution, inputs: Sequence[Array]) -> list[Array]:
        try:
            results = self._whole.run(execution, inputs) if self._whole else self._step_by_step(execution, inputs)
            return self._unshared(results, inputs)
        except MemoryError as error:
            raise ExecutionError("there is not enough memory for the run; use smaller inputs or free some") from error

    def borrow(self, execution: Execution, inputs: Sequence[Array]) -> list[Array]:
        if self._whole:
            return self._whole.binding(execution, inputs).borrow(inputs)
        return self.execute(execution, inputs)

    def shortcut(self, execution: Execution, inputs: Sequence[Array]) -> Shortcut | None:
        return self._whole.binding(execution, inputs).shortcut(inputs) if self._whole else None

    def warm_up(self, execution: Execution, expected: Tensors) -> None:
        for step in self.steps:
            if isinstance(step, Stage):
                step.warm_up(execution, expected)

    def pruned(self, wanted: Sequence[int], given_up: GivenUp = ()) -> IExecutor:
        outputs = [self.outputs[at] for at in wanted]
        in_place = self._cutter.in_place({self.outputs[output]: self.inputs[source] for output, source in given_up})
        is_same = outputs == self.outputs and not in_place
        return self if is_same else type(self)(self.inputs, outputs, self._cutter, in_place)

    def _step_by_step(self, execution: Execution, inputs: Sequence[Array]) -> list[Array]:
        values = self._constants | dict(zip(self.inputs, inputs))
        for step in self.steps:
            values.update(zip(step.outputs, step.run(execution, [values[operand] for operand in step.inputs])))
            for operand in self._dead_after[step]:
                del values[operand]
        return [values[operand] for operand in self.outputs]

    def _unshared(self, results: list[Array], inputs: Sequence[Array]) -> list[Array]:
        """Copies of those that are views of an input, a constant or each other, or are not plain arrays."""
        taken = None
        for at, result in enumerate(results):
            if (result.base is None and self._whole) or at in self._updated:
                continue
            taken = taken or {*self._owners, *map(id, map(owner_of, (*inputs, *(results[at] for at in self._updated))))}
            owner = id(owner_of(result))
            if owner in taken or not result.flags.carray:
                results[at] = result.copy()
            taken.add(owner)
        return results
