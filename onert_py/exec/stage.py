"""A stretch of a graph whose shapes all follow from its inputs. It has a plan for each class of sizes."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Sequence
from contextlib import suppress
from itertools import chain
from operator import attrgetter

from onert_py.errors import ExecutionError
from onert_py.exec.binding import Binding, IPlan
from onert_py.exec.buffers import Arena
from onert_py.exec.execution import Execution
from onert_py.ir import Array
from onert_py.support.fork_safety import delaying_fork

MAX_PLANS = 64
"""For one stage. Sizes fall into a handful of classes, so this only bounds the memory that a freak can take."""
_SLOW_BINDINGS_KEPT = 16
_shape_of = attrgetter("shape")

Kind = tuple[tuple[int, ...], int, bool]
"""The inputs' ranks, how many numbers they give, and whether the run is observed. A plan serves only one."""


class Step(ABC):
    """A stage, or a node that runs between two. Its values go by whatever keys its graph gives them."""

    inputs: Sequence[Hashable]
    outputs: Sequence[Hashable]
    gives_fresh_arrays = False
    """Each result that owns its memory was made for it. Otherwise it may be an input."""

    @abstractmethod
    def run(self, execution: Execution, inputs: Sequence[Array]) -> list[Array]:
        """The results may be views of the inputs or of each other."""


class _Workspace:
    """What a stage keeps for one execution."""

    def __init__(self) -> None:
        self.arena = Arena()
        self.bindings: dict[object, Binding] = {}


def arena_bytes(execution: Execution) -> dict[str, int]:
    """How much the execution has set aside for tensors so far, by the name of the memory."""
    sizes: Counter[str] = Counter()
    for workspace in execution.private.values():
        for (memory, _), buffer in workspace.arena.buffers.items() if isinstance(workspace, _Workspace) else ():
            sizes[memory.name] += buffer.size
    return dict(sizes)


def kind_of(inputs: Sequence[Array], numbers: Sequence[int], is_observed: bool = False) -> Kind:
    return tuple(array.ndim for array in inputs), len(numbers), is_observed


class Stage(Step):
    steering: Sequence[int]
    """The positions of the inputs whose values decide shapes."""
    binds_cheaply: bool
    """All its functions do."""
    plans: dict[Kind, list[IPlan]]
    """A defaultdict."""
    has_operations = True
    """An observer can be shown them one by one."""
    gives_fresh_arrays = True

    @abstractmethod
    def new_plan(self, inputs: Sequence[Array], numbers: list[int], is_observed: bool = False) -> IPlan:
        """For a class of sizes that holds these."""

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
        workspace: _Workspace = execution.private.get(self) or execution.private.setdefault(self, _Workspace())
        if len(workspace.bindings) >= (1 if self.binds_cheaply else _SLOW_BINDINGS_KEPT):
            del workspace.bindings[next(iter(workspace.bindings))]
        start = time.perf_counter()
        with delaying_fork(), execution.model.binding_lock:
            plan, measures = self._plan_for(inputs, self.has_operations and execution.observer is not None)
            workspace.bindings[key] = Binding(plan, measures, workspace.arena, execution)
        execution.planning_seconds += time.perf_counter() - start
        return workspace.bindings[key]

    def numbers_of(self, inputs: Sequence[Array]) -> list[int]:
        """All extents, and then the values that steer. A float is its bits."""
        numbers = list(chain.from_iterable(map(_shape_of, inputs)))
        for at in self.steering:
            numbers += inputs[at].view(f"i{inputs[at].itemsize}").ravel().tolist()
        return numbers

    def _plan_for(self, inputs: Sequence[Array], is_observed: bool) -> tuple[IPlan, list[int]]:
        numbers = self.numbers_of(inputs)
        plans = self.plans[kind_of(inputs, numbers, is_observed)]
        for plan in plans:
            with suppress(ExecutionError):  # planning for these numbers will report it
                if (measures := plan.measure(numbers)) is not None:
                    return plan, measures
        plan = self.new_plan(inputs, numbers, is_observed)
        if sum(map(len, self.plans.values())) >= MAX_PLANS:
            max(self.plans.values(), key=len).pop(0)
        plans.append(plan)
        measures = plan.measure(numbers)
        assert measures is not None, "a plan does not serve its own example"
        return plan, measures
