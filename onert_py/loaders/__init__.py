"""From a file, a package or bytes to a Model."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

from onert_py.errors import ModelError, blaming_the_model_for_memory
from onert_py.ir import Model
from onert_py.loaders.formats import file_beside, is_zip, load_bytes, read_file, read_model_file
from onert_py.loaders.request import Request

__all__ = ["Request", "load"]


@blaming_the_model_for_memory()
def load(
    source: str | os.PathLike[str] | bytes,
    request: Request | None = None,
    notice: Callable[[Path], None] = lambda file: None,
) -> Model:
    """`notice` is told of each file just before it is read."""

    def read(file: Path, reader: Callable[[Path], bytes] = read_file) -> bytes:
        notice(file)
        return reader(file)

    request = request or Request()
    content: bytes | None
    if isinstance(source, bytes | bytearray | memoryview):
        name, content = "the given bytes", bytes(source)
    elif isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        content = None if os.path.isdir(source) else read(Path(source), read_model_file)
    else:
        raise ModelError(f"a model is given as a path or as bytes, not as {type(source).__name__}")
    if content is not None and not is_zip(content):
        path = Path(source) if isinstance(source, str | os.PathLike) else None
        return load_bytes(content, name, request, lambda location: read(file_beside(path, location)))
    from onert_py.loaders.nnpackage import load_package
    from onert_py.loaders.package import FolderPackage, ZipPackage

    return load_package(FolderPackage(Path(name), notice) if content is None else ZipPackage(content, name), request)
