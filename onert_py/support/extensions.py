"""Functions of other packages that take part in reading models. The cache cannot tell when they change."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

EXTENSIONS: list[Callable[..., object]] = []


def note_if_foreign(function: Callable[..., object]) -> None:
    while isinstance(function, partial):
        function = function.func
    if not str(function.__module__).startswith("onert_py."):
        EXTENSIONS.append(function)
