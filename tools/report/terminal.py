"""Printing. Whatever comes from a model or a user stays text."""

from __future__ import annotations

import re
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import groupby
from typing import TYPE_CHECKING, Any, Literal, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

_PIPE_WIDTH = 132
_LOG_SECONDS = 10
_MOST_OPERATOR_CHARACTERS, _MOST_PARTS = 15, 32
_bar: ContextVar[Progress | None] = ContextVar("bar", default=None)
Item = TypeVar("Item")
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


@contextmanager
def progress(activity: str) -> Iterator[None]:
    """A spinner with the time so far, on a terminal only."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TimeElapsedColumn

    # Each refresh takes the GIL from whatever is being timed, so there are few.
    columns = SpinnerColumn(), "{task.description}", BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=2) as display:
        display.add_task(activity, total=None)
        token = _bar.set(display)
        try:
            yield
        finally:
            _bar.reset(token)


def counted(files: Sequence[Item]) -> Iterator[Item]:
    """Shows how many are done: beside the spinner, or without a terminal in a line now and then."""
    display, start = _bar.get(), time.monotonic()
    logged = start
    for done, file in enumerate(files, 1):
        yield file
        now = time.monotonic()
        text = f"{done} of {len(files)} files, about {(now - start) / done * (len(files) - done):.0f} s to go"
        if display:
            display.update(display.task_ids[0], description=text, completed=done, total=len(files))
        elif now - logged >= _LOG_SECONDS:
            print(f"onert-py: {text}", file=sys.stderr)
            logged = now


def show_table(title: str, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A header that starts with '>' aligns its column to the right. Only the others wrap."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, header_style="bold cyan")
    for header in headers:
        is_number = header.startswith(">")
        justify: Literal["left", "right"] = "right" if is_number else "left"
        table.add_column(Text(printable(header.removeprefix(">"))), justify=justify, overflow="fold", no_wrap=is_number)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)
    console.print(Text(f"\n{printable(title)}", "bold"), soft_wrap=True)
    console.print(table)


def short_names(names: Iterable[str], longest: int) -> dict[str, str]:
    """Converters join the paths of all that they fused by ';'. The first stays, less the parts that most have."""
    paths = {name: name.partition(";")[0].strip("/").split("/") for name in names}
    counts = Counter(part for path in paths.values() for part in set(path))

    def short(path: list[str]) -> str:
        while len(text := "/".join(path)) > longest and len(path) > 1:
            path.remove(max(path, key=counts.__getitem__))
        return text if len(text) <= longest else f"...{text[3 - longest :]}"

    return {name: name if len(name) <= longest else short(path[-_MOST_PARTS:]) for name, path in paths.items()}


def operators_text(origin: Sequence[int]) -> str:
    """Indices as ranges. A long list, which is mostly the conversions of a quantized ONNX model, only has its end."""
    runs = [[index for _, index in run] for _, run in groupby(enumerate(origin), lambda pair: pair[1] - pair[0])]
    texts = [str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs]
    whole = ",".join(texts)
    return whole if len(whole) <= _MOST_OPERATOR_CHARACTERS else f"...,{texts[-1]}"


def metric(count: float) -> str:
    """To three digits, as in 12.3M."""
    for prefix in ("", "k", "M", "G"):
        if count < 999.5:
            return f"{count:.3g}{prefix}"
        count /= 1000
    return f"{count:.3g}T"


def tensor_text(tensor: Mapping[str, Any]) -> str:
    return f"{tensor['name']} ({tensor['dtype']} {'of any shape' if tensor['shape'] is None else tensor['shape']})"


def joined(values: Iterable[object]) -> str:
    return ", ".join(map(str, values))
