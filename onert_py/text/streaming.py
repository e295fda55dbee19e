"""Turning tokens into text as they come."""

from __future__ import annotations

from collections.abc import Sequence

from onert_py.text.tokenizer import Tokenizer, any_of

_INCOMPLETE = "\N{REPLACEMENT CHARACTER}"


class Detokenizer:
    """Gives whole characters only. A token is decoded after those before it, on which its leading space depends."""

    def __init__(self, tokenizer: Tokenizer, before: Sequence[int]) -> None:
        self._decode = tokenizer.decode
        self._before = list(before)
        self._characters_before = len(self._decode(before))
        self._waiting: list[int] = []

    def add(self, token: int) -> str:
        self._waiting.append(token)
        text = self.rest()
        if text.endswith(_INCOMPLETE):
            return ""
        if alone := self._decode(self._waiting):
            self._before, self._characters_before = self._waiting, len(alone)
        else:
            self._before += self._waiting
            self._characters_before += len(text)
        self._waiting = []
        return text

    def rest(self) -> str:
        """What add() has held back."""
        return self._decode(self._before + self._waiting)[self._characters_before :]


class StopFinder:
    """Passes text on until one of the stop strings, and holds back what may become one."""

    def __init__(self, stops: Sequence[str]) -> None:
        self._stops = stops
        self._pattern = any_of(stops)
        self.held = ""
        self.found = False

    def add(self, piece: str) -> str:
        text = self.held + piece
        if match := self._pattern.search(text):
            self.found, self.held = True, ""
            return text[: match.start()]
        starts = (at for at in range(len(text)) for stop in self._stops if stop.startswith(text[at:]))
        cut = next(starts, len(text))
        self.held = text[cut:]
        return text[:cut]
