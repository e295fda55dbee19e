"""Compiling a model at its entry points, which share the file's bytes, the backends and so the packed weights."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from onert_py.compiler import compile_model
from onert_py.compiler.io_adapters import Selection, add_io_permutes, resize_inputs, select_outputs
from onert_py.errors import OptionError
from onert_py.exec import Execution, IExecutor
from onert_py.exec.affinity import ConfinedExecutor, confined_to, require_usable
from onert_py.exec.execution import CompiledModel
from onert_py.exec.profile import TracingExecutor
from onert_py.exec.slow_path import WatchedExecutor
from onert_py.interface import TensorInfo
from onert_py.ir import Graph, Model
from onert_py.loaders import Request
from onert_py.loaders.source import Source
from onert_py.metadata import MetadataSource
from onert_py.options import Options
from onert_py.plugin import Backend
from onert_py.plugin.custom import op_types
from onert_py.support.fork_safety import delaying_fork, fork_safe

Arguments = Mapping[str, Any]
"""Session's, by name, without the model."""
_OPTIONS = "backends threads cpus spin strict op_backends executor device fp16 disabled_transformers"


@dataclass(eq=False)
class SharedModel:
    """Sessions that are given one of these, and the same options, share their backends."""

    model: str | os.PathLike[str] | bytes
    backends: dict[str, Backend] = field(default_factory=dict)

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedModel, (self.model,)


@dataclass(frozen=True, eq=False)
class EntryPoint:
    signature: str | None
    arguments: Arguments
    """Those that make a Session at this entry point."""
    model: CompiledModel
    executor: IExecutor
    inputs: Sequence[TensorInfo]
    outputs: Sequence[TensorInfo]
    metadata: MetadataSource
    load_seconds: float


class EntryPoints:
    """A Session's own entry point, and the model's others, which are compiled when they are first asked for."""

    def __init__(self, shared: SharedModel) -> None:
        self.source = Source()
        self.lock = fork_safe(threading.Lock())
        """For the runs that cannot take place side by side."""
        self._shared = shared
        self._compiling = fork_safe(threading.Lock())

    def open(self, arguments: Arguments) -> tuple[EntryPoint, Execution]:
        """Load the model, and compile the first entry point."""
        start = time.perf_counter()
        request = Request(
            arguments["signature"],
            op_types(arguments["custom_kernels"]),
            arguments["input_shapes"],
            arguments["allow_native"],
            arguments["extra_inputs"],
        )
        loaded = self.source.load(self._shared.model, request)
        seconds = time.perf_counter() - start
        given = {name: arguments[name] for name in _OPTIONS.split()}
        options = Options.resolve(given, arguments["config"] or {}, loaded.config)
        request.require_inputs([operand.name for operand in loaded.main.inputs])
        self.signatures, self._read = list(loaded.signatures), loaded.for_signature
        self.options = replace(options, shares_weights=len(self.signatures) > 1)
        self._arguments = {**arguments, "cpus": options.cpus or None}  # an iterator would be used up
        first, execution = self._compile(loaded, self._arguments, self.options, seconds)
        self._compiled = {first.signature: first}
        self.is_reentrant = self._is_reentrant(first.model)
        """Streams may run side by side."""
        return first, execution

    def __getitem__(self, name: str) -> EntryPoint:
        if name not in self.signatures:
            choices = f"choose from {', '.join(self.signatures)}" if self.signatures else "it has none"
            raise OptionError(f"the model has no signature named {name!r}; {choices}")
        with delaying_fork(), self._compiling:
            if name not in self._compiled:
                self._compiled[name] = self._compile_other(name)
            return self._compiled[name]

    def _compile_other(self, name: str) -> EntryPoint:
        """Arguments that point at tensors or operators of the first graph mean nothing in this one."""
        assert self._read, "a loader that finds several signatures can read each"
        start = time.perf_counter()
        loaded = self._read(name)
        seconds = time.perf_counter() - start
        ends = {operand.name for operand in (*loaded.main.inputs, *loaded.main.outputs)}
        pins: dict[int | str, str] = {key: x for key, x in self.options.op_backends.items() if isinstance(key, str)}
        arguments = dict(self._arguments, signature=name, outputs=None, input_shapes=None, op_backends=pins)
        arguments |= {option: _among(self._arguments[option], ends) for option in ("channels_first", "float_io")}
        entry, execution = self._compile(loaded, arguments, replace(self.options, op_backends=pins), seconds)
        execution.release()
        return entry

    def _compile(
        self, loaded: Model, arguments: Arguments, options: Options, load_seconds: float
    ) -> tuple[EntryPoint, Execution]:
        graph = loaded.main
        if arguments["outputs"] is not None:
            select_outputs(loaded, arguments["outputs"])
        add_io_permutes(graph, arguments["channels_first"], arguments["float_io"])
        if arguments["input_shapes"] is not None:
            resize_inputs(graph, arguments["input_shapes"])
        inputs, outputs = (list(map(TensorInfo.of, side)) for side in (graph.inputs, graph.outputs))
        if options.cpus:
            require_usable(options.cpus)
        plugins = arguments["custom_kernels"], arguments["transformers"]
        with confined_to(options.cpus):  # the default number of threads follows from where they may run
            execution = compile_model(loaded, options, *plugins, self._shared.backends)
        model = execution.model
        executor = _executor_of_main(model, options)
        entry = EntryPoint(loaded.signature, arguments, model, executor, inputs, outputs, loaded.metadata, load_seconds)
        return entry, execution

    def _is_reentrant(self, first: CompiledModel) -> bool:
        """A stream keeps its lock at every signature, so the answer has to hold for those not yet compiled."""
        if self.options.tracing_mode or not first.is_reentrant:
            return False
        backends_allow = all(backend.is_reentrant for backend in self._shared.backends.values())
        return len(self.signatures) == 0 or (backends_allow and not self._arguments["custom_kernels"])


def _among(selection: Selection, names: Collection[str]) -> Selection:
    if not isinstance(selection, Collection):
        return selection
    return [name for name in ([selection] if isinstance(selection, str) else selection) if name in names]


def _executor_of_main(model: CompiledModel, options: Options) -> IExecutor:
    executor = model.executors[model.main]
    if options.tracing_mode:
        executor = TracingExecutor(executor, options.workspace / "trace.chrome.json")
    elif "reference" not in options.backends and any(map(_fell_to_reference, model.executors)):
        executor = WatchedExecutor(executor)
    return ConfinedExecutor(executor, options.cpus) if options.cpus else executor


def _fell_to_reference(graph: Graph) -> bool:
    return any(node.backend == "reference" != node.pin for node in graph.nodes)
