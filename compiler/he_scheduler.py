"""Placement by measured times, after onert's heterogeneous earliest-finish-time scheduler."""

from __future__ import annotations

import hashlib
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from onert_py.compiler.backend_manager import Backends
from onert_py.compiler.lowering import expected_tensors, lower
from onert_py.compiler.scheduler import refusal
from onert_py.compiler.time_table import TimeTable
from onert_py.errors import ExecutionError
from onert_py.exec import HOST, Execution, Memory
from onert_py.exec.profile import TimingObserver
from onert_py.ir import Graph, Model, Node, Operand, Tensor
from onert_py.ir.timing import Timing, timings
from onert_py.ops.custom import Custom
from onert_py.options import Options

TIMED_RUNS = 5
MARGIN = 0.97
"""A mixed plan must take at most this share of the best single backend's time, or the gain may be noise."""

Plan = dict[Node, str]


class HEScheduler:
    """Improves the priority list's placement of the main graph. Pins stay."""

    def __init__(self, model: Model, backends: Backends, options: Options) -> None:
        self._model = model
        self._backends = backends
        self._options = options
        self._graph = model.main
        self._phases = timings(self._graph)
        self._tensors = expected_tensors(self._graph, must_fit=True)
        self._names = [name for name in dict.fromkeys(options.backends) if name in backends.loaded]
        self._table = TimeTable(options)

    def place(self) -> None:
        if len(self._names) < 2:
            return
        try:
            self._require_measurable()
            plan, reason = self._best_plan()
        except ExecutionError as error:
            warnings.warn(
                f"the scheduler cannot time this model, so the priority list places it: {error}", stacklevel=1
            )
            return
        self._table.save()
        for node, backend in plan.items():
            if len(self._choices(node)) > 1:
                node.backend, node.reason = backend, reason

    def _require_measurable(self) -> None:
        """Timed runs get zeros, which could keep a loop from ending and mean nothing to a user's kernel."""
        for node, timing in self._phases.items():
            if timing is Timing.DYNAMIC or isinstance(node.op, Custom):
                raise ExecutionError(f"what {node} does depends on the input values")
        if not all(operand in self._tensors for operand in self._graph.inputs):
            raise ExecutionError("its input shapes are dynamic; give input_shapes")

    def _choices(self, node: Node) -> list[str]:
        if node.pin == node.backend:
            return [node.backend]
        able = [name for name in self._names if refusal(name, node, self._phases[node], self._backends) is None]
        return able or [node.backend]

    def _best_plan(self) -> tuple[Plan, str]:
        choices = {node: self._choices(node) for node, timing in self._phases.items() if timing is not Timing.BIND}
        singles = {
            name: {node: name if name in able else able[0] for node, able in choices.items()} for name in self._names
        }
        for plan in singles.values():
            self._time_nodes(plan)
        mixed = self._earliest_finish(choices)
        best = min(singles, key=lambda name: self._plan_time(singles[name]))
        if self._plan_time(mixed) < MARGIN * self._plan_time(singles[best]):
            return mixed, "the scheduler measured that it finishes first here"
        return singles[best], f"the scheduler measured no plan faster than preferring {best}"

    def _earliest_finish(self, choices: dict[Node, list[str]]) -> Plan:
        """Give each node in turn to the backend on which it ends first, copies included."""
        is_parallel = self._options.executor == "Parallel"
        busy_until: dict[Memory, float] = defaultdict(float)
        ready: dict[Operand, dict[Memory, float]] = {operand: {HOST: 0.0} for operand in self._graph.inputs}

        def finish(node: Node, name: str) -> float:
            memory = self._backends.loaded[name].memory
            inputs = [x for x in dict.fromkeys(node.present_inputs) if x in ready]
            start = max([busy_until[memory if is_parallel else HOST], *(min(ready[x].values()) for x in inputs)])
            copies = [self._copy_time(x, next(iter(ready[x])), memory) for x in inputs if memory not in ready[x]]
            copies += [self._copy_time(x, memory, HOST) for x in node.outputs if x in self._graph.outputs]
            return start + sum(copies) + self._table[self._node_key(node, name)]

        plan = {}
        for node, able in choices.items():
            end, _, plan[node] = min((finish(node, name), at, name) for at, name in enumerate(able))
            memory = self._backends.loaded[plan[node]].memory
            busy_until[memory if is_parallel else HOST] = end
            for operand in (x for x in node.present_inputs if x in ready):
                ready[operand].setdefault(memory, end)
            ready.update({operand: {memory: end} for operand in node.outputs})
        return plan

    def _node_key(self, node: Node, backend: str) -> str:
        def described(operands: Sequence[Operand]) -> str:
            return " ".join(f"{x.element.dtype}{list(self._tensors[x].shape)}" for x in operands)

        return f"{backend} {node.op.label} {described(node.present_inputs)} -> {described(node.outputs)}"

    def _time_nodes(self, plan: Plan) -> None:
        keys = {node: self._node_key(node, backend) for node, backend in plan.items()}
        if all(key in self._table for key in keys.values()):
            return
        execution, copies = self._trial(plan, fuse=False)
        observer = TimingObserver()
        for _ in range(TIMED_RUNS):
            self._run(execution.observed_by(observer))
        seconds = observer.by_node()
        for node, key in keys.items():
            self._table[key] = seconds[copies[node]]

    def _copy_time(self, operand: Operand, source: Memory, target: Memory) -> float:
        if source is target:
            return 0.0
        tensor = Tensor(operand.element, self._tensors[operand].shape)
        key = f"copy {tensor.nbytes} bytes from {source.name} to {target.name}"
        if key not in self._table:
            origin, destination = source.new_tensor(tensor), target.new_tensor(tensor)

            def copy() -> None:
                destination.write(origin.read())
                for backend in self._backends.loaded.values():
                    backend.sync()

            self._table[key] = _shortest_time(copy)
        return self._table[key]

    def _plan_time(self, plan: Plan) -> float:
        """The time of a whole run, compiled as it really would be."""
        described = "\n".join(self._node_key(node, backend) for node, backend in plan.items())
        key = f"{self._options.executor} run of {hashlib.sha256(described.encode()).hexdigest()[:32]}"
        if key not in self._table:
            execution, _ = self._trial(plan, fuse=True)
            self._table[key] = _shortest_time(lambda: self._run(execution))
        return self._table[key]

    def _trial(self, plan: Plan, fuse: bool) -> tuple[Execution, dict[Node, Node]]:
        """A copy of the graph, compiled under that plan, and the copy of each node."""
        twin = cache(lambda operand: operand and replace(operand))
        copies = {
            node: replace(
                node,
                inputs=list(map(twin, node.inputs)),
                outputs=list(map(twin, node.outputs)),
                backend=plan.get(node, node.backend),
            )
            for node in self._graph.nodes
        }
        graph = Graph(list(map(twin, self._graph.inputs)), list(map(twin, self._graph.outputs)), [*copies.values()])
        options, backends = self._options, self._backends.loaded
        if not fuse:
            fusions = frozenset(each.name for backend in backends.values() for each in backend.transformers())
            options = replace(options, disabled_transformers=fusions, executor="Linear")
        return Execution(lower(Model(graph, variables=self._model.variables), backends, options)), copies

    def _run(self, execution: Execution) -> None:
        inputs = [np.zeros(self._tensors[x].shape, x.element.dtype) for x in self._graph.inputs]
        execution.call(execution.model.main, inputs)


def _shortest_time(work: Callable[[], None]) -> float:
    times = []
    for _ in range(TIMED_RUNS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)
