"""Compiled code and weights on disk. Whatever goes wrong here costs a recompilation and nothing more."""

from __future__ import annotations

import hashlib
import os
import stat
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from onert_py.errors import OptionError
from onert_py.support.atomic_files import write_atomically

PROGRAMS = "programs"
SECTIONS = "cpu", "opencl", PROGRAMS
_DEFAULT_MIB = 256
_MOST_PROGRAM_BYTES = 8 << 30
_PROGRAMS_SHARE_OF_DISK = 8
_MOST_PROGRAM_FILES = 1000
_CHECKSUM_BYTES = 32
_allowances: dict[tuple[Path, int], int] = {}
"""By folder and bound: the bytes that this process may write before it adds up the files again, which is slow."""


def cache_folder() -> Path:
    if folder := os.environ.get("ONERT_PY_CACHE"):
        return Path(folder)
    import platformdirs

    try:
        return platformdirs.user_cache_path("onert_py")
    except RuntimeError:  # the user has no home
        return Path(os.devnull)


def bound_bytes(section: str = "cpu") -> int:
    text = os.environ.get("ONERT_PY_CACHE_MIB", "").strip()
    if text and not text.isdecimal():
        raise OptionError(f"ONERT_PY_CACHE_MIB takes a whole number of MiB, such as {_DEFAULT_MIB}, not {text!r}")
    if text or section != PROGRAMS:
        return int(text or _DEFAULT_MIB) << 20
    folder = cache_folder().absolute()
    disk = os.statvfs(next(path for path in (folder, *folder.parents) if os.path.exists(path)))
    return min(_MOST_PROGRAM_BYTES, disk.f_blocks * disk.f_frsize // _PROGRAMS_SHARE_OF_DISK)


def entries_of(section: str) -> dict[Path, int]:
    """With their sizes. The folder may be one that the user keeps other things in, so only our names count."""
    return {path: status.st_size for path, status in _our_files(cache_folder() / section).items()}


class DiskCache:
    """Bytes by key, in one subfolder of the cache. An entry is a checksum of key and value, then the value.

    Files are replaced only by renaming, so one that is open or mapped never changes.
    """

    def __init__(self, section: str, max_bytes: int | None = None) -> None:
        self.folder = cache_folder() / section
        self._max_bytes = bound_bytes(section) if max_bytes is None else max_bytes
        self._most_files = _MOST_PROGRAM_FILES if section == PROGRAMS else None

    def fetch(self, key: str, make: Callable[[], bytes]) -> bytes:
        """The stored value, or else what `make` returns, which is stored for next time."""
        if (value := self.get(key)) is None:
            self.put(key, value := make())
        return value

    def has(self, key: str) -> bool:
        """The value may still prove damaged."""
        return os.path.exists(self.folder / name_of(key))

    def get(self, key: str) -> bytes | None:
        name = name_of(key)
        with suppress(OSError), self.open(name) as file:
            checksum, value = file.read(_CHECKSUM_BYTES), file.read()
            if checksum == _checksum(name, value):
                return value
        return None

    def put(self, key: str, value: bytes) -> None:
        name = name_of(key)
        with suppress(OSError):
            self.write(name, [_checksum(name, value), value])

    def open(self, name: str) -> BinaryIO:
        _require_private(self.folder.stat())
        file = open(self.folder / name, "rb")  # noqa: SIM115
        try:
            _require_private(os.fstat(file.fileno()))  # the folder may have been swapped since
        except OSError:
            file.close()
            raise
        return file

    def write(self, name: str, parts: Sequence[bytes | memoryview]) -> None:
        """Raises OSError if it cannot be done."""
        size = sum(map(len, parts))
        if size > self._max_bytes:
            raise OSError
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        _require_private(status := self.folder.stat())
        if not status.st_mode & stat.S_IWUSR:  # root would be let through
            raise PermissionError
        self._make_room(size)
        write_atomically(self.folder / name, *parts, mode=0o644)

    def _make_room(self, size: int) -> None:
        if self._most_files:  # small files use up their share of the count
            size = max(size, self._max_bytes // self._most_files)
        allowance = _allowances.get((self.folder, self._max_bytes), 0)
        if allowance < size:
            wanted = size + self._max_bytes // 8
            allowance = min(self._evict_oldest(wanted), wanted)
        _allowances[self.folder, self._max_bytes] = allowance - size

    def _evict_oldest(self, needed: int) -> int:
        """Make room for `needed` bytes, and return the room there is."""
        entries = sorted((x.st_mtime_ns, x.st_size, path) for path, x in _our_files(self.folder).items())
        room = self._max_bytes - sum(size for _, size, _ in entries)
        spare_files = len(entries) - self._most_files if self._most_files else 0
        for at, (_, size, path) in enumerate(entries):
            if room >= needed and at >= spare_files:
                break
            path.unlink(missing_ok=True)
            room += size
        return room


def name_of(key: str) -> str:
    return hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()


def _our_files(folder: Path) -> dict[Path, os.stat_result]:
    found = {}
    for path in folder.glob("[0-9a-f]" * 2 * _CHECKSUM_BYTES + "*"):
        with suppress(OSError):  # another process has removed it
            found[path] = path.stat()
    return found


def _require_private(status: os.stat_result) -> None:
    """Entries are run as code, so nobody else may have been able to write them."""
    if status.st_uid not in (0, os.geteuid()) or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise PermissionError


def _checksum(name: str, value: bytes) -> bytes:
    digest = hashlib.sha256(name.encode())
    digest.update(value)
    return digest.digest()
