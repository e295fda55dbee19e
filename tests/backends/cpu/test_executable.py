"""Systems that forbid making writable memory executable."""

import errno
import subprocess
import sys

import numpy as np
import pytest

from onert_py import Session
from onert_py.backends.cpu.runtime import executable
from tests.support.graphs import chain
from tests.support.samples import ROOT

_HARDENED = """
import ctypes, sys
import numpy as np
from onert_py import Session
from tests.support.graphs import chain
if ctypes.CDLL(None).prctl(65, 1, 0, 0, 0):  # PR_SET_MDWE, which is what systemd uses
    from onert_py.backends.cpu.runtime import executable
    executable._mprotect = lambda *_: -1
session = Session(chain("NEG"), "cpu", threads=2, strict=True)
print(session.run([np.ones((2, 3), np.float32)])[0].sum(), "memfd:onert_py" in open("/proc/self/maps").read())
"""


def test_code_is_mapped_from_a_file():
    process = subprocess.run([sys.executable, "-c", _HARDENED], cwd=ROOT, capture_output=True, text=True)
    assert (process.stdout, process.stderr) == ("-6.0 True\n", "")


def test_without_that_the_next_backend_runs_the_model(monkeypatch):
    def forbidden(name):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(executable, "_mprotect", lambda *_: -1)
    monkeypatch.setattr("os.memfd_create", forbidden)
    with pytest.warns(UserWarning, match="forbids generated code .*MemoryDenyWriteExecute=no"):
        session = Session(chain("NEG"))
    assert session.run([np.ones((2, 3), np.float32)])[0].sum() == -6
