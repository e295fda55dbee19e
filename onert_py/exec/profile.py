"""The time that each operation takes, as a list and as a Chrome trace."""

from __future__ import annotations

import copy
import threading
import time
import weakref
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from onert_py.exec.execution import Execution, GivenUp, IExecutor
from onert_py.exec.observers import Observer, Values
from onert_py.ir import Array, Node
from onert_py.support.atomic_files import write_to_workspace

MAX_TRACE_EVENTS = 200_000


@dataclass(frozen=True)
class OpTime:
    """One execution of one compiled operation."""

    op: str
    backend: str
    origin: tuple[int, ...]
    """The indices, in the model file, of the operators that it stands for."""
    start: float
    """In seconds from the start of the profile."""
    seconds: float
    """For If and While, this includes the operations of their subgraphs."""
    depth: int
    """How many If and While operations it lies in."""
    thread: str


@dataclass(frozen=True)
class Profile:
    ops: list[OpTime]
    """In the order in which they started."""
    outputs: list[Array]

    def chrome_trace(self) -> str:
        """JSON for chrome://tracing or Perfetto."""
        return _chrome_trace(self.ops)


class TimingObserver(Observer):
    """Keeps the latest MAX_TRACE_EVENTS times."""

    def __init__(self) -> None:
        self._times: deque[tuple[Node, OpTime]] = deque(maxlen=MAX_TRACE_EVENTS)
        self._running: dict[Node, float] = {}
        self._zero = time.perf_counter()

    def node_begin(self, node: Node, values: Values) -> None:
        self._running[node] = time.perf_counter()

    def node_end(self, node: Node, values: Values) -> None:
        end, start = time.perf_counter(), self._running.pop(node)
        depth = sum(bool(caller.op.subgraphs) for caller in list(self._running))
        thread = threading.current_thread().name
        timed = OpTime(node.op.label, node.backend, node.origin, start - self._zero, end - start, depth, thread)
        self._times.append((node, timed))

    def by_node(self) -> dict[Node, float]:
        """Each node's shortest time."""
        return {node: timed.seconds for node, timed in sorted(self._times, key=lambda pair: -pair[1].seconds)}

    def ops(self) -> list[OpTime]:
        return [timed for _, timed in self.timed_nodes()]

    def timed_nodes(self) -> list[tuple[Node, OpTime]]:
        """In the order in which they started."""
        return sorted(self._times, key=lambda pair: pair[1].start)


class TracingExecutor(IExecutor):
    """Times every run, and writes the trace when it is released or the program ends."""

    def __init__(self, executor: IExecutor, path: Path) -> None:
        self._executor = executor
        self._observer = TimingObserver()
        _write_trace(path, self._observer)  # so that a bad folder is reported now
        weakref.finalize(self, _write_trace, path.absolute(), self._observer)

    def execute(self, execution: Execution, inputs: Sequence[Array]) -> list[Array]:
        return self._executor.execute(execution.observed_by(self._observer), inputs)

    def pruned(self, wanted: Sequence[int], given_up: GivenUp = ()) -> IExecutor:
        twin = copy.copy(self)
        twin._executor = self._executor.pruned(wanted, given_up)
        return twin


def _write_trace(path: Path, observer: TimingObserver) -> None:
    write_to_workspace(path, _chrome_trace(observer.ops()))


def _chrome_trace(ops: Iterable[OpTime]) -> str:
    import json

    threads: dict[str, int] = {}
    events: list[dict[str, object]] = [
        {
            "name": op.op,
            "cat": op.backend,
            "ph": "X",
            "ts": op.start * 1e6,
            "dur": op.seconds * 1e6,
            "pid": 0,
            "tid": threads.setdefault(op.thread, len(threads)),
            "args": {"backend": op.backend, "operators": op.origin},
        }
        for op in ops
    ]
    events += [{"name": "thread_name", "ph": "M", "pid": 0, "tid": n, "args": {"name": t}} for t, n in threads.items()]
    return json.dumps({"traceEvents": events})
