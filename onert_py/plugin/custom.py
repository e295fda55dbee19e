"""Operators written in Python. docs/custom-operators.md is the guide."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from onert_py.errors import ExecutionError, OptionError
from onert_py.exec import HOST, Memory
from onert_py.ir import Node, Shape
from onert_py.ops.custom import Custom
from onert_py.plugin.backend import Backend
from onert_py.plugin.kernel_def import KernelDef, MemoryType
from onert_py.support.flexbuffer import decode_map

if TYPE_CHECKING:
    from onert_py.plugin.kernel_context import OpKernelContext


@dataclass(frozen=True)
class OpKernelInfo:
    """What the model file says about one custom operator."""

    op_type: str
    domain: str
    node_name: str
    options: bytes | Mapping[str, Any]

    @cached_property
    def attributes(self) -> dict[str, Any]:
        """The options, read as a FlexBuffers map, or an ONNX node's attributes."""
        return decode_map(self.options) if isinstance(self.options, bytes) else dict(self.options)


class CustomKernel(ABC):
    """One instance is made for each operator of the model that `definition` matches."""

    definition: ClassVar[KernelDef]
    variadic_from: ClassVar[int | None] = None
    """The position of the last formal input, if it takes any number of tensors."""

    def __init__(self, info: OpKernelInfo) -> None:
        self.info = info

    def prepare(self) -> None:
        """Called once, before the first run."""

    def infer(self, input_shapes: Sequence[Shape | None]) -> Sequence[Sequence[int]]:
        """The shape of each output. Leave it out if those depend on values."""
        raise NotImplementedError

    @abstractmethod
    def compute(self, context: OpKernelContext) -> None: ...


@dataclass(frozen=True)
class Implementation:
    """A kernel, with the backend that it is registered for."""

    kernel: CustomKernel
    backend: Backend

    def infer(self, input_shapes: Sequence[Shape | None]) -> list[Shape]:
        try:
            return [tuple(shape) for shape in self.kernel.infer(input_shapes)]
        except Exception as error:
            raise ValueError(f"its kernel's infer() failed: {error!r}") from error

    def input_memory(self, index: int) -> Memory:
        return HOST if self.kernel.definition.input_memory.get(index) is MemoryType.HOST else self.backend.memory

    def output_memory(self, index: int) -> Memory:
        return HOST if self.kernel.definition.output_memory.get(index) is MemoryType.HOST else self.backend.memory

    def uses_device(self, node: Node) -> bool:
        inputs = [self.input_memory(at) for at, operand in enumerate(node.inputs) if operand]
        return any(memory is not HOST for memory in [*inputs, *map(self.output_memory, output_positions(node))])


def output_positions(node: Node) -> list[int]:
    """Where each of a custom node's outputs stands among those of its kernel."""
    assert isinstance(node.op, Custom)
    absent = node.op.absent_outputs
    return [at for at in range(len(node.outputs) + len(absent)) if at not in absent]


def op_types(kernels: Sequence[type[CustomKernel]]) -> frozenset[str]:
    """The operators that these kernels are registered for."""
    if not isinstance(kernels, Sequence):
        raise OptionError("custom_kernels takes a list of CustomKernel classes; write custom_kernels=[MyKernel]")
    for kernel in kernels:
        if not (isinstance(kernel, type) and issubclass(kernel, CustomKernel)):
            raise OptionError(f"custom_kernels takes classes that derive from CustomKernel, not {kernel!r}")
        if not isinstance(getattr(kernel, "definition", None), KernelDef):
            raise OptionError(f"{kernel.__name__} does not say what it implements; add definition = KernelDef('MyOp')")
    return frozenset(kernel.definition.op_type for kernel in kernels)


@contextmanager
def blame_kernel(node: Node) -> Iterator[None]:
    """Report whatever a user's kernel raises as an ExecutionError that names the node."""
    try:
        yield
    except Exception as error:
        raise ExecutionError(f"{node}: its kernel failed: {error!r}") from error
