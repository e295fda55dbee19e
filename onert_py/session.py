"""A model, loaded and compiled."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from onert_py.compiler import compile_model
from onert_py.compiler.io_adapters import InputShapes, Selection, add_io_permutes, resize_inputs, select_outputs
from onert_py.errors import OnertError
from onert_py.exec import Execution, IExecutor, Observer
from onert_py.exec.affinity import ConfinedExecutor, confined_to, require_usable
from onert_py.exec.profile import Profile, TimingObserver, TracingExecutor
from onert_py.exec.slow_path import WatchedExecutor
from onert_py.exec.stopping import stop_loops_soon
from onert_py.interface import InputChecker, Inputs, TensorInfo
from onert_py.ir import Array, Graph
from onert_py.ir.dot import to_dot
from onert_py.loaders import Request
from onert_py.loaders.source import Source
from onert_py.metadata import Metadata, MetadataSource, rearranged
from onert_py.options import Options
from onert_py.plugin import GraphTransformer
from onert_py.plugin.custom import CustomKernel, op_types
from onert_py.stream import Feedback, Stream
from onert_py.support.fork_safety import delaying_fork, fork_safe

if TYPE_CHECKING:
    from concurrent.futures import Future

    from onert_py.exec.run_queue import RunQueue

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
    executor: IExecutor
    metadata: MetadataSource
    source: Source


class Session:
    """Loads and compiles `model`: the path of an nnpackage or a model file, or a model's bytes.

    `backends` is a priority list, as a sequence or joined by ';'. Unless `strict`, `reference` runs what they refuse.
    `allow_native` lets a compiled package run its machine code.
    `config` holds onert's configuration keys. docs/configuration.md describes every argument.
    """

    @delaying_fork()
    def __init__(
        self,
        model: str | os.PathLike[str] | bytes,
        backends: str | Sequence[str] | None = None,
        threads: int | None = None,
        *,
        signature: str | None = None,
        outputs: Sequence[str | int] | None = None,
        extra_inputs: Sequence[str] = (),
        input_shapes: InputShapes | None = None,
        channels_first: Selection = False,
        float_io: Selection = False,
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
        start = time.perf_counter()
        request = Request(signature, op_types(custom_kernels), input_shapes, allow_native, extra_inputs)
        source = Source()
        loaded = source.load(model, request)
        self.load_seconds = time.perf_counter() - start
        """How long reading the model took, before compiling began."""
        arguments = {
            "backends": backends,
            "threads": threads,
            "cpus": cpus,
            "spin": spin,
            "strict": strict,
            "op_backends": op_backends,
            "executor": executor,
            "device": device,
            "fp16": fp16,
            "disabled_transformers": disabled_transformers,
        }
        options = Options.resolve(arguments, config or {}, loaded.config)
        graph = loaded.main
        request.require_inputs([operand.name for operand in graph.inputs])
        if outputs is not None:
            select_outputs(loaded, outputs)
        add_io_permutes(graph, channels_first, float_io)
        if input_shapes is not None:
            resize_inputs(graph, input_shapes)
        self.signatures = list(loaded.signatures)
        self.inputs = [TensorInfo.of(operand) for operand in graph.inputs]
        self.outputs = [TensorInfo.of(operand) for operand in graph.outputs]
        self._cpus = options.cpus
        if self._cpus:
            require_usable(self._cpus)
        with confined_to(self._cpus):  # the default number of threads follows from where they may run
            execution = compile_model(loaded, options, custom_kernels, transformers)
        executor_of_main = execution.model.executors[graph]
        if options.tracing_mode:
            executor_of_main = TracingExecutor(executor_of_main, options.workspace / "trace.chrome.json")
        elif "reference" not in options.backends and any(map(_fell_to_reference, execution.model.executors)):
            executor_of_main = WatchedExecutor(executor_of_main)
        if self._cpus:
            executor_of_main = ConfinedExecutor(executor_of_main, self._cpus)
        self._is_reentrant = execution.model.is_reentrant and not options.tracing_mode
        self._arguments = given | {"cpus": options.cpus or None}  # an iterator would be used up
        self._loaded: _Loaded | None = _Loaded(execution, executor_of_main, loaded.metadata, source)
        self._lock = fork_safe(threading.Lock())
        self.default_stream = Stream(executor_of_main, execution, self._lock, self.inputs, self.outputs, {})
        """What run() and reset() act on."""
        self._queues: dict[int, RunQueue] = {}

    def close(self) -> None:
        """Wait for the runs that have been asked for, then give up memory and threads. Streams keep what they need."""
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
        variables = list(self.default_stream.save().values())
        return _PICKLE_VERSION, self._open().source.content(), self._arguments, variables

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
        return rearranged(self._open().metadata, range(len(self.inputs)), range(len(self.outputs)))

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

    def stream(self, feedback: Feedback | None = None) -> Stream:
        """A series of runs with a fresh state of its own. `feedback` maps outputs to inputs of the next run."""
        lock = fork_safe(threading.Lock()) if self._is_reentrant else self._lock
        with lock, confined_to(self._cpus):
            execution = Execution(self._open().execution.model)
        return Stream(self._open().executor, execution, lock, self.inputs, self.outputs, feedback or {})

    def observe(self, inputs: Inputs, observer: Observer) -> list[Array]:
        """A run, one operation at a time, that shows `observer` each with its inputs and outputs."""
        with confined_to(self._cpus):
            return self.default_stream.observe(inputs, observer)

    def profile(self, inputs: Inputs) -> Profile:
        """A run that times each operation, waiting for its device."""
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
        return to_dot(list(self._open().execution.model.executors), constants)


def _fell_to_reference(graph: Graph) -> bool:
    return any(node.backend == "reference" != node.pin for node in graph.nodes)
