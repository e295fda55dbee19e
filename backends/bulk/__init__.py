"""The backend that runs what `onert-py compile` made. It needs neither LLVM nor the cpu backend's generators."""

from __future__ import annotations

from typing import cast

from onert_py.backends.bulk.layer import BulkLayer, LoadedProgram
from onert_py.ir import Node
from onert_py.ops.bulk import Program
from onert_py.plugin import Backend, BackendContext, Kernel, KernelDef, KernelRegistry


def _create(node: Node, context: BackendContext) -> BulkLayer:
    return BulkLayer(node, cast(BulkBackend, context.backend).load)


class BulkBackend(Backend):
    name = "bulk"
    is_reentrant = True
    kernels = KernelRegistry()
    kernels.add(Kernel(KernelDef("Bulk", backend=name), _create))
    _loaded: LoadedProgram | None = None

    def load(self, program: Program) -> LoadedProgram:
        """A model has one program, however many Bulk ops it has."""
        self._loaded = self._loaded or LoadedProgram(program, self.options)
        return self._loaded
