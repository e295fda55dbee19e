"""Reading FlatBuffers whose schema no installed package has classes for."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Table:
    """A FlatBuffers table. Whatever lies outside the buffer raises struct.error."""

    buffer: bytes
    start: int

    @classmethod
    def behind(cls, buffer: bytes, pointer: int) -> Table:
        return cls(buffer, pointer + struct.unpack_from("<I", buffer, pointer)[0])

    def number(self, field: int, code: str) -> int:
        at = self._position(field)
        return self._read(code, at)[0] if at else 0

    def text(self, field: int) -> str:
        start, count = self._vector(field)
        return self._read(f"{count}s", start)[0].decode(errors="replace")

    def floats(self, field: int) -> tuple[float, ...]:
        start, count = self._vector(field)
        return self._read(f"{count}f", start)

    def table(self, field: int) -> Table | None:
        at = self._position(field)
        return self.behind(self.buffer, at) if at else None

    def tables(self, field: int) -> list[Table]:
        start, count = self._vector(field)
        return [self.behind(self.buffer, start + 4 * at) for at in range(count)]

    def member(self, kind: int, field: int = 0) -> Table | None:
        """The value of the union at this field, if it is of this kind."""
        return self.table(field + 1) if self.number(field, "B") == kind else None

    def _vector(self, field: int) -> tuple[int, int]:
        vector = self.table(field)
        return (vector.start + 4, self._read("I", vector.start)[0]) if vector else (0, 0)

    def _position(self, field: int) -> int:
        """0 if the field is absent."""
        vtable = self.start - self._read("i", self.start)[0]
        slot = 4 + 2 * field
        offset = self._read("H", vtable + slot)[0] if slot < self._read("H", vtable)[0] else 0
        return offset and self.start + offset

    def _read(self, code: str, at: int) -> tuple[Any, ...]:
        return struct.unpack_from(f"<{code}", self.buffer, at)
