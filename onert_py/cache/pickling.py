"""Pickles whose large arrays lie in stores. Only the release that wrote one ever reads it."""

from __future__ import annotations

import io
import pickle
import pkgutil
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np

from onert_py.backends.cpu.runtime.pool import ThreadPool
from onert_py.ir import Array, Shape

LEAST_STORED_BYTES = 4 << 10


def dumped(objects: Sequence[object]) -> list[Array]:
    """A pickle of each, and then the contents that they refer to by their position in the whole list."""
    contents = _Contents(len(objects))
    pickles = []
    for each in objects:
        _Pickler(stream := io.BytesIO(), contents).dump(each)
        pickles.append(np.frombuffer(stream.getbuffer(), np.uint8))
    return [*pickles, *contents.arrays]


def loaded(position: int, read: Callable[[int], Array], pool: ThreadPool | None) -> Any:
    return _Unpickler(read, position, pool).load()


class _Contents:
    def __init__(self, first: int) -> None:
        self.arrays: list[Array] = []
        self._first = first
        self._positions: dict[tuple[int, int], int] = {}

    def place_of(self, array: Array) -> tuple[int, int] | None:
        """A position and an offset. Views of one file's bytes, or views with gaps, share the content of their base."""
        base = array
        while isinstance(base.base, np.ndarray):
            base = base.base
        exporter = base.base.obj if isinstance(base.base, memoryview) else base.base
        if isinstance(exporter, bytes):
            content = np.frombuffer(exporter, np.uint8)
        elif array.flags.c_contiguous or base.flags.forc:
            content = (array if array.flags.c_contiguous else base).ravel("K").view(np.uint8)
        else:
            return None
        position = self._positions.setdefault((content.ctypes.data, content.size), len(self.arrays))
        if position == len(self.arrays):
            self.arrays.append(content)
        return self._first + position, array.ctypes.data - content.ctypes.data


class _Pickler(pickle.Pickler):
    def __init__(self, stream: io.BytesIO, contents: _Contents) -> None:
        super().__init__(stream, pickle.HIGHEST_PROTOCOL)
        self._contents, self._constants = contents, _module_constants()

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if id(value) in self._constants:
            return pkgutil.resolve_name, (self._constants[id(value)],)
        if kind is np.ndarray and value.nbytes >= LEAST_STORED_BYTES and not value.dtype.hasobject:
            place = self._contents.place_of(value)
            return (_stored_array, (*place, value.shape, value.dtype, value.strides)) if place else NotImplemented
        if kind is memoryview:
            return memoryview, (np.frombuffer(value, np.uint8),)
        if kind is ThreadPool:
            return _shared_pool, ()
        if kind in (WeakKeyDictionary, WeakValueDictionary):  # they only spare work
            return kind, ()
        return NotImplemented


class _Unpickler(pickle.Unpickler):
    def __init__(self, read: Callable[[int], Array], position: int, pool: ThreadPool | None) -> None:
        super().__init__(io.BytesIO(read(position).data))
        self._bound = {"_stored_array": partial(_stored_array, read), "_shared_pool": partial(_shared_pool, pool)}

    def find_class(self, module: str, name: str) -> Any:
        """It supplies the first argument of this module's functions."""
        return self._bound[name] if module == __name__ else super().find_class(module, name)


def _module_constants() -> dict[int, str]:
    """Our modules' objects, by identity. Code compares with some by `is`, which a copy would fail."""
    modules = [(name, module) for name, module in sys.modules.copy().items() if name.startswith("onert_py.")]
    return {
        id(value): f"{name}:{key}"
        for name, module in reversed(modules)
        for key, value in vars(module).copy().items()
        if key.isupper() and not callable(value)
    }


def _stored_array(
    read: Callable[[int], Array], position: int, offset: int, shape: Shape, dtype: np.dtype[Any], strides: Shape
) -> Array:
    return np.ndarray(shape, dtype, read(position), offset, strides)


def _shared_pool(pool: ThreadPool | None) -> ThreadPool | None:
    return pool
