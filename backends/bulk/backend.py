"""The backend of the operations that `onert-py compile` made."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import cast

from onert_py.backends.bulk.loaded import LoadedProgram
from onert_py.backends.cpu import host
from onert_py.exec import Execution, IExecutor, IHostFunction
from onert_py.ir import Array, Node, Tensor
from onert_py.ir.program import Program
from onert_py.ops.bulk import Bulk
from onert_py.plugin import Backend, BackendContext, Kernel, KernelDef, KernelRegistry


class BulkLayer(IHostFunction):
    def __init__(self, node: Node, load: Callable[[Program], LoadedProgram]) -> None:
        super().__init__(node)
        self._op, self._load = cast(Bulk, node.op), load

    def prepare(self) -> None:
        self._executor = self._load(self._op.program).executor(self._op.graph)

    @property
    def executor(self) -> IExecutor:
        return self._executor

    def compute(self, inputs: Sequence[Tensor | None], execution: Execution) -> list[Array]:
        return self._executor.execute(execution, [x.data for x in inputs if x])


def _create(node: Node, context: BackendContext) -> BulkLayer:
    return BulkLayer(node, cast(BulkBackend, context.backend).load)


class BulkBackend(Backend):
    name = "bulk"
    is_reentrant = binds_cheaply = True
    kernels = KernelRegistry()
    kernels.add(Kernel(KernelDef("Bulk", backend=name), _create))
    _loaded: LoadedProgram | None = None

    def load(self, program: Program) -> LoadedProgram:
        """A model has one program, however many Bulk ops and signatures it has."""
        if self._loaded is None:
            allowed = self.options.threads or host.default_threads()
            threads = max(count for count in map(int, program.description["graphs"]) if count <= allowed)
            self._loaded = LoadedProgram(program, threads, self.options.spin)
        return self._loaded
