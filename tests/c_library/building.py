"""Building the C library with the programs that test it, and running packages through those."""

import importlib.util
import io
import os
import shutil
import struct
import subprocess
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pytest

from onert_py.tools.cli import main
from tests.c_library.board import python_results
from tests.support.samples import ROOT

HERE, SOURCES = Path(__file__).parent, ROOT / "tools" / "c_library"
STRICT = ["-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
SANITIZED = ["-O1", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
COUNTING = ["-DCOUNTS_ALLOCATIONS", "-Wl,--wrap=calloc,--wrap=malloc,--wrap=realloc"]
_INFO = struct.Struct("<8i")


def onert_folder():
    """Where the libonert.so of Samsung's wheel is."""
    if not (wheel := importlib.util.find_spec("onert")):
        pytest.skip("onert's wheel is not installed")
    return Path(wheel.origin).with_name("native")


def require_tools(*names):
    if missing := [name for name in names if not shutil.which(name)]:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"it needs {', '.join(missing)}")


class Build:
    """The library's object files."""

    def __init__(self, folder, flags=(), compiler="cc"):
        require_tools(compiler)
        self.folder, self._command = folder, [compiler, *STRICT, *flags, f"-I{SOURCES}"]
        subprocess.run([*self._command, "-c", *SOURCES.glob("*.c")], cwd=folder, check=True)
        self.objects = sorted(folder.glob("*.o"))

    def linked(self, name, *arguments):
        subprocess.run([*self._command, *arguments, *self.objects, "-lpthread", "-o", self.folder / name], check=True)
        return self.folder / name

    def driver(self, *flags):
        return self.linked("driver", HERE / "driver.c", *flags)


def compiled_by_command(model, package, *flags):
    with redirect_stdout(io.StringIO()):
        assert main(["compile", str(model), "-o", str(package), "--threads", "1,2", *flags]) == 0
    return package


def drive(command, package, runs, like, threads=1, sessions=1):
    """Each run's outputs, and the lines on stderr. `like` has outputs of the right types and sizes."""
    job = bytearray()
    for inputs, outputs in zip(runs, like, strict=True):
        for array in inputs:
            job += _INFO.pack(0, array.ndim, *array.shape, *[0] * (6 - array.ndim))
            job += struct.pack("<Q", array.nbytes) + array.tobytes()
        job += b"".join(struct.pack("<Q", array.nbytes) for array in outputs)
    environment = os.environ | {"NUM_THREADS": str(threads)}
    process = subprocess.run([*command, package, str(sessions)], input=job, capture_output=True, env=environment)
    assert process.returncode == 0, process.stderr.decode()
    rest, results = memoryview(process.stdout), []
    for outputs in like:
        results.append([])
        for array in outputs:
            _, rank, *extents = _INFO.unpack_from(rest)
            results[-1].append(np.frombuffer(rest, array.dtype, array.size, _INFO.size).reshape(extents[:rank]))
            rest = rest[_INFO.size + array.nbytes :]
    return results, process.stderr.decode().splitlines()


def assert_same_bytes(results, expected):
    for ours, theirs in zip(results, expected, strict=True):
        assert [(x.shape, x.tobytes()) for x in ours] == [(x.shape, x.tobytes()) for x in theirs]


def assert_agrees_with_python(command, package, runs, threads=1, sessions=1):
    """Returns the lines on stderr."""
    expected = python_results(package, runs, threads)
    results, lines = drive(command, package, runs, expected, threads, sessions)
    assert_same_bytes(results, expected)
    return lines
