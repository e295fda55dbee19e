"""Files of large arrays, which are mapped. All the entries of one model share them, and so do processes.

A store is its pieces, each aligned and followed by slack; then their offsets, sizes and checksums; then their count.
"""

from __future__ import annotations

import mmap
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from onert_py.exec.memory import HOST_ALIGNMENT, HOST_SLACK, MappedFile, owner_of
from onert_py.ir import Array
from onert_py.ir.program import Fields, checksum
from onert_py.support.disk_cache import DiskCache

_FAMILY_LETTERS = 32
_KEPT_RESIDENT_BYTES = 8 << 20
"""Of a piece that has been verified. A larger one may be a table of which a run reads little."""
_mapped: WeakValueDictionary[object, MappedFile] = WeakValueDictionary()


class Damaged(Exception):
    pass


class Piece(NamedTuple):
    store: int
    offset: int
    size: int
    checksum: int


class Stores:
    """Those of one entry. Stores whose names start with `family` may hold the same arrays."""

    def __init__(self, disk: DiskCache, family: str, listed: Sequence[Fields] = ()) -> None:
        self._disk, self._family = disk, family[:_FAMILY_LETTERS]
        self.listed: list[Fields] = []
        self.contents: list[Array] = []
        self._verified: set[Piece] = set()
        for each in listed:
            self._add(*self._opened(each["name"]))

    def read(self, piece: Piece, stays_resident: bool = False) -> Array:
        content = self.contents[piece.store][piece.offset : piece.offset + piece.size]
        if piece not in self._verified:
            if content.size != piece.size or checksum(content) != piece.checksum:
                raise Damaged
            if not stays_resident or piece.size > _KEPT_RESIDENT_BYTES:
                _give_back_pages(self.contents[piece.store], piece.offset, piece.size)
            self._verified.add(piece)
        return content

    def copied(self, piece: Piece) -> bytes:
        content = self.read(piece).tobytes()
        _give_back_pages(self.contents[piece.store], piece.offset, piece.size)
        return content

    def holder_of(self, values: Array) -> tuple[Piece, int] | None:
        """The piece that was read or written with these values in it, and their offset in its store."""
        owner = owner_of(values)
        for store, content in enumerate(self.contents):
            if content.base is owner:
                offset = values.ctypes.data - content.ctypes.data
                holders = (x for x in self._verified if x.store == store and 0 <= offset - x.offset < x.size)
                return next(holders), offset
        return None

    def keep(self, contents: Sequence[Array]) -> list[Piece]:
        """Arrays of bytes. Those that no store of the family has go into a new one. Raises OSError if that fails."""
        keys = [(content.size, checksum(content)) for content in contents]
        earlier = self._family_pieces()
        pieces: list[Piece | int] = []
        fresh: dict[tuple[int, int], list[int]] = {}
        for at, (content, key) in enumerate(zip(contents, keys)):
            twins = (other for other in fresh.get(key, ()) if np.array_equal(contents[other], content))
            piece = self._equal_piece(content, key, earlier) or next(twins, at)
            if piece == at:
                fresh.setdefault(key, []).append(at)
            pieces.append(piece)
        positions = sorted(at for group in fresh.values() for at in group)
        written = dict(zip(positions, self._write([(contents[at], keys[at][1]) for at in positions])))
        found = [each if isinstance(each, Piece) else written[each] for each in pieces]
        self._verified.update(found)
        return found

    def _family_pieces(self) -> dict[tuple[int, int], tuple[Fields, Array, int]]:
        """By size and checksum. They are only candidates, so damage does no harm."""
        found = {}
        for path in self._disk.folder.glob(self._family + "?" * _FAMILY_LETTERS):
            with suppress(OSError, ValueError):
                listing, content = self._opened(path.name)
                words = content.view("<i8")
                for offset, size, sum_ in words[-1 - 3 * words.item(-1) : -1].reshape(-1, 3).tolist():
                    found[size, sum_] = listing, content, offset
        return found

    def _equal_piece(
        self, content: Array, key: tuple[int, int], earlier: dict[tuple[int, int], tuple[Fields, Array, int]]
    ) -> Piece | None:
        if key not in earlier:
            return None
        listing, store, offset = earlier[key]
        is_sound = offset % HOST_ALIGNMENT == 0 <= offset <= store.size - content.size - HOST_SLACK
        if not (is_sound and np.array_equal(store[offset : offset + content.size], content)):
            return None
        _give_back_pages(store, offset, content.size)
        return Piece(self._add(listing, store), offset, *key)

    def _write(self, contents: Sequence[tuple[Array, int]]) -> list[Piece]:
        if not contents:
            return []
        parts: list[bytes | memoryview] = []
        index, offset = [], 0
        for content, sum_ in contents:
            gap = bytes(-content.size % HOST_ALIGNMENT + HOST_SLACK)
            parts += content.data, gap
            index.append((offset, content.size, sum_))
            offset += content.size + len(gap)
        name = self._family + os.urandom(_FAMILY_LETTERS // 2).hex()
        self._disk.write(name, [*parts, np.array([*np.ravel(index), len(index)], "<i8").tobytes()])
        store = self._add(*self._opened(name))
        return [Piece(store, *each) for each in index]

    def _opened(self, name: str) -> tuple[Fields, Array]:
        with self._disk.open(name) as file:
            status = os.fstat(file.fileno())
            stamp = [status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns]
            mapping = _mapped.get((name, *stamp))
            if mapping is None:
                mapping = _mapped[(name, *stamp)] = MappedFile(file.fileno(), 0, access=mmap.ACCESS_READ)
                with suppress(OSError):  # the kernel may have no huge pages
                    mapping.madvise(mmap.MADV_HUGEPAGE)
        return {"name": name, "stamp": stamp}, np.ndarray(len(mapping), np.uint8, mapping)

    def _add(self, listing: Fields, content: Array) -> int:
        if listing not in self.listed:
            self.listed.append(listing)
            self.contents.append(content)
        return self.listed.index(listing)


def _give_back_pages(store: Array, offset: int, size: int) -> None:
    """They stay in the system's cache, and come back when they are read."""
    assert isinstance(store.base, MappedFile)
    store.base.madvise(mmap.MADV_DONTNEED, offset - offset % mmap.PAGESIZE, size)
