"""Using a result's memory again once the caller has let go of it."""

from __future__ import annotations

import sys

from onert_py.exec.memory import HOST
from onert_py.ir import Array

_KEPT = 2
"""A caller that feeds results back holds one while the next is made."""


class Recycler:
    """Buffers of one size. Fresh ones come from the system page by page, which takes longer than filling them."""

    def __init__(self) -> None:
        self._blocks: list[_Block] = []

    def buffer(self, size: int) -> tuple[Array, int]:
        """As HOST.uninitialized()."""
        block = next((block for block in self._blocks if block.is_free and block.size == size), None)
        if block is None:
            block = _Block(size)
            self._blocks = [block, *self._blocks][:_KEPT]
        return block.view(), block.address


class _Block:
    """Every NumPy view of the memory refers to the array that owns it, so its references tell whether it is in use."""

    def __init__(self, size: int) -> None:
        self._content, self.address = HOST.uninitialized(size)
        self.size = size
        self._own_references = self._references()

    @property
    def is_free(self) -> bool:
        return self._references() == self._own_references

    def view(self) -> Array:
        return self._content[:]

    def _references(self) -> int:
        return sys.getrefcount(self._content.base)
