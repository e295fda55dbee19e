"""Constants whose values a backend holds in a smaller form. They are expanded again for whoever reads them."""

from __future__ import annotations

from collections.abc import Callable

from onert_py.ir.graph import Operand
from onert_py.ir.types import Array, Element, Shape, Tensor


def compact(operand: Operand, expand: Callable[[], Array]) -> None:
    """Let go of the constant's array. Every node that reads the operand sees the change, so it is made in place."""
    shape = operand.tensor.shape
    vars(operand).pop("data", None)
    vars(operand)["_tensor"] = _CompactTensor(operand.element, shape, expand)
    operand.__class__ = _CompactOperand


class _CompactTensor(Tensor):
    """Planning asks only for its type and shape."""

    holds_dims = False
    _expand: Callable[[], Array]

    def __init__(self, element: Element, shape: Shape, expand: Callable[[], Array]) -> None:
        vars(self).update(element=element, shape=shape, _expand=expand)

    @property
    def values(self) -> Array:
        return self._expand()


class _CompactOperand(Operand):
    is_constant = True
    _tensor: _CompactTensor

    @property
    def data(self) -> Array:  # type: ignore[override]
        return self._tensor.values

    @property
    def tensor(self) -> Tensor:
        return self._tensor
