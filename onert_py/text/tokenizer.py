"""Text to tokens and back, by Hugging Face's tokenizers or by SentencePiece."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from importlib import import_module
from typing import Any

from onert_py.errors import ModelError, UnsupportedError


def required(package: str, use: str) -> Any:
    try:
        return import_module(package)
    except ModuleNotFoundError:
        raise UnsupportedError(f"{use} needs a package that is missing; pip install {package}") from None


def any_of(texts: Iterable[str]) -> re.Pattern[str]:
    """A pattern of one group, which prefers the longest."""
    choices = "|".join(map(re.escape, sorted(filter(None, texts), key=len, reverse=True)))
    return re.compile(f"({choices or '(?!)'})")


class Tokenizer(ABC):
    special_tokens: Mapping[str, int]
    """Those that steer the model, and are no part of its text."""

    @cached_property
    def special_pattern(self) -> re.Pattern[str]:
        return any_of(self.special_tokens)

    @abstractmethod
    def encode(self, text: str, add_special_tokens: bool = False) -> list[int]:
        """The names of special tokens in the text become those tokens."""

    @abstractmethod
    def decode(self, tokens: Sequence[int]) -> str:
        """Without special tokens, and without those that only pad a model's vocabulary to a round size."""

    @abstractmethod
    def id_of(self, name: str) -> int | None: ...

    @abstractmethod
    def name_of(self, token: int) -> str | None: ...


class HuggingFaceTokenizer(Tokenizer):
    def __init__(self, json: str, source: object) -> None:
        tokenizers = required("tokenizers", "generating text")
        try:
            loaded = tokenizers.Tokenizer.from_str(json)
            # A file may ask for padding and truncation, which would change a prompt.
            if hasattr(loaded, "compile"):
                loaded.padding = loaded.truncation = None
                loaded = loaded.compile()
                added = loaded.added_tokens
            else:  # before version 1, which Python 3.10 cannot have
                loaded.no_padding()
                loaded.no_truncation()
                added = loaded.get_added_tokens_decoder()
        except Exception as error:  # the package raises nothing narrower
            raise ModelError(f"{source} is not a valid tokenizer.json ({error}); copy it again") from None
        self._tokenizer, self._source = loaded, source
        self.special_tokens = {token.content: at for at, token in added.items() if token.special}

    def encode(self, text: str, add_special_tokens: bool = False) -> list[int]:
        try:
            return list(self._tokenizer.encode(text, add_special_tokens=add_special_tokens).ids)
        except Exception as error:
            raise ModelError(f"the tokenizer of {self._source} cannot encode this text: {error}") from None

    def decode(self, tokens: Sequence[int]) -> str:
        known = [token for token in tokens if self.name_of(token) is not None]
        return self._tokenizer.decode(known, skip_special_tokens=True)

    def id_of(self, name: str) -> int | None:
        return self._tokenizer.token_to_id(name)

    def name_of(self, token: int) -> str | None:
        return self._tokenizer.id_to_token(token) if 0 <= token < 1 << 32 else None


class SentencePieceTokenizer(Tokenizer):
    def __init__(self, model: bytes, source: object) -> None:
        sentencepiece = required("sentencepiece", f"the SentencePiece tokenizer of {source}")
        self._processor = processor = sentencepiece.SentencePieceProcessor()
        try:
            processor.load_from_serialized_proto(model)
        except (RuntimeError, ValueError):
            raise ModelError(f"{source} is not a valid tokenizer; give a tokenizer.json or tokenizer.model") from None
        self._size = processor.get_piece_size()
        self.special_tokens = {processor.id_to_piece(at): at for at in range(self._size) if processor.is_control(at)}

    def encode(self, text: str, add_special_tokens: bool = False) -> list[int]:
        start = self._processor.bos_id()
        tokens = [start] if add_special_tokens and start >= 0 else []
        for part in self.special_pattern.split(text):
            tokens += [self.special_tokens[part]] if part in self.special_tokens else self._processor.encode(part)
        return tokens

    def decode(self, tokens: Sequence[int]) -> str:
        return self._processor.decode([token for token in tokens if 0 <= token < self._size]) or ""

    def id_of(self, name: str) -> int | None:
        token = self._processor.piece_to_id(name)
        return None if self._processor.is_unknown(token) else token

    def name_of(self, token: int) -> str | None:
        return self._processor.id_to_piece(token) if 0 <= token < self._size else None
