"""The memory of large inputs and results, which is handed over and not copied."""

from __future__ import annotations

import math
import mmap
import sys
import weakref
from dataclasses import dataclass

import numpy as np

from onert_py.exec.memory import HOST, HOST_SLACK, owner_of
from onert_py.ir import Array, Shape

_KEPT = 2
"""A caller that feeds results back holds one while the next is made."""


@dataclass
class _Label:
    """What is known of a buffer that was handed out. Asking NumPy for it would cost more than a token can spare."""

    address: int
    start: int
    """Within the array that owns it."""
    used: int
    """The bytes of the one tensor that it holds."""
    room: Shape | None = None
    """The shape that it is laid out for, if that tensor is updated in place."""


_labels: dict[int, _Label] = {}
"""By the identity of the array that owns the buffer, to which NumPy refers every view."""


class _Block:
    def __init__(self, size: int, room: Shape | None = None) -> None:
        self.content, address = HOST.uninitialized(size)
        owner = self.content.base
        assert isinstance(owner, np.ndarray)
        self.label = _labels[id(owner)] = _Label(
            address, address - owner.ctypes.data, size if room is None else -1, room
        )
        weakref.finalize(owner, _labels.pop, id(owner)).atexit = False
        del owner
        self._own_references = sys.getrefcount(self.content.base)

    def is_free(self) -> bool:
        return sys.getrefcount(self.content.base) == self._own_references


class Recycler:
    """Fresh memory comes from the system page by page, which takes longer than filling it."""

    def __init__(self) -> None:
        self._blocks: list[_Block] = []

    def buffer(self, size: int) -> tuple[Array, int]:
        """As HOST.uninitialized(). Once sizes change there is some to spare, since they tend to grow."""
        for block in self._blocks:
            if size <= block.content.size <= 2 * size and block.is_free():
                break
        else:
            is_changing = bool(self._blocks) and self._blocks[0].label.used != size
            block = _Block(size + size // 4 * is_changing)
            self._blocks = [block, *self._blocks][:_KEPT]
        block.label.used = size
        return block.content[:size], block.label.address

    def readable(self, array: Array) -> tuple[Array, int]:
        """The values and their address: the array itself if kernels can read it, as they can an earlier result."""
        label = _labels.get(id(array.base))
        if label and label.used == array.nbytes and array.flags.c_contiguous:
            return array, label.address
        if _can_be_read_past(array):
            return array, array.ctypes.data
        content, address = self.buffer(array.nbytes)
        np.ndarray(array.shape, array.dtype, content)[...] = array
        return content, address


def updatable(array: Array, room: Shape) -> tuple[Array, int]:
    """Memory of this shape with the values in its corner, and its address: the array's own, if it lies so already."""
    label = _labels.get(id(array.base))
    if label and label.room == room:
        assert isinstance(array.base, np.ndarray)
        return array.base[label.start :], label.address
    if array.shape == room and array.flags.carray and _can_be_read_past(array):
        return array, array.ctypes.data
    block = _Block(math.prod(room) * array.itemsize, room)
    np.ndarray(room, array.dtype, block.content)[tuple(map(slice, array.shape))] = array
    return block.content, block.label.address


def _can_be_read_past(array: Array) -> bool:
    return array.flags.c_contiguous and array.flags.aligned and (_ends_early_in_a_page(array) or _has_slack(array))


def _has_slack(array: Array) -> bool:
    owner = owner_of(array)
    if not isinstance(owner, np.ndarray) or owner.nbytes < array.nbytes + HOST_SLACK or not owner.flags.owndata:
        return False
    return array.ctypes.data + array.nbytes + HOST_SLACK <= owner.ctypes.data + owner.nbytes


def _ends_early_in_a_page(array: Array) -> bool:
    """Memory is protected page by page, so a kernel can then read a little past the end."""
    return array.size > 0 and -(array.ctypes.data + array.nbytes) % mmap.PAGESIZE >= HOST_SLACK
