"""Text from a language model: one reply, or a chat."""

from __future__ import annotations

import sys
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import asdict
from itertools import count
from pathlib import Path

from onert_py.errors import InputError, OptionError
from onert_py.text import Statistics, TextGenerator
from onert_py.text.generator import MAX_TOKENS
from onert_py.text.sampling import Sampler
from onert_py.tools.arguments import (
    add_backend_arguments,
    backend_list,
    backend_options,
    non_negative,
    number,
    whole_number,
)
from onert_py.tools.io.files import reading
from onert_py.tools.report import Report
from onert_py.tools.report.terminal import printable, progress, write_prose

PRINTS_AS_IT_WORKS = True
_RESET, _EXIT = "/reset", "/exit"
_CUT_SHORT = {"max_tokens": "; cut off by --max_tokens", "context": "; cut off, as the context is full"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a GenAI or optimum folder, a .litertlm, or a model file")
    prompt = parser.add_mutually_exclusive_group()
    prompt.add_argument("-p", "--prompt", metavar="TEXT", help="without one, each line of stdin is a turn of a chat")
    prompt.add_argument("--prompt_file", "--prompt-file", type=Path, metavar="FILE", help="the prompt, as UTF-8")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--system", metavar="TEXT", help="the system prompt")
    form.add_argument("--raw", action="store_true", help="continue the prompt as it is, without the chat template")
    parser.add_argument("--tokenizer", metavar="PATH", help="its file or folder, if it is not with the model")
    group = parser.add_argument_group("sampling (greedy unless one of the first three is given)")
    group.add_argument("--temperature", type=non_negative, metavar="T", help="divides the logits (1)")
    group.add_argument("--top_k", "--top-k", type=whole_number(0), metavar="K", help="keep the K likeliest tokens")
    group.add_argument("--top_p", "--top-p", type=number, metavar="P", help="keep the likeliest that add up to P")
    group.add_argument("--seed", type=whole_number(0), metavar="N", help="makes the sampling repeatable")
    group = parser.add_argument_group("stopping")
    most = f"of each reply ({MAX_TOKENS})"
    group.add_argument("--max_tokens", "--max-tokens", type=whole_number(1), default=MAX_TOKENS, metavar="N", help=most)
    group.add_argument("--stop", action="append", default=[], metavar="TEXT", help="end a reply before this text")
    most = "the tokens of a prompt and its reply together (the model's own)"
    group.add_argument("--context_length", "--context-length", type=whole_number(2), metavar="N", help=most)
    add_backend_arguments(parser)


def execute(args: Namespace) -> Report:
    Sampler(args.temperature, args.top_k, args.top_p, args.seed)  # a bad value should not wait for the model
    if "" in args.stop:
        raise OptionError("--stop takes some text, not an empty string")
    prompt = args.prompt
    if args.prompt_file:
        with reading(args.prompt_file, "UTF-8 text"):
            prompt = args.prompt_file.read_text("utf-8-sig").rstrip()  # editors end a file with a line break
    with progress("onert-py generate"):
        generator = TextGenerator(
            args.model,
            tokenizer=args.tokenizer,
            system=args.system,
            context_length=args.context_length,
            backends=backend_list(args),
            **backend_options(args),
        )
    with generator:
        if not (generator.has_chat_template or args.raw):
            warnings.warn("the model has no chat template, so each prompt is continued as with --raw", stacklevel=1)
        if prompt is None:
            return {"model": args.model, "turns": list(_chat(generator, args))}
        return {"model": args.model, **_reply(generator, prompt, args)}


def _chat(generator: TextGenerator, args: Namespace) -> Iterator[Report]:
    is_typed = sys.stdin.isatty()
    if is_typed:
        _note(f"{_RESET} starts a new chat; {_EXIT} or Ctrl-D leaves.")
    for line in _lines(is_typed):
        if line == _EXIT:
            return
        if line == _RESET:
            generator.reset()
        elif line.strip():
            try:
                yield _reply(generator, line, args)
            except InputError as error:
                if not is_typed:
                    raise
                _note(f"error: {error}")


def _lines(is_typed: bool) -> Iterator[str]:
    for line_number in count(1):
        if is_typed:
            print("> ", end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.buffer.readline()):
            return
        try:
            yield line.decode("utf-8-sig").rstrip("\r\n")
        except UnicodeDecodeError:
            raise InputError(f"line {line_number} of the input is not UTF-8 text; convert it") from None


def _reply(generator: TextGenerator, prompt: str, args: Namespace) -> Report:
    options = "raw", "max_tokens", "temperature", "top_k", "top_p", "seed", "stop"
    text = ""
    for piece in generator.generate(prompt, **{name: getattr(args, name) for name in options}):
        text += piece
        if not args.json:
            write_prose(piece)
    statistics = generator.statistics
    if not args.json:
        write_prose("\n")
        _note(_summary(statistics))
    return {
        "prompt": prompt,
        "text": text,
        **asdict(statistics),
        "prefill_tokens_per_second": statistics.prefill_tokens_per_second,
        "tokens_per_second": statistics.tokens_per_second,
    }


def _summary(statistics: Statistics) -> str:
    cached = f" ({statistics.cached_tokens} cached)" if statistics.cached_tokens else ""
    prompt = f"prompt: {statistics.prompt_tokens} tokens{cached}, {statistics.prefill_tokens_per_second:.1f} tokens/s"
    reply = f"reply: {statistics.generated_tokens} tokens, {statistics.tokens_per_second:.1f} tokens/s"
    return f"[{prompt}; {reply}{_CUT_SHORT.get(statistics.finish_reason or '', '')}]"


def _note(message: str) -> None:
    """Only the model's text goes to stdout."""
    print(printable(message), file=sys.stderr)


def show(report: Report) -> None:
    """The replies were printed as they came."""
