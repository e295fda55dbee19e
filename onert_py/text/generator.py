"""A chat with a language model."""

from __future__ import annotations

import os
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from onert_py.errors import InputError, ModelError, OnertError, OptionError
from onert_py.session import Session
from onert_py.text.decoder import Decoder
from onert_py.text.export import read_export
from onert_py.text.fixed_cache import DECODE, FixedCacheDecoder
from onert_py.text.growing_cache import GrowingCacheDecoder
from onert_py.text.sampling import Sampler, require_count
from onert_py.text.streaming import Detokenizer, StopFinder

MAX_TOKENS = 1024
_UNSTATED_CONTEXT = 2048
_FORMATS_WITH_SIGNATURES = ".litertlm", ".tflite", ".circle"

FinishReason = Literal["end", "stop", "max_tokens", "context"]


@dataclass
class Statistics:
    """Of one reply, so far. The time that its reader takes between pieces is not counted."""

    prompt_tokens: int = 0
    """The whole chat, as the template writes it."""
    cached_tokens: int = 0
    """Those of the prompt that were in the cache already."""
    generated_tokens: int = 0
    """An end token counts."""
    prefill_seconds: float = 0
    """Until the first token."""
    decode_seconds: float = 0
    """From the first token to the last."""
    finish_reason: FinishReason | None = None

    @property
    def prefill_tokens_per_second(self) -> float:
        return (self.prompt_tokens - self.cached_tokens) / self.prefill_seconds if self.prefill_seconds else 0

    @property
    def tokens_per_second(self) -> float:
        return (self.generated_tokens - 1) / self.decode_seconds if self.decode_seconds else 0


class TextGenerator:
    """Loads `model`: a GenAI or optimum folder, a .litertlm, or a model file that has its tokenizer beside it.

    `tokenizer` names a tokenizer's file or folder that lies elsewhere. `context_length` limits the tokens of a prompt
    and its reply together. Further keyword arguments go to Session. It serves one thread at a time.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        tokenizer: str | os.PathLike[str] | None = None,
        system: str | None = None,
        context_length: int | None = None,
        **session_arguments: Any,
    ) -> None:
        if not (isinstance(model, str | os.PathLike) and isinstance(tokenizer, str | os.PathLike | None)):
            raise OptionError("a language model and its tokenizer are given as paths")
        require_count("context_length", context_length, 2)
        self._export = export = read_export(Path(model), None if tokenizer is None else Path(tokenizer))
        self.has_chat_template = export.template is not None
        if system is not None and not self.has_chat_template:
            raise OptionError(f"{model} has no chat template to place a system prompt; write it into the prompt")
        self._system = system
        self.messages = self._first_messages()
        """The chat so far, each with a "role" and a "content". It may be edited between replies."""
        self.statistics = Statistics()
        """Of the latest reply."""
        if export.model.suffix in _FORMATS_WITH_SIGNATURES:
            session_arguments["signature"] = DECODE  # so that no other is compiled in vain
        self._session = session = Session(export.model, **session_arguments)
        is_fixed = DECODE in session.signatures
        decoder = FixedCacheDecoder(session) if is_fixed else GrowingCacheDecoder(session, export.graph)
        self._decoder: Decoder | None = decoder
        most = min(filter(None, (decoder.capacity, export.context_length)), default=None)
        if context_length and most and context_length > most:
            raise OptionError(f"the model's context holds {most} tokens, so its length cannot be {context_length}")
        self.context_length = context_length or most or _UNSTATED_CONTEXT
        self._reply: Generator[str, None, None] | None = None

    def generate(
        self,
        prompt: str,
        *,
        raw: bool = False,
        max_tokens: int | None = MAX_TOKENS,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        stop: str | Sequence[str] = (),
    ) -> Iterator[str]:
        """The reply to the user's next message, in pieces as they come. It ends any reply that is still being read.

        If `raw`, or if the model has no chat template, the prompt is continued as it is, and is no part of the chat.
        """
        decoder = self._open()
        sampler = Sampler(temperature, top_k, top_p, seed)
        require_count("max_tokens", max_tokens, 1)
        stops = [stop] if isinstance(stop, str) else stop
        if not (isinstance(stops, Sequence) and all(isinstance(each, str) and each for each in stops)):
            raise OptionError(f"stop takes a string or a list of strings, none of them empty, not {stop!r}")
        is_chat = self.has_chat_template and not raw
        tokens = self._encode(prompt, is_chat)
        self._check_fit(tokens, is_chat)
        self._end_reply()
        self.statistics = Statistics(len(tokens))
        detokenizer = Detokenizer(self._export.tokenizer, () if is_chat else tokens)
        finder = StopFinder([*stops, *self._export.stop_strings])
        self._reply = self._pieces(decoder, tokens, sampler, detokenizer, finder, max_tokens)
        if is_chat:
            self._reply = self._recorded(prompt, self._reply)
        return self._reply

    def reset(self) -> None:
        """Start a new chat, with the same system prompt and an empty cache."""
        self._end_reply()
        self._open().reset()
        self.messages = self._first_messages()

    def close(self) -> None:
        self._end_reply()
        if self._decoder:
            self._decoder.close()
        self._decoder = None
        self._session.close()

    def __enter__(self) -> TextGenerator:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self) -> Decoder:
        if self._decoder is None:
            raise OnertError("this TextGenerator is closed; make a new one")
        return self._decoder

    def _first_messages(self) -> list[dict[str, str]]:
        return [] if self._system is None else [{"role": "system", "content": _checked_text(self._system)}]

    def _end_reply(self) -> None:
        if self._reply is None:
            return
        try:
            self._reply.close()
        except ValueError:
            raise OnertError("another thread is reading a reply; give each thread its own TextGenerator") from None

    def _encode(self, prompt: str, is_chat: bool) -> list[int]:
        export = self._export
        if export.template and is_chat:
            messages = [*map(_checked_message, self.messages), {"role": "user", "content": _checked_text(prompt)}]
            tokens = export.template.encode(messages, export.tokenizer)
        else:
            tokens = export.tokenizer.encode(_checked_text(prompt), add_special_tokens=export.start is None)
        start = list(export.start or ())
        return tokens if tokens[: len(start)] == start else start + tokens

    def _check_fit(self, tokens: Sequence[int], is_chat: bool) -> None:
        if not tokens:
            raise InputError("the prompt has no tokens; give some text to continue")
        if len(tokens) >= self.context_length:
            has_turns = is_chat and len(self.messages) > len(self._first_messages())
            what, cure = ("chat", "reset the chat") if has_turns else ("prompt", "shorten it")
            limit = f"the context holds {self.context_length} with the reply"
            raise InputError(f"the {what} has {len(tokens)} tokens, but {limit}; {cure}")
        shape = self._open().logits.shape
        if shape and 0 < shape[-1] <= max(tokens):
            cause = f"the tokenizer gives token {max(tokens)}, but the model knows only {shape[-1]}"
            raise ModelError(f"{cause}; use the tokenizer that the model was trained with")

    def _recorded(self, prompt: str, pieces: Iterator[str]) -> Generator[str, None, None]:
        """The chat holds as much of a reply as has been read."""
        reply = {"role": "assistant", "content": ""}
        self.messages += [{"role": "user", "content": prompt}, reply]
        for piece in pieces:
            reply["content"] += piece
            yield piece

    def _pieces(
        self,
        decoder: Decoder,
        prompt: Sequence[int],
        sampler: Sampler,
        detokenizer: Detokenizer,
        finder: StopFinder,
        max_tokens: int | None,
    ) -> Generator[str, None, None]:
        statistics = self.statistics
        start = time.perf_counter()
        statistics.cached_tokens = decoder.keep_shared_start(prompt)
        decoder.prefill(prompt[statistics.cached_tokens : -1])
        token = prompt[-1]
        while not statistics.finish_reason:
            token = sampler.choose(decoder.decode(token))
            is_end = token in self._export.end_tokens
            piece = "" if is_end else finder.add(detokenizer.add(token))
            if statistics.generated_tokens:
                statistics.decode_seconds += time.perf_counter() - start
            else:
                statistics.prefill_seconds = time.perf_counter() - start
            statistics.generated_tokens += 1
            statistics.finish_reason = "end" if is_end else "stop" if finder.found else self._limit_reached(max_tokens)
            if statistics.finish_reason and not finder.found:
                piece += finder.add(detokenizer.rest()) + finder.held
            if piece:
                yield piece
            start = time.perf_counter()

    def _limit_reached(self, max_tokens: int | None) -> FinishReason | None:
        if self.statistics.generated_tokens == max_tokens:
            return "max_tokens"
        is_full = self.statistics.prompt_tokens + self.statistics.generated_tokens == self.context_length
        return "context" if is_full else None


def _checked_text(text: object) -> str:
    if not isinstance(text, str):
        raise InputError(f"a prompt is a string, not {type(text).__name__}")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"character {error.start} of the prompt is not valid Unicode; give it as UTF-8") from None
    return text


def _checked_message(message: object) -> dict[str, str]:
    if not (isinstance(message, Mapping) and {"role", "content"} <= message.keys()):
        raise InputError("each of the messages is a dict with a 'role' and a 'content'")
    return {key: _checked_text(message[key]) for key in ("role", "content")}
