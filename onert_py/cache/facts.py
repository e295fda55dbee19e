"""What the faces know of a model's file, kept in the cache so that a warm start need not parse it."""

from __future__ import annotations

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from onert_py.cache.programs import family_of, release
from onert_py.cache.stores import Damaged, Piece, Stores
from onert_py.errors import ModelError
from onert_py.source import Content, Source
from onert_py.support.disk_cache import PROGRAMS, DiskCache

Value = TypeVar("Value")
_SNAPSHOT = "snapshot"


def remembered(source: Source, purpose: object, make: Callable[[], Value]) -> Value:
    """What `make` finds in the model. It must tell the source of each file that it reads."""
    if (value := _recalled(source, purpose)) is None:
        _remember(source, purpose, value := make())
    return value


def _recalled(source: Source, purpose: object) -> Any:
    stored = source.name and DiskCache(PROGRAMS).get(_key(source, purpose))
    if not stored:
        return None
    files, value = pickle.loads(stored)
    if not source.matches(files):
        return None
    if source.fingerprints() != files:  # they were touched; the next start need not read them
        _remember(source, purpose, value)
    return value


def _remember(source: Source, purpose: object, value: object) -> None:
    if source.name and (files := source.fingerprints()) is not None:
        DiskCache(PROGRAMS).put(_key(source, purpose), pickle.dumps((files, value)))


def _key(source: Source, purpose: object) -> str:
    return f"{release()} {source.name} {purpose}"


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
    disk = DiskCache(PROGRAMS)
    if known := _recalled(Source(path), _SNAPSHOT):
        digest, piece, listed = known
        with suppress(OSError, ValueError):  # the store may have been evicted
            return Snapshot(path.absolute(), digest, Stores(disk, family_of(digest), listed), piece)
    source = Source(path)
    content = source.read_file()
    digest = hashlib.sha256(content).hexdigest()
    stores = Stores(disk, family_of(digest))
    try:
        (piece,) = stores.keep([np.frombuffer(content, np.uint8)])
    except (OSError, ValueError):
        return content
    _remember(source, _SNAPSHOT, (digest, piece, stores.listed))
    return Snapshot(path.absolute(), digest, stores, piece)
