"""From the messages of a chat to a prompt, by the model's own template."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from onert_py.errors import ModelError, OnertError
from onert_py.text.tokenizer import Tokenizer, required

Message = Mapping[str, str]
_SECONDS, _MEMORY, _OWN_CHARACTERS = 5, 1 << 29, 1 << 20
_SEAM = "\ufdd0"
"""A code point that Unicode keeps for such internal use. No token is made across it."""


@dataclass(frozen=True)
class ChatTemplate:
    jinja: str
    variables: Mapping[str, Any]
    source: Path

    def encode(self, messages: Sequence[Message], tokenizer: Tokenizer) -> list[int]:
        """The prompt for the assistant's next message. The name of a special token in a message stays text."""
        guarded = [{**message, "content": _with_seams(message["content"], tokenizer)} for message in messages]
        return [token for part in self.render(guarded).split(_SEAM) for token in tokenizer.encode(part)]

    def render(self, messages: Sequence[Message]) -> str:
        required("jinja2", "a chat template")
        request = {
            "template": self.jinja,
            "variables": {**self.variables, "messages": messages, "add_generation_prompt": True},
            "seconds": _SECONDS,
            "memory": _MEMORY,
            "characters": _OWN_CHARACTERS + 2 * sum(len(message["content"]) for message in messages),
        }
        command = [sys.executable, "-S", str(Path(__file__).with_name("sandbox.py"))]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        try:
            done = subprocess.run(command, input=json.dumps(request).encode(), capture_output=True, env=environment)
        except OSError as error:
            raise OnertError(f"cannot start Python to render the chat template ({error}); give a raw prompt") from None
        if done.returncode:
            is_killed = done.returncode == -signal.SIGKILL
            cause = "it takes too long" if is_killed else done.stderr.decode(errors="replace").strip()
            cure = "change the messages or the template, or give a raw prompt"
            raise ModelError(f"the chat template of {self.source} failed: {cause}; {cure}")
        return done.stdout.decode()


def _with_seams(text: str, tokenizer: Tokenizer) -> str:
    return tokenizer.special_pattern.sub(lambda name: name[0][0] + _SEAM + name[0][1:], text)
