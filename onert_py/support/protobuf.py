"""Reading a few fields of a protobuf message that no installed package has classes for."""

from __future__ import annotations

from collections import defaultdict

_VARINT, _SIZED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}


class Message:
    """Fields go by their number. Damage raises ValueError."""

    def __init__(self, content: bytes) -> None:
        self._fields: dict[int, list[int | bytes]] = defaultdict(list)
        at = 0
        while at < len(content):
            tag, at = _varint(content, at)
            value, at = _value(content, at, tag & 7)
            self._fields[tag >> 3].append(value)

    def has(self, field: int) -> bool:
        return bool(self._fields[field])

    def integers(self, field: int) -> list[int]:
        """Of a repeated field, packed or not."""
        numbers = []
        for value in self._fields[field]:
            numbers += [value] if isinstance(value, int) else _packed(value)
        return [number - (1 << 64) if number >> 63 else number for number in numbers]

    def integer(self, field: int) -> int:
        return [0, *self.integers(field)][-1]

    def text(self, field: int) -> str:
        return [b"", *self._sized(field)][-1].decode()

    def messages(self, field: int) -> list[Message]:
        return list(map(Message, self._sized(field)))

    def message(self, field: int) -> Message:
        """Empty if it is absent."""
        return Message(b"".join(self._sized(field)))

    def _sized(self, field: int) -> list[bytes]:
        values = [value for value in self._fields[field] if isinstance(value, bytes)]
        if len(values) < len(self._fields[field]):
            raise ValueError(f"field {field} holds a number")
        return values


def _value(content: bytes, at: int, wire_type: int) -> tuple[int | bytes, int]:
    if wire_type == _VARINT:
        return _varint(content, at)
    if wire_type == _SIZED:
        size, at = _varint(content, at)
    elif wire_type in _FIXED_BYTES:
        size = _FIXED_BYTES[wire_type]
    else:
        raise ValueError(f"there is no wire type {wire_type}")
    if at + size > len(content):
        raise ValueError("a field runs past the end")
    return content[at : at + size], at + size


def _varint(content: bytes, at: int) -> tuple[int, int]:
    """The number, and the position after it."""
    number = 0
    for count, byte in enumerate(content[at : at + 10]):
        number |= (byte & 127) << (7 * count)
        if byte < 128:
            return number, at + count + 1
    raise ValueError("a number has no end")


def _packed(content: bytes) -> list[int]:
    numbers, at = [], 0
    while at < len(content):
        number, at = _varint(content, at)
        numbers.append(number)
    return numbers
