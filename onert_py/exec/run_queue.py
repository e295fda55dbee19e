"""Runs that wait their turn on a thread of their own."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from onert_py.exec.stopping import cancellable
from onert_py.ir import Array

_THREAD_NAME = "onert_py queue"


class RunQueue:
    """A run's Future stays pending until it has a result, so it can be cancelled even while it runs."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, _THREAD_NAME)

    def submit(self, run: Callable[[], list[Array]]) -> Future[list[Array]]:
        future = _Run()
        self._thread.submit(future.fulfil, run)
        return future

    def close(self) -> None:
        self._thread.shutdown(wait=not threading.current_thread().name.startswith(_THREAD_NAME))


class _Run(Future[list[Array]]):
    _has_started = False

    def running(self) -> bool:
        return self._has_started and not self.done()

    def fulfil(self, run: Callable[[], list[Array]]) -> None:
        self._has_started = True
        try:
            with cancellable(self.cancelled):
                results = [] if self.cancelled() else run()
        except BaseException as error:
            if self.set_running_or_notify_cancel():
                self.set_exception(error)
        else:
            if self.set_running_or_notify_cancel():
                self.set_result(results)
