"""Finding backends by name."""

from __future__ import annotations

import pkgutil
import warnings
from dataclasses import dataclass, field

from onert_py.errors import BackendError, OptionError
from onert_py.options import Options
from onert_py.plugin import Backend

ENTRY_POINT_GROUP = "onert_py.backends"

# Named here and not as entry points, because scanning the installed packages would slow every start.
_BUNDLED = {
    "builtin": "onert_py.backends.builtin:BuiltinBackend",
    "bulk": "onert_py.backends.bulk.backend:BulkBackend",
    "cpu": "onert_py.backends.cpu.backend:CpuBackend",
    "opencl": "onert_py.backends.opencl:OpenClBackend",
    "reference": "onert_py.backends.reference:ReferenceBackend",
}
_ONLY_IN_ONERT = ("trix", "bcq")


@dataclass
class Backends:
    priority: list[str]
    """The names that placement tries, in order."""
    loaded: dict[str, Backend] = field(default_factory=dict)
    unavailable: dict[str, str] = field(default_factory=dict)
    """Why a backend on the list cannot run here."""

    def give_up(self, name: str, error: BackendError) -> None:
        self.loaded.pop(name, None)
        self.unavailable[name] = str(error)
        warnings.warn(f"the {name} backend is unavailable, so the next one is used: {error}", stacklevel=1)


def load_backends(options: Options, shared: dict[str, Backend] | None = None) -> Backends:
    """`shared` collects the backends of one model's entry points. Those that are reentrant are made only once."""
    shared = {} if shared is None else shared
    backends = Backends(list(dict.fromkeys([*options.backends, "builtin", *([] if options.strict else ["reference"])])))
    for name in dict.fromkeys([*backends.priority, *options.op_backends.values()]):
        try:
            if name not in shared or not shared[name].is_reentrant:
                shared[name] = _backend_class(name)(options)
            backends.loaded[name] = shared[name]
        except BackendError as error:
            if options.strict:
                raise
            backends.give_up(name, error)
    return backends


def _backend_class(name: str) -> type[Backend]:
    if name in _BUNDLED:
        return pkgutil.resolve_name(_BUNDLED[name])
    from importlib.metadata import entry_points

    installed = entry_points(group=ENTRY_POINT_GROUP)
    if name not in installed.names:
        if name in _ONLY_IN_ONERT:
            raise BackendError(f"{name} needs closed-source libraries that only onert can load")
        known = ", ".join(sorted({*_BUNDLED, *installed.names}))
        raise OptionError(f"there is no backend named {name!r}; choose from {known}")
    return installed[name].load()
