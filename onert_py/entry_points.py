"""A model's entry points, from the cache or the compiler. They share the file's bytes, the threads and the weights."""

from __future__ import annotations

import gc
import os
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from onert_py.cache.programs import ProgramCache, applies_to
from onert_py.compiled import Compiled
from onert_py.errors import OptionError
from onert_py.exec.affinity import ConfinedExecutor, confined_to, require_usable
from onert_py.exec.execution import Execution, IExecutor, RunnableModel
from onert_py.interface import TensorInfo
from onert_py.options import Options
from onert_py.source import Content, Source
from onert_py.support.extensions import EXTENSIONS
from onert_py.support.fork_safety import delaying_fork, fork_safe

if TYPE_CHECKING:
    from onert_py.backends.cpu.runtime.pool import ThreadPool
    from onert_py.compiler.io_adapters import Selection
    from onert_py.ir import Model
    from onert_py.metadata import Metadata
    from onert_py.plugin import Backend

Arguments = Mapping[str, Any]
"""Session's, by name, without the model."""
_OPTIONS = "backends threads cpus spin strict op_backends executor device fp16 disabled_transformers"
_NEVER_CACHED = "custom_kernels", "transformers", "allow_native"
_SELECTIONS = "channels_first", "float_io"
_OF_ONE_GRAPH = "outputs", "input_shapes", "camera"


class SharedModel:
    """Sessions that are given one of these, and the same options, share their backends."""

    def __init__(self, model: str | os.PathLike[str] | bytes | Content) -> None:
        self.model = model
        self.backends: dict[str, Backend] = {}
        self.pools: dict[tuple[int, bool], ThreadPool] = {}

    @cached_property
    def source(self) -> Source:
        return Source(self.model)

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedModel, (self.model,)


class EntryPoint(NamedTuple):
    signature: str | None
    arguments: Arguments
    """Those that make a Session at this entry point."""
    model: RunnableModel
    executor: IExecutor
    inputs: Sequence[TensorInfo]
    outputs: Sequence[TensorInfo]
    metadata: Callable[[], Metadata]
    load_seconds: float


class EntryPoints:
    """A Session's own entry point, and the model's others, which are compiled when they are first asked for."""

    def __init__(self, shared: SharedModel) -> None:
        self.source = shared.source
        self.lock = fork_safe(threading.Lock())
        """For the runs that cannot take place side by side."""
        self._shared, self._cache = shared, ProgramCache(shared.source, shared.pools)
        self._compiling = fork_safe(threading.Lock())

    def open(self, arguments: Arguments) -> tuple[EntryPoint, Execution]:
        """The first entry point."""
        if arguments["cpus"] is not None:  # an iterator would be used up
            arguments = {**arguments, "cpus": Options.resolve({"cpus": arguments["cpus"]}, {}, {}).cpus}
        self._arguments = arguments
        compiled, execution, seconds = self._obtain(arguments, self._load)
        self.signatures, self._readers, self._config = list(compiled.signatures), compiled.readers, compiled.config
        self.options = _resolved(arguments, compiled.config)
        first = _entry_point(compiled, arguments, self.options, seconds)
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
                self._compiled[name] = self._other(name)
            return self._compiled[name]

    def _other(self, name: str) -> EntryPoint:
        """Arguments that point at tensors or operators of the first graph mean nothing in this one."""
        pins: dict[int | str, str] = {key: x for key, x in self.options.op_backends.items() if isinstance(key, str)}
        arguments = {**self._arguments, **dict.fromkeys(_OF_ONE_GRAPH), "signature": name, "op_backends": pins or None}
        compiled, execution, seconds = self._obtain(arguments, partial(self._read_other, pins))
        execution.release()
        ends = {info.name for info in (*compiled.inputs, *compiled.outputs)}
        return _entry_point(compiled, _with_selections_among(arguments, ends), self.options, seconds)

    def _load(self, arguments: Arguments) -> tuple[Model, Arguments, Options]:
        from onert_py.compiling import request_of

        request = request_of(arguments)
        loaded = self.source.load(request)
        options = _resolved(arguments, loaded.config)
        request.require_inputs([operand.name for operand in loaded.main.inputs])
        return loaded, arguments, options

    def _read_other(self, pins: Mapping[int | str, str], arguments: Arguments) -> tuple[Model, Arguments, Options]:
        read = self._readers().for_signature
        assert read, "a loader that finds several signatures can read each"
        loaded = replace(read(arguments["signature"]), config=self._config)
        ends = {operand.name for operand in (*loaded.main.inputs, *loaded.main.outputs)}
        return loaded, _with_selections_among(arguments, ends), replace(self.options, op_backends=pins)

    def _obtain(
        self, arguments: Arguments, load: Callable[[Arguments], tuple[Model, Arguments, Options]]
    ) -> tuple[Compiled, Execution, float]:
        """With the seconds that reading took."""
        start, key = time.perf_counter(), self._key(arguments)
        compiled = key and self._cache.find(key, partial(_resolved, arguments))
        seconds, execution = time.perf_counter() - start, None
        if not compiled:
            compiled, execution, seconds = self._compile(key, load, arguments)
            if key:
                gc.collect()  # the cache has taken the place of the weights in memory
        with confined_to(_resolved(arguments, compiled.config).cpus):
            return compiled, execution or Execution(compiled.model), seconds

    def _compile(
        self, key: str | None, load: Callable[[Arguments], tuple[Model, Arguments, Options]], arguments: Arguments
    ) -> tuple[Compiled, Execution | None, float]:
        from onert_py.compiling import compile_entry

        start = time.perf_counter()
        loaded, arguments, options = load(arguments)
        seconds, backends = time.perf_counter() - start, self._shared.backends
        key = key if applies_to(options) else None
        options = replace(options, shares_weights=len(loaded.signatures) > 1)
        compiled, execution = compile_entry(loaded, arguments, options, backends, starts=not key)
        return self._cache.keep(key, compiled, options) if key and "cpu" in backends else compiled, execution, seconds

    def _key(self, arguments: Arguments) -> str | None:
        if not EXTENSIONS and all(arguments[name] in ((), [], False) for name in _NEVER_CACHED):
            with suppress(OptionError):  # the model's own keys may complete them
                if applies_to(_resolved(arguments, {})):
                    return self._cache.key(arguments)
        return None

    def _is_reentrant(self, first: RunnableModel) -> bool:
        """A stream keeps its lock at every signature, so the answer has to hold for those not yet compiled."""
        if self.options.tracing_mode or not first.is_reentrant:
            return False
        backends_allow = all(backend.is_reentrant for backend in self._shared.backends.values())
        return len(self.signatures) == 0 or (backends_allow and not self._arguments["custom_kernels"])


def _resolved(arguments: Arguments, package_config: Mapping[str, str]) -> Options:
    given = {name: arguments[name] for name in _OPTIONS.split()}
    options = Options.resolve(given, arguments["config"] or {}, package_config)
    if options.cpus:
        require_usable(options.cpus)
    return options


def _with_selections_among(arguments: Arguments, names: Collection[str]) -> Arguments:
    return {**arguments, **{option: _among(arguments[option], names) for option in _SELECTIONS}}


def _among(selection: Selection, names: Collection[str]) -> Selection:
    if not isinstance(selection, Collection):
        return selection
    return [name for name in ([selection] if isinstance(selection, str) else selection) if name in names]


def _entry_point(compiled: Compiled, arguments: Arguments, options: Options, load_seconds: float) -> EntryPoint:
    model, readers, executor = compiled.model, compiled.readers, _executor_of_main(compiled, options)
    ends = compiled.inputs, compiled.outputs
    return EntryPoint(compiled.signature, arguments, model, executor, *ends, lambda: readers().metadata(), load_seconds)


def _executor_of_main(compiled: Compiled, options: Options) -> IExecutor:
    """Most starts need neither import."""
    executor = compiled.model.executor
    if options.tracing_mode:
        from onert_py.exec.profile import TracingExecutor

        executor = TracingExecutor(
            compiled.model.executors[compiled.model.main], options.workspace / "trace.chrome.json"
        )
    elif compiled.has_fallbacks and "reference" not in options.backends:
        from onert_py.exec.slow_path import WatchedExecutor

        executor = WatchedExecutor(executor)
    return ConfinedExecutor(executor, options.cpus) if options.cpus else executor
