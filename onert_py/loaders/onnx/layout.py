"""ONNX has the channels second and our ops have them last. The compiler removes the Transposes that this leaves."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from onert_py.ir import Element, Op, Operand
from onert_py.loaders.onnx.operator import Operator, integers
from onert_py.loaders.onnx.shapes import all_axes
from onert_py.ops.elementwise import Binary
from onert_py.ops.movement import Transpose


def transposed(operator: Operator, x: Operand, permutation: Iterable[int]) -> Operand:
    axes = list(permutation)
    if axes == sorted(axes):
        return x
    return operator.compute(Transpose(), [x, integers(axes)], shape=None if x.shape else (-1,) * len(axes))


def channels_last(operator: Operator, x: Operand, rank: int) -> Operand:
    return transposed(operator, x, (0, *range(2, rank), 1))


def channels_second(operator: Operator, x: Operand, rank: int) -> Operand:
    return transposed(operator, x, (0, rank - 1, *range(1, rank - 1)))


def on_channels_last(
    operator: Operator, op: Op, inputs: Sequence[Operand | None], rank: int, element: Element | None = None
) -> Operand:
    """Apply the op to its first input with the channels last, and return the result with them second."""
    assert inputs[0]
    result = operator.compute(op, [channels_last(operator, inputs[0], rank), *inputs[1:]], element)
    return channels_second(operator, result, rank)


def along_last_axis(operator: Operator, op: Op, x: Operand, axis: int) -> Operand:
    """Apply an op that works along the last axis to this one."""
    if axis == -1:
        return operator.compute(op, [x])
    if x.shape is None:
        return _along_last_axis_of_any_rank(operator, op, x, axis)
    order = list(range(len(x.shape)))
    order.append(order.pop(axis))
    result = operator.compute(op, [transposed(operator, x, order)])
    return transposed(operator, result, map(order.index, range(len(order))))


def _along_last_axis_of_any_rank(operator: Operator, op: Op, x: Operand, axis: int) -> Operand:
    """Swapping two axes is its own inverse."""
    axes, ends = all_axes(operator, x), integers([axis, -1])
    order = operator.apply("ScatterElements", axes, ends, operator.apply("Gather", axes, integers([-1, axis])))
    return operator.compute(Transpose(), [operator.compute(op, [operator.compute(Transpose(), [x, order])]), order])


def binary(operator: Operator, kind: str, a: Operand, b: Operand) -> Operand:
    return operator.compute(Binary(kind), [a, b])
