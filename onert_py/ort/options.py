"""The options of a session and of a run."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

from onert_py.errors import OptionError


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


class _Options:
    __slots__ = ()

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        """Members that an older pickle lacks keep their defaults."""
        type(self).__init__(self)
        for name, value in state[1].items():
            setattr(self, name, value)


@dataclass(slots=True)
class SessionOptions(_Options):
    """The thread count, the entry for spinning and the overrides take effect. The rest tune what onert_py lacks."""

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
    _extents_by_name: dict[str, int] = field(default_factory=dict, init=False, repr=False)
    _extents_by_denotation: dict[str, int] = field(default_factory=dict, init=False, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)

    def add_free_dimension_override_by_name(self, dim_name: str, dim_value: int) -> None:
        self._extents_by_name[dim_name] = _extent(dim_value)

    def add_free_dimension_override_by_denotation(self, dim_denotation: str, dim_value: int) -> None:
        self._extents_by_denotation[dim_denotation.lower()] = _extent(dim_value)

    def register_custom_ops_library(self, path: str) -> None:
        raise OptionError(f"onert_py cannot load {path}; write the operators as custom_kernels of onert_py.Session")


@dataclass(slots=True)
class RunOptions(_Options):
    """Setting `terminate` stops a loop in the model, and fails the runs that start later. The rest do nothing."""

    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    terminate: bool = False
    only_execute_path_to_fetches: bool = False
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)


def _entry(entries: Mapping[str, str], key: str) -> str:
    if key not in entries:
        raise OptionError(f"these options have no entry {key!r}")
    return entries[key]


def _extent(value: object) -> int:
    if not isinstance(value, Integral) or int(value) < 0:
        raise OptionError(f"a dimension is overridden with a whole number of at least 0, not {value!r}")
    return int(value)
