"""The places where tensors can live, and the host's own."""

from __future__ import annotations

import mmap
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from onert_py.errors import ExecutionError
from onert_py.ir import Array, Shape, Storage, Tensor
from onert_py.ir.regions import dense_strides

HOST_ALIGNMENT = 64
HOST_SLACK = 256
"""Readable bytes after every host buffer, so that a kernel may load a whole vector at a tensor's end."""


class ITensor(ABC):
    """A tensor's place in some memory."""

    def __init__(self, buffer: Any, storage: Storage) -> None:
        self.buffer = buffer
        self.storage = storage

    @abstractmethod
    def read(self) -> Array:
        """A fresh copy of the values."""

    @abstractmethod
    def write(self, values: Array) -> None: ...


class Memory(ABC):
    """Host memory or a device's. Backends that share one exchange tensors without a permute."""

    name: str
    alignment: int
    max_buffer_bytes = sys.maxsize

    def size_of(self, tensor: Tensor) -> int:
        return tensor.nbytes

    @abstractmethod
    def allocate(self, size: int) -> Any:
        """A buffer of `size` bytes."""

    @abstractmethod
    def tensor(self, buffer: Any, storage: Storage) -> ITensor: ...

    def new_tensor(self, like: Tensor) -> ITensor:
        """A tensor in a buffer of its own."""
        return self.tensor(self.allocate(self.size_of(like)), Storage(0, like.element, like.shape))


class HostTensor(ITensor):
    def __init__(self, buffer: Array, storage: Storage) -> None:
        super().__init__(buffer, storage)
        dtype, shape = storage.element.dtype, storage.shape
        strides = storage.room and dense_strides(storage.room, dtype.itemsize)
        self.array: Array = np.ndarray(shape, dtype, buffer, storage.offset if all(shape) else 0, strides or None)

    def read(self) -> Array:
        return self.array.copy()

    def write(self, values: Array) -> None:
        self.array[...] = values


class HostMemory(Memory):
    name = "host"
    alignment = HOST_ALIGNMENT

    def allocate(self, size: int) -> Array:
        return _aligned(np.zeros, size)[0]

    def uninitialized(self, size: int) -> tuple[Array, int]:
        """A buffer, and its address."""
        return _aligned(np.empty, size)

    def tensor(self, buffer: Array, storage: Storage) -> HostTensor:
        return HostTensor(buffer, storage)

    def copy_of(self, values: Array) -> Array:
        """The values, row-major, in a buffer of their own that kernels can read."""
        copy = self.allocate(values.nbytes).view(values.dtype).reshape(values.shape)
        copy[...] = values
        return copy


HOST = HostMemory()


class MappedFile(mmap.mmap):
    """One that never changes, and has HOST_SLACK bytes after each array in it."""


def is_mapped(values: Array) -> bool:
    """Whether kernels can read the values where they lie, in a MappedFile."""
    return isinstance(owner_of(values), MappedFile) and values.flags.c_contiguous and values.flags.aligned


class Place(NamedTuple):
    """Arrays with equal ones are the same values in the same memory."""

    address: int
    shape: Shape
    strides: Shape
    dtype: np.dtype[Any]


def place_of(array: Array) -> Place:
    return Place(array.ctypes.data, array.shape, array.strides, array.dtype)


def owner_of(array: Array) -> object:
    """What a view keeps alive, or else the array itself."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array if array.base is None else array.base


def _aligned(make: Callable[..., Array], size: int) -> tuple[Array, int]:
    try:
        block = make(size + HOST_ALIGNMENT + HOST_SLACK, np.uint8)
    except MemoryError:
        raise ExecutionError(f"cannot allocate {size >> 20} MiB; use smaller inputs or free memory") from None
    address = block.ctypes.data
    start = -address % HOST_ALIGNMENT
    return block[start : start + size], address + start
