"""Schemas, and the bodies of functions: the model's own, and those that define standard operators."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import onnx

from onert_py.errors import UnsupportedError
from onert_py.ir import Operand
from onert_py.loaders.onnx.operator import Bundle, Operator
from onert_py.loaders.onnx.tensors import type_of


def domain_of(owner: onnx.NodeProto | onnx.FunctionProto | onnx.OperatorSetIdProto) -> str:
    return "" if owner.domain == "ai.onnx" else owner.domain


def opsets_of(owner: onnx.ModelProto | onnx.FunctionProto) -> dict[str, int]:
    """A domain that is imported twice has the higher version."""
    return dict(sorted((domain_of(entry), entry.version) for entry in owner.opset_import))


def schema_of(node: onnx.NodeProto, opset: int) -> onnx.defs.OpSchema | None:
    return _schema(node.op_type, opset, domain_of(node))


@cache
def _schema(op_type: str, opset: int, domain: str) -> onnx.defs.OpSchema | None:
    try:
        return onnx.defs.get_schema(op_type, opset, domain)
    except onnx.defs.SchemaError:
        return None


def require_attribute_types(node: onnx.NodeProto, schema: Any) -> None:
    formals = schema.attributes if node.attribute else {}
    for attribute in node.attribute:
        if attribute.name not in formals or attribute.type != formals[attribute.name].type.value:
            raise ValueError(f"it has no attribute {attribute.name} of this type")


def standard_body(schema: Any, operator: Operator) -> onnx.FunctionProto:
    """The newest body that ONNX has for this version of the operator."""
    if schema.has_context_dependent_function:
        types = [_type_of_input(x).SerializeToString() for x in operator.inputs]
        node = onnx.NodeProto()
        node.CopyFrom(operator.proto)
        node.input[:] = [f"in{at}" if x else "" for at, x in enumerate(operator.inputs)]
        version = max(schema.context_dependent_function_opset_versions)
        try:
            body = schema.get_context_dependent_function_with_opset_version(version, node.SerializeToString(), types)
        except (RuntimeError, onnx.shape_inference.InferenceError) as error:
            raise ValueError(str(error)) from None
    else:
        body = schema.has_function and schema.get_function_with_opset_version(max(schema.function_opset_versions))
    if not body:
        raise UnsupportedError("these attributes and input types")
    return onnx.FunctionProto.FromString(body)


def _type_of_input(x: Operand | None) -> onnx.TypeProto:
    if x is None:
        return onnx.TypeProto()
    return onnx.helper.make_sequence_type_proto(type_of(x)) if isinstance(x, Bundle) else type_of(x)


def bound_nodes(function: onnx.FunctionProto, attributes: Iterable[onnx.AttributeProto]) -> list[onnx.NodeProto]:
    """A copy of the body, with the caller's attributes in place of references. Of two with a name, the last counts."""
    body = onnx.GraphProto(node=function.node)
    _bind(body, {attribute.name: attribute for attribute in attributes})
    return list(body.node)


def _bind(graph: onnx.GraphProto, given: Mapping[str, onnx.AttributeProto]) -> None:
    for node in graph.node:
        for at, attribute in reversed(list(enumerate(node.attribute))):
            if attribute.ref_attr_name in given:
                name = attribute.name
                attribute.CopyFrom(given[attribute.ref_attr_name])
                attribute.name = name
            elif attribute.ref_attr_name:
                del node.attribute[at]
            elif attribute.HasField("g"):
                _bind(attribute.g, given)
