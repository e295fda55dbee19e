"""A language model and its cache, whatever the exporter's conventions."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence

from onert_py.errors import UnsupportedError
from onert_py.interface import TensorInfo
from onert_py.ir import Array


class Decoder(ABC):
    def __init__(self, logits: TensorInfo, capacity: int | None) -> None:
        self.logits = logits
        self.capacity = capacity
        """How many tokens the cache can hold, if its size is fixed."""
        self._cached: list[int] = []
        self._is_torn = False
        """A run was cut short, so the cache may not be what `_cached` says."""

    def keep_shared_start(self, prompt: Sequence[int]) -> int:
        """Drop from the cache whatever the prompt does not start with. Returns how many tokens stay.

        The prompt's last token never does, since its logits are needed.
        """
        pairs = list(zip(self._cached, prompt[:-1]))
        shared = next((at for at, (cached, wanted) in enumerate(pairs) if cached != wanted), len(pairs))
        if self._is_torn or (shared < len(self._cached) and not (shared and self._can_truncate)):
            self.reset()
        elif shared < len(self._cached):
            self._is_torn = True
            self._truncate(shared)
            del self._cached[shared:]
            self._is_torn = False
        return len(self._cached)

    def prefill(self, tokens: Sequence[int]) -> None:
        """Add tokens to the cache, without computing logits."""
        self._is_torn = True
        while tokens:
            count = self._prefill_chunk(tokens, len(self._cached))
            self._cached += tokens[:count]
            tokens = tokens[count:]
        self._is_torn = False

    def decode(self, token: int) -> Array:
        """Add a token to the cache. Returns the logits of the next."""
        self._is_torn = True
        logits = self._decode(token, len(self._cached))
        self._cached.append(token)
        self._is_torn = False
        return self.logits.dequantize(logits).ravel()

    def reset(self) -> None:
        self._is_torn = True
        self._clear()
        self._cached, self._is_torn = [], False

    @property
    @abstractmethod
    def _can_truncate(self) -> bool:
        """Whether the whole state is a row for each token. A recurrent layer's is not."""

    @abstractmethod
    def _truncate(self, length: int) -> None: ...

    @abstractmethod
    def _clear(self) -> None: ...

    @abstractmethod
    def _prefill_chunk(self, tokens: Sequence[int], start: int) -> int:
        """Run the first of these tokens, from this position on. Returns how many."""

    @abstractmethod
    def _decode(self, token: int, position: int) -> Array: ...

    @abstractmethod
    def close(self) -> None: ...


def find(name: str, infos: Sequence[TensorInfo], kind: str) -> TensorInfo:
    for info in infos:
        if info.name == name:
            return info
    raise UnsupportedError(f"the model has no {kind} {name!r}; text comes from a decoder that takes tokens to logits")


def require_known(inputs: Sequence[TensorInfo], known: Collection[str]) -> None:
    for info in inputs:
        if info.name not in known:
            cure = f"only {', '.join(known)} and a cache are, so run this model with a Session"
            raise UnsupportedError(f"the input {info} is not filled in when generating text; {cure}")
