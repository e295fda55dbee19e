"""Layers that run other graphs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from onert_py.exec import Execution, IExecutor, IHostFunction
from onert_py.exec.control import holds, run_loop, run_while
from onert_py.ir import Array, Graph, Node, Operand, Tensor
from onert_py.ir.model import with_subgraphs
from onert_py.ops.control import Loop, While

if TYPE_CHECKING:
    from onert_py.backends.cpu.flow.native_loop import NativeLoop


class IfLayer(IHostFunction):
    """`positions` are those of the branches' outputs that it gives, or None for all."""

    def __init__(self, node: Node, positions: tuple[int, ...] | None = None) -> None:
        super().__init__(node)
        self.positions = positions
        self._executors: dict[Graph, IExecutor] = {}

    def compute(self, inputs: Sequence[Tensor | None], execution: Execution) -> list[Array]:
        condition, *arguments = (x.data for x in inputs if x)
        branch = self.node.op.subgraphs[not holds(condition, self.node)]
        if branch not in self._executors:
            whole = execution.model.executors[branch]
            self._executors[branch] = whole if self.positions is None else whole.pruned(self.positions)
        return self._executors[branch].execute(execution, arguments)

    def pruned(self, wanted: Sequence[Operand]) -> IHostFunction:
        if len(wanted) == len(self.node.outputs):
            return self
        return IfLayer(replace(self.node, outputs=list(wanted)), tuple(map(self.node.outputs.index, wanted)))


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
        op, executors = self.node.op, execution.model.executors
        assert isinstance(op, While)
        values = [x.data for x in inputs if x]
        return run_while(self.node, executors[op.condition], executors[op.body], self.natively, execution, values)


class LoopLayer(_LoopingLayer):
    def __init__(self, node: Node) -> None:
        super().__init__(node)
        assert isinstance(node.op, Loop)
        self.op = node.op

    def empty_stacks(self) -> list[Array]:
        stacked = self.op.body.outputs[1 + self.op.carried :]
        return [np.empty([0, *(max(extent, 0) for extent in x.shape or ())], x.element.dtype) for x in stacked]

    def compute(self, inputs: Sequence[Tensor | None], execution: Execution) -> list[Array]:
        body, values = execution.model.executors[self.op.body], [x.data for x in inputs if x]
        return run_loop(self.node, body, self.op.carried, self.empty_stacks(), self.natively, execution, values)
