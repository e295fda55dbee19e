"""The tensors of one stage, for one set of input shapes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from onert_py.exec.buffers import Buffer, Home, MemoryPlan
from onert_py.exec.execution import Execution
from onert_py.exec.memory import HostTensor, ITensor
from onert_py.ir import Array, Operand, Shape, Storage, Tensor
from onert_py.ir.shapes import Tensors
from onert_py.ir.size_class import Sizes


@dataclass(eq=False)
class Frame:
    execution: Execution
    tensors: Tensors
    """Every shape, and the values of constants and shape arithmetic, in numbers."""
    places: Mapping[Operand, ITensor]
    """Where the operands that a run computes are stored."""

    def array(self, operand: Operand) -> Array:
        """The live values of an operand that is constant or in host memory."""
        place = self.places.get(operand)
        return place.array if isinstance(place, HostTensor) else self.tensors[operand].data


class SizedTensors(Tensors):
    """A plan's tensors with numbers for their Dims. Few are ever looked at, so each is worked out when it is."""

    def __init__(self, planned: Tensors, sizes: Sizes) -> None:
        self._planned, self._sizes, self.parts = planned, sizes, planned.parts

    @cached_property
    def rooms(self) -> Mapping[Operand, Shape]:  # type: ignore[override]
        return {operand: tuple(map(self._sizes.of, room)) for operand, room in self._planned.rooms.items()}

    def __missing__(self, operand: Operand) -> Tensor:
        return self.setdefault(operand, self._planned[operand].with_numbers(self._sizes.of))

    def __contains__(self, operand: object) -> bool:
        return operand in self._planned


class Places(Mapping[Operand, ITensor]):
    """A memory plan in real buffers. Functions that serve a class of sizes read `homes`, `addresses` and `sizes`."""

    def __init__(self, plan: MemoryPlan, buffers: Sequence[Buffer], tensors: Tensors, sizes: Sizes) -> None:
        self.homes: Mapping[Operand, Home] = plan.homes
        self.sizes = sizes
        self._plan, self._buffers, self._tensors = plan, buffers, tensors
        self._made: dict[Operand, ITensor] = {}

    @cached_property
    def addresses(self) -> Array:
        """Of each buffer."""
        return np.array([buffer.address for buffer in self._buffers], np.int64)

    def __getitem__(self, operand: Operand) -> ITensor:
        if operand not in self._made:
            number, offset = self.homes[operand]
            shape, pitch = self._tensors[operand].shape, self._tensors.pitch(operand)
            room = (*shape[:-1], pitch) if pitch else self._tensors.rooms.get(operand)
            storage = Storage(offset, operand.element, shape, room)
            self._made[operand] = self._plan.buffers[number].memory.tensor(self._buffers[number].content, storage)
        return self._made[operand]

    def __contains__(self, operand: object) -> bool:
        return operand in self.homes

    def __iter__(self) -> Iterator[Operand]:
        return iter(self.homes)

    def __len__(self) -> int:
        return len(self.homes)
