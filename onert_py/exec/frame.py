"""The tensors of one stage, for one set of input shapes."""

from __future__ import annotations

from dataclasses import dataclass

from onert_py.exec.execution import Execution
from onert_py.exec.memory import HostTensor, ITensor
from onert_py.ir import Array, Operand
from onert_py.ir.shapes import Tensors


@dataclass(eq=False)
class Frame:
    execution: Execution
    tensors: Tensors
    """Every shape, and the values of constants and shape arithmetic."""
    places: dict[Operand, ITensor]
    """Where the operands that a run computes are stored."""

    def array(self, operand: Operand) -> Array:
        """The live values of an operand that is constant or in host memory."""
        place = self.places.get(operand)
        return place.array if isinstance(place, HostTensor) else self.tensors[operand].data
