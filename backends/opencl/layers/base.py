"""What all layers share: a layer states its launches, and this builds their programs and sets their arguments."""

from __future__ import annotations

from abc import abstractmethod
from collections import ChainMap
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Generic, TypeVar, cast

import numpy as np
import pyopencl as cl

from onert_py.backends.opencl.device import require_own_process
from onert_py.backends.opencl.launcher import Argument, KernelRun, Launcher
from onert_py.backends.opencl.memory import DeviceMemory, DeviceTensor
from onert_py.backends.opencl.tuning import MAX_GROUP, Tuning
from onert_py.exec import Frame, FunctionSequence, IFunction, ITensor, NopFunction
from onert_py.ir import DYNAMIC, INT32, Array, Element, Node, Op, Operand, Shape, Tensor
from onert_py.ir.shapes import Tensors
from onert_py.support.integers import ceil_div, power_of_two_below

__all__ = ["Argument", "KernelRun"]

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
NARROW_INTEGERS = (*BYTES, "int16")
REDUCING = frozenset({"team", "tile_group", "lanes"})
"""The fields of a Tuning that bear on a reduction."""
LONG_ITEM = 2**14
"""A work-item that would load more values than this, one after another, should have help."""
_LEAST_SHARE = 8
"""Of loads, for a further member of a team to pay."""

OpType = TypeVar("OpType", bound=Op, covariant=True)


class Layer(IFunction, Generic[OpType]):
    types: ClassVar[tuple[str, ...]] = tuple(C_TYPES)
    """The dtypes that the first input may have."""
    host_inputs: ClassVar[tuple[int, ...]] = ()
    tunable: ClassVar[frozenset[str]] = frozenset({"span", "group", "lanes"})
    """The fields of a Tuning that bear on it."""

    def __init__(self, node: Node, memory: DeviceMemory, expected: Tensors, tuning: Tuning) -> None:
        self.node = node
        self.op = cast(OpType, node.op)
        self.memory = memory
        self.tuning = tuning
        self._expected = expected
        self._constants: dict[Operand, cl.Buffer] = {}
        self._latest: tuple[object, Launcher] | None = None

    @classmethod
    def why_unsupported(cls, node: Node, op: Any) -> str | None:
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
        """A new length, such as a cache's, leaves most layers as they were, and those keep their launches."""
        tensors = Tensors((x, frame.tensors[x]) for x in (*self.node.present_inputs, *self.node.outputs))
        situation = [_situation(tensors[x], frame.places.get(x)) for x in tensors if not x.is_constant]
        if self._latest is None or self._latest[0] != situation:
            self._latest = situation, self.launcher(tensors, frame.places)
        launcher = Launcher(self.memory)  # it may absorb those that follow
        launcher.absorb(self._latest[1])
        return launcher

    def launcher(self, tensors: Tensors, places: Mapping[Operand, ITensor]) -> Launcher:
        require_own_process()
        launcher = Launcher(self.memory)
        scratch: dict[Operand, cl.Buffer] = {}

        def lowered(argument: Argument) -> list[Any]:
            if not isinstance(argument, Operand):
                return [self._lowered(argument)]
            if place := places.get(argument):
                return [place.buffer, np.uint32(place.storage.offset)]
            tensor = tensors[argument]
            if tensor.values is None:
                if argument not in scratch:
                    scratch[argument] = self.memory.scratch(len(scratch), self.memory.size_of(tensor))
                return [scratch[argument], np.uint32(0)]
            buffer = self._constants.get(argument) or self.memory.upload(self.memory.as_stored(tensor.values))
            if argument.is_constant:
                self._constants[argument] = buffer
            return [buffer, np.uint32(0)]

        for launch in self._nonempty_launches(tensors):
            arguments = [part for argument in launch.arguments for part in lowered(argument)]
            kernel = self.memory.device.lend(launch.kernel, self._program(launch))
            if launch.steps:
                launcher.add(kernel, launch, arguments, self.tuning.tile_group)
            else:
                launcher.add(kernel, replace(launch, steps=4 * self.tuning.span), arguments, self.tuning.group)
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

    def team_for(self, loads: int) -> int:
        """For a KernelRun whose items each make this many loads, one after another."""
        if self.tuning.team == 1:
            return 0
        return min(power_of_two_below(max(loads // _LEAST_SHARE, 1)), self.tuning.team)

    def scratch(self, tensors: Tensors, element: Element, shape: Shape) -> Operand:
        operand = Operand(element)
        tensors[operand] = Tensor(element, shape)
        return operand

    def wide_scratch(self, tensors: Tensors, shape: Shape) -> Operand:
        """For integers, or for floats that fp16 must not narrow."""
        return self.scratch(tensors, INT32, shape)

    def _nonempty_launches(self, tensors: Tensors) -> list[KernelRun]:
        if tensors.has_empty_result(self.node):
            return []
        for operand in (*self.node.present_inputs, *self.node.outputs):  # before any count is cut to 32 bits
            self.memory.require_room(self.memory.size_of(tensors[operand]))
        with self.node.blamed():
            return [launch for launch in self.launches(tensors) if launch.items]

    def _program(self, launch: KernelRun) -> cl.Program:
        teams = {"IN_TEAMS": 1, "MAX_GROUP": MAX_GROUP} if launch.team else {}
        return self.memory.device.program(launch.kernel, {"LANES": self.tuning.lanes, **teams, **launch.defines})

    def _lowered(self, argument: Array | cl.Buffer | cl.Image | int | float) -> Any:
        if isinstance(argument, np.ndarray):
            return self.memory.upload(argument)
        if isinstance(argument, cl.Buffer | cl.Image):
            return argument
        with np.errstate(over="ignore"):
            return np.float32(argument) if isinstance(argument, float) else np.int32(argument)


class IndexedLayer(Layer[OpType]):
    """Its indices stay on the host, which alone can report a bad one, and turns them into positions for the kernel."""

    def __init__(self, node: Node, memory: DeviceMemory, expected: Tensors, tuning: Tuning) -> None:
        super().__init__(node, memory, expected, tuning)
        self.positions = Operand(INT32)

    @abstractmethod
    def position_count(self, tensors: Tensors) -> int: ...

    @abstractmethod
    def find_positions(self, tensors: Tensors, indices: Array) -> Array: ...

    def bind(self, frame: Frame) -> IFunction:
        if frame.tensors.has_empty_result(self.node):
            return NopFunction()
        positions = self.memory.new_tensor(Tensor(INT32, (self.position_count(frame.tensors),)))
        assert isinstance(positions, DeviceTensor)
        tensors = Tensors((x, frame.tensors[x]) for x in (*self.node.present_inputs, *self.node.outputs))
        finder = _PositionFinder(self, tensors, positions)
        launcher = self.launcher(tensors, ChainMap({self.positions: positions}, frame.places))  # type: ignore[arg-type]
        if finder.indices in frame.places:
            return FunctionSequence([finder, launcher])
        finder.run(frame)
        return launcher


class _PositionFinder(IFunction):
    def __init__(self, layer: IndexedLayer[Op], tensors: Tensors, positions: DeviceTensor) -> None:
        self._layer, self._tensors, self._positions = layer, tensors, positions
        self.indices = layer.node.input(layer.host_inputs[0])

    def run(self, frame: Frame) -> None:
        found = self._layer.find_positions(self._tensors, frame.array(self.indices))
        self._positions.send(found.astype(np.int32).ravel())


def _situation(tensor: Tensor, place: ITensor | None) -> object:
    """All that launches depend on."""
    values = None if tensor.values is None else tensor.values.tobytes()
    return tensor.shape, values, (place.buffer, place.storage.offset) if isinstance(place, DeviceTensor) else None


def is_float(operand: Operand) -> bool:
    return operand.element.dtype.name in FLOATS


def why_types_differ(node: Node) -> str | None:
    x, y = node.input(0).element, node.output.element
    return None if x.dtype == y.dtype else f"no {node.op.name} kernel from {x} to {y}"
