"""Standing in for other runtimes, under libraries that hard-code their imports. Nothing happens until install()."""

from __future__ import annotations

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from types import ModuleType

from onert_py.errors import OptionError

__all__ = ["install"]

_ORT_INTERNALS = "onnxruntime_pybind11_state", "_pybind_state", "onnxruntime_inference_collection"
_FACES = {
    "ai_edge_litert": ("onert_py.litert", ["ai_edge_litert.interpreter"]),
    "tflite_runtime": ("onert_py.litert", ["tflite_runtime.interpreter"]),
    "onnxruntime": ("onert_py.ort", ["onnxruntime", *(f"onnxruntime.capi.{name}" for name in _ORT_INTERNALS)]),
    "onert": ("onert_py.infer", ["onert", "onert.infer"]),
}
"""For each package, our face and the modules that get its names."""
_ORIGIN = "onert_py.alias"


def install(*packages: str) -> None:
    """Make these packages, or else all that we have a face for, resolve to onert_py in this process."""
    for package in packages or _FACES:
        if package not in _FACES:
            raise OptionError(f"onert_py cannot stand in for {package!r}; choose from {', '.join(_FACES)}")
        present = sys.modules.get(package)
        if present and getattr(present.__spec__, "origin", None) != _ORIGIN:
            raise OptionError(f"the real {package} is imported already; call install() before whatever imports it")
    for package in packages or _FACES:
        source, names = _FACES[package]
        face = vars(import_module(source))
        for name in names:
            vars(_stand_in(name)).update({key: face[key] for key in (*face["__all__"], "__version__") if key in face})


def _stand_in(name: str) -> ModuleType:
    """A package with an empty path, so that no part of the real one can be imported through it."""
    if not sys.modules.get(name):
        sys.modules[name] = module_from_spec(ModuleSpec(name, None, origin=_ORIGIN, is_package=True))
        parent, _, child = name.rpartition(".")
        if parent:
            setattr(_stand_in(parent), child, sys.modules[name])
    return sys.modules[name]
