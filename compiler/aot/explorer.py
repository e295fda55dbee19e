"""Planning, without a run, the classes of sizes that runs will meet. The target's code may not run on this machine."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, combinations, groupby, islice
from typing import NamedTuple, cast

import numpy as np

from onert_py.backends.bulk.recorder import NotCompiled, Recorder
from onert_py.compiler.aot.samples import LADDER, Misfit
from onert_py.errors import ExecutionError
from onert_py.exec.dynamic_step import DynamicStep
from onert_py.exec.execution import CompiledModel
from onert_py.exec.graph_stage import GraphStage
from onert_py.exec.linear import LinearExecutor
from onert_py.exec.stage import Kind, kind_of
from onert_py.exec.stage_plan import StagePlan
from onert_py.ir import Graph, Node, Shape, Tensor
from onert_py.ir.program import Fields
from onert_py.ir.shapes import Sketch, Tensors
from onert_py.ops.control import If, Loop, While

_MOST_PLANS = 24
_TYPICAL_COUNT = 24
_LIKELY_COUNTS = (0, 0, 1, 2, 3, _TYPICAL_COUNT)
_GUESSES = 40
"""For the values that steer one stage, in one walk."""
_WALKS_FOR_GUESSES = 32
_PASSES = 3
_LAST_SCANNED = 1100
_MOST_MISFITS_IN_A_SCAN = 6


class _Planned(NamedTuple):
    plan: StagePlan
    kind: Kind
    example: list[Tensor]
    outcome: Fields | NotCompiled


class Explorer:
    """It walks the graphs with shapes alone, and guesses the values that steer shapes."""

    def __init__(self, model: CompiledModel, recorder: Recorder) -> None:
        self._model, self._recorder = model, recorder
        self._planned: dict[GraphStage, list[_Planned]] = defaultdict(list)
        self._seen: dict[GraphStage, set[tuple[int, ...]]] = defaultdict(set)
        self._misfits: dict[tuple[GraphStage, Kind, tuple[int, ...]], ExecutionError] = {}
        self._random = random.Random(0)
        self._guessed: list[int] = []
        self._has_guessed = False
        self.unforeseeable: set[Node] = set()
        """They take shapes from the caller's values, or from several computed ones. Guessing may well miss some."""
        self.error: ExecutionError | None = None
        """Why the first shapes that did not fit did not."""

    def fits(self, shapes: Sequence[Shape]) -> bool:
        return not self.plan(shapes)

    def plan(self, shapes: Sequence[Shape]) -> Misfit | None:
        """Plan for inputs of these shapes, if the model takes them."""
        graph, self._guessed = self._model.main, []
        try:
            self._walk(graph, [Tensor(x.element, shape) for x, shape in zip(graph.inputs, shapes)])
        except ExecutionError as error:
            self.error = self.error or error
            return error if isinstance(error, Misfit) else Misfit()
        finally:
            self._has_guessed |= bool(self._guessed)
        return None

    def complete(self, fitting: Sequence[Sequence[Shape]]) -> None:
        """Guess some more, and then look for classes that lie between the sizes which were tried."""
        for _ in range(_WALKS_FOR_GUESSES if self._has_guessed else 0):
            self.fits(self._random.choice(fitting))
        for stage, planned in self._planned.items():
            together = defaultdict(list)
            for at, numbers in enumerate(zip(*self._seen[stage])):
                together[numbers].append(at)
            varied = [positions for numbers, positions in together.items() if len(set(numbers)) > 1]
            for each in planned:  # it grows meanwhile
                for positions in varied if not isinstance(each.outcome, NotCompiled) else ():
                    self._scan(stage, each, positions)

    def plans_of(self, stage: GraphStage) -> list[Fields]:
        """Raises NotCompiled unless the first, which is for typical sizes, is native."""
        outcomes = [each.outcome for each in self._planned[stage]]
        if outcomes and isinstance(outcomes[0], NotCompiled):
            raise outcomes[0]
        return [outcome for outcome in outcomes if not isinstance(outcome, NotCompiled)]

    def _walk(self, graph: Graph, inputs: Sequence[Tensor]) -> list[Tensor]:
        tensors = Tensors(zip(graph.inputs, inputs))
        for step in cast(LinearExecutor, self._model.executors[graph]).steps:
            assert isinstance(step, GraphStage | DynamicStep)
            given = [tensors[x] for x in step.inputs]
            results = (
                self._steered(step, given) if isinstance(step, GraphStage) else self._called(step.function.node, given)
            )
            tensors.update(zip(step.outputs, results))
        return [tensors[x] for x in graph.outputs]

    def _called(self, node: Node, inputs: list[Tensor]) -> list[Tensor]:
        match node.op:
            case If():
                return self._either(node.op.subgraphs, inputs[0], inputs[1:])
            case While(condition, body):
                for _ in range(_PASSES):
                    inputs = _without_values(inputs, changed=[x is not y for x, y in zip(body.inputs, body.outputs)])
                    self._walk(condition, inputs)
                    inputs = self._walk(body, inputs)
                return _without_values(inputs)
            case Loop(body, carried):
                inputs = [Tensor(x.element, ()) for x in inputs[:2]] + inputs[2:]
                for _ in range(_PASSES):
                    inputs[2 : 2 + carried] = _without_values(inputs[2 : 2 + carried])
                    _, *results = self._walk(body, inputs)
                    inputs[2 : 2 + carried] = results[:carried]
                passes = self._guess()
                stacks = [Tensor(x.element, (passes, *x.shape)) for x in results[carried:]]
                return _without_values(results[:carried]) + stacks
        raise NotCompiled({node: node.reason})

    def _either(self, branches: Sequence[Graph], condition: Tensor, inputs: list[Tensor]) -> list[Tensor]:
        """A branch that is not taken need not fit."""
        results, errors = [], []
        for branch in branches if condition.values is None else [branches[not condition.data.any()]]:
            try:
                results.append(self._walk(branch, inputs))
            except ExecutionError as error:
                errors.append(error)
        if not results:
            raise errors[0]
        self._has_guessed |= len(results) > 1
        return self._random.choice(results)

    def _steered(self, stage: GraphStage, inputs: list[Tensor]) -> list[Tensor]:
        unknown = [at for at in stage.steering if inputs[at].values is None]
        given = self._model.main.inputs
        loose = {stage.inputs[at] for at in unknown if inputs[at].size > 1 or stage.inputs[at] in given}
        self.unforeseeable.update(node for node in stage.nodes if not loose.isdisjoint(node.present_inputs))
        for guess in self._guesses(inputs, unknown) if unknown else ():
            with suppress(ExecutionError):
                return self._outputs(stage, [guess.get(at, tensor) for at, tensor in enumerate(inputs)])
        zeros = {at: Tensor.holding(inputs[at].stand_in(), inputs[at].element) for at in unknown}
        return self._outputs(stage, [zeros.get(at, tensor) for at, tensor in enumerate(inputs)])

    def _guesses(self, inputs: Sequence[Tensor], unknown: Sequence[int]) -> Iterator[dict[int, Tensor]]:
        """A new count first. If that does not fit, it may have to equal an earlier one, an extent, or a sum of two.

        A 1 comes last, since broadcasting lets it fit where no run would have it.
        """
        extents = [extent for tensor in inputs for extent in set(tensor.shape) if extent != 1]
        sums = (x + y for x, y in combinations([*extents, 1], 2))
        candidates = list(dict.fromkeys([self._guess(), *reversed(self._guessed), *extents, *sums]))
        count = sum(inputs[at].size for at in unknown)
        alike = ([each] * count for each in candidates)
        mixed = (
            self._random.choices(pool, k=count) for pool in [candidates] * _GUESSES + [[*candidates, 1, -1]] * _GUESSES
        )
        for numbers in chain(alike, mixed):
            left = iter(numbers)
            yield {at: _holding(inputs[at], list(islice(left, inputs[at].size))) for at in unknown}

    def _guess(self) -> int:
        is_first_walk = not self._has_guessed
        counts = [_TYPICAL_COUNT] if is_first_walk else self._random.choice([_LIKELY_COUNTS, LADDER[:-8]])
        self._guessed.append(self._random.choice(counts))
        return self._guessed[-1]

    def _outputs(self, stage: GraphStage, inputs: list[Tensor]) -> list[Tensor]:
        arrays = [tensor.stand_in() for tensor in inputs]
        numbers = stage.numbers_of(arrays)
        kind = kind_of(arrays, numbers)
        if error := self._misfits.get((stage, kind, tuple(numbers))):
            raise error
        tensors = self._served(stage, kind, numbers)
        if tensors is None:
            steered = (x if at in stage.steering else Tensor(x.element, x.shape) for at, x in enumerate(inputs))
            tensors = Sketch(zip(stage.inputs, steered))
            try:
                stage.add_shapes(tensors)
                if not all(x in tensors or x.is_constant for x in stage.outputs):
                    raise ExecutionError("the shapes follow from too many values")
            except ExecutionError as error:
                raise self._misfits.setdefault((stage, kind, tuple(numbers)), _misfit(error, stage, tensors)) from None
            if self._has_room(stage):
                plan = stage.new_plan(arrays, numbers)
                self._planned[stage].append(_Planned(plan, kind, inputs, self._recorded(plan, kind)))
        self._seen[stage].add(tuple(numbers))
        return [tensors[x] for x in stage.outputs]

    def _has_room(self, stage: GraphStage) -> bool:
        refused = sum(isinstance(each.outcome, NotCompiled) for each in self._planned[stage])
        return max(refused, len(self._planned[stage]) - refused) < _MOST_PLANS

    def _served(self, stage: GraphStage, kind: Kind, numbers: list[int]) -> Tensors | None:
        for each in self._planned[stage]:
            with suppress(ExecutionError):
                if each.kind == kind and (measures := each.plan.measure(numbers)) is not None:
                    return each.plan.tensors_for(measures)
        return None

    def _recorded(self, plan: StagePlan, kind: Kind) -> Fields | NotCompiled:
        try:
            return self._recorder.plan(plan, kind)
        except NotCompiled as refusal:
            return refusal

    def _scan(self, stage: GraphStage, planned: _Planned, positions: Sequence[int]) -> None:
        """Try both ends of each stretch of values that no plan serves, for numbers that have changed together."""
        example = stage.numbers_of([tensor.stand_in() for tensor in planned.example])
        is_extent = positions[0] < sum(planned.kind[0])
        candidates = map(planned.plan.changing(example, set(positions)), range(1 if is_extent else -8, _LAST_SCANNED))
        misfits = 0
        for is_served, group in groupby(candidates, lambda x: self._served(stage, planned.kind, x) is not None):
            stretch = list(group)
            for numbers in () if is_served else (stretch[0], stretch[-1]):
                try:
                    self._outputs(stage, _with_numbers(planned.example, stage.steering, numbers))
                except (ExecutionError, ValueError):
                    misfits += 1
            if misfits >= _MOST_MISFITS_IN_A_SCAN:
                return


def _misfit(error: ExecutionError, stage: GraphStage, reached: Tensors) -> Misfit:
    misfit = Misfit(str(error))
    if node := next((node for node in stage.nodes if not all(x in reached for x in node.outputs)), None):
        misfit.operator = max(node.origin, default=-1)
        misfit.extents = sorted({n for x in node.present_inputs if x.is_constant for n in x.tensor.shape if n > 1})
    return misfit


def _holding(tensor: Tensor, numbers: Sequence[int]) -> Tensor:
    return Tensor.holding(np.array(numbers).astype(tensor.dtype).reshape(tensor.shape), tensor.element)


def _without_values(tensors: Sequence[Tensor], changed: Sequence[bool] | None = None) -> list[Tensor]:
    return [Tensor(x.element, x.shape) if changed is None or changed[at] else x for at, x in enumerate(tensors)]


def _with_numbers(example: Sequence[Tensor], steering: Sequence[int], numbers: Sequence[int]) -> list[Tensor]:
    left = iter(numbers)
    tensors = [Tensor(x.element, tuple(next(left) for _ in x.shape)) for x in example]
    for at in steering:
        tensors[at] = Tensor.of_entries(
            example[at].element, tensors[at].shape, [next(left) for _ in range(example[at].size)]
        )
    return tensors
