"""Compiling the models of tests."""

from unittest.mock import patch

import numpy as np

import onert_py
from onert_py.backends.cpu import machine
from onert_py.backends.cpu.backend import CpuBackend
from onert_py.compiler.aot.package import Order, compile_package
from onert_py.exec import HOST
from onert_py.ir.program import Program
from onert_py.options import Options
from onert_py.tools.io.packages import write_package


def compiled(model, path, target="host", threads=(1,), **order):
    """The package of a model's bytes. Work is shared out however small it is."""
    source = path.with_suffix(".model")
    source.write_bytes(model)
    with patch.object(machine, "_MIN_TASK_CYCLES", 1):
        write_package(path, compile_package(Order(str(source), Options(target=target), threads, **order)).files)
    return path


def compiled_case(case, path, target="host", threads=(1,)):
    """For the shapes of the case's inputs."""
    inputs = onert_py.Session(case.model, "reference").inputs
    shapes = {at: given.shape for at, given in enumerate(case.inputs) if given.shape != inputs[at].shape}
    return compiled(case.model, path, target, threads, input_shapes=shapes or None)


def refusing(operators):
    """Makes the cpu backend lack kernels for the operators at these indices."""
    find = CpuBackend.find_kernel

    def find_kernel(backend, node):
        return "refused" if set(operators) & set(node.origin) else find(backend, node)

    return patch.object(CpuBackend, "find_kernel", find_kernel)


def program_of(package):
    return Program.of("it", HOST.copy_of(np.fromfile(package / "model.program", np.uint8)))


def trusted(package, **options):
    return onert_py.Session(package, allow_native=True, **options)
