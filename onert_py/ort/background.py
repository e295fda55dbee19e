"""Runs that report to a callback, on threads that all sessions share."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from concurrent.futures import Executor

Callback = Callable[[list[Any], Any, str], None]


def run_later(run: Callable[[], list[Any]], callback: Callback, user_data: Any) -> None:
    def run_and_report() -> None:
        try:
            outputs, message = run(), ""
        except Exception as error:
            outputs, message = [], str(error) or type(error).__name__
        try:
            callback(outputs, user_data, message)
        except Exception as error:  # the pool would keep it to itself
            sys.excepthook(type(error), error, error.__traceback__)

    _threads(os.getpid()).submit(run_and_report)


@cache
def _threads(process: int) -> Executor:
    """By process, because a thread does not survive fork."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(thread_name_prefix="onert_py run_async")
