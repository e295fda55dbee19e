"""Walking an ONNX file."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import onnx
from google.protobuf.message import DecodeError

from onert_py.errors import ModelError, OptionError, UnsupportedError
from onert_py.ir import Graph, Model, Node, Operand
from onert_py.loaders.onnx.context import ModelContext
from onert_py.loaders.onnx.functions import opsets_of
from onert_py.loaders.onnx.operator import Bundle
from onert_py.loaders.onnx.scope import Scope, Unconverted
from onert_py.loaders.onnx.tensors import declared, declared_shape
from onert_py.loaders.request import Request
from onert_py.metadata import Metadata, TensorMetadata
from onert_py.ops.reshape import Identity


def load_onnx(content: bytes, source: str, request: Request, read_beside: Callable[[str], bytes]) -> Model:
    if request.signature is not None:
        raise OptionError(f"{source} is an ONNX model, so it has no signatures")
    damaged = ModelError(f"{source} is truncated or damaged; download or export it again")
    try:
        proto = onnx.ModelProto.FromString(content)
        if not proto.graph.output or not proto.opset_import:
            raise damaged
        _drop_defaults(proto.graph, request.extra_inputs)
        context = ModelContext(proto, request, read_beside)
        with suppress(Unconverted):
            graph = _main_graph(context, proto)
    except UnsupportedError as error:
        raise UnsupportedError(f"{source} uses what onert_py cannot run: {error}") from None
    except ModelError as error:
        raise error if error is damaged else ModelError(f"{source} is not a sound model: {error}") from None
    except (DecodeError, ValueError, IndexError, TypeError) as error:
        raise damaged from error
    if context.unsupported:
        cure = (
            "; a custom operator can be written in Python and passed as custom_kernels"
            if context.lacks_custom_kernel
            else ""
        )
        raise UnsupportedError(f"{source} uses what onert_py cannot run: {', '.join(context.unsupported)}{cure}")
    metadata = _metadata(proto)
    return Model(graph, variables=context.variables, tensors=context.named, metadata=partial(replace, metadata))


def _metadata(proto: onnx.ModelProto) -> Metadata:
    def described(infos: Iterable[onnx.ValueInfoProto]) -> tuple[TensorMetadata, ...]:
        return tuple(TensorMetadata(description=info.doc_string) for info in infos)

    properties = {entry.key: entry.value for entry in proto.metadata_props}
    return Metadata(
        proto.graph.name,
        proto.doc_string or proto.graph.doc_string,
        str(proto.model_version or ""),
        author=properties.get("model_author", ""),
        license=properties.get("model_license", ""),
        properties=properties,
        inputs=described(fed_inputs(proto.graph)),
        outputs=described(proto.graph.output),
    )


def fed_inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """Older exporters list the weights as inputs too."""
    constants = {each.name for each in (*graph.initializer, *(x.values for x in graph.sparse_initializer))}
    return [info for info in graph.input if info.name not in constants]


def _drop_defaults(graph: onnx.GraphProto, names: Iterable[str]) -> None:
    dropped = {info.name for info in graph.input}.intersection(names)
    for at in reversed(range(len(graph.initializer))):
        if graph.initializer[at].name in dropped:
            del graph.initializer[at]
    for at in reversed(range(len(graph.sparse_initializer))):
        if graph.sparse_initializer[at].values.name in dropped:
            del graph.sparse_initializer[at]


def _main_graph(context: ModelContext, model: onnx.ModelProto) -> Graph:
    proto, opsets = model.graph, opsets_of(model)
    _require_known_opset(opsets.get("", 1))
    graph = Graph(name=proto.name)
    scope = Scope(context, opsets, nodes=graph.nodes)
    for info in fed_inputs(proto):
        try:
            scope.values[info.name] = operand = declared(info.type)
        except UnsupportedError as error:
            context.refuse(f"inputs that are {error}")
            continue
        context.name(operand, info.name)
        graph.inputs.append(operand)
    shapes = [operand.shape for operand in graph.inputs]
    for at, operand in enumerate(graph.inputs):
        operand.shape = context.request.certain_shape(operand.shape, operand.name, at)
    results = scope.read_graph(proto, [])
    if any(isinstance(result, Bundle) for result in results):
        raise UnsupportedError("outputs that are sequences or optionals; join a sequence with ConcatFromSequence")
    for operand, shape in zip(graph.inputs, shapes):
        operand.shape = shape
    graph.outputs = [_output(context, info, result, graph.nodes) for info, result in zip(proto.output, results)]
    return graph


def _output(context: ModelContext, info: onnx.ValueInfoProto, result: Operand, nodes: list[Node]) -> Operand:
    if result.name != info.name:
        nodes.append(Node(Identity(), [result], [Operand(result.element, result.shape)]))
        result = nodes[-1].output
        context.name(result, info.name)
    if result.shape is None:
        result.shape = declared_shape(info.type)
    return result


def _require_known_opset(opset: int) -> None:
    newest = onnx.defs.onnx_opset_version()
    if opset > newest:
        raise UnsupportedError(f"opset {opset}; export it for opset {newest}, or upgrade the onnx package")
    if opset < 1:
        raise ModelError(f"there is no opset {opset}")
