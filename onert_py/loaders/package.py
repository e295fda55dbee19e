"""The files of an nnpackage, whether it is a folder or a zip."""

from __future__ import annotations

import io
import os
import posixpath
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

import numpy as np

from onert_py.errors import ModelError
from onert_py.exec import HOST
from onert_py.ir import Array
from onert_py.loaders.formats import is_zip, read_file, read_model_file

MANIFEST = "metadata/MANIFEST"
MAX_UNZIPPED_BYTES = 4 << 30


class Package(ABC):
    """Files go by their path from the package's root, such as 'metadata/tc/input.h5'. None can lie outside it."""

    name: str

    @abstractmethod
    def size(self, path: str) -> int | None:
        """None if there is no such file."""

    def has(self, path: str) -> bool:
        return self.size(path) is not None

    def read(self, path: str, limit: int | None = None) -> bytes:
        size = self.size(path)
        if size is None:
            raise ModelError(f"{self.name} has no file {path!r}")
        if limit is not None and size > limit:
            raise ModelError(f"{path} in {self.name} has {size} bytes; the limit is {limit}")
        return self._read(path)

    def aligned(self, path: str) -> Array:
        """A file's bytes, aligned for kernels."""
        return HOST.copy_of(np.frombuffer(self.read(path), np.uint8))

    @abstractmethod
    def _read(self, path: str) -> bytes: ...

    def _inside(self, path: str) -> str:
        normal = posixpath.normpath(path.replace("\\", "/"))
        if normal.startswith("/") or normal.split("/")[0] == "..":
            raise self._outside(path)
        return normal

    def _outside(self, path: str) -> ModelError:
        return ModelError(f"{path!r} lies outside the package {self.name}; copy the file into it")


def open_package(path: str | os.PathLike[str]) -> Package | None:
    """None if the path is a file of another kind, such as a bare model."""
    if os.path.isdir(path):
        return FolderPackage(Path(path))
    content = read_model_file(Path(path))
    return ZipPackage(content, os.fspath(path)) if is_zip(content) else None


class FolderPackage(Package):
    def __init__(self, root: Path, notice: Callable[[Path], None] = lambda file: None) -> None:
        self.name = str(root)
        self._notice = notice
        self._root = root.resolve()

    def size(self, path: str) -> int | None:
        try:
            file = self._noticed(path)  # its absence counts too
            return file.stat().st_size if file.is_file() else None
        except ValueError:
            return None
        except OSError as error:
            raise ModelError(f"cannot read {path!r} in {self.name}: {error.strerror}") from None

    def aligned(self, path: str) -> Array:
        """Not mapped, since copying a new package over this one would then change or crash a Session."""
        if not (size := self.size(path)):
            return super().aligned(path)
        content = HOST.allocate(size)
        try:
            with self._noticed(path).open("rb") as file:
                return content[: file.readinto(content.data)]
        except OSError as error:
            raise ModelError(f"cannot read {path!r} in {self.name}: {error.strerror}") from None

    def _read(self, path: str) -> bytes:
        return read_file(self._noticed(path))

    def _noticed(self, path: str) -> Path:
        self._notice(Path(self.name, self._inside(path)))
        return self._file(path)

    def _file(self, path: str) -> Path:
        file = Path(os.path.realpath(self._root / self._inside(path)))
        if not file.is_relative_to(self._root):
            raise self._outside(path)
        return file


class ZipPackage(Package):
    """The package is the whole archive, or its top folder. Nothing is ever extracted to disk."""

    def __init__(self, content: bytes, name: str) -> None:
        import zipfile

        self.name = name
        self._damage = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError)
        try:
            self._archive = zipfile.ZipFile(io.BytesIO(content))
        except self._damage as error:
            raise ModelError(f"{name} is a truncated or damaged zip file: {error}") from None
        files = {entry.filename.replace("\\", "/"): entry for entry in self._archive.infolist()}
        if (total := sum(entry.file_size for entry in files.values())) > MAX_UNZIPPED_BYTES:
            limit = f"the limit for a zip is {MAX_UNZIPPED_BYTES >> 30} GiB, so unzip it and load the folder"
            raise ModelError(f"{name} unzips to {total >> 20} MiB; {limit}")
        if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in files.values()):
            raise ModelError(f"{name} is neither stored nor deflated, as an nnpackage must be; zip it again")
        roots = [path.removesuffix(MANIFEST) for path in files if f"/{path}".endswith(f"/{MANIFEST}")]
        if len(roots) > 1 and "" not in roots:
            raise ModelError(f"{name} holds several packages ({', '.join(roots)}); zip each by itself")
        root = min(roots, default="")
        self._files = {path.removeprefix(root): entry for path, entry in files.items() if path.startswith(root)}

    def size(self, path: str) -> int | None:
        entry = self._files.get(self._inside(path))
        return entry.file_size if entry else None

    def _read(self, path: str) -> bytes:
        entry = self._files[self._inside(path)]
        try:
            with self._archive.open(entry) as file:
                return file.read(entry.file_size + 1)  # bounded, whatever the stream really holds
        except self._damage as error:
            raise ModelError(f"cannot unzip {path} from {self.name}: {error}") from None
