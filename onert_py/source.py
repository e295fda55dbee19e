"""What a model is loaded from: enough to tell that it is unchanged, and to let another process load the same."""

from __future__ import annotations

import hashlib
import io
import json
import os
import time
from abc import ABC, abstractmethod
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from onert_py.errors import ModelError

if TYPE_CHECKING:
    from onert_py.ir import Model
    from onert_py.loaders import Request

Fingerprints = list[list[Any]]
"""For each file its path, its digest, and the stamp that stands for that digest."""
_SETTLING_NANOSECONDS = 2 * 10**9
"""A file's times can be this coarse, so a younger file might change and keep its stamp."""
_CHUNK_BYTES = 1 << 20


class Content(ABC):
    """A model's bytes, kept somewhere else than in memory."""

    digest: str
    """Their SHA-256."""

    @abstractmethod
    def read(self) -> bytes: ...

    def __reduce__(self) -> tuple[Any, ...]:
        return bytes, (self.read(),)


class Source:
    """Files are read again when their content is wanted, because holding it could double the memory of a Session."""

    def __init__(self, model: str | os.PathLike[str] | bytes | Content) -> None:
        self._model: Path | bytes | Content
        if isinstance(model, str | os.PathLike):
            self._model, self._given = Path(model).absolute(), model
        elif isinstance(model, bytes | bytearray | memoryview | Content):
            self._model = model if isinstance(model, Content) else bytes(model)
        else:
            raise ModelError(f"a model is given as a path or as bytes, not as {type(model).__name__}")
        self._stamps: dict[Path, list[int]] = {}
        self._fingerprints: Fingerprints | None = None

    @cached_property
    def name(self) -> str | None:
        """What the cache knows it by. None for what cannot be read twice, such as a pipe."""
        if isinstance(self._model, bytes):
            return hashlib.sha256(self._model).hexdigest()
        if isinstance(self._model, Content):
            return self._model.digest
        return str(self._model) if os.path.isfile(self._model) or os.path.isdir(self._model) else None

    def load(self, request: Request) -> Model:
        from onert_py.loaders import load

        return load(self._given if isinstance(self._model, Path) else self.content(), request, self.notice)

    def read_file(self) -> bytes:
        """For a model that is one file, and has not been loaded."""
        from onert_py.loaders.formats import read_model_file

        if not isinstance(self._model, Path):
            return self.content()
        self.notice(self._model)
        return read_model_file(Path(self._given))

    def notice(self, file: Path) -> None:
        """It is about to be read, or looked for."""
        self._stamps.setdefault(file.absolute(), _stamp(file))

    def fingerprints(self) -> Fingerprints | None:
        """Of the files as they were read. None if they changed before those could be taken."""
        if self._fingerprints is None:
            taken = [[str(file), _digest(file, stamp), _trusted(stamp)] for file, stamp in self._stamps.items()]
            self._fingerprints = taken if all(_stamp(file) == x for file, x in self._stamps.items()) else None
        return self._fingerprints

    def matches(self, fingerprints: Fingerprints) -> bool:
        """Whether the files have this content: as they were read, or else as they are, which then counts as read."""
        if self._fingerprints is not None:
            return [each[:2] for each in fingerprints] == [each[:2] for each in self._fingerprints]
        stamps = {Path(path): _stamp(Path(path)) for path, _, _ in fingerprints}
        for (file, stamp), (_, digest, trusted) in zip(stamps.items(), fingerprints):
            if stamp != trusted and _digest(file, stamp) != digest:
                return False
        self._stamps = stamps
        self._fingerprints = [
            [path, digest, _trusted(x)] for (path, digest, _), x in zip(fingerprints, stamps.values())
        ]
        return True

    def content(self) -> bytes:
        """The model's only file, or else an nnpackage zip of all that were read."""
        from onert_py.loaders.formats import read_file

        if not isinstance(self._model, Path):
            return self._model if isinstance(self._model, bytes) else self._model.read()
        files = {file: read_file(file) for file, stamp in self._stamps.items() if stamp}
        if any(_stamp(file)[:-1] != stamp[:-1] for file, stamp in self._stamps.items()):
            raise ModelError(f"{self._model} has changed since it was loaded, so a copy would differ; load it again")
        if self._model not in files:
            return _zipped(files, self._model)
        if len(files) == 1:
            return files[self._model]
        manifest = json.dumps({"models": [self._model.name], "model-types": ["onnx"]})
        return _zipped(files | {self._model.parent / "metadata/MANIFEST": manifest.encode()}, self._model.parent)


def _stamp(file: Path) -> list[int]:
    """The last number also changes with the file's mode and links."""
    try:
        status = file.stat()
    except (OSError, ValueError):  # reading it will say what is wrong
        return []
    return [status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns]


def _trusted(stamp: list[int]) -> list[int] | None:
    return None if stamp and abs(time.time_ns() - stamp[-1]) < _SETTLING_NANOSECONDS else stamp


def _digest(file: Path, stamp: list[int]) -> str:
    """A face and its Session both ask."""
    return _settled_digest(file, *stamp) if _trusted(stamp) else _read_digest(file)


@lru_cache(1)
def _settled_digest(file: Path, *stamp: int) -> str:
    return _read_digest(file)


def _read_digest(file: Path) -> str:
    """Empty if there is no such file."""
    digest = hashlib.sha256()
    try:
        with file.open("rb") as stream:
            while chunk := stream.read(_CHUNK_BYTES):
                digest.update(chunk)
    except (OSError, ValueError):
        return ""
    return digest.hexdigest()


def _zipped(files: dict[Path, bytes], root: Path) -> bytes:
    import zipfile

    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for file, content in files.items():
            archive.writestr(os.path.relpath(file, root), content)
    return buffer.getvalue()
