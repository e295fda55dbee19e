"""A node whose output shapes are only known once it has run. It runs between two stages."""

from __future__ import annotations

from collections.abc import Sequence

from onert_py.exec.execution import Execution
from onert_py.exec.function import IHostFunction
from onert_py.exec.stage import Step
from onert_py.ir import Array, Operand, Tensor
from onert_py.ir.shapes import require_within_limits


class DynamicStep(Step):
    inputs: Sequence[Operand]
    outputs: Sequence[Operand]

    def __init__(self, function: IHostFunction) -> None:
        self.function = function
        self.inputs = function.node.present_inputs
        self.outputs = function.node.outputs

    def run(self, execution: Execution, inputs: Sequence[Array]) -> list[Array]:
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
