"""What belongs to one series of runs. Weights and code belong to the executors, and are shared."""

from __future__ import annotations

import copy
import threading
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from onert_py.exec.memory import HOST
from onert_py.exec.observers import Observer
from onert_py.ir import Array, Graph, Node, Tensor
from onert_py.ir.shapes import Tensors
from onert_py.support.fork_safety import fork_safe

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

    def warm_up(self, execution: Execution, expected: Tensors) -> None:
        """Bind the expected shapes ahead of the first run."""

    def pruned(self, wanted: Sequence[int], given_up: GivenUp = ()) -> IExecutor:
        """One that computes only the outputs at these positions, with the same weights and code."""
        raise NotImplementedError


@dataclass(eq=False)
class CompiledModel:
    main: Graph
    executors: Mapping[Graph, IExecutor]
    variables: Mapping[str, Tensor] = field(default_factory=dict)
    initializers: Sequence[Graph] = ()
    expected: Tensors = field(default_factory=Tensors)
    """The main graph's tensors for the declared input shapes, as far as they are known."""
    is_reentrant: bool = False
    """Executions may run side by side."""
    binding_lock: threading.RLock = field(default_factory=lambda: fork_safe(threading.RLock()))
    """Binding may add to the code that executions share."""


class Execution:
    """A model's variables, arenas and bindings. Only one run may use it at a time."""

    def __init__(self, model: CompiledModel, shared: Mapping[str, Array] | None = None) -> None:
        """`shared` are variables of another execution, to be used in place of new ones."""
        self.model = model
        self.variables = {
            name: shared[name] if shared and name in shared else HOST.copy_of(initial.data)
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
        model.executors[model.main].warm_up(self, model.expected)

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
            self.variables[name][...] = initial.data

    def initialize(self) -> None:
        for graph in self.model.initializers:
            self.call(graph, [])
