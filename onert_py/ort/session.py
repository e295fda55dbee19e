"""The class that ONNX Runtime's programs call."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from onert_py.errors import ExecutionError, InputError, OptionError
from onert_py.exec.stopping import cancellable
from onert_py.interface import no_such
from onert_py.ir import Array
from onert_py.options import MAX_THREADS
from onert_py.ort.background import Callback, run_later
from onert_py.ort.binding import IOBinding
from onert_py.ort.environment import CPU_PROVIDER
from onert_py.ort.errors import InvalidArgument
from onert_py.ort.feeds import Feed, Variants
from onert_py.ort.file import Model, ModelMetadata, NodeArg, described
from onert_py.ort.options import RunOptions, SessionOptions
from onert_py.ort.values import OrtValue
from onert_py.session import Placement, Session

if TYPE_CHECKING:
    from onert_py.exec.profile import Profile

Providers = Sequence[str | tuple[str, Mapping[str, Any]]]
_ALLOW_SPINNING = "session.intra_op.allow_spinning"


class InferenceSession:
    """`backends` is Session's. Libraries read the members that have ONNX Runtime's private names, so those stay."""

    def __init__(
        self,
        path_or_bytes: Model,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        *,
        backends: str | Sequence[str] | None = None,
        **ignored: object,
    ) -> None:
        if not isinstance(path_or_bytes, str | os.PathLike | bytes):
            raise OptionError(f"a model is given as a path or as bytes, not as {type(path_or_bytes).__name__}")
        self._model_path = None if isinstance(path_or_bytes, bytes) else os.fspath(path_or_bytes)
        self._model_bytes = path_or_bytes if isinstance(path_or_bytes, bytes) else None
        self._sess_options = options = sess_options or SessionOptions()
        self._providers = [CPU_PROVIDER]
        self._provider_options: dict[str, dict[str, str]] = {CPU_PROVIDER: {}}
        self._fallback_providers = [CPU_PROVIDER]
        self._enable_fallback = True
        _warn_of_other_providers(providers)
        if options.enable_profiling or options.optimized_model_filepath:
            warnings.warn("onert_py writes no profile or optimized model here; call profile()", stacklevel=2)
        threads = min(options.intra_op_num_threads, MAX_THREADS) if options.intra_op_num_threads > 0 else None
        spin = options._entries.get(_ALLOW_SPINNING) != "0"
        file = described(path_or_bytes, options)
        self._variants = Variants(path_or_bytes, file, partial(Session, backends=backends, threads=threads, spin=spin))
        self._model_meta = file.metadata
        self._inputs_meta = list(map(file.node_arg, self._variants.declared.inputs))
        self._outputs_meta = list(map(file.node_arg, self._variants.declared.outputs))
        self._overridable_initializers = list(file.defaults.values())
        self._output_positions = {arg.name: at for at, arg in enumerate(self._outputs_meta)}
        self._zip_maps = file.zip_maps

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_session" in state:  # pickle format 1
            _, model, arguments, _ = state["_session"].__getstate__()
            InferenceSession.__init__(self, model, state["_options"], backends=arguments["backends"])
        else:
            vars(self).update(state)

    def run(
        self, output_names: Sequence[str] | None, input_feed: Feed, run_options: RunOptions | None = None
    ) -> list[Any]:
        """An array for each output, or a list of dicts for one that ZipMap writes."""
        return self._run(output_names, input_feed, run_options)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        results = InferenceSession.run(self, output_names, input_dict_ort_values, run_options)
        return [OrtValue(result, arg.type) for result, arg in zip(results, self._described(output_names))]

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        if not iobinding._outputs:
            raise InvalidArgument("no output is bound; call bind_output() for those that the run should give")
        names = list(iobinding._outputs)
        results = self._run(names, iobinding._inputs, run_options, iobinding._updated_inputs())
        iobinding._deliver([OrtValue(result, arg.type) for result, arg in zip(results, self._described(names))])

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Feed,
        callback: Callback,
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Another thread calls `callback(outputs, user_data, error)`, where `error` is empty if all went well."""

        self._variants.taking(input_feed)  # a wrong name is the caller's error, so it is raised here
        feed = {name: x.copy() if isinstance(x, np.ndarray) else x for name, x in input_feed.items()}
        run_later(partial(InferenceSession.run, self, output_names, feed, run_options), callback, user_data)

    def placement(self) -> list[Placement]:
        """Where each compiled operation runs, for feeds like the latest."""
        return self._variants.latest.placement()

    def profile(self, input_feed: Feed) -> Profile:
        """A run that times each operation."""
        session, values = self._variants.taking(input_feed)
        try:
            return session.profile(values)
        except InputError as error:
            raise InvalidArgument(str(error)) from None

    def get_inputs(self) -> list[NodeArg]:
        return list(self._inputs_meta)

    def get_outputs(self) -> list[NodeArg]:
        return list(self._outputs_meta)

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have a default. It is compiled in, so the first run that feeds one compiles again."""
        return list(self._overridable_initializers)

    def get_modelmeta(self) -> ModelMetadata:
        return self._model_meta

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return list(self._providers)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {name: dict(options) for name, options in self._provider_options.items()}

    def set_providers(
        self, providers: Providers | None = None, provider_options: Sequence[Mapping[str, Any]] | None = None
    ) -> None:
        _warn_of_other_providers(providers)

    def enable_fallback(self) -> None:
        """The only provider is the one to fall back to, so this changes no run."""
        self._enable_fallback = True

    def disable_fallback(self) -> None:
        self._enable_fallback = False

    def _run(
        self,
        output_names: Sequence[str] | None,
        feed: Feed,
        run_options: RunOptions | None,
        out: list[Array | None] | None = None,
    ) -> list[Any]:
        if run_options is not None:
            if run_options.terminate:
                raise ExecutionError("the run was cancelled, because its RunOptions have terminate set")
            with cancellable(lambda: run_options.terminate):
                return self._run(output_names, feed, None, out)
        try:
            session, values = self._variants.taking(feed)
            if output_names:
                results = session.default_stream.run_only(values, self._positions(output_names), out)
            else:
                results = session.default_stream.run(values)
        except InputError as error:
            raise InvalidArgument(str(error)) from None
        if not (maps := self._zip_maps):
            return results
        names = (arg.name for arg in self._described(output_names))
        return [maps[name].rows(result) if name in maps else result for name, result in zip(names, results)]

    def _positions(self, output_names: Sequence[str]) -> list[int]:
        try:
            return [self._output_positions[name] for name in output_names]
        except KeyError as error:
            raise InvalidArgument(no_such("output", error.args[0], self._output_positions)) from None

    def _described(self, output_names: Sequence[str] | None) -> list[NodeArg]:
        return [self._outputs_meta[at] for at in self._positions(output_names)] if output_names else self._outputs_meta


def _warn_of_other_providers(providers: Providers | None) -> None:
    """As in ONNX Runtime, a provider that is not available is passed over with a warning."""
    listed = [providers] if isinstance(providers, str) else providers or ()
    if others := [name for each in listed if (name := each if isinstance(each, str) else each[0]) != CPU_PROVIDER]:
        warnings.warn(f"onert_py has no {', '.join(others)}; for a GPU, pass backends='opencl;cpu'", stacklevel=3)
