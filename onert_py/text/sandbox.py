"""A program that renders one chat template: from a request in JSON on stdin, to text on stdout or an error on stderr.

Jinja's sandbox keeps a template from Python's objects, but not from endless loops or huge strings. The limits of a
process do. This file imports nothing of onert_py, so that it starts quickly.
"""

from __future__ import annotations

import json
import resource
import sys
import time
from typing import Any, NoReturn

from jinja2 import TemplateError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment


class _Generation(Extension):
    """Marks the assistant's words for training, and changes no text."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def _raise_exception(message: str) -> NoReturn:
    raise TemplateError(message)


def _to_json(value: object, ensure_ascii: bool = False, **options: Any) -> str:
    """Jinja's own filter escapes for HTML."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


def _limit(kind: int, most: int) -> None:
    present = resource.getrlimit(kind)[0]
    if present == resource.RLIM_INFINITY or most < present:
        resource.setrlimit(kind, (most, most))


def _render(template: str, variables: dict[str, Any], seconds: int, memory: int, characters: int) -> bytes:
    _limit(resource.RLIMIT_CPU, seconds)
    _limit(resource.RLIMIT_AS, memory)
    extensions = [loopcontrols, _Generation]
    environment = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True, extensions=extensions)
    environment.filters["tojson"] = _to_json
    environment.globals.update(raise_exception=_raise_exception, strftime_now=time.strftime)
    text = environment.from_string(template).render(variables)
    if len(text) > characters:
        raise TemplateError(f"it writes {len(text):,} characters")
    return text.encode()


if __name__ == "__main__":
    try:
        sys.stdout.buffer.write(_render(**json.load(sys.stdin)))
    except MemoryError:
        sys.exit("it takes too much memory")
    except Exception as error:
        sys.exit(str(error)[:500])
