"""Converting the nodes of one graph or function body."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace

import onnx

from onert_py.errors import ModelError, UnsupportedError
from onert_py.ir import FLOAT32, Node, Op, Operand
from onert_py.ir.model import MAX_NESTING
from onert_py.loaders.onnx.context import ModelContext
from onert_py.loaders.onnx.declare import declare_shape, inferred_types, merged
from onert_py.loaders.onnx.functions import (
    bound_nodes,
    domain_of,
    opsets_of,
    require_attribute_types,
    schema_of,
    standard_body,
)
from onert_py.loaders.onnx.legacy import convert_outdated, is_outdated
from onert_py.loaders.onnx.operator import BUNDLE_CONVERTERS, CONVERTERS, UNOFFICIAL, Operator, require_tensors
from onert_py.loaders.onnx.order import writers_first
from onert_py.loaders.onnx.tensors import declared
from onert_py.ops.custom import Custom


class Unconverted(Exception):
    """A value is missing because of something unsupported, which has been reported already."""


@dataclass
class Scope:
    context: ModelContext
    opsets: Mapping[str, int]
    values: ChainMap[str, Operand | None] = field(default_factory=ChainMap)
    """By name, with those of the enclosing graphs. None is an optional input that the caller left out."""
    nodes: list[Node] = field(default_factory=list)
    origin: tuple[int, str] = (0, "")
    """The index and type of the file's node that is being converted."""
    is_inlined: bool = False
    """Its nodes and values are part of the enclosing scope's node, and have no indices or names of their own."""
    declarations: Sequence[onnx.ValueInfoProto] = ()
    """Often stale, so they only serve where nothing can be inferred."""
    depth: int = 0

    def read_graph(self, graph: onnx.GraphProto, arguments: Sequence[Operand]) -> list[Operand]:
        """Add the graph's nodes, and return its outputs. It sees this scope's values."""
        if len(arguments) > len(graph.input):
            raise ValueError(f"graph {graph.name!r} takes {len(graph.input)} inputs, not {len(arguments)}")
        inner = self._nested(values=self.values.new_child(), declarations=[*graph.value_info, *graph.output])
        inner.values.update(self.context.initializers(graph))
        constants = set(inner.values.maps[0])
        fed = graph.input if len(arguments) == len(graph.input) else (x for x in graph.input if x.name not in constants)
        inner.values.update(zip((info.name for info in fed), arguments))
        inner._read_nodes(graph.node)
        return [inner._output(info.name) for info in graph.output]

    def convert(self, node: onnx.NodeProto, inputs: list[Operand | None], opset: int) -> list[Operand]:
        """The node's outputs."""
        self.context.count_node()
        domain, schema = domain_of(node), schema_of(node, opset)
        if schema:
            require_attribute_types(node, schema)
        attributes = {each.name: self.context.tensors.attribute(each) for each in node.attribute}
        operator = Operator(node, opset, self, attributes, inputs, [])
        if function := self.context.functions.get((domain, node.op_type, node.overload)):
            self._call(function, operator, function.attribute_proto)
        elif self._is_custom(node):
            self._emit_custom(operator)
        elif is_outdated(node, opset):
            return convert_outdated(operator)
        elif converter := CONVERTERS.get((domain if schema else domain or UNOFFICIAL, node.op_type)):
            if converter in BUNDLE_CONVERTERS:
                operator.outputs = [Operand(FLOAT32)]
            else:
                operator.outputs = self._outputs(node, inputs, schema)
            result = converter(operator)
            if isinstance(result, Op):
                operator.emit(result, inputs)
            elif result:
                if result not in inputs:  # others read it too, and what holds where this node runs may not for them
                    declare_shape(result, merged(result.shape, operator.output.shape), self.context.facts)
                operator.outputs[0] = result
        else:
            self.expand(operator)
        return operator.outputs

    def expand(self, operator: Operator) -> None:
        schema = schema_of(operator.proto, operator.opset)
        assert schema is not None
        defaults = [each.default_value for each in schema.attributes.values() if each.default_value.name]
        self._call(standard_body(schema, operator), operator, defaults)

    def _read_nodes(self, nodes: Sequence[onnx.NodeProto]) -> None:
        for position in writers_first(nodes, self.values):
            node = nodes[position]
            if not self.is_inlined:
                self.origin = position, node.op_type
            while node.output and not node.output[-1]:
                del node.output[-1]
            with suppress(Unconverted):
                for name, operand in zip(node.output, self._read_node(node)):
                    if name:
                        self.values[name] = operand
                        if not self.is_inlined:
                            self.context.name(operand, name)

    def _read_node(self, node: onnx.NodeProto) -> list[Operand]:
        domain = domain_of(node)
        label = f"{domain}.{node.op_type}".lstrip(".")
        if domain not in self.opsets:
            raise ModelError(f"{label} (operator {self.origin[0]}) is of a domain that the model does not import")
        is_supported = self._is_supported(node)
        schema = schema_of(node, self.opsets[domain])
        if not is_supported:
            self.context.refuse(label, is_custom=bool(domain) or schema is None)
        inputs = [self._value(name) if name else None for name in node.input]
        while inputs and not inputs[-1]:
            inputs.pop()
        try:
            if is_supported:
                return self.convert(node, inputs, self.opsets[domain])
        except UnsupportedError as error:
            part_of = f" (in {self.origin[1]})" if self.is_inlined else ""
            self.context.refuse(f"{label}{part_of} with {error}")
        except (ValueError, IndexError, TypeError, ArithmeticError) as error:
            if not self.context.unsupported:
                raise ModelError(f"{label} (operator {self.origin[0]}): {error}") from error
        # Stand-ins let the nodes that follow report what is unsupported in them too.
        with suppress(UnsupportedError, ValueError):
            if not self._holds_values(node):
                return self._outputs(node, inputs, schema)
        raise Unconverted

    def _is_custom(self, node: onnx.NodeProto) -> bool:
        """A user's kernel wins over ours, except in ONNX's own domain."""
        is_standard = not domain_of(node) and onnx.defs.has(node.op_type)
        return node.op_type in self.context.request.custom_ops and not is_standard

    def _is_supported(self, node: onnx.NodeProto) -> bool:
        domain = domain_of(node)
        if (domain, node.op_type, node.overload) in self.context.functions or self._is_custom(node):
            return True
        if is_outdated(node, self.opsets[domain]):
            return True
        if schema := schema_of(node, self.opsets[domain]):
            return (domain, node.op_type) in CONVERTERS or schema.has_function or schema.has_context_dependent_function  # type: ignore[attr-defined]
        return (domain or UNOFFICIAL, node.op_type) in CONVERTERS

    def _value(self, name: str) -> Operand | None:
        if name in self.values:
            return self.values[name]
        if self.context.unsupported:
            raise Unconverted
        raise ModelError(f"tensor {name!r} is read before anything writes it")

    def _output(self, name: str) -> Operand:
        operand = self._value(name)
        if operand is None:
            raise ModelError(f"the output {name!r} is an input that was left out")
        return operand

    def _outputs(
        self, node: onnx.NodeProto, inputs: list[Operand | None], schema: onnx.defs.OpSchema | None
    ) -> list[Operand]:
        present = require_tensors([x for x in inputs if x])
        element = present[0].element if present else FLOAT32
        if self._holds_values(node):
            return [Operand(element) for _ in node.output]
        types = inferred_types(schema, node, inputs) if schema else self._declared_types(node)
        return [declared(each) if each.tensor_type.elem_type else Operand(element) for each in types]

    def _declared_types(self, node: onnx.NodeProto) -> list[onnx.TypeProto]:
        """With ranks but no extents, which may only hold for the input that the model was exported with."""
        found = {info.name: info.type for info in self.declarations if info.name in node.output}
        types = [copy(found.get(name, onnx.TypeProto())) for name in node.output]
        for dim in (dim for each in types for dim in each.tensor_type.shape.dim):
            dim.Clear()
        return types

    @staticmethod
    def _holds_values(node: onnx.NodeProto) -> bool:
        """Standard operators that hold graphs or tensors declare their own outputs, which spares copying those."""
        holders = (onnx.AttributeProto.GRAPH, onnx.AttributeProto.TENSOR, onnx.AttributeProto.SPARSE_TENSOR)
        return onnx.defs.has(node.op_type) and any(attribute.type in holders for attribute in node.attribute)

    def _call(self, function: onnx.FunctionProto, operator: Operator, defaults: Iterable[onnx.AttributeProto]) -> None:
        arguments = {name: operator.optional_input(at) for at, name in enumerate(function.input)}
        opsets = {**self.opsets, **opsets_of(function)}
        inner = self._nested(
            opsets=opsets, values=ChainMap(arguments), is_inlined=True, declarations=function.value_info
        )
        inner._read_nodes(bound_nodes(function, [*defaults, *operator.proto.attribute]))
        wanted = function.output[: len(operator.proto.output)]
        operator.outputs = [
            inner._output(name) if operator.wants(at) else Operand(FLOAT32) for at, name in enumerate(wanted)
        ]

    def _nested(self, **changes: object) -> Scope:
        if self.depth >= MAX_NESTING:
            raise ModelError(f"functions call themselves, or graphs are nested more than {MAX_NESTING} deep")
        return replace(self, depth=self.depth + 1, **changes)  # type: ignore[arg-type]

    def _emit_custom(self, operator: Operator) -> None:
        """An output whose type the file does not declare has that of the first input."""
        node = operator.proto
        operator.outputs = self._outputs(node, operator.inputs, None)
        absent = tuple(at for at, name in enumerate(node.output) if not name)
        op = Custom(node.op_type, operator.attributes, operator.opset, domain_of(node), absent)
        operator.emit(op, operator.inputs, [out for at, out in enumerate(operator.outputs) if at not in absent])
