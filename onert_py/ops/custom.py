"""Operators whose meaning the user supplies."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from onert_py.ir import Array, Element, Op, Shape, Tensor


@dataclass(frozen=True)
class Custom(Op):
    """The kernel chooses the output shapes as it runs."""

    op_type: str
    options: bytes | Mapping[str, Any] = b""
    """tflite's custom options, or ONNX's attributes."""
    op_version: int = 1
    op_domain: str = ""
    absent_outputs: tuple[int, ...] = ()
    """The positions of the optional outputs that the model leaves out. The node has only the others."""
    implementation: Any = None
    """Set by the compiler."""
    data_dependent = True
    pure = False

    @property
    def name(self) -> str:
        return "Custom"

    @property
    def label(self) -> str:
        return self.op_type

    @property
    def domain(self) -> str:
        return self.op_domain

    @property
    def version(self) -> int:
        return self.op_version

    def evaluate(self, out: Element, *inputs: Tensor | None) -> Array:
        raise ValueError("only a backend can run a custom kernel")


class ShapedCustom(Custom):
    """The kernel can tell the output shapes from the input shapes, so the node is planned like any other."""

    data_dependent = False
    infers_dims = False

    def infer(self, *inputs: Tensor | None) -> list[Shape]:
        shapes = self.implementation.infer([x and x.shape for x in inputs])
        return [shape for at, shape in enumerate(shapes) if at not in self.absent_outputs]
