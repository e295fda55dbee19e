"""LiteRT-LM's container, which holds tflite models, a tokenizer and the settings for generating text."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from onert_py.errors import ModelError, UnsupportedError
from onert_py.support.flatbuffer import Table
from onert_py.support.protobuf import Message

MAJOR_VERSION = 1
"""A later minor version only adds kinds of section."""
MAX_TOKENIZER_BYTES = 256 << 20
MAIN_MODEL = "tf_lite_prefill_decode"

_MAGIC = b"LITERTLM"
_PREFIX = struct.Struct("<8sIII4xQ")
"""The magic, the three parts of the version, and where the header ends."""
_MAX_HEADER_BYTES = 1 << 20
_MAX_METADATA_BYTES = 16 << 20
_MAX_ENTRIES = 256

# The header is a FlatBuffer, whose fields go by their position in their table.
_SECTIONS, _OBJECTS = 1, 0
_ITEMS, _BEGIN, _END, _KIND = 0, 1, 2, 3
_KEY, _VALUE, _STRING_VALUE = 0, 1, 9
_TFLITE, _SENTENCEPIECE, _METADATA, _TOKENIZER_JSON = 3, 4, 5, 6

# The numbers of the fields of LlmMetadata, and of the messages in it.
_START_TOKEN, _STOP_TOKENS, _PROMPT_TEMPLATES, _MAX_TOKENS, _JINJA_TEMPLATE = 1, 2, 3, 5, 7
_TOKEN_IDS, _TOKEN_TEXT, _IDS = 1, 2, 1
_ROLES = {"user": 1, "model": 2, "system": 3}
_PROMPT_PREFIX, _PROMPT_SUFFIX = 1, 2

Token = str | tuple[int, ...]
"""Text for the tokenizer to encode, or else a sequence of ids."""


class Affixes(NamedTuple):
    """What stands round one turn of a chat."""

    prefix: str
    suffix: str


@dataclass(frozen=True)
class LlmMetadata:
    start_token: Token | None = None
    stop_tokens: tuple[Token, ...] = ()
    jinja_template: str | None = None
    affixes: Mapping[str, Affixes] = field(default_factory=dict)
    """By role: 'user', 'model' or 'system'. They serve where there is no Jinja template."""
    max_tokens: int | None = None


class _Section(NamedTuple):
    kind: int
    model_type: str
    content: memoryview


def is_litertlm(content: bytes) -> bool:
    return content.startswith(_MAGIC)


class Container:
    """The sections of a .litertlm file, each decoded when it is asked for. `source` names the file in messages."""

    def __init__(self, content: bytes, source: str) -> None:
        self._source = source
        if not is_litertlm(content):
            raise ModelError(f"{source} is not a .litertlm file")
        try:
            self._sections = [self._section(table, content) for table in self._tables(content)]
        except (struct.error, ValueError) as error:
            raise self._damage("header") from error

    def model(self, model_type: str = MAIN_MODEL) -> memoryview:
        """A view of the tflite model of this type. A file's only model is its main one, whatever its type."""
        models = [section for section in self._sections if section.kind == _TFLITE]
        if not models:
            raise ModelError(f"{self._source} holds no tflite model; export it again with one")
        is_only = len(models) == 1 and model_type == MAIN_MODEL
        chosen = [section for section in models if is_only or section.model_type == model_type]
        if len(chosen) != 1:
            raise UnsupportedError(
                f"{self._source} needs one model of type {model_type}, but holds {', '.join(self.model_types)}; "
                "extract the one to run with litert-lm-peek, and load that .tflite file"
            )
        if bytes(chosen[0].content[4:8]) != b"TFL3":
            raise self._damage("model")
        return chosen[0].content

    @property
    def model_types(self) -> list[str]:
        return [section.model_type for section in self._sections if section.kind == _TFLITE]

    def sentencepiece(self) -> bytes | None:
        """The tokenizer, if it is a SentencePiece model."""
        content = self._first(_SENTENCEPIECE)
        return None if content is None else bytes(content)

    def tokenizer_json(self) -> str | None:
        """The tokenizer, if it is Hugging Face's tokenizer.json. It is stored as its size, then a zlib stream."""
        content = self._first(_TOKENIZER_JSON)
        if content is None:
            return None
        size, stream = int.from_bytes(content[:8], "little"), zlib.decompressobj()
        try:
            text = stream.decompress(content[8:], min(size, MAX_TOKENIZER_BYTES) + 1)
            if len(text) != size or not stream.eof:
                raise ValueError("it is not as long as it says")
            return text.decode()
        except (zlib.error, ValueError) as error:
            raise self._damage("tokenizer") from error

    def metadata(self) -> LlmMetadata:
        """Whatever the file does not say is empty, or None."""
        content = self._first(_METADATA) or b""
        try:
            if len(content) > _MAX_METADATA_BYTES:
                raise ValueError("it is too long")
            return _metadata(Message(bytes(content)))
        except ValueError as error:
            raise self._damage("metadata") from error

    def _tables(self, content: bytes) -> list[Table]:
        _, major, minor, patch, end = _PREFIX.unpack_from(content)
        if major != MAJOR_VERSION:
            cure = "upgrade onert_py" if major > MAJOR_VERSION else "export it again"
            raise UnsupportedError(
                f"{self._source} has version {major}.{minor}.{patch} of the .litertlm format, "
                f"but only version {MAJOR_VERSION} can be read; {cure}"
            )
        if end > min(len(content), _MAX_HEADER_BYTES):
            raise ValueError("it has no end")
        sections = Table.behind(content[_PREFIX.size : end], 0).table(_SECTIONS)
        return _few(sections.tables(_OBJECTS)) if sections else []

    def _section(self, table: Table, content: bytes) -> _Section:
        begin, end = table.number(_BEGIN, "Q"), table.number(_END, "Q")
        if begin > end:
            raise ValueError("a section ends before it begins")
        if end > len(content):
            raise ModelError(
                f"{self._source} is truncated: it has {len(content)} bytes, and a section ends at {end}; "
                "download or copy it again"
            )
        items = (item for item in _few(table.tables(_ITEMS)) if item.text(_KEY) == "model_type")
        values = (value.text(0) for item in items if (value := item.member(_STRING_VALUE, _VALUE)))
        return _Section(table.number(_KIND, "B"), next(values, "untyped").lower(), memoryview(content)[begin:end])

    def _first(self, kind: int) -> memoryview | None:
        return next((section.content for section in self._sections if section.kind == kind), None)

    def _damage(self, part: str) -> ModelError:
        return ModelError(f"the {part} in {self._source} is truncated or damaged; download or export the file again")


def _few(tables: list[Table]) -> list[Table]:
    """Tables can share their content, so a small header could hold billions of entries."""
    if len(tables) > _MAX_ENTRIES:
        raise ValueError("it has too many entries")
    return tables


def _metadata(message: Message) -> LlmMetadata:
    templates = message.message(_PROMPT_TEMPLATES)
    roles = {role: templates.message(number) for role, number in _ROLES.items() if templates.has(number)}
    return LlmMetadata(
        _token(message.message(_START_TOKEN)) or None,
        tuple(filter(None, map(_token, message.messages(_STOP_TOKENS)))),
        message.text(_JINJA_TEMPLATE) or None,
        {role: Affixes(each.text(_PROMPT_PREFIX), each.text(_PROMPT_SUFFIX)) for role, each in roles.items()},
        max(message.integer(_MAX_TOKENS), 0) or None,
    )


def _token(union: Message) -> Token:
    return union.text(_TOKEN_TEXT) or tuple(union.message(_TOKEN_IDS).integers(_IDS))
