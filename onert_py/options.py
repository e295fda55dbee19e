"""The settings of one Session, resolved once."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from onert_py.errors import OptionError

MAX_THREADS = 64
MAX_CPUS = 1024
EXECUTORS = ("Linear", "Dataflow", "Parallel")

_ONERT_BACKENDS = {
    **dict.fromkeys(("ruy", "xnnpack", "acl_neon", "ggml"), "cpu"),
    **dict.fromkeys(("acl_cl", "gpu_cl"), "opencl"),
}
_PIN = "OP_BACKEND_"
_PIN_ALL = f"{_PIN}ALLOPS"
_PIN_MAP = f"{_PIN}MAP"


@dataclass(frozen=True)
class Options:
    backends: tuple[str, ...] = ("cpu",)
    threads: int | None = None
    """None leaves the count to the backend."""
    cpus: frozenset[int] | None = None
    """Where runs compute. None leaves it to the system."""
    spin: bool = True
    """Let idle threads wait busily for a moment before they sleep."""
    strict: bool = False
    """Refuse an operation that none of `backends` takes, instead of running it on `reference`."""
    op_backends: Mapping[int | str, str] = field(default_factory=dict)
    """Pins, by an operator's index in the model file or by its type."""
    executor: str = "Linear"
    device: int | str | None = None
    """Which OpenCL device to use: its number, or part of its name."""
    fp16: bool = False
    """Let a backend store float32 tensors as float16."""
    deterministic: bool = False
    """Ask custom kernels for results that repeat exactly."""
    disabled_transformers: frozenset[str] = frozenset()
    dumped_transformers: frozenset[str] = frozenset()
    """The graph is drawn after each change by one of these, or by any for 'all'."""
    use_scheduler: bool = False
    """Place operations by measured times."""
    profiling_mode: bool = False
    """Measure again even where the scheduler's table has a time."""
    tracing_mode: bool = False
    graph_dot_dump: int = 0
    """1 draws the compiled graphs; 2 draws their constants too."""
    workspace: Path = Path()
    """Where traces, drawings and the scheduler's table go."""
    shares_weights: bool = False
    """Other signatures of the model may use the same weights, so their layout must not depend on the shapes."""
    weight_bytes: int = 0
    """Of the whole model. It tells a backend whether they can stay in a cache from run to run."""
    small_weights: bool = False
    """Store weights in their narrowest form, and use no method that multiplies their size, as Winograd's does."""
    target: str = "host"
    """The processor that native kernels are generated for. Only `onert-py compile` names another."""

    def __post_init__(self) -> None:
        if not self.backends:
            raise OptionError("the list of backends is empty; name at least one, such as 'cpu'")
        if self.threads is not None and not (isinstance(self.threads, int) and 1 <= self.threads <= MAX_THREADS):
            raise OptionError(f"threads must be a whole number from 1 to {MAX_THREADS}, not {self.threads!r}")
        if self.executor not in EXECUTORS:
            raise OptionError(f"there is no executor named {self.executor!r}; choose from {', '.join(EXECUTORS)}")
        if self.profiling_mode and not self.use_scheduler:
            raise OptionError("PROFILING_MODE records times for the scheduler; set USE_SCHEDULER=1 as well")

    @classmethod
    def resolve(
        cls, arguments: Mapping[str, Any], config: Mapping[str, object], package_config: Mapping[str, str]
    ) -> Options:
        """Arguments other than None win over the caller's keys, those over the package's, and those over the defaults.

        A package may hold keys that only onert knows; the caller may not.
        """
        if not isinstance(config, Mapping):
            raise OptionError("config takes a dict of keys and values, such as {'TRACING_MODE': 1}")
        if unknown := [key for key in config if not _is_key(key)]:
            raise OptionError(f"there is no configuration key {unknown[0]!r}; choose from {', '.join(_KEYS)}, {_PIN}*")
        given = {name: _parsed(name, value, _PARSERS[name]) for name, value in arguments.items() if value is not None}
        values: dict[str, Any] = {}
        pins: dict[int | str, str] = {}
        for source in (package_config, config):
            keys = {key: text for key, value in source.items() if value is not None and (text := str(value).strip())}
            for key, (name, parse) in _KEYS.items():
                if key in keys and name not in given:
                    values[name] = _parsed(key, keys[key], parse)
            pins |= _pins_in(keys)
        values |= given
        values["op_backends"] = pins | values.get("op_backends", {})
        if first := values["op_backends"].pop(_PIN_ALL, None):
            listed = values.get("backends", cls.backends)
            if first in listed or "backends" not in given:
                values["backends"] = (first, *listed)
        return cls(**values)


def environment_config() -> dict[str, str]:
    """onert's bare environment variables. Only the runner and the onert face pass them on, as `config`."""
    return {key: value for key, value in os.environ.items() if _is_key(key)}


def backend_list(names: str | Sequence[str]) -> tuple[str, ...]:
    """A priority list from a sequence, or from names joined by ';'."""
    parts = names.split(";") if isinstance(names, str) else names
    return tuple(_backend_name(name) for name in parts if name.strip())


def _is_key(key: str) -> bool:
    return key in _KEYS or str(key).startswith(_PIN)


def _parsed(name: str, value: object, parse: Callable[[Any], Any]) -> Any:
    try:
        return parse(value)
    except (ValueError, TypeError, AttributeError):
        raise OptionError(f"{value!r} is not a valid value for {name}; it takes {_EXPECTED[parse]}") from None


def _backend_name(name: str) -> str:
    name = name.strip().lower()
    return _ONERT_BACKENDS.get(name, name)


def _pins_in(keys: Mapping[str, str]) -> dict[int | str, str]:
    pins: dict[int | str, str] = {}
    for key, text in keys.items():
        if key == _PIN_MAP:
            pins |= _parsed(key, text, _index_pins)
        elif key.startswith(_PIN):
            pins[key if key == _PIN_ALL else op_type_key(key.removeprefix(_PIN))] = _backend_name(text)
    return pins


def op_type_key(op_type: str) -> str:
    """What Conv2D, conv2d and CONV_2D have in common."""
    return op_type.replace("_", "").lower()


def _index_pins(text: str) -> dict[int, str]:
    pairs = (item.split("=") for item in text.split(";") if item.strip())
    return {int(index): _backend_name(name) for index, name in pairs}


def _pins(pins: Mapping[int | str, str]) -> dict[int | str, str]:
    return {op_type_key(op) if isinstance(op, str) else int(op): _backend_name(name) for op, name in pins.items()}


def _boolean(text: str) -> bool:
    return ("0", "1", "off", "on", "false", "true", "n", "y", "no", "yes").index(text.lower()) % 2 == 1


def _thread_count(text: str) -> int | None:
    return None if int(text) == -1 else int(text)


def _dump_level(text: str) -> int:
    return 2 if text == "2" else int(_boolean(text))


def _names(names: str | Sequence[str]) -> frozenset[str]:
    return frozenset(filter(None, map(str.strip, names.split(";") if isinstance(names, str) else names)))


def _device(device: int | str) -> int | str:
    return device if isinstance(device, int) or not device.isdecimal() else int(device)


def _cpus(cpus: str | Iterable[int]) -> frozenset[int]:
    """Numbers, or a list as taskset takes it."""
    if isinstance(cpus, str):
        spans = [[int(end) for end in part.split("-", 1)] for part in cpus.split(",")]
        if not all(span[0] <= span[-1] < MAX_CPUS for span in spans):
            raise ValueError(cpus)
        cpus = [cpu for span in spans for cpu in range(span[0], span[-1] + 1)]
    numbers = frozenset(map(operator.index, cpus))
    if not 0 <= min(numbers) <= max(numbers) < MAX_CPUS:
        raise ValueError(cpus)
    return numbers


def _unchanged(value: object) -> object:
    return value


_KEYS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "BACKENDS": ("backends", backend_list),
    "NUM_THREADS": ("threads", _thread_count),
    "CPU_AFFINITY": ("cpus", _cpus),
    "THREAD_SPIN": ("spin", _boolean),
    "EXECUTOR": ("executor", str.capitalize),
    "OPENCL_DEVICE": ("device", _device),
    "FP16_ENABLE": ("fp16", _boolean),
    "DETERMINISTIC_COMPUTE": ("deterministic", _boolean),
    "USE_SCHEDULER": ("use_scheduler", _boolean),
    "PROFILING_MODE": ("profiling_mode", _boolean),
    "TRACING_MODE": ("tracing_mode", _boolean),
    "GRAPH_DOT_DUMP": ("graph_dot_dump", _dump_level),
    "DUMP_TRANSFORMERS": ("dumped_transformers", _names),
    "DISABLE_TRANSFORMERS": ("disabled_transformers", _names),
    "WORKSPACE_DIR": ("workspace", Path),
}
_PARSERS: dict[str, Callable[[Any], Any]] = {
    "backends": backend_list,
    "threads": _unchanged,
    "cpus": _cpus,
    "spin": bool,
    "strict": bool,
    "op_backends": _pins,
    "executor": str.capitalize,
    "device": _device,
    "fp16": bool,
    "disabled_transformers": _names,
}
"""For Session's arguments."""
_EXPECTED: dict[Callable[[Any], Any], str] = {
    backend_list: "names joined by ';', as in 'opencl;cpu'",
    _thread_count: "a whole number, or -1 for the default",
    str.capitalize: f"one of {', '.join(EXECUTORS)}",
    _device: "a number or part of a name",
    _cpus: "the numbers of CPUs, as in [4, 5] or '0,4-7'",
    _boolean: "1 or 0",
    bool: "True or False",
    _dump_level: "0, 1 or 2",
    _index_pins: "operator indices and backends, as in '0=cpu;3=opencl'",
    _pins: "a dict such as {'Conv2D': 'opencl', 3: 'cpu'}",
    _names: "a list of names",
}
