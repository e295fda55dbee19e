"""Machine code by spec: from memory, else from disk, else from LLVM."""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from threading import Thread
from weakref import WeakValueDictionary

from onert_py.backends.cpu.codegen.function import Function
from onert_py.backends.cpu.runtime.executable import Code
from onert_py.backends.cpu.runtime.plan import KernelSpec
from onert_py.backends.cpu.target import Target
from onert_py.ops import dynamic_range
from onert_py.support import integers
from onert_py.support.disk_cache import DiskCache
from onert_py.support.fork_safety import start_delaying_fork

_in_use: WeakValueDictionary[tuple[KernelSpec, Target], Code] = WeakValueDictionary()


class CodeLibrary:
    """The kernels of one Session. Sessions that live at the same time share them."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self._disk = DiskCache("cpu")
        self._loaded: dict[KernelSpec, Code] = {}
        self._ahead: dict[KernelSpec, tuple[Thread, list[bytes]]] = {}
        """Those that were given to another core, with its result."""

    def __reduce__(self) -> tuple[object, ...]:
        return CodeLibrary, (self.target,)

    def __getitem__(self, spec: KernelSpec) -> Code:
        code = self._loaded.get(spec)
        if code is None:
            code = _in_use.get((spec, self.target)) or Code(self.image(spec))
            # Two signatures may ask at once, and code must stay alive once its address has been taken.
            code = _in_use[spec, self.target] = self._loaded.setdefault(spec, code)
            self._ahead.pop(spec, None)
        return code

    def image(self, spec: KernelSpec) -> bytes:
        if ahead := self._ahead.get(spec):
            thread, results = ahead
            thread.join()
            if results:
                return results[0]
        return self._disk.fetch(self._key(spec), partial(_compile, spec, self.target))

    def prepare(self, spec: KernelSpec) -> None:
        """Compile it, on another core if there is one. Raises NeedsLibrary."""
        if spec in self._loaded or spec in self._ahead:
            return
        cores = len(os.sched_getaffinity(0))
        is_at_hand = (spec, self.target) in _in_use or self._disk.has(self._key(spec))
        if cores == 1 or is_at_hand or self.target.may_need_library:
            self[spec]
            return
        from onert_py.backends.cpu.codegen.llvm import machine_code

        source, results = source_of(spec, self.target), list[bytes]()

        def work() -> None:
            with suppress(Exception):  # whoever needs the code compiles it again, and meets the error
                results.append(self._disk.fetch(self._key(spec), partial(machine_code, source, self.target)))

        busy = [thread for thread, _ in list(self._ahead.values()) if thread.is_alive()]
        if len(busy) >= cores:
            busy[0].join()
        self._ahead[spec] = start_delaying_fork(work), results

    def _key(self, spec: KernelSpec) -> str:
        return f"{_generator_version()} {self.target} {spec}"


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
