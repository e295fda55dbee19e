"""What is known of a node's outputs when the model is loaded: their types, their shapes, sometimes their values."""

from __future__ import annotations

from collections.abc import Sequence

import onnx
from onnx import helper, numpy_helper, shape_inference

from onert_py.ir import DYNAMIC, Node, Operand, Shape
from onert_py.ir.facts import Facts
from onert_py.ir.shapes import fold
from onert_py.loaders.onnx.tensors import type_of

_MOST_SHAPE_VALUES = 64
"""Larger constants are weights, whose values say nothing about shapes."""
_COMPLAINTS = shape_inference.InferenceError, onnx.checker.ValidationError, RuntimeError


def is_static(shape: Shape | None) -> bool:
    return shape is not None and DYNAMIC not in shape


def merged(a: Shape | None, b: Shape | None) -> Shape | None:
    """All that two descriptions of one shape say."""
    if a is None or b is None or len(a) != len(b):
        return b if a is None else a
    return tuple(n if m == DYNAMIC else m for m, n in zip(a, b))


def common(shapes: Sequence[Shape | None]) -> Shape | None:
    """What holds whichever of these a shape is."""
    known = [shape for shape in shapes if shape is not None]
    if len(known) < len(shapes) or len(set(map(len, known))) != 1:
        return None
    return tuple(extents[0] if len(set(extents)) == 1 else DYNAMIC for extents in zip(*known))


def inferred_types(
    schema: onnx.defs.OpSchema, node: onnx.NodeProto, inputs: Sequence[Operand | None]
) -> list[onnx.TypeProto]:
    """By ONNX's own rules, for each output. Raises ValueError if the node breaks them."""
    named = {f"in{at}": operand for at, operand in enumerate(inputs) if operand}
    renamed = onnx.NodeProto(
        op_type=node.op_type,
        domain=schema.domain,
        input=[f"in{at}" if operand else "" for at, operand in enumerate(inputs)],
        output=[f"out{at}" for at in range(len(node.output))],
        attribute=node.attribute,
    )
    types = {name: type_of(operand) for name, operand in named.items()}
    values = {
        name: numpy_helper.from_array(operand.data)
        for name, operand in named.items()
        if operand.data is not None and operand.data.size <= _MOST_SHAPE_VALUES
    }
    opsets = [helper.make_opsetid(schema.domain, schema.since_version)]
    try:
        result = shape_inference.infer_node_outputs(schema, renamed, types, values, opset_imports=opsets)
    except _COMPLAINTS:
        # Shapes that do not fit may be in a branch that never runs; if not, binding reports them.
        for type_proto in types.values():
            type_proto.tensor_type.ClearField("shape")
        try:
            result = shape_inference.infer_node_outputs(schema, renamed, types, opset_imports=opsets)
        except _COMPLAINTS as error:
            raise ValueError(str(error)) from None
    return [result.get(name, onnx.TypeProto()) for name in renamed.output]


def declare_outputs(node: Node, facts: Facts) -> bool:
    """Add what the op can tell to the outputs' declared shapes. True if it tells their values, and they are constants.

    Quantized weights are not folded, for the sake of the integer kernels.
    """
    if not any(operand.element.quantized for operand in (*node.present_inputs, *node.outputs)) and fold(node):
        return True
    facts.update([node])
    values = [data for data in map(facts.numbers, node.outputs) if data is not None]
    if len(values) == len(node.outputs) > 0:
        for operand, data in zip(node.outputs, values):
            operand.data, operand.shape = data, data.shape
        return True
    for operand in node.outputs:
        declare_shape(operand, facts.shape(operand), facts)
    return False


def declare_shape(operand: Operand, shape: Shape | None, facts: Facts) -> None:
    operand.shape = merged(shape, operand.shape)
    if operand.shape is not None:
        facts.declare(operand, operand.shape)
