"""The packages that `onert-py compile` writes. docs/ahead-of-time.md defines the format."""

from __future__ import annotations

import json
import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from onert_py.errors import ModelError, OptionError, UnsupportedError
from onert_py.ir import Array, Element, Graph, Model, Node, Operand, Quantization, Signature, Tensor
from onert_py.loaders.formats import load_bytes
from onert_py.loaders.manifest import Manifest
from onert_py.loaders.package import Package
from onert_py.loaders.request import Request
from onert_py.metadata import Metadata, TensorMetadata
from onert_py.ops.bulk import STATE, Bulk, Program, TableLaunch

VERSION = 1
CODE, WEIGHTS = "code.bin", "weights.bin"

Fields = dict[str, Any]


def load_compiled(package: Package, manifest: Manifest, request: Request) -> Model:
    if request.allow_native is not True:
        raise ModelError(
            f"{package.name} holds machine code, which can do anything that a program can; "
            "if you trust its maker, load it with allow_native=True or --allow-native"
        )
    try:
        model = _model(package, _description(package, manifest.models[0]), request)
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise _damage(package, manifest.models[0]) from error
    model.config = {"BACKENDS": "bulk", **manifest.config}  # a board has no other backend but `reference`
    return model


def checksum(description: Fields) -> int:
    """Of the values and not the text, so that new line ends or indents do no harm."""
    return zlib.crc32(json.dumps(description, sort_keys=True, separators=(",", ":")).encode())


def by_file_index(graph: Graph) -> dict[int | None, Operand]:
    """The graph's inputs and results that are tensors of its file. A later operand with the same index is a copy."""
    operands = [*graph.inputs, *(out for node in graph.nodes for out in node.outputs)]
    return {operand.index: operand for operand in reversed(operands) if operand.index is not None}


def remainder(graph: Graph, compiled: Collection[int]) -> list[Node]:
    """The nodes that must still run when these operators of the file do not."""
    needed, nodes = set(graph.outputs), []
    for node in reversed(graph.nodes):
        is_compiled = any(operator in compiled for operator in node.origin)
        if not is_compiled and (not node.op.pure or needed.intersection(node.outputs)):
            needed.update(node.present_inputs)
            nodes.append(node)
    return nodes[::-1]


def _description(package: Package, path: str) -> Fields:
    description: Fields = json.loads(package.read(path))
    if description["version"] > VERSION:
        raise UnsupportedError(
            f"{package.name} has version {description['version']} of the compiled format, and this release reads up "
            f"to {VERSION}; upgrade onert_py, or compile the model with this release"
        )
    if description.pop("checksum") != checksum(description):
        raise _damage(package, path)
    return description


def _damage(package: Package, path: str) -> ModelError:
    return ModelError(f"{path} in {package.name} is damaged and fails its checksum; copy or compile the package again")


def _model(package: Package, description: Fields, request: Request) -> Model:
    def checked(path: str) -> Array:
        content = package.aligned(path)
        if [content.size, zlib.crc32(content.data)] != description["files"][path]:
            raise _damage(package, path)
        return content

    signature, source = description["signature"], description["source"]
    if request.signature not in (None, signature):
        raise OptionError(f"{package.name} was not compiled for {request.signature!r}; compile it with --signature")
    fields = (description[key] for key in ("architecture", "features", "threads", "routines", "sizes"))
    program = Program(package.name, checked(CODE).tobytes(), checked(WEIGHTS), *fields)
    if source:
        model = load_bytes(checked(source).tobytes(), source, replace(request, signature=signature), package.read)
        _splice(model.main, description, program)
    else:
        inputs, outputs = ([_operand(tensor) for tensor in description[side]] for side in ("inputs", "outputs"))
        (op,) = description["ops"]
        model = Model(Graph(inputs, outputs, [_node(op, program, inputs, outputs)]))
        model.tensors = {operand.index: operand for operand in (*inputs, *outputs) if operand.index is not None}
        model.metadata = partial(_metadata, description["metadata"])
    names = (tuple(operand.name for operand in side) for side in (model.main.inputs, model.main.outputs))
    model.signatures = {} if signature is None else {signature: Signature(*names)}
    model.signature, model.for_signature = signature, None
    start, size = description["state"]
    model.variables[STATE] = Tensor.holding(program.weights[start : start + size])
    return model


def _splice(graph: Graph, description: Fields, program: Program) -> None:
    """Put each Bulk op in the place of the first operator that it stands for."""
    operands = by_file_index(graph)
    bulks: dict[int, Node] = {}
    for op in description["ops"]:
        inputs, outputs = ([operands[tensor["index"]] for tensor in op[side]] for side in ("inputs", "outputs"))
        bulks |= dict.fromkeys(op["operators"], _node(op, program, inputs, outputs))
    graph.nodes = list(dict.fromkeys(bulks.get(node.origin[0], node) if node.origin else node for node in graph.nodes))
    graph.nodes = remainder(graph, ())
    for operand, tensor in zip([*graph.inputs, *graph.outputs], [*description["inputs"], *description["outputs"]]):
        operand.shape = _operand(tensor).shape


def _node(op: Fields, program: Program, inputs: Sequence[Operand], outputs: Sequence[Operand]) -> Node:
    taken, given = ([tuple(tensor["shape"]) for tensor in op[side]] for side in ("inputs", "outputs"))
    launches = {int(threads): [TableLaunch(**each) for each in plan] for threads, plan in op["launches"].items()}
    return Node(Bulk(program, taken, given, launches), list(inputs), list(outputs), tuple(op["operators"]))


def _metadata(fields: Fields) -> Metadata:
    def tensor(entry: Fields) -> TensorMetadata:
        sequences: Fields = {key: tuple(entry[key]) for key in ("labels", "mean", "std")}
        return TensorMetadata(**entry | sequences)

    sides: Fields = {side: tuple(map(tensor, fields[side])) for side in ("inputs", "outputs")}
    return Metadata(**fields | sides)


def _operand(tensor: Mapping[str, Any]) -> Operand:
    quantization = Quantization.of(**tensor["quantization"]) if tensor["quantization"] else None
    shape = None if tensor["shape"] is None else tuple(tensor["shape"])
    return Operand(Element(np.dtype(tensor["dtype"]), quantization), shape, tensor["name"], tensor["index"])
