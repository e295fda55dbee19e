"""The only module that needs llvmlite. A start with a warm cache never imports it."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import llvmlite.binding as llvm

from onert_py.backends.cpu.codegen.linker import link
from onert_py.backends.cpu.target import Target
from onert_py.support.fork_safety import delaying_fork

_LOCK = threading.Lock()  # a target machine compiles one module at a time


def machine_code(source: str, target: Target) -> bytes:
    """Position-independent code that starts at its first byte."""
    with delaying_fork(), _LOCK, _module(source, target) as module:
        return link(_machine(target).emit_object(module))


def assembly(source: str, target: Target) -> str:
    with delaying_fork(), _LOCK, _module(source, target) as module:
        return _machine(target).emit_assembly(module)


@contextmanager
def _module(source: str, target: Target) -> Iterator[Any]:
    """A module must be disposed of before its context, which the cycle collector would not see to."""
    with llvm.create_context() as context, llvm.parse_assembly(source, context) as module:
        module.triple, module.data_layout = target.triple, str(_machine(target).target_data)
        module.verify()
        yield module


@cache
def _machine(target: Target) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    # On the Cortex-A55, the little core beside most others with the dot product, a paired load holds up the multiplies.
    tuning = ["disable-ldp"] if target.has("dotprod") else []
    features = ",".join(f"+{feature}" for feature in [*sorted(target.features), *tuning, *_workarounds(target)])
    cpu = "generic" if target.is_arm else "x86-64"
    return llvm.Target.from_triple(target.triple).create_target_machine(cpu, features, 2, "pic", "small")


def _workarounds(target: Target) -> list[str]:
    """Early Cortex-A53s can get a 64-bit multiply-add wrong if it directly follows a load or store."""
    may_be_a53 = target.architecture == "aarch64" and not target.has("dotprod")
    return ["fix-cortex-a53-835769"] if may_be_a53 else []
