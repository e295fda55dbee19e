"""Functions of 16 bits of input as tables. evaluate() fills them, so they have the bits of `reference`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from onert_py.errors import ExecutionError
from onert_py.ir import Array, Element, Node, Op, Operand, Tensor


def table_of(node: Node) -> Array | None:
    """An elementwise node's results by the bits of its inputs, as [a] or [b, a]. None if there is no such table."""
    elements = tuple(operand.element for operand in node.present_inputs)
    if sum(element.dtype.itemsize for element in elements) > 2 or elements[0].dtype.kind == "f":
        return None
    return _tabulated(node.op, elements, node.output.element)


@lru_cache(maxsize=256)
def _tabulated(op: Op, elements: tuple[Element, ...], out: Element) -> Array | None:
    size = elements[0].dtype.itemsize
    grids = np.indices((256**size,) * len(elements), np.dtype(f"u{size}"))[::-1]
    try:
        return evaluated(op, elements, [_as(element, grid) for element, grid in zip(elements, grids)], out)
    except ExecutionError:
        return None  # some values are an error, such as a zero divisor, which a kernel cannot report


def _as(element: Element, grid: Array) -> Array:
    return grid != 0 if element.dtype == np.bool_ else grid.view(element.dtype)


def evaluated(op: Op, elements: Sequence[Element], values: Sequence[Array], out: Element) -> Array:
    node = Node(op, [Operand(element) for element in elements], [Operand(out)])
    return node.evaluate(list(map(Tensor.holding, values, elements)))[0]
