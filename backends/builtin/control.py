"""Layers that run other graphs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from onert_py.errors import ExecutionError
from onert_py.exec import Execution, IExecutor, IHostFunction
from onert_py.exec.stopping import raise_if_stopped
from onert_py.ir import Array, Graph, Node, Operand, Tensor
from onert_py.ir.model import with_subgraphs
from onert_py.ops.control import If, Loop, While

if TYPE_CHECKING:
    from onert_py.backends.cpu.flow.native_loop import NativeLoop


class IfLayer(IHostFunction):
    def compute(self, inputs: Sequence[Tensor | None], execution: Execution) -> list[Array]:
        op = self.node.op
        assert isinstance(op, If)
        condition, *arguments = (x.data for x in inputs if x)
        return execution.call(op.then_branch if _holds(condition, self.node) else op.else_branch, arguments)

    def pruned(self, wanted: Sequence[Operand]) -> IHostFunction:
        return self if len(wanted) == len(self.node.outputs) else _PrunedIfLayer(self.node, wanted)


class _PrunedIfLayer(IHostFunction):
    def __init__(self, node: Node, wanted: Sequence[Operand]) -> None:
        super().__init__(replace(node, outputs=list(wanted)))
        self._positions = list(map(node.outputs.index, wanted))
        self._executors: dict[Graph, IExecutor] = {}

    def compute(self, inputs: Sequence[Tensor | None], execution: Execution) -> list[Array]:
        condition, *arguments = (x.data for x in inputs if x)
        branch = self.node.op.subgraphs[not _holds(condition, self.node)]
        if branch not in self._executors:
            self._executors[branch] = execution.model.executors[branch].pruned(self._positions)
        return self._executors[branch].execute(execution, arguments)


class _LoopingLayer(IHostFunction):
    """Python makes the passes only where one launch cannot: see cpu/flow."""

    _native: NativeLoop | None = None
    _has_tried = False

    def natively(self, values: Sequence[Array], execution: Execution) -> list[Array] | None:
        if not self._has_tried:
            if any(node.backend == "cpu" for graph in with_subgraphs(self.node.op.subgraphs) for node in graph.nodes):
                from onert_py.backends.cpu.flow.native_loop import NativeLoop

                self._native = NativeLoop.of(self.node, execution.model.executors)
            self._has_tried = True
        return self._native.results(execution, values) if self._native and not execution.observer else None


class WhileLayer(_LoopingLayer):
    def compute(self, inputs: Sequence[Tensor | None], execution: Execution) -> list[Array]:
        op = self.node.op
        assert isinstance(op, While)
        values = [x.data for x in inputs if x]
        goes_on = _holds(execution.call(op.condition, values)[0], self.node)
        if goes_on and (results := self.natively(values, execution)) is not None:
            return results
        while goes_on:
            raise_if_stopped(execution)
            values = execution.call(op.body, values)
            goes_on = _holds(execution.call(op.condition, values)[0], self.node)
        return values


class LoopLayer(_LoopingLayer):
    def compute(self, inputs: Sequence[Tensor | None], execution: Execution) -> list[Array]:
        op = self.node.op
        assert isinstance(op, Loop)
        trips, condition, *values = (x.data for x in inputs if x)
        stacked = op.body.outputs[1 + op.carried :]
        steps: list[list[Array]] = []
        with self.node.blamed():
            starts = trips.item() > 0 and _holds(condition, self.node)
            if starts and (outputs := self.natively([trips, condition, *values], execution)) is not None:
                return outputs
            while len(steps) < trips.item() and _holds(condition, self.node):
                raise_if_stopped(execution)
                condition, *results = execution.call(op.body, [np.array(len(steps), np.int64), np.array(True), *values])
                values[: op.carried] = results[: op.carried]
                steps.append(results[op.carried :])
            empty = [np.empty([0, *(max(extent, 0) for extent in x.shape or ())], x.element.dtype) for x in stacked]
            return values[: op.carried] + ([np.stack(each) for each in zip(*steps)] if steps else empty)


def _holds(condition: Array, node: Node) -> bool:
    if condition.size != 1:
        raise ExecutionError(f"{node}: the condition must be one value, but has the shape {list(condition.shape)}")
    return bool(condition.item())
