"""Walking a tflite or circle file."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from onert_py.errors import ModelError, UnsupportedError
from onert_py.ir import INT32, Element, Graph, Model, Node, Operand, Tensor
from onert_py.ir.model import MAX_NESTING
from onert_py.loaders.request import Request
from onert_py.loaders.tflite.metadata import read_metadata
from onert_py.loaders.tflite.operator import CONVERTERS, Converter, Handle, Operator, converter_for
from onert_py.loaders.tflite.options import BuiltinOptions
from onert_py.loaders.tflite.schema import Schema
from onert_py.loaders.tflite.signatures import SignatureReader
from onert_py.loaders.tflite.tensors import TensorReader, item, text, vector
from onert_py.metadata import rearranged
from onert_py.ops.custom import Custom
from onert_py.ops.state import ReadVariable

MAX_REREAD_OPERATORS = 100_000
"""A subgraph is read again for each place that it is inlined in, which a small file can make exponential."""
SCHEMA_VERSION = 3


def load_flatbuffer(content: bytes | memoryview, source: str, request: Request) -> Model:
    try:
        reader = Reader(content, source, request)
        model = reader.model()
    except UnsupportedError as error:
        raise UnsupportedError(f"{source} uses what onert_py cannot run: {error}") from None
    except ModelError as error:
        raise ModelError(f"{source} is not a sound model: {error}") from None
    except (struct.error, IndexError, TypeError, ValueError, OverflowError) as error:
        raise ModelError(f"{source} is truncated or damaged; download or export it again") from error
    if reader.unsupported:
        cure = (
            "; a custom operator can be written in Python and passed as custom_kernels"
            if reader.lacks_custom_kernel
            else ""
        )
        raise UnsupportedError(f"{source} uses what onert_py cannot run: {', '.join(reader.unsupported)}{cure}")
    model.signature = request.signature
    model.for_signature = partial(_at_signature, memoryview(content), source, request.custom_ops)
    return model


def _at_signature(content: memoryview, source: str, custom_ops: frozenset[str], name: str) -> Model:
    return load_flatbuffer(content, source, Request(name, custom_ops))


class Reader:
    """Reads the entry point that was asked for and what it calls, so the rest of the file may be unsupported."""

    def __init__(self, content: bytes | memoryview, source: str, request: Request) -> None:
        self._metadata = partial(read_metadata, memoryview(content), source)
        self._request = request
        self._schema = Schema(is_circle=content[4:8] == b"CIR0")
        self._root = self._schema.table("Model").GetRootAs(content, 0)
        self._tensors = TensorReader(content, self._root, self._schema)
        self._subgraphs: dict[tuple[object, ...], tuple[Graph, list[str | None]]] = {}
        self._main_tensors: dict[str | int, Operand] = {}
        self._callers: list[int] = []
        self._seen: set[int] = set()
        self._reread_operators = 0
        self.variables: dict[str, Tensor] = {}
        self.initializers: dict[Graph, None] = {}
        self.unsupported: dict[str, None] = {}
        self.lacks_custom_kernel = False

    def model(self) -> Model:
        if self._root.Version() > SCHEMA_VERSION:
            raise UnsupportedError(f"version {self._root.Version()} of the schema; the newest is {SCHEMA_VERSION}")
        signatures, name = SignatureReader(self._root), self._request.signature
        index = 0 if name is None else signatures.subgraph_index(name)
        main = self.graph(index)
        if any(isinstance(operand, Handle) for operand in (*main.inputs, *main.outputs)):
            raise UnsupportedError("resource variables as inputs or outputs")
        model = Model(main, signatures.all(), self.variables, list(self.initializers), tensors=self._main_tensors)
        model.metadata = partial(self._metadata, index)
        if name is not None and not self.unsupported:
            outputs = signatures.apply(name, main)
            model.metadata = partial(rearranged, model.metadata, range(len(main.inputs)), outputs)
        return model

    def subgraph(self, index: int, arguments: Sequence[Operand]) -> tuple[Graph, list[str | None]]:
        """A graph to call, without its handles, and for each output of the file the variable that it is a handle of."""
        handles = [operand if isinstance(operand, Handle) else None for operand in arguments]
        key = (index, *(handle and handle.variable for handle in handles))
        if key not in self._subgraphs:
            graph = self.graph(index, handles)
            self._subgraphs[key] = graph, [x.variable if isinstance(x, Handle) else None for x in graph.outputs]
            graph.inputs, graph.outputs = Handle.dropped(graph.inputs), Handle.dropped(graph.outputs)
        return self._subgraphs[key]

    def graph(self, index: int, arguments: Sequence[Operand | None] = ()) -> Graph:
        """A fresh reading of a subgraph, in which the given operands take the place of its inputs."""
        table = item(self._root, "Subgraphs", index)
        if index in self._callers or len(self._callers) > MAX_NESTING:
            raise ModelError(f"subgraphs call themselves, or are nested more than {MAX_NESTING} deep")
        self._reread_operators += (table.OperatorsLength() + 1) * (index in self._seen)
        if self._reread_operators > MAX_REREAD_OPERATORS:
            raise ModelError(f"its calls expand to more than {MAX_REREAD_OPERATORS} operators")
        self._seen.add(index)
        self._callers.append(index)
        try:
            return self._read(table, index, {at: x for at, x in zip(vector(table, "Inputs"), arguments) if x})
        finally:
            self._callers.pop()

    def declare(self, read: ReadVariable, element: Element) -> None:
        """A variable of the file, or one that a converter adds, starts at zero."""
        zero = np.array(element.zero_point * (element.dtype == np.int8), element.dtype)
        self.variables.setdefault(read.variable, Tensor.holding(np.broadcast_to(zero, read.shape), element))

    def _read(self, table: Any, index: int, given: dict[int, Operand]) -> Graph:
        variables: dict[Operand, ReadVariable] = {}

        @cache
        def operand(at: int) -> Operand:
            tensor = item(table, "Tensors", at)
            if at in given:
                return given[at]
            if self._schema.enum_name("TensorType", tensor.Type()) == "RESOURCE":
                return Handle(INT32)
            result = self._tensors.operand(tensor, at, table)
            if at in inputs:
                result.data = None  # some converters leave sample values in inputs and computed tensors
            elif tensor.IsVariable():
                result.data, result.shape = None, vector(tensor, "Shape")
                variables[result] = ReadVariable(f"{index}:{at}", result.shape)
                self.declare(variables[result], result.element)
            if len(self._callers) == 1:
                self._main_tensors[at] = result
            return result

        inputs = vector(table, "Inputs")
        graph = Graph(name=text(table.Name()), nodes=self._nodes(table, operand, variables))
        if not self.unsupported:
            graph.inputs = [operand(at) for at in inputs]
            graph.outputs = [operand(at) for at in vector(table, "Outputs")]
        for position, output in enumerate(graph.outputs):
            if output in variables:
                graph.outputs[position] = replace(output)
                graph.nodes.append(Node(variables[output], [], [graph.outputs[position]]))
        return graph

    def _nodes(
        self, table: Any, operand: Callable[[int], Operand], variables: dict[Operand, ReadVariable]
    ) -> list[Node]:
        """Unsupported operators are noted, so that one error can list them all."""
        nodes: list[Node] = []
        for position in range(table.OperatorsLength()):
            entry = table.Operators(position)
            code, converter = self._converter(entry)
            is_ours = converter is CONVERTERS.get(code)  # only a user's kernel can have absent outputs
            if converter is None:
                self.unsupported[code] = None
                continue
            try:
                operator = Operator(
                    code,
                    position,
                    entry,
                    BuiltinOptions(entry, self._schema),
                    self._schema,
                    self,
                    inputs=[None if at == -1 else operand(at) for at in vector(entry, "Inputs")],
                    outputs=[operand(at) for at in vector(entry, "Outputs") if at != -1 or is_ours],
                    intermediates=[operand(at) for at in vector(entry, "Intermediates")],
                    custom_options=self._custom_options(entry),
                    variables=variables,
                )
                nodes += self._convert(operator, converter)
            except UnsupportedError as error:
                self.unsupported[f"{code} with {error}"] = None
        return nodes

    def _convert(self, operator: Operator, converter: Converter) -> list[Node]:
        try:
            if op := converter(operator):
                operator.emit(op, operator.inputs)
        except (ValueError, IndexError) as error:
            raise ModelError(f"{operator.code} (operator {operator.index}): {error}") from error
        operator.options.require_followed()
        for node in operator.nodes:
            if any(isinstance(operand, Handle) for operand in (*node.inputs, *node.outputs)):
                raise UnsupportedError("tensors of type RESOURCE")
            if isinstance(node.op, ReadVariable):
                self.declare(node.op, node.output.element)
            for operand in node.outputs:
                operand.data = None
        return operator.nodes

    def _custom_options(self, operator: Any) -> bytes:
        if operator.LargeCustomOptionsOffset() > 1:
            return self._tensors.span(operator.LargeCustomOptionsOffset(), operator.LargeCustomOptionsSize()).tobytes()
        return operator.CustomOptionsAsNumpy().tobytes() if operator.CustomOptionsLength() else b""

    def _converter(self, operator: Any) -> tuple[str, Converter | None]:
        """The operator's code, and what converts it. A user's kernel wins over ours for the same custom code."""
        entry = item(self._root, "OperatorCodes", operator.OpcodeIndex())
        code = self._schema.builtin_name(entry)
        if code != "CUSTOM":
            return code, converter_for(code)
        code = text(entry.CustomCode())
        if code in self._request.custom_ops:
            return code, lambda operator: _emit_custom(operator, entry.Version())
        if converter_for(code) and not hasattr(self._schema.table("BuiltinOperator"), code):
            return code, CONVERTERS[code]
        self.lacks_custom_kernel = True
        return code, None


def _emit_custom(operator: Operator, version: int) -> None:
    absent = tuple(position for position, at in enumerate(vector(operator.table, "Outputs")) if at == -1)
    operator.emit(Custom(operator.code, operator.custom_options, version, absent_outputs=absent), operator.inputs)
    for node in operator.nodes:
        node.name = operator.outputs[0].name if operator.outputs else ""
