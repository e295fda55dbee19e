"""The packages that `onert-py compile` writes. docs/program-format.md defines the format."""

from __future__ import annotations

import zlib
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from onert_py.errors import ModelError, OptionError
from onert_py.ir import DYNAMIC, Graph, Model, Node, Operand, Shape, Signature, Tensor
from onert_py.ir.program import Fields, Program, damage, element_of, shape_of
from onert_py.loaders.compiled_version_1 import migrated
from onert_py.loaders.formats import load_bytes
from onert_py.loaders.manifest import Manifest
from onert_py.loaders.package import Package
from onert_py.loaders.request import Request
from onert_py.metadata import Metadata, TensorMetadata
from onert_py.ops.bulk import Bulk, FixedBulk

PROGRAM = "model.program"


def load_compiled(package: Package, manifest: Manifest, request: Request) -> Model:
    if request.allow_native is not True:
        raise ModelError(
            f"{package.name} holds machine code, which can do anything that a program can; "
            "if you trust its maker, load it with allow_native=True or --allow-native"
        )
    path = manifest.models[0]
    name = f"{path} in {package.name}"
    try:
        program = migrated(package, path) if path.endswith(".json") else Program.of(name, package.aligned(path))
        program = program._replace(name=package.name)
        is_partial = program.description.get("source")
        model = _with_source(package, program, request) if is_partial else _at_signature(program, request.signature)
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise damage(name) from error
    model.config = {"BACKENDS": "bulk", **manifest.config}  # a board has no other backend but `reference`
    return model


def source_fields(name: str, content: bytes) -> Fields:
    return {"name": name, "size": len(content), "checksum": zlib.crc32(content)}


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


def _at_signature(program: Program, name: str | None) -> Model:
    fields = _chosen(program, name)
    inputs, outputs = (list(map(_operand, fields[side])) for side in ("inputs", "outputs"))
    model = Model(Graph(inputs, outputs, [_node(fields, program, inputs, outputs)]))
    model.tensors = {operand.index: operand for operand in (*inputs, *outputs) if operand.index is not None}
    model.metadata, model.for_signature = partial(_metadata, fields["metadata"]), partial(_at_signature, program)
    return _completed(model, program, fields)


def _with_source(package: Package, program: Program, request: Request) -> Model:
    """Each Bulk op takes the place of the first operator that it stands for."""
    fields, source = _chosen(program, request.signature), program.description["source"]
    content = package.read(source["name"])
    if source_fields(source["name"], content) != source:
        raise damage(f"{source['name']} in {package.name}")
    model = load_bytes(content, source["name"], replace(request, signature=fields["name"]), package.read)
    graph, operands = model.main, by_file_index(model.main)
    bulks: dict[int, Node] = {}
    for op in program.description["ops"]:
        inputs, outputs = ([operands[tensor["index"]] for tensor in op[side]] for side in ("inputs", "outputs"))
        bulks |= dict.fromkeys(op["operators"], _node(op, program, inputs, outputs))
    graph.nodes = list(dict.fromkeys(bulks.get(node.origin[0], node) if node.origin else node for node in graph.nodes))
    graph.nodes = remainder(graph, ())
    for operand, tensor in zip([*graph.inputs, *graph.outputs], [*fields["inputs"], *fields["outputs"]]):
        operand.shape = shape_of(tensor)
    model.for_signature = None
    return _completed(model, program, fields)


def _chosen(program: Program, name: str | None) -> Fields:
    """The first is the default."""
    for fields in program.description["signatures"]:
        if name in (None, fields["name"]):
            return fields
    raise OptionError(f"{program.name} was not compiled for {name!r}; compile it with --signature")


def _completed(model: Model, program: Program, fields: Fields) -> Model:
    model.signature = fields["name"]
    model.signatures = {
        each["name"]: Signature(*(tuple(tensor["name"] for tensor in each[side]) for side in ("inputs", "outputs")))
        for each in program.description["signatures"]
        if each["name"] is not None
    }
    for name in fields["variables"]:
        place = program.description["variables"][name]
        model.variables[name] = Tensor.holding(
            np.ndarray(place["shape"], place["dtype"], program.weights.data, place["offset"])
        )
    return model


def _node(fields: Fields, program: Program, inputs: Sequence[Operand], outputs: Sequence[Operand]) -> Node:
    taken, given = (list(map(shape_of, fields[side])) for side in ("inputs", "outputs"))
    op = Bulk(program, fields["graph"])
    steps = (step for cuts in program.description["graphs"].values() for step in cuts[str(op.graph)]["steps"])
    is_certain = all(step["kind"] == "stage" and not step["steering"] for step in steps)
    if is_certain and all(shape is not None and DYNAMIC not in shape for shape in (*taken, *given)):
        op = FixedBulk(program, op.graph, cast(list[Shape], taken), cast(list[Shape], given))
    return Node(op, list(inputs), list(outputs), tuple(fields["operators"]))


def _metadata(fields: Fields) -> Metadata:
    def tensor(entry: Fields) -> TensorMetadata:
        sequences: Fields = {key: tuple(entry[key]) for key in ("labels", "mean", "std")}
        return TensorMetadata(**entry | sequences)

    sides: Fields = {side: tuple(map(tensor, fields[side])) for side in ("inputs", "outputs")}
    return Metadata(**fields | sides)


def _operand(tensor: Fields) -> Operand:
    return Operand(element_of(tensor), shape_of(tensor), tensor["name"], tensor["index"])
