"""The only module that needs llvmlite. A start with a warm cache never imports it."""

from __future__ import annotations

import ctypes
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import llvmlite.binding as llvm
from llvmlite.binding import ffi

from onert_py.backends.cpu.codegen.linker import link
from onert_py.backends.cpu.target import Target
from onert_py.support.fork_safety import delaying_fork

llvm.initialize_all_targets()
llvm.initialize_all_asmprinters()
_idle_machines: dict[Target, list[Any]] = defaultdict(list)
"""A target machine compiles one module at a time."""


def machine_code(source: str, target: Target) -> bytes:
    """Position-independent code that starts at its first byte. Threads may compile side by side."""
    with _module(source, target) as (machine, module):
        return link(_object_file(machine, module))


def assembly(source: str, target: Target) -> str:
    with _module(source, target) as (machine, module):
        return machine.emit_assembly(module)


def _object_file(machine: Any, module: Any) -> bytes:
    """As emit_object(), without llvmlite's global lock. Modules in separate contexts need none."""
    emit = ffi.lib.LLVMPY_TargetMachineEmitToMemory
    with ffi.OutputString() as error:
        if not (buffer := getattr(emit, "_cfn", emit)(machine, module, True, error)):
            raise RuntimeError(str(error))
    try:
        return ctypes.string_at(ffi.lib.LLVMPY_GetBufferStart(buffer), ffi.lib.LLVMPY_GetBufferSize(buffer))
    finally:
        ffi.lib.LLVMPY_DisposeMemoryBuffer(buffer)


@contextmanager
def _module(source: str, target: Target) -> Iterator[tuple[Any, Any]]:
    """A module must be disposed of before its context, which the cycle collector would not see to."""
    with delaying_fork(), llvm.create_context() as context, llvm.parse_assembly(source, context) as module:
        machine = _idle_machine(target)
        module.triple, module.data_layout = target.triple, str(machine.target_data)
        module.verify()
        yield machine, module
        _idle_machines[target].append(machine)


def _idle_machine(target: Target) -> Any:
    with suppress(IndexError):
        return _idle_machines[target].pop()
    # On the Cortex-A55, the little core beside most others with the dot product, a paired load holds up the multiplies.
    # On the big cores it saves a slot of the decoder.
    tuning = ["disable-ldp"] if target.has("dotprod") and not target.is_out_of_order else []
    features = ",".join(f"+{feature}" for feature in [*sorted(target.features), *tuning, *_workarounds(target)])
    cpu = "generic" if target.is_arm else "x86-64"
    return llvm.Target.from_triple(target.triple).create_target_machine(cpu, features, 2, "pic", "small")


def _workarounds(target: Target) -> list[str]:
    """Early Cortex-A53s can get a 64-bit multiply-add wrong if it directly follows a load or store."""
    may_be_a53 = target.architecture == "aarch64" and not target.has("dotprod")
    return ["fix-cortex-a53-835769"] if may_be_a53 else []
