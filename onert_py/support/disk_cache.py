"""Compiled code on disk. Whatever goes wrong here costs a recompilation and nothing more."""

from __future__ import annotations

import hashlib
import os
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from onert_py.errors import OptionError
from onert_py.support.atomic_files import write_atomically

SECTIONS = "cpu", "opencl"
_DEFAULT_MIB = 256
_CHECKSUM_BYTES = 32


def cache_folder() -> Path:
    if folder := os.environ.get("ONERT_PY_CACHE"):
        return Path(folder)
    import platformdirs

    try:
        return platformdirs.user_cache_path("onert_py")
    except RuntimeError:  # the user has no home
        return Path(os.devnull)


def bound_bytes() -> int:
    """Of each section."""
    text = os.environ.get("ONERT_PY_CACHE_MIB", "").strip() or str(_DEFAULT_MIB)
    if not text.isdecimal():
        raise OptionError(f"ONERT_PY_CACHE_MIB takes a whole number of MiB, such as {_DEFAULT_MIB}, not {text!r}")
    return int(text) << 20


def entries_of(section: str) -> dict[Path, int]:
    """With their sizes. The folder may be one that the user keeps other things in, so only our names count."""
    sizes = {}
    for path in (cache_folder() / section).glob("[0-9a-f]" * 2 * _CHECKSUM_BYTES + "*"):
        with suppress(OSError):  # another process has removed it
            sizes[path] = path.stat().st_size
    return sizes


class DiskCache:
    """Bytes by key, in one subfolder of the cache. An entry is a checksum of key and value, then the value."""

    def __init__(self, section: str, max_bytes: int | None = None) -> None:
        self.folder = cache_folder() / section
        self._max_bytes = bound_bytes() if max_bytes is None else max_bytes
        self._room: int | None = None

    def fetch(self, key: str, make: Callable[[], bytes]) -> bytes:
        """The stored value, or else what `make` returns, which is stored for next time."""
        name = hashlib.sha256(key.encode()).hexdigest()
        with suppress(OSError):
            _require_private(self.folder.stat())
            with open(self.folder / name, "rb") as file:
                _require_private(os.fstat(file.fileno()))  # the folder may have been swapped since
                entry = file.read()
            if entry[:_CHECKSUM_BYTES] == _checksum(name, entry[_CHECKSUM_BYTES:]):
                return entry[_CHECKSUM_BYTES:]
        value = make()
        with suppress(OSError):
            self._store(name, _checksum(name, value) + value)
        return value

    def _store(self, name: str, entry: bytes) -> None:
        if len(entry) > self._max_bytes:
            return
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        _require_private(self.folder.stat())
        if self._room is None or self._room < len(entry):
            self._room = self._evict_oldest(needed=len(entry) + self._max_bytes // 8)  # so as to look seldom
        write_atomically(self.folder / name, entry, mode=0o644)
        self._room -= len(entry)

    def _evict_oldest(self, needed: int) -> int:
        """Make room for `needed` bytes, and return the room there is."""
        entries = sorted((file.stat().st_mtime_ns, file.stat().st_size, file.path) for file in os.scandir(self.folder))
        room = self._max_bytes - sum(size for _, size, _ in entries)
        for _, size, path in entries:
            if room >= needed:
                break
            os.unlink(path)
            room += size
        return room


def _require_private(status: os.stat_result) -> None:
    """Entries are run as code, so nobody else may have been able to write them."""
    if status.st_uid not in (0, os.geteuid()) or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise PermissionError


def _checksum(name: str, value: bytes) -> bytes:
    return hashlib.sha256(name.encode() + value).digest()
