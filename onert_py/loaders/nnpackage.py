"""onert's package format. Connected models become one graph, which is then compiled like any other."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from onert_py.errors import ModelError, OptionError, UnsupportedError
from onert_py.ir import DYNAMIC, Graph, Model, Node, Operand
from onert_py.ir.model import with_subgraphs
from onert_py.loaders.formats import TVN_REASON, load_bytes
from onert_py.loaders.manifest import Manifest, Port
from onert_py.loaders.package import MANIFEST, Package
from onert_py.loaders.request import Request
from onert_py.metadata import Metadata, MetadataSource, entry_at
from onert_py.ops.permute import Permute
from onert_py.ops.reshape import Identity
from onert_py.ops.state import VariableAccess


def load_package(package: Package, request: Request) -> Model:
    manifest = Manifest.read(package)
    if manifest.model_types == ["bulk"]:
        from onert_py.loaders.compiled import load_compiled

        return load_compiled(package, manifest, request)

    def load_model(index: int, request: Request) -> Model:
        source = f"{manifest.models[index]} in {package.name}"
        if manifest.model_types[index] == "tvn":
            raise UnsupportedError(f"{source} {TVN_REASON}")
        folder = posixpath.dirname(manifest.models[index])
        content = package.read(manifest.models[index])
        return load_bytes(content, source, request, lambda name: package.read(posixpath.join(folder, name)))

    is_connected = manifest.inputs or manifest.outputs or manifest.edges
    if not is_connected or (len(manifest.models) == 1 and request.signature is not None):
        return replace(load_model(0, request), config=manifest.config)
    if request.signature is not None:
        raise OptionError(f"{package.name} connects several models, so it has no signatures")
    for_part = replace(request, is_for_part=True)
    try:
        return _connected([load_model(index, for_part) for index in range(len(manifest.models))], manifest)
    except ValueError as error:
        raise ModelError(f"{MANIFEST} in {package.name} {error}") from None


def _connected(models: Sequence[Model], manifest: Manifest) -> Model:
    inputs = {Port(index, at): x for index, model in enumerate(models) for at, x in enumerate(model.main.inputs)}
    outputs = {Port(index, at): x for index, model in enumerate(models) for at, x in enumerate(model.main.outputs)}
    is_single = len(models) == 1
    exposed_inputs = manifest.inputs or (list(inputs) if is_single else [])
    exposed_outputs = manifest.outputs or (list(outputs) if is_single else [])
    fed = [*exposed_inputs, *(target for _, target in manifest.edges)]
    _require_ports(fed, inputs, "input")
    _require_ports([*exposed_outputs, *(source for source, _ in manifest.edges)], outputs, "output")
    if not exposed_outputs:
        raise ValueError('must list the outputs of the package, as in "pkg-outputs": ["1:0:0"]')
    for port in inputs:
        if fed.count(port) != 1:
            raise ValueError(f'feeds input {port} {fed.count(port)} times; name it once in "pkg-inputs" or an edge')

    graph = Graph([inputs[port] for port in exposed_inputs], [outputs[port] for port in exposed_outputs])
    merged = Model(graph, models[0].signatures if is_single else {}, config=manifest.config)
    merged.tensors = models[0].tensors if is_single else {}
    merged.for_signature = models[0].for_signature if is_single else None
    merged.metadata = partial(_metadata, [model.metadata for model in models], exposed_inputs, exposed_outputs)
    for index, model in enumerate(models):
        for source, target in manifest.edges:
            if target.model == index:
                if source.model >= index:
                    raise ValueError(f"has an edge from {source} to {target}, but models run in the order listed")
                graph.nodes.append(_edge(outputs[source], inputs[target], f"{source} to {target}"))
        graph.nodes += model.main.nodes
        merged.initializers += model.initializers
        merged.variables.update({f"{index}/{name}": value for name, value in model.variables.items()})
        for node in (node for each in with_subgraphs(model.roots) for node in each.nodes):
            if isinstance(node.op, VariableAccess):
                node.op = replace(node.op, variable=f"{index}/{node.op.variable}")
    return merged


def _metadata(sources: Sequence[MetadataSource], inputs: Sequence[Port], outputs: Sequence[Port]) -> Metadata:
    """The first model's, with each input and output described by the model that it belongs to."""
    models = [source() for source in sources]
    return replace(
        models[0],
        inputs=tuple(entry_at(models[port.model].inputs, port.position) for port in inputs),
        outputs=tuple(entry_at(models[port.model].outputs, port.position) for port in outputs),
    )


def _require_ports(ports: Sequence[Port], known: dict[Port, Operand], kind: str) -> None:
    for port in ports:
        if port not in known:
            raise ValueError(f"names the {kind} {port}, but the models' {kind}s are {', '.join(map(str, known))}")


def _edge(source: Operand, target: Operand, name: str) -> Node:
    given, wanted = source.shape, target.shape
    if (
        given
        and wanted
        and (len(given) != len(wanted) or any(a != b and DYNAMIC not in (a, b) for a, b in zip(given, wanted)))
    ):
        raise ValueError(f"has an edge from {name}, whose shapes {list(given)} and {list(wanted)} differ")
    op = Identity() if source.element == target.element else Permute()
    try:
        op.check([source.element], target.element)
    except ValueError as error:
        raise ValueError(f"has an edge from {name}, but {error}") from None
    return Node(op, [source], [target])
