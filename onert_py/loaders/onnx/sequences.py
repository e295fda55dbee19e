"""Sequences and optionals. While lengths and positions are known at load, they dissolve into their tensors."""

from __future__ import annotations

import numpy as np

from onert_py.ir import DYNAMIC, INT64, Operand
from onert_py.loaders.onnx import packing
from onert_py.loaders.onnx.bundles import Listed, Packed, packed
from onert_py.loaders.onnx.casts import cast
from onert_py.loaders.onnx.operator import Bundle, Operator, converts, integers, require_tensors
from onert_py.loaders.onnx.shapes import extent, reshaped
from onert_py.loaders.onnx.tensors import element_of
from onert_py.ops.movement import Concat, Pack
from onert_py.ops.shape import Range
from onert_py.ops.slicing import Split, Unpack

MOST_LISTED_PARTS = 10_000
"""A split into more parts is packed."""
_FLOAT = 1


def _packed(operator: Operator) -> Packed:
    return packed(operator, operator.input(0))


def _known_position(
    operator: Operator, position: Operand, reaches_end: bool = False
) -> tuple[list[Operand], int] | None:
    """The items and the position among them. One that is not there is left to the run, which may never come to it."""
    sequence = operator.input(0)
    if not isinstance(sequence, Listed) or position.data is None:
        return None
    at, count = int(position.data.item()), len(sequence.items)
    return (list(sequence.items), at) if -count <= at < count + reaches_end else None


@converts("SequenceConstruct", "SequenceEmpty", takes_bundles=True)
def construct(operator: Operator) -> Operand:
    items = require_tensors([x for x in operator.inputs if x])
    return Listed.of(operator, items[0].element if items else element_of(operator.attribute("dtype", _FLOAT)), items)


@converts("Optional", takes_bundles=True)
def optional(operator: Operator) -> Operand:
    if x := operator.optional_input(0):
        return Listed.of(operator, x.element, [x], is_optional=True)
    data_type = operator.attribute("type").tensor_type.elem_type if "type" in operator.attributes else 0
    return Listed.of(operator, element_of(data_type or _FLOAT), [], is_optional=True)


@converts("SequenceInsert", takes_bundles=True)
def insert(operator: Operator) -> Operand:
    sequence = operator.input(0)
    (item,) = require_tensors([operator.input(1)])
    position = operator.optional_input(2)
    if position is None:
        if isinstance(sequence, Listed):
            return Listed.of(operator, item.element, [*sequence.items, item])
        return packing.appended(operator, _packed(operator), item)
    if known := _known_position(operator, position, reaches_end=True):
        items, at = known
        return Listed.of(operator, item.element, [*items[:at], item, *items[at:]])
    return packing.inserted(operator, _packed(operator), item, position)


@converts("SequenceErase", takes_bundles=True)
def erase(operator: Operator) -> Operand:
    position = operator.optional_input(1) or integers(-1)
    if known := _known_position(operator, position):
        items, at = known
        del items[at]
        return Listed.of(operator, operator.input(0).element, items)
    return packing.erased(operator, _packed(operator), position)


@converts("SequenceAt", takes_bundles=True)
def sequence_at(operator: Operator) -> Operand:
    return _item_at(operator, operator.input(1))


def _item_at(operator: Operator, position: Operand) -> Operand:
    if known := _known_position(operator, position):
        items, at = known
        return items[at]
    return packing.item_at(operator, _packed(operator), position)


@converts("SequenceLength", takes_bundles=True)
def sequence_length(operator: Operator) -> Operand:
    return _length(operator)


def _length(operator: Operator) -> Operand:
    sequence = operator.input(0)
    if isinstance(sequence, Listed):
        return integers(len(sequence.items))
    return reshaped(operator, packing.length(operator, _packed(operator)))


@converts("ConcatFromSequence", takes_bundles=True)
def concat_from_sequence(operator: Operator) -> Operand:
    sequence = operator.input(0)
    axis = operator.attribute("axis")
    is_new_axis = bool(operator.attribute("new_axis", 0))
    if isinstance(sequence, Listed) and sequence.items:
        return operator.compute(Pack(axis) if is_new_axis else Concat(axis), sequence.items)
    return packing.concatenated(operator, _packed(operator), axis, is_new_axis)


@converts("SplitToSequence", takes_bundles=True)
def split_to_sequence(operator: Operator) -> Operand:
    (x,), axis = require_tensors([operator.input(0)]), operator.attribute("axis", 0)
    sizes = _sizes_of_parts(operator, x, axis)
    count = sizes.shape[0] if sizes.shape else DYNAMIC
    keeps_axis = bool(operator.optional_input(1) or operator.attribute("keepdims", 1))
    if not 0 < count <= MOST_LISTED_PARTS:
        return packing.split(operator, x, axis, sizes, keeps_axis)
    parts = [Operand(x.element, x.shape and (DYNAMIC,) * (len(x.shape) - (not keeps_axis))) for _ in range(count)]
    if keeps_axis:
        operator.emit(Split(count), [x, integers(axis), sizes], parts)
    else:
        operator.emit(Unpack(axis, count), [x], parts)
    return Listed.of(operator, x.element, parts)


def _sizes_of_parts(operator: Operator, x: Operand, axis: int) -> Operand:
    """A single size is that of every part but the last."""
    size = cast(operator, operator.optional_input(1) or integers(1), INT64)
    if operator.optional_input(1) and operator.rank(1):
        return size
    steps = [extent(operator, x, axis), integers(0), operator.apply("Neg", size)]
    return operator.apply("Min", operator.compute(Range(), steps, shape=(DYNAMIC,)), size)


@converts("OptionalHasElement", takes_bundles=True)
def has_element(operator: Operator) -> Operand:
    x = operator.optional_input(0)
    if isinstance(x, Bundle) and x.is_optional:
        return operator.apply("Greater", _length(operator), integers(0))
    return Operand.constant(np.array(x is not None))


@converts("OptionalGetElement", takes_bundles=True)
def get_element(operator: Operator) -> Operand:
    x = operator.input(0)
    return _item_at(operator, integers(0)) if isinstance(x, Bundle) and x.is_optional else x
