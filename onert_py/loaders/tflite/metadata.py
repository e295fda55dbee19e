"""TFLite metadata: a FlatBuffer in one of the model's buffers, and label files in a zip at the end of the file."""

from __future__ import annotations

import io
import struct
import warnings
from collections.abc import Callable
from typing import Any

from onert_py.errors import ModelError
from onert_py.loaders.tflite.schema import Schema
from onert_py.loaders.tflite.tensors import TensorReader, item, vector
from onert_py.metadata import Metadata, TensorMetadata, label_lines
from onert_py.support.flatbuffer import Table

MAX_LABEL_BYTES = 16 << 20

# No package has classes for this schema, so fields go by their position in their table.
_MODEL_TEXTS = {"name": 0, "description": 1, "version": 2, "author": 4, "license": 5}
_MODEL_SUBGRAPHS = 3
_SUBGRAPH_INPUTS, _SUBGRAPH_OUTPUTS = 2, 3
_TENSOR_NAME, _TENSOR_DESCRIPTION, _TENSOR_CONTENT, _TENSOR_PROCESS_UNITS, _TENSOR_FILES = 0, 1, 3, 4, 6
_FILE_NAME, _FILE_TYPE = 0, 2
_MEAN, _STD = 0, 1
_SAMPLE_RATE = 0
_AXIS_LABELS, _VALUE_LABELS = 2, 3
_AUDIO_PROPERTIES, _NORMALIZATION_OPTIONS = 4, 1


def read_metadata(content: bytes | memoryview, source: str, subgraph: int) -> Metadata:
    """Damage costs a warning, since the model runs all the same."""
    try:
        return _metadata(content, subgraph)
    except (ModelError, struct.error, IndexError, TypeError, ValueError, OverflowError) as error:
        warnings.warn(f"the metadata of {source} is damaged, and is ignored: {error}", stacklevel=2)
        return Metadata()


def _metadata(content: bytes | memoryview, subgraph: int) -> Metadata:
    schema = Schema(is_circle=content[4:8] == b"CIR0")
    root = schema.table("Model").GetRootAs(content, 0)
    entries = (root.Metadata(at) for at in range(root.MetadataLength()))
    entry = next((each for each in entries if each.Name() == b"TFLITE_METADATA"), None)
    if entry is None:
        return Metadata()
    buffer = TensorReader(content, root, schema).buffer(entry.Buffer()).tobytes()
    if buffer[4:8] != b"M001":
        raise ValueError("it is not of version 1")
    model, graph = Table.behind(buffer, 0), item(root, "Subgraphs", subgraph)
    described = model.tables(_MODEL_SUBGRAPHS)[subgraph : subgraph + 1]

    def tensors(field: int, side: str) -> tuple[TensorMetadata, ...]:
        tables = [table for each in described for table in each.tables(field)]
        if len(tables) != len(vector(graph, side)):  # there is no telling which is which
            return ()
        return tuple(_tensor(table, lambda name: _labels(content, name)) for table in tables)

    texts: dict[str, Any] = {name: model.text(field) for name, field in _MODEL_TEXTS.items()}
    return Metadata(**texts, inputs=tensors(_SUBGRAPH_INPUTS, "Inputs"), outputs=tensors(_SUBGRAPH_OUTPUTS, "Outputs"))


def _tensor(table: Table, read_labels: Callable[[str], tuple[str, ...]]) -> TensorMetadata:
    files = (
        each for each in table.tables(_TENSOR_FILES) if each.number(_FILE_TYPE, "b") in (_AXIS_LABELS, _VALUE_LABELS)
    )
    file = next(files, None)  # further ones are translations
    units = (unit.member(_NORMALIZATION_OPTIONS) for unit in table.tables(_TENSOR_PROCESS_UNITS))
    normalization = next(filter(None, units), None)
    content = table.table(_TENSOR_CONTENT)
    audio = content and content.member(_AUDIO_PROPERTIES)
    return TensorMetadata(
        table.text(_TENSOR_NAME),
        table.text(_TENSOR_DESCRIPTION),
        labels=read_labels(file.text(_FILE_NAME)) if file else (),
        holds_class_numbers=file is not None and file.number(_FILE_TYPE, "b") == _VALUE_LABELS,
        mean=normalization.floats(_MEAN) if normalization else (),
        std=normalization.floats(_STD) if normalization else (),
        sample_rate=(audio.number(_SAMPLE_RATE, "I") or None) if audio else None,
    )


def _labels(content: bytes | memoryview, name: str) -> tuple[str, ...]:
    import zipfile

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive, archive.open(name) as file:
            if archive.getinfo(name).file_size > MAX_LABEL_BYTES:
                raise ValueError(f"the limit is {MAX_LABEL_BYTES >> 20} MiB")
            return label_lines(file.read(MAX_LABEL_BYTES))
    except Exception as error:  # each of the decompressors has errors of its own
        warnings.warn(f"cannot read the model's label file {name!r}: {error}", stacklevel=2)
        return ()
