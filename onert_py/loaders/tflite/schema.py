"""The generated FlatBuffers classes of either format, behind one face."""

from __future__ import annotations

from functools import cache
from typing import Any

from flatbuffers.number_types import Int32Flags

_BUILTIN_CODE = 10
"""A vtable offset: the `tflite` package's own accessor hides this field when it is small."""


class Schema:
    def __init__(self, is_circle: bool) -> None:
        self.is_circle = is_circle

    def table(self, name: str) -> Any:
        return _table(self.is_circle, name)

    def enum_name(self, enum: str, value: int) -> str:
        return _enum_names(self.is_circle, enum).get(value, f"{enum} {value}")

    def builtin_name(self, operator_code: Any) -> str:
        """A writer may fill in either field of an OperatorCode. Circle's own operators are negative."""
        old = operator_code.DeprecatedBuiltinCode()
        number = old if old < 0 else max(old, operator_code._tab.GetSlot(_BUILTIN_CODE, 0, Int32Flags))
        return self.enum_name("BuiltinOperator", number)


def _table(is_circle: bool, name: str) -> Any:
    if is_circle:
        from circle_schema.v0_10 import circle

        return getattr(getattr(circle, name), name)
    import tflite

    return getattr(tflite, name)


@cache
def _enum_names(is_circle: bool, enum: str) -> dict[int, str]:
    return {value: name for name, value in vars(_table(is_circle, enum)).items() if not name.startswith("_")}
