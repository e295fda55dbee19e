"""A backend, and the part that it plays in compiling one graph."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from onert_py.exec import HOST, IFunction, Memory
from onert_py.ir import Node, Operand
from onert_py.ir.shapes import Tensors
from onert_py.options import Options
from onert_py.plugin.kernel_def import Kernel, KernelRegistry, MemoryType
from onert_py.plugin.transformer import GraphTransformer


class Backend:
    """One is made for each Session. The constructor raises BackendError if this machine cannot run it.

    One that `is_reentrant` also serves the other signatures of that Session's model.
    """

    name: str
    kernels: KernelRegistry
    memory: Memory = HOST
    is_reentrant = False
    """Its functions keep nothing of a run, so several streams may be in them at once."""
    binds_cheaply = False
    """Its functions may be bound anew for each run, so large inputs and outputs need not be copied."""
    device_id: int = 0
    compute_stream: object = None
    """The queue on which a custom kernel for this backend enqueues its work."""

    def __init__(self, options: Options) -> None:
        self.options = options

    def find_kernel(self, node: Node) -> Kernel | str:
        """The kernel that would run the node, or the reason why there is none."""
        return self.kernels.find(node)

    def transformers(self) -> Sequence[GraphTransformer]:
        """Fusions to apply, after placement, to this backend's nodes."""
        return ()

    def sync(self) -> None:
        """Wait until the work that this backend's functions have enqueued is done. Only timed runs call it."""

    def new_context(self, data: ContextData) -> BackendContext:
        return BackendContext(self, data)

    def kernel(self, node: Node) -> Kernel:
        """The kernel of a node that is placed here."""
        kernel = self.find_kernel(node)
        assert isinstance(kernel, Kernel), kernel
        return kernel

    def input_memory(self, node: Node, index: int) -> Memory:
        return HOST if self.kernel(node).definition.input_memory.get(index) is MemoryType.HOST else self.memory

    def output_memory(self, node: Node, index: int) -> Memory:
        return HOST if self.kernel(node).definition.output_memory.get(index) is MemoryType.HOST else self.memory


@dataclass(frozen=True)
class ContextData:
    nodes: Sequence[Node]
    """The backend's share of one graph, in order."""
    expected: Tensors
    """The tensors for the declared input shapes, where those are known: what prepare() compiles for."""


@dataclass
class TensorRegistry:
    """Which memory each computed operand lives in. Operands with no entry are on the host."""

    memories: dict[Operand, Memory] = field(default_factory=dict)
    aliases: dict[Operand, Operand] = field(default_factory=dict)
    """Operands that share the storage of another."""


class BackendContext:
    def __init__(self, backend: Backend, data: ContextData) -> None:
        self.backend = backend
        self.data = data

    @property
    def kernel_generator(self) -> KernelGenerator:
        return KernelGenerator(self)  # not kept: the cycle would hold the backend's threads after Session.close()

    def gen_tensors(self, registry: TensorRegistry) -> None:
        """Register the operands that this backend's nodes write."""
        for node in self.data.nodes:
            for index, operand in enumerate(node.outputs):
                registry.memories[operand] = self.backend.output_memory(node, index)
            if self.backend.kernel(node).definition.aliases_input:
                registry.aliases[node.output] = node.input(0)

    def gen_kernels(self) -> dict[Node, IFunction]:
        """A prepared function for each node."""
        functions = {node: self.kernel_generator.generate(node) for node in self.data.nodes}
        for function in functions.values():
            function.prepare()
        return functions


class KernelGenerator:
    def __init__(self, context: BackendContext) -> None:
        self.context = context

    def generate(self, node: Node) -> IFunction:
        return self.context.backend.kernel(node).create(node, self.context)
