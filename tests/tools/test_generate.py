import io
import shlex
import sys
from pathlib import Path

import pytest

from tests.support.language_models import chat_tokens, expected_text, optimum_folder
from tests.support.samples import blocks

GENERATE = "generate", "model", "--max_tokens", 5, "--backends", "reference"


@pytest.fixture
def typed(monkeypatch):
    def type_in(content, is_terminal=False):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        sys.stdin.isatty = lambda: is_terminal

    return type_in


def test_the_text_goes_to_stdout_and_the_speed_to_stderr(cli):
    optimum_folder("model")
    outcome = cli(*GENERATE, "--prompt", "hello", "--system", "be brief")
    assert (outcome.code, outcome.out) == (0, expected_text(chat_tokens("s:be brief", "u:hello"), 5) + "\n")
    assert "reply: 5 tokens" in outcome.err and "tokens/s; cut off by --max_tokens" in outcome.err


def test_a_prompt_file_as_windows_saves_it(cli):
    optimum_folder("model")
    Path("prompt.txt").write_text("né\nhere\n", "utf-8-sig", newline="\r\n")
    report = cli.json(*GENERATE, "--raw", "--prompt_file", "prompt.txt")
    assert (report["text"], report["prompt_tokens"]) == (expected_text("né\nhere".encode(), 5), 8)


def test_each_line_of_stdin_is_a_turn(cli, typed):
    optimum_folder("model")
    typed("\ufeffone\r\n\r\ntwo\r\n/reset\r\none\r\n/exit\r\nunread".encode())
    first, second, third = (turn["text"] for turn in cli.json(*GENERATE)["turns"])
    assert first == third == expected_text(chat_tokens("u:one"), 5)
    assert second == expected_text(chat_tokens("u:one", f"a:{first}", "u:two"), 5)


def test_a_line_past_the_context_ends_only_a_piped_chat(cli, typed):
    optimum_folder("model")
    typed(b"a" * 30 + b"\none\n")
    assert "the context holds 20" in cli.error(*GENERATE, "--context_length", 20)
    typed(b"a" * 30 + b"\none\n", is_terminal=True)
    outcome = cli(*GENERATE, "--context_length", 20)
    assert "the context holds 20" in outcome.err and outcome.out == expected_text(chat_tokens("u:one"), 5) + "\n"


def test_a_model_cannot_command_the_terminal(cli):
    alphabet = list(b"\x1b\r\n")
    optimum_folder("model", alphabet=alphabet)
    text = expected_text(b"hello", 30, alphabet=alphabet)
    assert set(text) == set("\x1b\r\n")
    outcome = cli(*GENERATE, "--raw", "-p", "hello", "--max-tokens", 30)
    assert outcome.out == text.replace("\x1b", "\\x1b").replace("\r", "\\r") + "\n"


def test_refusals_take_one_line(cli):
    Path("model.gguf").write_bytes(b"GGUF\3\0\0\0")
    assert "is a GGUF file" in cli.error("generate", "model.gguf", "-p", "hello")
    assert "cannot read no-such" in cli.error("generate", "no-such", "-p", "hello")
    assert "top_p takes" in cli.error("generate", "no-such", "-p", "hello", "--top_p", 2)
    assert "cannot read no.txt" in cli.error("generate", "no-such", "--prompt_file", "no.txt")


def test_the_examples_of_the_manual(cli, typed):
    optimum_folder("smollm")
    typed(b"")
    page = "docs/language-models.md"
    commands = [shlex.split(line)[2:] for line in "".join(blocks(page, "console")).splitlines()]
    assert [cli(*command, "--max_tokens", 5).code for command in commands] == [0] * 3
    exec("\n".join(blocks(page, "python")), {})
