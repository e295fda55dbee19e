"""A model file's inputs, outputs and metadata, as ONNX Runtime describes them."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from onert_py.cache.facts import remembered
from onert_py.errors import OptionError
from onert_py.interface import TensorInfo
from onert_py.ir import DYNAMIC, Shape
from onert_py.ort.errors import InvalidProtobuf, NoSuchFile
from onert_py.ort.options import SessionOptions
from onert_py.ort.values import element_type_of, tensor_type_name
from onert_py.ort.zip_maps import zip_maps_of
from onert_py.source import Source

if TYPE_CHECKING:
    import onnx

Model = str | os.PathLike[str] | bytes
Extents = list[int | str | None]
_FIRST_IR_WITH_DEFAULTS = 4
"""Before it, every weight had to be listed as an input."""


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: Extents
    """A dynamic dimension is its name in the model, or None."""


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


class ModelFile:
    """What a Session does not tell. It keeps nothing of the parsed file, which holds a copy of the weights."""

    def __init__(self, proto: onnx.ModelProto, options: SessionOptions) -> None:
        graph = proto.graph
        self.metadata = _metadata(proto)
        self.zip_maps = zip_maps_of(graph)
        overrides = _overrides(graph.input, options)
        self._declared = {info.name: _extents(info, overrides) for info in (*graph.output, *graph.input)}
        self.overridden_shapes: dict[str, Shape] = {}
        """Of the inputs in which the options fix a dimension."""
        for info in graph.input:
            if (extents := _extents(info, overrides)) != _extents(info, {}):
                self.overridden_shapes[info.name] = tuple(n if isinstance(n, int) else DYNAMIC for n in extents)
        constants = {each.name for each in (*graph.initializer, *(x.values for x in graph.sparse_initializer))}
        self.defaults = {
            info.name: NodeArg(info.name, tensor_type_name(info.type.tensor_type.elem_type), self._declared[info.name])
            for info in graph.input
            if info.name in constants and proto.ir_version >= _FIRST_IR_WITH_DEFAULTS
        }
        """The inputs that need no value."""

    def node_arg(self, info: TensorInfo) -> NodeArg:
        if zip_map := self.zip_maps.get(info.name):
            return NodeArg(info.name, zip_map.type, [])
        names = {axis: name for axis, name in enumerate(self._declared[info.name]) if isinstance(name, str)}
        shape = [names.get(axis) if extent == DYNAMIC else extent for axis, extent in enumerate(info.shape or ())]
        return NodeArg(info.name, tensor_type_name(element_type_of(info.dtype)), shape)


def described(model: Model, options: SessionOptions) -> ModelFile:
    if not isinstance(model, bytes) and not os.path.isfile(model):
        raise NoSuchFile(f"there is no file {model}")
    source = Source(model)
    name = "the given bytes" if isinstance(model, bytes) else str(model)
    purpose = "ort", options._extents_by_name, options._extents_by_denotation
    return remembered(source, purpose, lambda: ModelFile(_parsed(source.read_file(), name), options))


def _parsed(content: bytes, name: str) -> onnx.ModelProto:
    import onnx
    from google.protobuf.message import DecodeError

    from onert_py.loaders.formats import is_zip, refuse_gguf
    from onert_py.loaders.manifest import Manifest
    from onert_py.loaders.package import ZipPackage

    refuse_gguf(content, "the given model")
    if is_zip(content):  # as a pickle carries a model with external data
        package = ZipPackage(content, "the model")
        content = package.read(Manifest.read(package).models[0])
    try:
        return onnx.ModelProto.FromString(content)
    except DecodeError:
        raise InvalidProtobuf(f"{name} is damaged, or not ONNX; onert_py.Session reads other formats") from None


def _metadata(proto: onnx.ModelProto) -> ModelMetadata:
    return ModelMetadata(
        proto.producer_name,
        proto.graph.name,
        proto.domain,
        proto.doc_string,
        proto.graph.doc_string,
        proto.model_version if proto.HasField("model_version") else 2**63 - 1,
        {entry.key: entry.value for entry in proto.metadata_props},
    )


def _overrides(inputs: Iterable[onnx.ValueInfoProto], options: SessionOptions) -> dict[tuple[str, int], int]:
    """The extents that the options fix, by input and axis."""
    overrides = {}
    for info in inputs:
        for axis, (dim, declared) in enumerate(zip(info.type.tensor_type.shape.dim, _extents(info, {}))):
            wanted = options._extents_by_name.get(dim.dim_param)
            wanted = options._extents_by_denotation.get(dim.denotation.lower(), wanted)
            if wanted is None:
                continue
            if isinstance(declared, int) and declared != wanted:
                raise OptionError(
                    f"axis {axis} of input {info.name!r} is fixed at {declared}, so it cannot be {wanted}"
                )
            overrides[info.name, axis] = wanted
    return overrides


def _extents(info: onnx.ValueInfoProto, overrides: dict[tuple[str, int], int]) -> Extents:
    dims = info.type.tensor_type.shape.dim
    declared = (x.dim_value if x.HasField("dim_value") and x.dim_value >= 0 else x.dim_param or None for x in dims)
    return [overrides.get((info.name, axis), extent) for axis, extent in enumerate(declared)]
