"""A model, loaded and compiled."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from onert_py.carried import Carried, Feedback, Initial
from onert_py.entry_points import EntryPoint, EntryPoints, SharedModel
from onert_py.errors import OnertError
from onert_py.exec.affinity import confined_to
from onert_py.exec.execution import Execution
from onert_py.exec.stopping import stop_loops_soon
from onert_py.interface import InputChecker, Inputs, TensorInfo
from onert_py.ir import Array
from onert_py.metadata import Metadata, rearranged
from onert_py.state import State
from onert_py.stream import Stream
from onert_py.support.fork_safety import delaying_fork, fork_safe
from onert_py.support.siblings import Siblings

if TYPE_CHECKING:
    from concurrent.futures import Future

    from onert_py.camera import Camera
    from onert_py.compiler.io_adapters import InputShapes, Selection
    from onert_py.exec.observers import Observer
    from onert_py.exec.profile import Profile
    from onert_py.exec.run_queue import RunQueue
    from onert_py.plugin import CustomKernel, GraphTransformer

__all__ = ["Placement", "Session", "TensorInfo"]

_PICKLE_VERSION = 2


@dataclass(frozen=True)
class Placement:
    """Where one compiled operation runs."""

    op: str
    backend: str
    reason: str
    origin: tuple[int, ...]
    """The indices, in the model file, of the operators that it stands for."""


@dataclass(frozen=True)
class _Loaded:
    """What close() lets go of, beside the default stream."""

    execution: Execution
    entry: EntryPoint
    entry_points: EntryPoints


class Session:
    """Loads and compiles `model`: the path of an nnpackage or a model file, or a model's bytes.

    `backends` is a priority list, as a sequence or joined by ';'. Unless `strict`, `reference` runs what they refuse.
    `allow_native` lets a compiled package run its machine code.
    `config` holds onert's configuration keys. docs/configuration.md describes every argument.
    """

    @delaying_fork()
    def __init__(
        self,
        model: str | os.PathLike[str] | bytes | SharedModel,
        backends: str | Sequence[str] | None = None,
        threads: int | None = None,
        *,
        signature: str | None = None,
        outputs: Sequence[str | int] | None = None,
        extra_inputs: Sequence[str] = (),
        input_shapes: InputShapes | None = None,
        channels_first: Selection = False,
        float_io: Selection = False,
        camera: Camera | Sequence[Camera] | None = None,
        custom_kernels: Sequence[type[CustomKernel]] = (),
        strict: bool | None = None,
        op_backends: Mapping[int | str, str] | None = None,
        executor: str | None = None,
        device: int | str | None = None,
        fp16: bool | None = None,
        cpus: str | Iterable[int] | None = None,
        spin: bool | None = None,
        transformers: Sequence[GraphTransformer] = (),
        disabled_transformers: Sequence[str] | None = None,
        config: Mapping[str, object] | None = None,
        allow_native: bool = False,
    ) -> None:
        given = {name: value for name, value in locals().items() if name not in ("self", "model")}
        entry_points = EntryPoints(model if isinstance(model, SharedModel) else SharedModel(model))
        self._start(entry_points, *entry_points.open(given))

    def _start(
        self, entry_points: EntryPoints, entry: EntryPoint, execution: Execution, first: Siblings[Session] | None = None
    ) -> None:
        self.load_seconds = entry.load_seconds
        """How long reading the model took, before compiling began."""
        self.signatures = list(entry_points.signatures)
        self.inputs, self.outputs = list(entry.inputs), list(entry.outputs)
        self._cpus = entry_points.options.cpus
        self._loaded: _Loaded | None = _Loaded(execution, entry, entry_points)
        self.default_stream = self._stream(execution, Carried({}, {}, self.inputs, self.outputs), entry_points.lock)
        """What run() and reset() act on."""
        self._queues: dict[int, RunQueue] = {}
        self._siblings: Siblings[Session] = Siblings(self, entry.signature, first)

    def for_signature(self, name: str) -> Session:
        """The same model at another entry point. It shares the weights, code and threads, but not the state."""
        entry_points = self._open().entry_points
        entry = entry_points[name]

        def started(first: Siblings[Session]) -> Session:
            session = Session.__new__(Session)
            with entry_points.lock, confined_to(self._cpus):
                session._start(entry_points, entry, Execution(entry.model), first)
            return session

        return self._siblings.get(name, started)

    def close(self) -> None:
        """Wait for the runs that have been asked for, then give up memory and threads. Streams keep what they need."""
        self._siblings.close()
        if queue := self._queues.pop(os.getpid(), None):
            stop_loops_soon(self._open().execution)
            queue.close()
        self.default_stream.close()
        self._loaded = None

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> tuple[Any, ...]:
        """Compiled code fits one machine, so a copy is loaded afresh and then given the model's state."""
        variables, loaded = list(self.default_stream.save().values()), self._open()
        return _PICKLE_VERSION, loaded.entry_points.source.content(), loaded.entry.arguments, variables

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        version, fields = (state[0], state[1:]) if isinstance(state[0], int) else (1, state)  # the first had no number
        if version > _PICKLE_VERSION:
            raise OnertError(f"this Session was pickled in format {version}, by a later release; upgrade onert_py")
        model, arguments, variables = fields
        Session.__init__(self, model, **arguments)
        for variable, value in zip(self.default_stream.variables.values(), variables):
            variable[...] = value

    def _open(self) -> _Loaded:
        if self._loaded is None:
            raise OnertError("this Session is closed; make a new one")
        return self._loaded

    @cached_property
    def metadata(self) -> Metadata:
        """What the file says about the model, with an entry for each of `inputs` and `outputs`."""
        return rearranged(self._open().entry.metadata, range(len(self.inputs)), range(len(self.outputs)))

    @cached_property
    def cameras(self) -> list[Camera]:
        """Those whose frames the inputs take, with all their settings filled in. A compiled package keeps them."""
        from onert_py.camera import cameras_in

        return cameras_in(self.metadata)

    def run(self, inputs: Inputs) -> list[Array]:
        """Fresh arrays for the outputs, in the model's order. Inputs are given in order or by name."""
        return self.default_stream.run(inputs)

    def run_async(self, inputs: Inputs) -> Future[list[Array]]:
        """run() on a thread of this Session's, in the order of the calls. The inputs are checked and copied now.

        Cancelling the Future stops a loop in the model, even if the run has begun.
        """
        from onert_py.exec.run_queue import RunQueue

        self._open()
        arrays = [array.copy() for array in InputChecker(self.inputs).arrays(inputs)]
        # By process, because a thread does not survive fork. A pool starts none until it is used.
        return self._queues.setdefault(os.getpid(), RunQueue()).submit(partial(self.run, arrays))

    def stream(self, feedback: Feedback | None = None, initial: Initial | None = None) -> Stream:
        """A series of runs with a fresh state of its own.

        `feedback` maps outputs to inputs of the next run, and `initial` maps such inputs to their first values.
        """
        loaded = self._open()
        carried = Carried(feedback or {}, {} if initial is None else initial, self.inputs, self.outputs)
        lock = fork_safe(threading.Lock()) if loaded.entry_points.is_reentrant else loaded.entry_points.lock
        with lock, confined_to(self._cpus):
            execution = Execution(loaded.entry.model)
        return self._stream(execution, carried, lock)

    def _stream(self, execution: Execution, carried: Carried, lock: threading.Lock) -> Stream:
        loaded = self._open()
        return Stream._at(loaded.entry, execution, State(loaded.entry_points, execution, carried, lock), carried, None)

    def observe(self, inputs: Inputs, observer: Observer) -> list[Array]:
        """A run, one operation at a time, that shows `observer` each with its inputs and outputs."""
        with confined_to(self._cpus):
            return self.default_stream.observe(inputs, observer)

    def profile(self, inputs: Inputs) -> Profile:
        """A run that times each operation, waiting for its device."""
        from onert_py.exec.profile import Profile, TimingObserver

        observer = TimingObserver()
        outputs = self.observe(inputs, observer)
        return Profile(observer.ops(), outputs)

    def reset(self) -> None:
        """Return the model's state to what it was before the first run."""
        self.default_stream.reset()

    def placement(self) -> list[Placement]:
        """Each compiled operation, subgraphs included."""
        nodes = (node for graph in self._open().execution.model.executors for node in graph.nodes)
        return [Placement(node.op.label, node.backend, node.reason, node.origin) for node in nodes]

    def to_dot(self, constants: bool = False) -> str:
        """The compiled graphs, as Graphviz source."""
        from onert_py.ir.dot import to_dot

        return to_dot(list(self._open().execution.model.executors), constants)
