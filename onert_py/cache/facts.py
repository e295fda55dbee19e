"""What the faces know of a model's file, kept in the cache so that a warm start need not parse it."""

from __future__ import annotations

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from onert_py.cache.programs import family_of, release
from onert_py.cache.stores import Damaged, Piece, Stores
from onert_py.errors import ModelError
from onert_py.source import Content, Source
from onert_py.support.disk_cache import PROGRAMS, DiskCache

Value = TypeVar("Value")


def remembered(source: Source, purpose: object, make: Callable[[], Value], afresh: bool = False) -> Value:
    """What `make` finds in the model. It must tell the source of each file that it reads."""
    disk, key = DiskCache(PROGRAMS), f"{release()} {source.name} {purpose}"
    stored = disk.get(key) if source.name and not afresh else None
    value: Any
    files, value = pickle.loads(stored) if stored else (None, None)
    if files is None or not source.matches(files):
        value = make()
    if source.name and source.fingerprints() not in (None, files):
        disk.put(key, pickle.dumps((source.fingerprints(), value)))
    return value


class Snapshot(Content):
    """A file's bytes as they were, whatever becomes of it. They lie in the cache, and take no memory until read."""

    def __init__(self, path: Path, digest: str, stores: Stores, piece: Piece) -> None:
        self.digest, self._path, self._stores, self._piece = digest, path, stores, piece

    def read(self) -> bytes:
        with suppress(Damaged):
            return self._stores.copied(self._piece)
        with suppress(OSError):
            if hashlib.sha256(content := self._path.read_bytes()).hexdigest() == self.digest:
                return content
        raise ModelError(f"{self._path} has changed, and the disk has damaged the cache's copy; load it again")


def snapshot(path: Path) -> Snapshot | bytes:
    """The bytes themselves, if the cache cannot keep them."""
    disk, contents = DiskCache(PROGRAMS), []

    def keep(source: Source) -> tuple[Any, ...]:
        contents.append(content := source.read_file())
        digest = hashlib.sha256(content).hexdigest()
        stores = Stores(disk, family_of(digest))
        return digest, stores.keep([np.frombuffer(content, np.uint8)])[0], stores.listed

    for afresh in False, True:  # the store may have been evicted
        source = Source(path)
        with suppress(OSError, ValueError):
            digest, piece, listed = remembered(source, "snapshot", partial(keep, source), afresh)
            return Snapshot(path.absolute(), digest, Stores(disk, family_of(digest), listed), piece)
        if contents:
            break
    return contents[0]
