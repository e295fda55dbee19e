"""Printing. Whatever comes from a model or a user stays text."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal

_PIPE_WIDTH = 10_000
_COMMANDING = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
"""Control characters, and those that reorder a line."""


def printable(text: object) -> str:
    """With escapes for control characters, which could otherwise break a line or command the terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in str(text))


def say(*lines: object) -> None:
    for line in lines:
        print(_encodable(printable(line)))


def write_prose(text: str) -> None:
    """At once. Line breaks, tabs and the joiners that some scripts need stay as they are."""
    print(_encodable(_COMMANDING.sub(lambda found: printable(found[0]), text)), end="", flush=True)


def _encodable(text: str) -> str:
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def progress(activity: str) -> AbstractContextManager[object]:
    """A spinner with the time so far, on a terminal only."""
    if not sys.stderr.isatty():
        return nullcontext()
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    # Each refresh takes the GIL from whatever is being timed, so there are few.
    columns = SpinnerColumn(), activity, TimeElapsedColumn()
    display = Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=2)
    display.add_task(activity, total=None)
    return display


def show_table(title: str, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A header that starts with '>' aligns its column to the right."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, header_style="bold cyan")
    for header in headers:
        justify: Literal["left", "right"] = "right" if header.startswith(">") else "left"
        table.add_column(Text(printable(header.removeprefix(">"))), justify=justify, overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)
    console.print(Text(f"\n{printable(title)}", "bold"), table)


def tensor_text(tensor: Mapping[str, Any]) -> str:
    return f"{tensor['name']} ({tensor['dtype']} {'of any shape' if tensor['shape'] is None else tensor['shape']})"


def joined(values: Iterable[object]) -> str:
    return ", ".join(map(str, values))
