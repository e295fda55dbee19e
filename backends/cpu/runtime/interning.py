"""Keeping one copy of equal weights."""

from __future__ import annotations

import itertools
import zlib
from weakref import WeakValueDictionary

import numpy as np

from onert_py.ir import Array

_SMALL_BYTES = 4 << 10
_SAMPLES = 1024


class Interned:
    """Row-major arrays by their content. It keeps none of them alive."""

    def __init__(self) -> None:
        self._arrays: WeakValueDictionary[object, Array] = WeakValueDictionary()

    def equal_to(self, values: Array) -> Array:
        """An earlier array with the same bytes, or else this one, which must never change again."""
        if values.nbytes < _SMALL_BYTES:
            return values
        content = _bytes(values)
        stride = (content.size // _SAMPLES) | 1  # odd, to meet every byte of a wider type
        key = values.shape, values.dtype, zlib.crc32(content[::stride].tobytes())
        candidates = (self._arrays.setdefault((key, attempt), values) for attempt in itertools.count())
        return next(each for each in candidates if each is values or np.array_equal(_bytes(each), content))


def _bytes(values: Array) -> Array:
    return values.reshape(-1).view(np.uint8)
