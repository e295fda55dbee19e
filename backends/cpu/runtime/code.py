"""Machine code by spec: from memory, else from disk, else from LLVM."""

from __future__ import annotations

import hashlib
from functools import cache, partial
from pathlib import Path
from weakref import WeakValueDictionary

from onert_py.backends.cpu.codegen.function import Function
from onert_py.backends.cpu.runtime.executable import Code
from onert_py.backends.cpu.runtime.plan import KernelSpec
from onert_py.backends.cpu.target import Target
from onert_py.ops import dynamic_range
from onert_py.support import integers
from onert_py.support.disk_cache import DiskCache

_in_use: WeakValueDictionary[tuple[KernelSpec, Target], Code] = WeakValueDictionary()


class CodeLibrary:
    """The kernels of one Session. Sessions that live at the same time share them."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self._disk = DiskCache("cpu")
        self._loaded: dict[KernelSpec, Code] = {}

    def __reduce__(self) -> tuple[object, ...]:
        return CodeLibrary, (self.target,)

    def __getitem__(self, spec: KernelSpec) -> Code:
        code = self._loaded.get(spec)
        if code is None:
            code = _in_use.get((spec, self.target)) or Code(self.image(spec))
            # Two signatures may ask at once, and code must stay alive once its address has been taken.
            code = _in_use[spec, self.target] = self._loaded.setdefault(spec, code)
        return code

    def image(self, spec: KernelSpec) -> bytes:
        return self._disk.fetch(f"{_generator_version()} {self.target} {spec}", partial(_compile, spec, self.target))


def source_of(spec: KernelSpec, target: Target) -> str:
    f = Function(target)
    spec.emit(f)
    return str(f)


def _compile(spec: KernelSpec, target: Target) -> bytes:
    from onert_py.backends.cpu.codegen.llvm import machine_code

    return machine_code(source_of(spec, target), target)


@cache
def _generator_version() -> str:
    """Changes with anything that could change the code of a spec."""
    import llvmlite

    backend = Path(__file__).parent.parent
    sources = sorted(
        [
            *backend.glob("codegen/*.py"),
            *backend.glob("kernels/*.py"),
            backend / "runtime/runner.py",
            backend / "target.py",
        ]
    )
    sources += (Path(str(module.__file__)) for module in (integers, dynamic_range))
    return llvmlite.__version__ + hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()
