"""Reading and writing the user's files, with errors that name them."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from onert_py.errors import InputError, OptionError


@contextmanager
def reading(path: object, kind: str) -> Iterator[None]:
    """Report the failure of a decoder, whichever exception it chose."""
    try:
        yield
    except (InputError, ImportError):
        raise
    except Exception as error:
        cause = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else str(error)
        raise InputError(f"cannot read {path} as {kind}: {cause or 'it ends too early'}") from None


def destination(text: str | Path) -> Path:
    """A path to write a file to. It is checked before the work starts."""
    path = Path(text)
    if os.path.exists(path) and not path.is_file():
        raise OptionError(f"cannot write {path}: it exists and is not a plain file")
    if not os.path.isdir(path.parent):
        raise OptionError(f"cannot write {path}: there is no folder {path.parent}")
    return path


def write_files(contents: Mapping[Path, bytes]) -> None:
    """No file appears or changes until all have been written in full."""
    partials: dict[Path, Path] = {}
    try:
        for path, content in contents.items():
            target = destination(path).resolve()
            partials[target] = partial_beside(target)
            partials[target].write_bytes(content)
        for path, partial in partials.items():
            partial.replace(path)
    except OSError as error:
        raise OptionError(f"cannot write {path}: {error.strerror}") from None
    finally:
        for partial in filter(os.path.exists, partials.values()):
            partial.unlink()


def partial_beside(path: Path) -> Path:
    return path.parent / f".partial-{os.urandom(8).hex()}"
