"""ONNX Runtime's Python API for inference, so that `import onert_py.ort as onnxruntime` runs an existing script."""

from __future__ import annotations

import enum
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from onert_py.errors import ExecutionError, InputError, ModelError, OptionError, UnsupportedError
from onert_py.exec.stopping import cancellable
from onert_py.interface import TensorInfo
from onert_py.ir import DYNAMIC, Array
from onert_py.loaders.formats import read_file
from onert_py.options import MAX_THREADS
from onert_py.session import Session

if TYPE_CHECKING:
    import onnx

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "Fail",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InvalidArgument",
    "InvalidGraph",
    "InvalidProtobuf",
    "ModelMetadata",
    "NoSuchFile",
    "NodeArg",
    "NotImplemented",
    "RunOptions",
    "RuntimeException",
    "SessionOptions",
    "disable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
]
__version__ = "1.32.0"
"""The release whose API this mirrors. Libraries compare it with the oldest that they accept."""

_CPU = "CPUExecutionProvider"
_ALLOW_SPINNING = "session.intra_op.allow_spinning"

# The exceptions that programs import from onnxruntime.capi.onnxruntime_pybind11_state.
Fail = RuntimeException = ExecutionError
InvalidGraph = InvalidProtobuf = ModelError
NotImplemented = UnsupportedError


class NoSuchFile(ModelError):
    pass


class InvalidArgument(InputError, ValueError):
    """ONNX Runtime raises ValueError for a missing input."""


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


@dataclass(slots=True)
class SessionOptions:
    """The thread count and the entry for spinning take effect. The rest tune what onert_py does not have."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise OptionError(f"these SessionOptions have no entry {key!r}")
        return self._entries[key]

    def register_custom_ops_library(self, path: str) -> None:
        raise OptionError(f"onert_py cannot load {path}; write the operators as custom_kernels of onert_py.Session")


@dataclass(slots=True)
class RunOptions:
    """Setting `terminate` stops a loop in the model."""

    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    terminate: bool = False


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]
    """A dynamic dimension is its name in the model, or None."""


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


class InferenceSession:
    """`backends` is Session's."""

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: SessionOptions | None = None,
        providers: Sequence[str | tuple[str, Mapping[str, Any]]] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        *,
        backends: str | Sequence[str] | None = None,
        **ignored: object,
    ) -> None:
        self._options = options = sess_options or SessionOptions()
        self.set_providers(providers)
        if options.enable_profiling or options.optimized_model_filepath:
            warnings.warn("onert_py writes no profile or optimized model here; see onert-py --help", stacklevel=2)
        proto = _parsed(path_or_bytes)
        self._meta = _model_metadata(proto)
        declared = {info.name: _dimension_names(info) for info in (*proto.graph.input, *proto.graph.output)}
        del proto  # it holds a copy of the weights
        threads = min(options.intra_op_num_threads, MAX_THREADS) if options.intra_op_num_threads > 0 else None
        self._session = Session(path_or_bytes, backends, threads, spin=options._entries.get(_ALLOW_SPINNING) != "0")
        self._inputs = [_node_arg(info, declared[info.name]) for info in self._session.inputs]
        self._outputs = [_node_arg(info, declared[info.name]) for info in self._session.outputs]
        self._positions = {info.name: at for at, info in enumerate(self._outputs)}

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, ArrayLike],
        run_options: RunOptions | None = None,
    ) -> list[Array]:
        if unknown := [name for name in output_names or () if name not in self._positions]:
            raise InvalidArgument(f"Invalid output name {unknown[0]!r}; the outputs are {list(self._positions)}")
        try:
            if run_options:
                with cancellable(lambda: run_options.terminate):
                    return self.run(output_names, input_feed)
            if not output_names:
                return self._session.run(input_feed)
            return self._session.default_stream.run_only(input_feed, [self._positions[name] for name in output_names])
        except InputError as error:
            raise InvalidArgument(str(error)) from None

    def get_inputs(self) -> list[NodeArg]:
        return list(self._inputs)

    def get_outputs(self) -> list[NodeArg]:
        return list(self._outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        """None, because weights are compiled in."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        return self._meta

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return [_CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {_CPU: {}}

    def set_providers(
        self,
        providers: Sequence[str | tuple[str, Mapping[str, Any]]] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        """As in ONNX Runtime, a provider that is not available is passed over with a warning."""
        listed = [providers] if isinstance(providers, str) else providers or ()
        if others := [name for each in listed if (name := each if isinstance(each, str) else each[0]) != _CPU]:
            warnings.warn(f"onert_py has no {', '.join(others)}; for a GPU, pass backends='opencl;cpu'", stacklevel=3)

    def io_binding(self) -> None:
        raise OptionError("onert_py has no IOBinding; call run(), or use onert_py.Session.stream() and its `out`")


def get_available_providers() -> list[str]:
    return [_CPU]


get_all_providers = get_available_providers


def get_device() -> str:
    return "CPU"


def disable_telemetry_events() -> None:
    """There is no telemetry."""


def set_default_logger_severity(level: int) -> None:
    """There is no log."""


set_default_logger_verbosity = set_default_logger_severity


def _parsed(source: str | os.PathLike[str] | bytes) -> onnx.ModelProto:
    import onnx
    from google.protobuf.message import DecodeError

    if not isinstance(source, bytes):
        path = Path(source)
        if not os.path.isfile(path):
            raise NoSuchFile(f"there is no file {path}")
    try:
        return onnx.ModelProto.FromString(source if isinstance(source, bytes) else read_file(path))
    except DecodeError:
        name = "the given bytes" if isinstance(source, bytes) else source
        raise InvalidProtobuf(f"{name} is damaged, or not ONNX; onert_py.Session reads other formats") from None


def _model_metadata(proto: onnx.ModelProto) -> ModelMetadata:
    return ModelMetadata(
        proto.producer_name,
        proto.graph.name,
        proto.domain,
        proto.doc_string,
        proto.graph.doc_string,
        proto.model_version if proto.HasField("model_version") else 2**63 - 1,
        {entry.key: entry.value for entry in proto.metadata_props},
    )


def _dimension_names(info: onnx.ValueInfoProto) -> dict[int, str]:
    return {axis: dim.dim_param for axis, dim in enumerate(info.type.tensor_type.shape.dim) if dim.dim_param}


def _node_arg(info: TensorInfo, names: Mapping[int, str]) -> NodeArg:
    from onnx import TensorProto, helper

    element = TensorProto.DataType.Name(helper.np_dtype_to_tensor_dtype(info.dtype)).lower()
    shape = [names.get(axis) if extent == DYNAMIC else extent for axis, extent in enumerate(info.shape or ())]
    return NodeArg(info.name, f"tensor({element})", shape)
