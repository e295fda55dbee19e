"""An operator's builtin options. A field that the file sets is read by the converter, known to be inert, or refused."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

from flatbuffers.number_types import SOffsetTFlags, VOffsetTFlags
from flatbuffers.table import Table

from onert_py.errors import UnsupportedError
from onert_py.loaders.tflite.schema import Schema

_INERT: dict[str, set[str]] = {
    # These repeat what the operator's tensors say.
    "CastOptions": {"in_data_type", "out_data_type"},
    "DepthwiseConv2DOptions": {"depth_multiplier"},
    "PackOptions": {"values_count"},
    "SplitOptions": {"num_splits"},
    "SplitVOptions": {"num_splits"},
    "UnidirectionalSequenceLSTMOptions": {"diagonal_recurrent_tensors"},
    "UniqueOptions": {"idx_out_type"},
    "UnpackOptions": {"num"},
    # An input takes their place.
    "ReshapeOptions": {"new_shape"},
    "ResizeBilinearOptions": {"new_height", "new_width"},
    # It asks for a check, and LiteRT makes none.
    "SparseToDenseOptions": {"validate_indices"},
    # They describe the decomposition, which is what runs.
    "StableHLOCompositeOptions": {"name", "composite_attributes", "composite_attributes_format", "version"},
}
_UNLISTED: dict[str, dict[int, str]] = {
    "FullyConnectedOptions": {5: "quant_spec"},
    "ResizeBilinearOptions": {0: "new_height", 1: "new_width"},
}
"""By slot, the names of fields that are too new or too old to have an accessor."""
_VECTORS = {"quant_spec"}
"""Those of them that say nothing while they are empty."""
_EMPTY_TABLE = bytes([4, 0, 4, 0, 4, 0, 0, 0])  # a vtable with no fields, then at 4 a table that points to it
_FIRST_ENTRY, _ENTRY_BYTES = 4, 2
"""Of a vtable."""


class _WatchedTable(Table):  # type: ignore[misc]
    """Every generated accessor starts by looking up its field's entry in the vtable."""

    def __init__(self, content: bytes = _EMPTY_TABLE, position: int = 4) -> None:
        super().__init__(content, position)
        self.read_slots: set[int] = set()

    def Offset(self, entry: int) -> int:
        self.read_slots.add((entry - _FIRST_ENTRY) // _ENTRY_BYTES)
        return super().Offset(entry)

    def unread(self) -> dict[int, int]:
        """The offsets, by slot, of the fields that are present and were not read."""
        vtable = self.Pos - self.Get(SOffsetTFlags, self.Pos)
        entries = range(_FIRST_ENTRY, self.Get(VOffsetTFlags, vtable), _ENTRY_BYTES)
        offsets = {slot: Table.Offset(self, entry) for slot, entry in enumerate(entries) if slot not in self.read_slots}
        return {slot: offset for slot, offset in offsets.items() if offset}


class BuiltinOptions:
    def __init__(self, operator: Any, schema: Schema) -> None:
        self._schema = schema
        self._tables: dict[str, _WatchedTable] = {}
        for union in ("BuiltinOptions", "BuiltinOptions2"):
            if (tag := getattr(operator, f"{union}Type")()) and (table := getattr(operator, union)()):
                self._tables[schema.enum_name(union, tag)] = _WatchedTable(table.Bytes, table.Pos)

    def __call__(self, name: str) -> Any:
        """The options table of this type. If the file has none, every field reads as its default."""
        return _over(self._schema.table(name), self._tables.get(name) or _WatchedTable())

    def require_followed(self) -> None:
        dropped = [field for name, table in self._tables.items() for field in self._dropped(name, table)]
        if dropped:
            raise UnsupportedError(" and ".join(dropped))

    def _dropped(self, name: str, table: _WatchedTable) -> list[str]:
        """Writers leave out a field that has its default, so one that our schema lacks counts as set."""
        dropped = []
        for slot, offset in table.unread().items():
            kind = self._schema.table(name) if name.isidentifier() else None
            if kind and slot in _accessors(kind):
                accessor = _accessors(kind)[slot]
                field = _field_name(accessor)
                is_set = accessor(_over(kind, table)) != accessor(_over(kind, _WatchedTable()))
            elif field := _UNLISTED.get(name, {}).get(slot, ""):
                is_set = field not in _VECTORS or table.VectorLen(offset) > 0
            else:
                dropped.append(f"field {slot} of {name}, which is newer than our schema")
                continue
            if is_set and field not in _INERT.get(name, ()):
                dropped.append(f"the option {field} of {name}")
        return dropped


def _over(kind: type, table: _WatchedTable) -> Any:
    options = kind()
    options._tab = table
    return options


@cache
def _accessors(kind: type) -> dict[int, Callable[[Any], object]]:
    """For each slot, what reads its value, or its length if it is a vector."""
    accessors: dict[int, Callable[[Any], object]] = {}
    for name, member in vars(kind).items():
        is_getter = isinstance(member, FunctionType) and member.__code__.co_argcount == 1
        if is_getter and not name.endswith(("AsNumpy", "IsNone")):
            table = _WatchedTable()
            member(_over(kind, table))
            accessors.update(dict.fromkeys(table.read_slots, member))
    return accessors


def _field_name(accessor: Callable[[Any], object]) -> str:
    return re.sub("(?<!^)(?=[A-Z])", "_", accessor.__name__.removesuffix("Length")).lower()
