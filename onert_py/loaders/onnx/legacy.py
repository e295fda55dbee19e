"""Operators of the opsets before 7, restated as those of opset 7."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import onnx

from onert_py.errors import UnsupportedError
from onert_py.ir import DYNAMIC, INT64, Operand
from onert_py.loaders.onnx.casts import cast
from onert_py.loaders.onnx.functions import domain_of, schema_of
from onert_py.loaders.onnx.operator import Operator, integers
from onert_py.loaders.onnx.shapes import all_axes, extents, reshaped

CURRENT_OPSET = 7

Upgrade = Callable[[Operator], dict[str, Any]]
"""Changes the operator's inputs, and returns the attributes to set. Those that opset 7 lacks are dropped anyway."""
_UPGRADES: dict[str, Upgrade] = {}


def is_outdated(node: onnx.NodeProto, opset: int) -> bool:
    if domain_of(node) or opset >= CURRENT_OPSET:
        return False
    old, new = schema_of(node, opset), schema_of(node, CURRENT_OPSET)
    return bool(old and new and old.since_version != new.since_version)


def convert_outdated(operator: Operator) -> list[Operand]:
    old, schema = operator.proto, schema_of(operator.proto, CURRENT_OPSET)
    assert schema
    changed = _UPGRADES[old.op_type](operator) if old.op_type in _UPGRADES else {}
    node = onnx.helper.make_node(old.op_type, [], old.output, old.name, **changed)
    node.attribute.extend(each for each in old.attribute if each.name in schema.attributes.keys() - changed.keys())
    return operator.scope.convert(node, operator.inputs, CURRENT_OPSET)


def _upgrades(*codes: str) -> Callable[[Upgrade], Upgrade]:
    def register(upgrade: Upgrade) -> Upgrade:
        _UPGRADES.update(dict.fromkeys(codes, upgrade))
        return upgrade

    return register


@_upgrades("Add", "And", "Div", "Equal", "Greater", "Less", "Mul", "Or", "Pow", "Sub", "Xor")
def _broadcast_from_an_axis(operator: Operator) -> dict[str, Any]:
    axis = operator.attribute("axis", -1)
    if operator.attribute("broadcast", 0) and axis >= 0:
        _align_second_input(operator, axis)
    return {}


@_upgrades("PRelu")
def _slope_for_each_channel(operator: Operator) -> dict[str, Any]:
    if operator.rank(1) == 1 and operator.input(1).shape != (1,):
        channels = (operator.input(0).shape or ())[1:2]
        slopes = operator.input(1).shape or ()
        if channels == slopes or DYNAMIC in (*channels, *slopes) or not channels:
            _align_second_input(operator, 1)
    return {}


def _align_second_input(operator: Operator, axis: int) -> None:
    """Make its first axis meet this axis of the first input."""
    added = range(operator.rank(1), operator.rank(0) - axis)
    if added:
        operator.inputs = [operator.input(0), operator.apply("Unsqueeze", operator.input(1), integers(added))]


@_upgrades("BatchNormalization", "Dropout")
def _inference_only(operator: Operator) -> dict[str, Any]:
    """Without the attribute it is inference too, as onnx.version_converter has it."""
    if not operator.attribute("is_test", 1):
        raise UnsupportedError("is_test=0; export the model for inference")
    return {}


@_upgrades("Cast")
def _type_by_name(operator: Operator) -> dict[str, Any]:
    return {"to": operator.choice("to", dict(onnx.TensorProto.DataType.items()))}


@_upgrades("Concat")
def _channels_by_default(operator: Operator) -> dict[str, Any]:
    return {"axis": operator.attribute("axis", 1)}


@_upgrades("GlobalLpPool", "LpPool")
def _whole_power(operator: Operator) -> dict[str, Any]:
    power = operator.attribute("p", 2.0)
    if not power.is_integer():
        raise UnsupportedError(f"p={power}")
    return {"p": int(power)}


@_upgrades("Pad")
def _paddings(operator: Operator) -> dict[str, Any]:
    return {"pads": operator.attribute("paddings")}


@_upgrades("Reshape")
def _shape_as_an_input(operator: Operator) -> dict[str, Any]:
    operator.inputs = [operator.input(0), integers(operator.attribute("shape"))]
    return {}


@_upgrades("Selu")
def _shorter_constants(operator: Operator) -> dict[str, Any]:
    return {"alpha": operator.attribute("alpha", 1.6732), "gamma": operator.attribute("gamma", 1.0507)}


@_upgrades("Split")
def _sizes_as_an_attribute(operator: Operator) -> dict[str, Any]:
    if not operator.optional_input(1):
        return {}
    sizes = operator.constant(1, "sizes")
    operator.inputs = [operator.input(0)]
    return {"split": [int(size) for size in sizes.flat]}


@_upgrades("Tile")
def _repeats_for_every_axis(operator: Operator) -> dict[str, Any]:
    x = operator.input(0)
    count, axis = (reshaped(operator, cast(operator, operator.input(at), INT64), 1) for at in (1, 2))
    ones = operator.apply("Expand", integers(1), extents(operator, all_axes(operator, x)))
    operator.inputs = [x, operator.apply("ScatterElements", ones, axis, count)]
    return {}


@_upgrades("Upsample")
def _scales_for_every_axis(operator: Operator) -> dict[str, Any]:
    return {"scales": [1.0, 1.0, operator.attribute("height_scale"), operator.attribute("width_scale")]}
