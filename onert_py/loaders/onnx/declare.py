"""What is known of a node's outputs when the model is loaded: their types, their shapes, sometimes their values."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

import onnx
from onnx import helper, numpy_helper, shape_inference

from onert_py.errors import ExecutionError
from onert_py.ir import DYNAMIC, Node, Operand, Shape, Tensor
from onert_py.ir.shapes import Tensors, Timing
from onert_py.loaders.onnx.tensors import type_of
from onert_py.ops.elementwise import Elementwise
from onert_py.ops.movement import Movement
from onert_py.ops.reshape import Reshaping
from onert_py.partial_shapes import broadcast

_MOST_SHAPE_VALUES = 64
"""Larger constants are weights, whose values say nothing about shapes."""
_LARGE_EXTENTS = (20160, 40320)
"""Stand-ins for a dynamic dimension. They have many divisors, so that most reshapes take them."""
_COMPLAINTS = shape_inference.InferenceError, onnx.checker.ValidationError, RuntimeError
_Dimension = tuple[Operand, int]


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


def fold(node: Node) -> bool:
    """Make the outputs constants, if the inputs are. Quantized weights stay as they are, for the integer kernels."""
    operands = [*node.present_inputs, *node.outputs]
    if not node.op.pure or not all(x.is_constant for x in node.present_inputs):
        return False
    if any(operand.element.quantized for operand in operands):
        return False
    tensors = Tensors()
    try:
        tensors.propagate([node], {node: Timing.BIND})
    except ExecutionError:
        return False
    for operand in node.outputs:
        operand.data, operand.shape = tensors[operand].data, tensors[operand].shape
    return True


def declare_shapes(node: Node) -> None:
    """Add to the outputs' declared shapes what the op itself can tell."""
    for operand, shape in zip(node.outputs, _shapes(node)):
        operand.shape = merged(shape, operand.shape)


def _shapes(node: Node) -> list[Shape | None]:
    shapes = [operand.shape for operand in node.present_inputs if operand.shape is not None]
    needed = filter(None, map(node.optional_input, node.op.shape_inputs))
    if node.op.data_dependent or len(shapes) < len(node.present_inputs) or not all(x.is_constant for x in needed):
        return []
    if isinstance(node.op, Elementwise):
        return [broadcast(shapes)]
    # An extent that is the same whatever the dynamic dimensions are does not depend on them.
    try:
        if all(map(is_static, shapes)):
            return list(_shapes_at(node, 0))
        trials = [_shapes_at(node, extent) for extent in _LARGE_EXTENTS]
    except ExecutionError:
        return []
    variations: list[tuple[int, _Dimension | None]] = [(0, None), (1, None)]
    if not isinstance(node.op, Movement | Reshaping):  # in other ops, equal extents can cancel out
        dimensions = ((x, at) for x in node.present_inputs for at, n in enumerate(x.shape or ()) if n == DYNAMIC)
        variations += [(_LARGE_EXTENTS[0], dimension) for dimension in dimensions]
    for extent, tripled in variations:
        with suppress(ExecutionError):
            trials.append(_shapes_at(node, extent, tripled))
    return [common(each) for each in zip(*trials)]


def _shapes_at(node: Node, extent: int, tripled: _Dimension | None = None) -> list[Shape]:
    def at_extent(x: Operand) -> Tensor:
        shape = [extent * (3 if (x, at) == tripled else 1) if n == DYNAMIC else n for at, n in enumerate(x.shape or ())]
        return Tensor(x.element, tuple(shape), x.data)

    return [tensor.shape for tensor in node.infer([at_extent(x) if x else None for x in node.inputs])]
