"""A While or a Loop as a stage of its own, whose one launch makes all the passes."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from onert_py.backends.cpu.flow.bodies import Body, bodies_of
from onert_py.backends.cpu.flow.inliner import Inliner
from onert_py.backends.cpu.flow.pass_values import Status
from onert_py.backends.cpu.flow.storage import Storage
from onert_py.backends.cpu.layers.base import NativeLayer
from onert_py.backends.cpu.machine import Machine
from onert_py.backends.cpu.runtime.launch import Launch
from onert_py.backends.cpu.runtime.runner import RESUME, STATUS
from onert_py.errors import ExecutionError
from onert_py.exec import Execution, Frame, IExecutor, IFunction
from onert_py.exec.graph_stage import GraphStage
from onert_py.exec.job import Schedule
from onert_py.exec.memory_planner import Uses
from onert_py.exec.stopping import raise_if_stopped
from onert_py.ir import INT64, Array, Graph, Node, Operand, Tensor
from onert_py.ir.dims import Undecided
from onert_py.ir.shapes import Tensors
from onert_py.ops.control import Loop, While
from onert_py.ops.state import AssignVariable

_SHORT_TURN = 2e-3
"""In seconds. After a turn that took less, the launch gets more fuel for the next."""
_MORE_FUEL = 16


class _OffPlan(Exception):
    pass


class NativeLoop(GraphStage):
    @classmethod
    def of(cls, node: Node, executors: Mapping[Graph, IExecutor]) -> NativeLoop | None:
        """None if no layer of its graphs is native."""
        bodies = bodies_of(node, executors)
        layers = (x for body in bodies.values() for x in body.functions.values() if isinstance(x, NativeLayer))
        return next((cls(node, bodies, layer.machine) for layer in layers), None)

    def __init__(self, node: Node, bodies: Mapping[Graph, Body], machine: Machine) -> None:
        inputs = [Operand(x.element, x.shape, x.name) for x in node.present_inputs]  # none constant, and none twice
        self._node, self._bodies, self._machine = replace(node, inputs=list(inputs)), bodies, machine
        self._stacks = node.outputs[node.op.carried :] if isinstance(node.op, Loop) else []
        self._passes = Operand(INT64) if self._stacks else None
        nodes = (each for graph in bodies for each in graph.nodes)
        self._assigned = {each.op.variable for each in nodes if isinstance(each.op, AssignVariable)}
        outputs = [*node.outputs, self._passes] if self._passes else node.outputs
        super().__init__([], (), inputs, outputs, self._steady_steering(), Schedule([]), {}, {}, binds_cheaply=True)

    def results(self, execution: Execution, inputs: Sequence[Array]) -> list[Array] | None:
        """None, with nothing changed, if the loop has to run in Python."""
        variables = {name: execution.variables[name].copy() for name in self._assigned}
        full_stacks = execution.private[self._node] = []
        try:
            results = self.run(execution, inputs)
        except _OffPlan:
            for name, values in variables.items():
                execution.variables[name][...] = values
            return None
        finally:
            del execution.private[self._node]
        if self._stacks:
            passes, count = results.pop().item(), len(self._stacks)
            results[-count:] = (np.concatenate(parts)[:passes] for parts in zip(*full_stacks, results[-count:]))
        return results

    def work(self, tensors: Tensors, example: Sequence[Array], is_observed: bool) -> tuple[IFunction, Uses]:
        storage = Storage(Tensors(tensors), self._machine)
        inliner = Inliner(self._bodies, storage)
        try:
            first = [Tensor.holding(values, x.element) for x, values in zip(self.inputs, example)]
            plan = inliner.plan(self._node, lambda: first, self._passes)
            launch = self._machine.launch(plan)
        except (Undecided, ExecutionError):
            inliner.values.checks()  # they are no conditions on the class of sizes
            tensors.update((x, Tensor.holding(np.empty(0, x.element.dtype))) for x in self.outputs)
            return _Refusal(), Uses((), (), (), {}, {})
        tensors.update(storage.stored)
        uses = Uses(self.inputs, storage.steps, self.outputs, storage.aliases, {})
        return _Turns(launch, inliner.fuel, self._node, self._stacks), uses

    def _steady_steering(self) -> list[int]:
        """The inputs that no pass changes, and whose values decide shapes in the body."""
        op = self._node.op
        assert isinstance(op, While | Loop)
        graph, body = op.body, self._bodies[op.body]
        following = graph.outputs if isinstance(op, While) else [None, None, *graph.outputs[1 : 1 + op.carried]]
        steady = (at for at, x in enumerate(graph.inputs) if at >= len(following) or following[at] is x)
        return [at for at in steady if body.is_steered_by(at)]


class _Refusal(IFunction):
    def run(self, frame: Frame) -> None:
        raise _OffPlan


class _Turns(IFunction):
    """Python gets a turn now and then: to handle signals, to see whether to stop, and to empty the stacks."""

    def __init__(self, launch: Launch, fuel: Operand, node: Node, stacks: Sequence[Operand]) -> None:
        self._launch, self._fuel, self._node, self._stacks = launch, fuel, node, stacks
        self._passes_in_a_turn = 1

    def bind(self, frame: Frame) -> IFunction:
        self._launch.bind(frame)
        return _Turns(self._launch, self._fuel, self._node, self._stacks)

    def run(self, frame: Frame) -> None:
        linked, fuel = self._launch.bind(frame), frame.array(self._fuel)
        registers = linked.registers
        registers[RESUME // 8], start = 0, time.perf_counter()
        while True:
            registers[STATUS // 8], fuel[...] = Status.DONE, self._passes_in_a_turn
            linked.run(frame)
            status = registers.item(STATUS // 8)
            if status == Status.DONE:
                return
            if status == Status.OFF_PLAN:
                raise _OffPlan
            raise_if_stopped(frame.execution)
            if status == Status.STACKS_FULL:
                frame.execution.private[self._node].append([frame.array(x).copy() for x in self._stacks])
            else:
                before, start = start, time.perf_counter()
                self._passes_in_a_turn *= _MORE_FUEL if start - before < _SHORT_TURN else 1
