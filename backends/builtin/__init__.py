"""The backend for what is not arithmetic: copies between memories, state, control flow and custom kernels."""

from __future__ import annotations

from onert_py.backends.builtin.control import IfLayer, LoopLayer, WhileLayer
from onert_py.backends.builtin.custom import CustomLayer
from onert_py.backends.builtin.permute import PermuteLayer
from onert_py.backends.builtin.variables import AssignVariableLayer, ReadVariableLayer
from onert_py.backends.reference import ReferenceLayer
from onert_py.exec import Memory
from onert_py.ir import Node
from onert_py.ops.custom import Custom
from onert_py.ops.permute import Permute
from onert_py.plugin import Backend, Kernel, KernelDef, KernelRegistry
from onert_py.plugin.custom import output_positions

_CUSTOM = Kernel(KernelDef("Custom"), lambda node, _: CustomLayer(node))
_FROM_SHAPES = Kernel(KernelDef("FromShapes"), lambda node, _: ReferenceLayer(node))


class BuiltinBackend(Backend):
    name = "builtin"
    is_reentrant = binds_cheaply = True
    kernels = KernelRegistry()
    kernels.add(Kernel(KernelDef("Permute"), lambda node, _: PermuteLayer(node)))
    kernels.add(Kernel(KernelDef("If"), lambda node, _: IfLayer(node)))
    kernels.add(Kernel(KernelDef("Loop"), lambda node, _: LoopLayer(node)))
    kernels.add(Kernel(KernelDef("While"), lambda node, _: WhileLayer(node)))
    kernels.add(Kernel(KernelDef("ReadVariable"), lambda node, _: ReadVariableLayer(node)))
    kernels.add(Kernel(KernelDef("AssignVariable"), lambda node, _: AssignVariableLayer(node)))

    def find_kernel(self, node: Node) -> Kernel | str:
        return _CUSTOM if isinstance(node.op, Custom) else super().find_kernel(node)

    def kernel(self, node: Node) -> Kernel:
        """The scheduler also leaves here what follows from shapes alone, if no backend before has a kernel for it."""
        found = self.find_kernel(node)
        return found if isinstance(found, Kernel) else _FROM_SHAPES

    def input_memory(self, node: Node, index: int) -> Memory:
        return node.op.implementation.input_memory(index) if isinstance(node.op, Custom) else self.memory

    def output_memory(self, node: Node, index: int) -> Memory:
        if isinstance(node.op, Custom):
            return node.op.implementation.output_memory(output_positions(node)[index])
        return (node.op.memory if isinstance(node.op, Permute) else None) or self.memory
