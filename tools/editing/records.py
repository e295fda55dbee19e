"""The tables of a tflite or circle file as plain values. The `tflite` package has no classes that could be written."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import flatbuffers
import numpy as np

from onert_py.errors import UnsupportedError
from onert_py.loaders.tflite.schema import Schema

_UNIONS = {"Details": "QuantizationDetails", "ArraySegments": "SparseIndexVector", "ArrayIndices": "SparseIndexVector"}
"""The others have the name of their field."""
_VECTOR_ALIGNMENT = 16


@dataclass(frozen=True)
class Record:
    """A field holds a number, a string as bytes, an array, a Record or a list of them. None leaves it out."""

    table: str
    fields: dict[str, Any]

    def but(self, **fields: Any) -> Record:
        return Record(self.table, self.fields | fields)


def record_of(table: Any, schema: Schema) -> Record:
    """From an object of the schema's generated classes."""
    generated: type = type(table)
    return Record(generated.__name__, {field: _read(table, field, schema) for field in _adders(generated)})


def _read(table: Any, field: str, schema: Schema) -> Any:
    getter = getattr(table, field)
    if hasattr(table, f"{field}IsNone") and getattr(table, f"{field}IsNone")():
        return None
    if hasattr(table, f"{field}AsNumpy"):
        return getattr(table, f"{field}AsNumpy")()
    if hasattr(table, f"{field}Length"):
        return [record_of(getter(at), schema) for at in range(getattr(table, f"{field}Length")())]
    value = getter()
    if isinstance(value, flatbuffers.table.Table):
        value = _member(value, _UNIONS.get(field, field), getattr(table, f"{field}Type")(), schema)
    return record_of(value, schema) if hasattr(value, "Init") else value


def _member(value: Any, union: str, kind: int, schema: Schema) -> Any:
    if not kind:
        return None
    if kind not in vars(schema.table(union)).values():
        raise UnsupportedError(f"its {union} are newer than the schema that is installed, and cannot be copied")
    member = schema.table(schema.enum_name(union, kind))()
    member.Init(value.Bytes, value.Pos)
    return member


def file_content(model: Record, schema: Schema) -> bytes:
    builder = flatbuffers.Builder()
    try:
        builder.Finish(_write(builder, model, schema), b"CIR0" if schema.is_circle else b"TFL3")
    except flatbuffers.builder.BuilderSizeError:
        raise UnsupportedError("its weights would not fit in one FlatBuffer") from None
    return bytes(builder.Output())


def _write(builder: Any, value: Any, schema: Schema) -> Any:
    """A number as it is, and for anything else its offset."""
    match value:
        case bytes():
            return builder.CreateString(value)
        case np.ndarray():
            builder.Prep(_VECTOR_ALIGNMENT, value.nbytes)
            return builder.CreateNumpyVector(value)
        case list():
            offsets = [_write(builder, each, schema) for each in value]
            builder.StartVector(4, len(offsets), 4)
            for offset in reversed(offsets):
                builder.PrependUOffsetTRelative(offset)
            return builder.EndVector()
        case Record(name, fields):
            table = schema.table(name)
            written = {field: _write(builder, each, schema) for field, each in fields.items() if each is not None}
            _functions(table)[f"{name}Start"](builder)
            for field, each in written.items():
                _adders(table)[field](builder, each)
            return builder.EndObject()
    return value


def _functions(table: type) -> dict[str, Any]:
    return vars(sys.modules[table.__module__])


@cache
def _adders(table: type) -> dict[str, Callable[[Any, Any], None]]:
    prefix = f"{table.__name__}Add"
    return {name.removeprefix(prefix): add for name, add in _functions(table).items() if name.startswith(prefix)}
