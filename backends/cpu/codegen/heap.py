"""A priority queue of positions, for kernels that want values from the best down, and often only the first few."""

from __future__ import annotations

from typing import NamedTuple

from onert_py.backends.cpu.codegen.function import Function
from onert_py.backends.cpu.codegen.values import I64, Type, Value

ENTRY_BYTES = 16
LOWEST_KEY = -(2**63)


def order_key(value: Value, signed: bool = True) -> Value:
    """An int64 that sorts as the value does. Both zeros get the same."""
    if not value.is_float:
        return value.to(I64, signed)
    bits = value.f.emit(Type("i", 32), f"bitcast {value + 0.0} to i32")
    return (bits ^ (bits >> 31 & 0x7FFFFFFF)).to(I64)


class _Entry(NamedTuple):
    key: Value
    position: Value

    def precedes(self, other: _Entry) -> Value:
        return (self.key > other.key) | self.key.equals(other.key) & (self.position < other.position)


class Heap:
    """The highest key comes first, and of equal ones the lowest position. Add all entries, then arrange, then pop."""

    def __init__(self, f: Function, memory: Value) -> None:
        self._f, self._memory = f, memory
        self._size = f.cell(f.literal(f.word, 0))

    def has_entries(self) -> Value:
        return self._size.value > 0

    def add(self, key: Value, position: Value) -> None:
        self._store(self._size.value, _Entry(key, position))
        self._size.value += 1

    def arrange(self) -> None:
        parents = self._size.value >> 1
        for done in self._f.each(parents):
            self._sink(parents - 1 - done, self._load(parents - 1 - done))

    def pop(self) -> Value:
        top = self._f.literal(self._f.word, 0)
        position = self._load(top).position
        self._size.value -= 1
        self._sink(top, self._load(self._size.value))
        return position

    def _sink(self, start: Value, entry: _Entry) -> None:
        f, size = self._f, self._size.value
        hole, left = f.cell(start), f.cell(start * 2 + 1)
        with f.looping(lambda: left.value < size):
            right = (left.value + 1).minimum(size - 1)
            child = self._load(right).precedes(self._load(left.value)).select(right, left.value)
            left.value = size
            with f.when(self._load(child).precedes(entry)):
                self._store(hole.value, self._load(child))
                hole.value, left.value = child, child * 2 + 1
        self._store(hole.value, entry)

    def _load(self, slot: Value) -> _Entry:
        address = self._memory + slot * ENTRY_BYTES
        return _Entry(address.load(I64), (address + 8).load(self._f.word))

    def _store(self, slot: Value, entry: _Entry) -> None:
        address = self._memory + slot * ENTRY_BYTES
        address.store(entry.key)
        (address + 8).store(entry.position)
