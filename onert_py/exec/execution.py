"""What belongs to one series of runs. Weights and code belong to the executors, and are shared."""

from __future__ import annotations

import copy
import threading
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from onert_py.exec.memory import HOST
from onert_py.ir import Array, Shape
from onert_py.support.fork_safety import fork_safe

if TYPE_CHECKING:
    from onert_py.exec.observers import Observer
    from onert_py.ir import Graph, Node

Shortcut = Callable[[Any], list[Array] | None]
"""Runs a list of arrays of certain shapes and types. Given anything else it does nothing, and returns None."""
GivenUp = tuple[tuple[int, int], ...]
"""Positions of outputs, each with that of an input which a run may overwrite to make it. The result is then a view,
perhaps with gaps, of memory that is overwritten again if it is given up in turn.
"""


class IExecutor(ABC):
    """Runs one graph."""

    @abstractmethod
    def execute(self, execution: Execution, inputs: Sequence[Array]) -> list[Array]:
        """Fresh arrays for the graph's outputs."""

    def borrow(self, execution: Execution, inputs: Sequence[Array]) -> list[Array]:
        """As execute(), but the arrays may be the execution's own: to be read only, and only until its next run."""
        return self.execute(execution, inputs)

    def shortcut(self, execution: Execution, inputs: Sequence[Array]) -> Shortcut | None:
        """A quicker way to repeat the run just made on these inputs. Some models take only microseconds."""
        return None

    def warm_up(self, execution: Execution, shapes: Sequence[Shape] | None = None) -> list[Shape | None] | None:
        """Bind inputs of these shapes, or of the declared ones, ahead of a run. Returns the outputs' if it can."""
        return None

    def pruned(self, wanted: Sequence[int], given_up: GivenUp = ()) -> IExecutor:
        """One that computes only the outputs at these positions, with the same weights and code."""
        raise NotImplementedError


class RunnableModel(ABC):
    """A model at one entry point, as executions need it."""

    def __init__(
        self, executor: IExecutor, variables: Mapping[str, Array], initializers: Sequence[IExecutor], is_reentrant: bool
    ) -> None:
        self.executor = executor
        self.variables = variables
        """With their initial values."""
        self.initializers = initializers
        self.is_reentrant = is_reentrant
        """Executions may run side by side."""
        self.binding_lock = fork_safe(threading.RLock())
        """Binding may add to the code that executions share."""

    @property
    @abstractmethod
    def executors(self) -> Mapping[Graph, IExecutor]:
        """Those that run the compiled graphs node by node, the main one first."""

    @property
    def main(self) -> Graph:
        return next(iter(self.executors))


class CompiledModel(RunnableModel):
    """`executor` takes the place of the main graph's, where no node is observed."""

    def __init__(
        self,
        executors: Mapping[Graph, IExecutor],
        executor: IExecutor,
        variables: Mapping[str, Array],
        initializers: Sequence[Graph],
        is_reentrant: bool,
    ) -> None:
        super().__init__(executor, variables, [executors[graph] for graph in initializers], is_reentrant)
        self._executors, self.initializing_graphs = executors, initializers

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._executors, self.executor, self.variables, self.initializing_graphs, self.is_reentrant)

    @property
    def executors(self) -> Mapping[Graph, IExecutor]:
        return self._executors


class Execution:
    """A model's variables, arenas and bindings. Only one run may use it at a time."""

    def __init__(self, model: RunnableModel, shared: Mapping[str, Array] | None = None) -> None:
        """`shared` are variables of another execution, to be used in place of new ones."""
        self.model = model
        self.variables = {
            name: shared[name] if shared and name in shared else HOST.copy_of(initial)
            for name, initial in model.variables.items()
        }
        self.private: dict[object, Any] = {}
        """What executors and backends keep for this execution, under a key of their own."""
        self.deadlines: list[float] = []
        """Once it is being closed: when its loops must end."""
        self.planning_seconds = 0.0
        self.in_numpy: dict[Node, float] = defaultdict(float)
        """The seconds that each node has spent in its op's evaluate()."""
        self.observer: Observer | None = None
        self._observed: Execution | None = None
        self.initialize()
        model.executor.warm_up(self)

    def call(self, graph: Graph, inputs: Sequence[Array]) -> list[Array]:
        return self.model.executors[graph].execute(self, inputs)

    def observed_by(self, observer: Observer) -> Execution:
        """A twin that shares the variables, but has bindings of its own in which every function runs singly."""
        if self._observed is None:
            self._observed = copy.copy(self)
            self._observed.private = {}
        self._observed.observer = observer
        return self._observed

    def release(self) -> None:
        """Bindings refer back to their execution, so without this its memory would wait for the cycle collector."""
        self.private.clear()
        if self._observed:
            self._observed.release()

    def reset(self) -> None:
        self.clear()
        self.initialize()

    def clear(self) -> None:
        # In place, because bound kernels hold the addresses.
        for name, initial in self.model.variables.items():
            self.variables[name][...] = initial

    def initialize(self) -> None:
        for executor in self.model.initializers:
            executor.execute(self, [])
