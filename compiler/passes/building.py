"""Small things that rewrites read and make."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from onert_py.ir import Array, Element, Node, Operand, Shape, Tensor
from onert_py.ops.movement import Transpose
from onert_py.ops.reshape import Identity


def integers(values: Iterable[int]) -> Operand:
    return Operand.constant(np.array(list(values), np.int64))


def constant_integers(operand: Operand | None) -> Shape | None:
    return operand.tensor.ints() if operand and operand.is_constant and operand.element.dtype.kind in "iu" else None


def tensors_of(constants: Iterable[Operand | None]) -> list[Tensor | None]:
    return [operand.tensor if operand else None for operand in constants]


def rank_of(operand: Operand) -> int:
    """As declared; 0 if unknown."""
    return len(operand.shape or ())


def is_uniform(element: Element) -> bool:
    """Whether a value means the same wherever in the tensor it is."""
    return element.quantization is None or element.quantization.per_tensor


def copy_of(source: Operand, target: Operand) -> Node:
    return Node(Identity(), [source], [target])


def permutation_of(node: Node | None) -> Shape | None:
    """Of a Transpose that is fixed, sound, and does nothing else."""
    if not node or not isinstance(node.op, Transpose) or (axes := constant_integers(node.inputs[1])) is None:
        return None
    x, out = node.input(0), node.output
    if x.element != out.element or not is_uniform(x.element) or (x.shape and len(x.shape) != len(axes)):
        return None
    permutation = tuple(axis + len(axes) * (axis < 0) for axis in axes)
    return permutation if sorted(permutation) == list(range(len(axes))) else None


def inverse(permutation: Sequence[int]) -> Shape:
    return tuple(map(permutation.index, range(len(permutation))))


def transposed(operand: Operand, permutation: Shape) -> Operand:
    """A new operand for the transposed values, which it holds if they are constant. Missing axes lead."""
    element, shape = operand.element, None
    if operand.shape is not None and len(operand.shape) <= len(permutation):
        shape = (1,) * (len(permutation) - len(operand.shape)) + operand.shape
    if (scales := element.quantization) and (scales.block_size or not scales.per_tensor):
        added = len(permutation) - rank_of(operand)
        scales = replace(scales, axis=permutation.index(scales.axis + added))
        if scales.block_size:
            widened = (np.newaxis,) * added
            factors, points = scales.scales[widened], scales.zero_points[widened]
            scales = replace(scales, scales=factors.transpose(permutation), zero_points=points.transpose(permutation))
        element = Element(element.dtype, scales)
    if operand.data is None:
        return Operand(element, shape and tuple(shape[axis] for axis in permutation), operand.name)
    data: Array = operand.data.reshape(shape or ()).transpose(permutation)
    return Operand.constant(data, element, operand.name)


def is_activation(element: Element) -> bool:
    """Whether it is the type that 8-bit layers pass to each other."""
    return element.quantized and is_uniform(element) and element.dtype.itemsize == 1
