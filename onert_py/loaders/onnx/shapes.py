"""Constants, and operators that read or change shapes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from onert_py.errors import UnsupportedError
from onert_py.ir import DYNAMIC, INT64, Array, Op, Operand
from onert_py.ir.verifier import MAX_RANK
from onert_py.loaders.onnx.declare import is_static
from onert_py.loaders.onnx.operator import Operator, converts, integers
from onert_py.ops.movement import BroadcastTo, Concat
from onert_py.ops.reduction import Reduce
from onert_py.ops.reshape import ExpandDims, Reshape, Squeeze
from onert_py.ops.shape import Range, ShapeOf
from onert_py.ops.slicing import Slice

END = np.iinfo(np.int64).max
"""As the end of a slice: all that is left."""


def extents(operator: Operator, x: Operand, start: int = 0, end: int | None = None) -> Operand:
    """x.shape[start:end], which is a constant if the declared shape says it."""
    if x.shape is not None and is_static(x.shape[start:end]):
        return integers(x.shape[start:end])
    shape = operator.compute(ShapeOf(), [x], INT64, (-1,))
    if not start and end is None:
        return shape
    return operator.compute(Slice(), [shape, integers([start]), integers([END if end is None else end])])


def extent(operator: Operator, x: Operand, axis: int) -> Operand:
    """[x.shape[axis]]"""
    return extents(operator, x, axis, axis + 1 or None)


def counted(operator: Operator, count: Operand) -> Operand:
    """0, 1, ... up to a single value."""
    return operator.compute(Range(), [integers(0), count, integers(1)], shape=(-1,))


def all_axes(operator: Operator, x: Operand) -> Operand:
    if x.shape is not None:
        return integers(range(len(x.shape)))
    return counted(operator, extents(operator, extents(operator, x)))


def axes_from(operator: Operator, x: Operand, first: int) -> Operand:
    """The axes of x from this one on. They are a constant if its rank is declared."""
    return operator.compute(Slice(), [all_axes(operator, x), integers([first]), integers([END])])


def reshaped(operator: Operator, x: Operand, *shape: int) -> Operand:
    return operator.compute(Reshape(), [x, integers(shape)])


def joined(operator: Operator, parts: Sequence[Operand]) -> Operand:
    """Along the first axis. No parts give the shape of a scalar."""
    if len(parts) < 2:
        return parts[0] if parts else integers([])
    return operator.compute(Concat(0), parts)


def product(operator: Operator, vector: Operand) -> Operand:
    """As a vector of one."""
    return operator.compute(Reduce("Prod", keep_dims=True), [vector, integers([0])])


@converts("Constant")
def constant(operator: Operator) -> Operand:
    ((name, value),) = operator.attributes.items()
    if "string" in name:
        raise UnsupportedError("tensors of type STRING")
    return Operand.constant(np.asarray(value, np.float32 if "float" in name else np.int64 if "int" in name else None))


@converts("ConstantOfShape")
def constant_of_shape(operator: Operator) -> Operand:
    value: Array = operator.attribute("value", np.zeros((), np.float32))
    shape = operator.input(0)
    declared = (DYNAMIC,) * shape.shape[0] if shape.shape and 0 <= shape.shape[0] <= MAX_RANK else None
    return operator.compute(BroadcastTo(), [Operand.constant(value.reshape(())), shape], shape=declared)


@converts("Identity", takes_bundles=True)
def identity(operator: Operator) -> Operand:
    return operator.input(0)


@converts("Shape")
def shape(operator: Operator) -> Operand:
    return extents(operator, operator.input(0), operator.attribute("start", 0), operator.attribute("end", None))


@converts("Size")
def size(operator: Operator) -> Operand:
    return operator.compute(Reduce("Prod"), [extents(operator, operator.input(0)), integers([0])])


@converts("Range")
def range_(operator: Operator) -> Op:
    return Range()


@converts("Reshape")
def reshape(operator: Operator) -> Op:
    return Reshape(zero_copies=not operator.attribute("allowzero", 0))


@converts("Flatten")
def flatten(operator: Operator) -> None:
    x, axis = operator.input(0), operator.attribute("axis", 1)
    parts = (extents(operator, x, 0, axis), extents(operator, x, axis))
    sizes = [product(operator, part) for part in parts]
    if sizes[1].data is not None and sizes[1].data.all():
        sizes[0] = integers([-1])
    operator.emit(Reshape(), [x, operator.apply("Concat", *sizes, axis=0)])


@converts("Squeeze")
def squeeze(operator: Operator) -> None:
    axes = operator.integers(1, "axes")
    operator.emit(Squeeze(), [operator.input(0), *filter(None, [axes])])


@converts("Unsqueeze")
def unsqueeze(operator: Operator) -> None:
    operator.emit(ExpandDims(), [operator.input(0), operator.integers(1, "axes")])
