"""The backend that runs each op's own evaluate(). It defines what is right, and works wherever NumPy does."""

from __future__ import annotations

import time
from collections.abc import Sequence

from onert_py.exec import Execution, Frame, IHostFunction
from onert_py.ir import Array, Node, Tensor
from onert_py.plugin import Backend, Kernel, KernelDef


class ReferenceLayer(IHostFunction):
    def run(self, frame: Frame) -> None:
        if not frame.tensors.has_empty_result(self.node):
            super().run(frame)

    def compute(self, inputs: Sequence[Tensor | None], execution: Execution) -> list[Array]:
        start = time.perf_counter()
        results = self.node.evaluate(inputs)
        execution.in_numpy[self.node] += time.perf_counter() - start
        return results


class ReferenceBackend(Backend):
    name = "reference"
    is_reentrant = binds_cheaply = True

    def find_kernel(self, node: Node) -> Kernel | str:
        if not node.op.pure or node.op.subgraphs:
            return f"no {node.op.name} kernel"
        return Kernel(KernelDef(node.op.name, backend=self.name), lambda node, _: ReferenceLayer(node))
