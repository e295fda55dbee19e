"""Writing a file so that no reader ever sees half of it."""

from __future__ import annotations

import os
from pathlib import Path

from onert_py.errors import OptionError


def write_atomically(path: Path, *parts: bytes | memoryview, mode: int = 0o666) -> None:
    partial = path.with_name(f"{path.name}.{os.urandom(8).hex()}")
    try:
        partial.touch(mode, exist_ok=False)
        with partial.open("wb") as file:
            file.writelines(parts)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_to_workspace(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, text.encode())
    except OSError as error:
        raise OptionError(f"cannot write {path}: {error.strerror}; set WORKSPACE_DIR to a writable folder") from None
