"""Reading the text files that exporters write beside a model."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, TypeVar

from onert_py.errors import ModelError

_T = TypeVar("_T")


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from None
    except ValueError:
        raise ModelError(f"{path} is not UTF-8 text; save it as that") from None


class Config:
    """A JSON file, in which any entry may be missing. So may the file."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        try:
            self._entries = json.loads(read_text(path)) if path else {}
        except (ValueError, RecursionError) as error:
            raise ModelError(f"{path} is not JSON ({error}); mend it, or copy it again") from None

    def value(self, key: str) -> Any:
        """Dots in the key lead into nested objects."""
        entry = self._entries
        for part in key.split("."):
            if not isinstance(entry, dict | None):
                raise self.wrong(key)
            entry = (entry or {}).get(part)
        return entry

    def get(self, key: str, kind: type[_T]) -> _T | None:
        entry = self.value(key)
        if not isinstance(entry, kind) and entry is not None:
            raise self.wrong(key)
        return entry

    def size(self, *keys: str) -> int | None:
        """The first of these entries that is set."""
        for key in keys:
            if (size := self.get(key, int)) is not None:
                if size < 1:
                    raise self.wrong(key)
                return size
        return None

    def ids(self, key: str) -> list[int]:
        """An entry that holds one token or several."""
        entry = self.value(key)
        ids = entry if isinstance(entry, list) else [] if entry is None else [entry]
        if not all(isinstance(each, int) for each in ids):
            raise self.wrong(key)
        return ids

    def wrong(self, key: str) -> ModelError:
        return ModelError(f"{self._path} has no valid {key}; mend it, or export the model again")
