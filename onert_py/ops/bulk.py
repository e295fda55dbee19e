"""Operations that were compiled ahead of time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from onert_py.ir import Array, Element, Op, Shape, Tensor
from onert_py.ir.program import Program


@dataclass(frozen=True, eq=False, repr=False)
class Bulk(Op):
    """Runs one graph of a Program. Only that knows the shapes of its results."""

    program: Program
    graph: int
    pure = False
    data_dependent = True

    @property
    def name(self) -> str:
        return "Bulk"

    def evaluate(self, out: Element, *inputs: Tensor) -> Array:
        raise ValueError("only the bulk backend can run compiled code")


@dataclass(frozen=True, eq=False, repr=False)
class FixedBulk(Bulk):
    input_shapes: Sequence[Shape]
    output_shapes: Sequence[Shape]
    data_dependent = False

    def infer(self, *inputs: Tensor) -> list[Shape]:
        for tensor, shape in zip(inputs, self.input_shapes):
            if tensor.shape != shape:
                cure = "compile the model again with --shape_prepare"
                raise ValueError(f"it was compiled for the shape {list(shape)}, not {list(tensor.shape)}; {cure}")
        return list(self.output_shapes)
