"""What all layers share: a layer states its launches, and this builds their programs and sets their arguments."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pyopencl as cl

from onert_py.backends.opencl.device import require_own_process
from onert_py.backends.opencl.launcher import Launcher
from onert_py.backends.opencl.memory import DeviceMemory
from onert_py.exec import Frame, IFunction
from onert_py.ir import DYNAMIC, Array, Node, Operand, Tensor
from onert_py.ir.shapes import Tensors
from onert_py.support.integers import ceil_div

C_TYPES = {
    "bool": "uchar",
    "int8": "char",
    "uint8": "uchar",
    "int16": "short",
    "uint16": "ushort",
    "int32": "int",
    "uint32": "uint",
    "int64": "long",
    "uint64": "ulong",
    "float16": "half",
    "float32": "float",
}
FLOATS = ("float32", "float16")
BYTES = ("int8", "uint8")

Argument = Operand | Array | cl.Buffer | int | float
"""An operand fills a TENSOR parameter; an array is uploaded; numbers become int and float."""


@dataclass(frozen=True)
class KernelRun:
    kernel: str
    defines: Mapping[str, object]
    """Its build options. Launches with the same ones share a program, so extents belong in the arguments."""
    items: int
    """How many work-items it needs, which is also its first argument."""
    arguments: Sequence[Argument]
    is_tiled: bool = False
    """Each work-item has much to do."""


class Layer(IFunction):
    types: ClassVar[tuple[str, ...]] = tuple(C_TYPES)
    """The dtypes that the first input may have."""
    host_inputs: ClassVar[tuple[int, ...]] = ()

    def __init__(self, node: Node, memory: DeviceMemory, expected: Tensors) -> None:
        self.node = node
        self.memory = memory
        self.tuning = memory.device.tuning
        self._expected = expected
        self._constants: dict[Operand, cl.Buffer] = {}

    @classmethod
    def why_unsupported(cls, node: Node) -> str | None:
        return None

    def pack(self) -> None:
        """Upload what the kernels need whatever the shapes."""

    @abstractmethod
    def launches(self, tensors: Tensors) -> Iterable[KernelRun]:
        """The work for these shapes, in order. An operand that is not part of the graph is scratch memory."""

    def prepare(self) -> None:
        self.pack()
        if all(operand in self._expected for operand in self.node.outputs):
            for launch in self._nonempty_launches(Tensors(self._expected)):
                self._program(launch)

    def bind(self, frame: Frame) -> IFunction:
        require_own_process()
        operands = (*self.node.present_inputs, *self.node.outputs)
        tensors, launcher = Tensors((x, frame.tensors[x]) for x in operands), Launcher(self.memory)
        own_buffers: dict[Operand, cl.Buffer] = {}

        def lowered(argument: Argument) -> list[Any]:
            if not isinstance(argument, Operand):
                return [self._lowered(argument)]
            if place := frame.places.get(argument):
                return [place.buffer, np.uint32(place.storage.offset)]
            buffers = self._constants if argument.is_constant else own_buffers
            if argument not in buffers:
                buffers[argument] = self._buffer_for(tensors[argument])
            return [buffers[argument], np.uint32(0)]

        for launch in self._nonempty_launches(tensors):
            arguments = [part for argument in (launch.items, *launch.arguments) for part in lowered(argument)]
            group = self.tuning.tile_group if launch.is_tiled else self.tuning.group
            launcher.add(self._program(launch), launch.kernel, arguments, launch.items, group)
        return launcher

    def run(self, frame: Frame) -> None:
        self.bind(frame).run(frame)

    def has_fixed_shape(self, operand: Operand) -> bool:
        """If not, its extents must not choose the program, or a new length could need another."""
        return operand in self._expected or (operand.shape is not None and DYNAMIC not in operand.shape)

    def c_type(self, operand: Operand) -> str:
        return C_TYPES[self.memory.stored(operand.element.dtype).name]

    def type_defines(self, x: Operand, y: Operand) -> dict[str, object]:
        """The types of a kernel's input and output, and the one that it computes in."""
        return {"INPUT": self.c_type(x), "OUTPUT": self.c_type(y), "NUMBER": "float" if is_float(x) else "int"}

    def copying_defines(self, operand: Operand) -> dict[str, object]:
        """For a kernel that only moves values: all types of one size share a program."""
        bits = C_TYPES[f"uint{8 * self.memory.stored(operand.element.dtype).itemsize}"]
        return {"INPUT": bits, "OUTPUT": bits, "NUMBER": bits}

    def slices(self, channels: int) -> int:
        return ceil_div(channels, self.tuning.lanes)

    def _nonempty_launches(self, tensors: Tensors) -> list[KernelRun]:
        if not any(tensors[operand].size for operand in self.node.outputs):
            return []
        for operand in (*self.node.present_inputs, *self.node.outputs):  # before any count is cut to 32 bits
            self.memory.require_room(self.memory.size_of(tensors[operand]))
        with self.node.blamed():
            return [launch for launch in self.launches(tensors) if launch.items]

    def _program(self, launch: KernelRun) -> cl.Program:
        return self.memory.device.program(launch.kernel, {"LANES": self.tuning.lanes, **launch.defines})

    def _lowered(self, argument: Array | cl.Buffer | int | float) -> Any:
        if isinstance(argument, np.ndarray):
            return self.memory.upload(argument)
        if isinstance(argument, cl.Buffer):
            return argument
        with np.errstate(over="ignore"):
            return np.float32(argument) if isinstance(argument, float) else np.int32(argument)

    def _buffer_for(self, tensor: Tensor) -> cl.Buffer:
        if tensor.values is None:
            return self.memory.allocate(self.memory.size_of(tensor))
        return self.memory.upload(self.memory.as_stored(tensor.values))


def is_float(operand: Operand) -> bool:
    return operand.element.dtype.name in FLOATS


def why_types_differ(node: Node) -> str | None:
    x, y = node.input(0).element, node.output.element
    return None if x.dtype == y.dtype else f"no {node.op.name} kernel from {x} to {y}"
