import os
import pwd
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest

from onert_py.backends.cpu.runtime import code
from onert_py.backends.cpu.runtime.runner import ROUTINES
from onert_py.backends.cpu.target import TARGETS
from onert_py.support.atomic_files import write_atomically
from onert_py.support.disk_cache import DiskCache
from tests.support.samples import ROOT

SHORT_OF_SPACE = """
import resource, signal, sys
from onert_py.support.atomic_files import write_atomically
from onert_py.support.disk_cache import DiskCache

signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[1]))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
assert DiskCache("code").fetch("a", lambda: bytes(1000)) == bytes(1000)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ONERT_PY_CACHE", str(tmp_path))
    return tmp_path / "code"


def fetch(key, value, **limits):
    """As a new process would."""
    return DiskCache("code", **limits).fetch(key, lambda: value)


def test_a_value_is_made_once():
    assert [fetch("a", b"first"), fetch("b", b"other"), fetch("a", b"second")] == [b"first", b"other", b"first"]


@pytest.mark.parametrize("damage", [lambda x: b"", lambda x: x[:-1], lambda x: x[:-1] + b"?", lambda x: x + b"\0"])
def test_a_damaged_entry_is_made_again(folder, damage):
    fetch("a", b"first")
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [fetch("a", b"second"), fetch("a", b"third")] == [b"second", b"second"]


def test_small_writes_seldom_add_up_the_folder(monkeypatch):
    scans = []
    monkeypatch.setattr("onert_py.support.disk_cache._our_files", lambda folder: scans.append(folder) or {})
    for number in range(100):
        fetch(str(number), bytes(100), max_bytes=40_000)
    assert len(scans) == 3


def test_an_entry_under_another_name_is_not_trusted(folder):
    fetch("a", b"for a")
    (first,) = folder.iterdir()
    fetch("b", b"for b")
    first.replace(next(entry for entry in folder.iterdir() if entry != first))
    assert fetch("b", b"again") == b"again"


def test_a_folder_that_cannot_be_made_only_costs_time(folder):
    folder.touch()
    assert [fetch("a", b"first"), fetch("a", b"second")] == [b"first", b"second"]


def test_a_read_only_cache_is_still_read(folder):
    fetch("a", b"first")
    folder.chmod(0o500)
    assert [fetch("a", b"second"), fetch("b", b"new")] == [b"first", b"new"]


def test_a_folder_that_others_can_write_is_not_trusted(folder):
    fetch("a", b"first")
    folder.chmod(0o777)
    assert fetch("a", b"second") == b"second"


def test_an_entry_that_others_can_write_is_not_trusted(folder):
    fetch("a", b"first")
    (entry,) = folder.iterdir()
    entry.chmod(0o666)
    assert [fetch("a", b"second"), fetch("a", b"third")] == [b"second", b"second"]


def test_another_users_folder_is_not_trusted(folder, monkeypatch):
    fetch("a", b"first")
    owner = folder.stat().st_uid or 1
    for path in folder, *folder.iterdir():
        os.chown(path, owner, -1)
    monkeypatch.setattr(os, "geteuid", lambda: owner + 1)
    assert fetch("a", b"second") == b"second"


def test_a_lax_umask_does_not_open_the_cache_to_others():
    before = os.umask(0)
    try:
        assert [fetch("a", b"first"), fetch("a", b"second")] == [b"first", b"first"]
    finally:
        os.umask(before)


def test_a_user_without_a_home_only_loses_time(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in "ONERT_PY_CACHE", "XDG_CACHE_HOME", "HOME":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", Mock(side_effect=KeyError))
    assert fetch("a", b"first") == b"first"


@pytest.mark.parametrize(
    ("handler", "status", "leftovers"), [("SIG_IGN", 0, 0), ("SIG_DFL", -signal.SIGXFSZ, 1)], ids=["full", "killed"]
)
def test_a_write_that_is_cut_short_leaves_no_entry(folder, handler, status, leftovers):
    assert subprocess.call([sys.executable, "-B", "-c", SHORT_OF_SPACE, handler], cwd=ROOT) == status
    assert len(list(folder.iterdir())) == leftovers
    assert [fetch("a", b"second"), fetch("a", b"third")] == [b"second", b"second"]


def test_code_for_another_cpu_or_version_is_not_reused(monkeypatch):
    compiler = Mock(return_value=b"code")
    monkeypatch.setattr(code, "_compile", compiler)
    for version in "old", "new", "old":
        monkeypatch.setattr(code, "_generator_version", Mock(return_value=version))
        for target in TARGETS.values():
            code.CodeLibrary(target).image(ROUTINES["stop"])
    assert compiler.call_count == 2 * len(TARGETS)


def test_the_oldest_entries_make_room(folder):
    for number in range(10):
        fetch(str(number), bytes([number]) * 100, max_bytes=500)
        os.utime(max(folder.iterdir(), key=lambda entry: entry.stat().st_mtime), (number, number))
    assert fetch("too large", bytes(501), max_bytes=500) == bytes(501)
    assert sum(entry.stat().st_size for entry in folder.iterdir()) <= 500
    assert [fetch("9", b"new"), fetch("0", b"new")] == [b"\x09" * 100, b"new"]


def test_concurrent_users_see_whole_values(folder):
    def value(number):
        return bytes([number % 7]) * 5000

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda n: fetch(str(n % 7), value(n), max_bytes=20_000), range(300)))
    assert results == [value(number) for number in range(300)]
    assert not list(folder.glob("*.*"))


def test_parts_of_any_size_are_written_whole(tmp_path):
    parts = [os.urandom(size) for size in (0, 5, (2 << 20) - 5, 0, (4 << 20) + 1, 3)]
    write_atomically(tmp_path / "file", *parts[:3], *map(memoryview, parts[3:]))
    assert (tmp_path / "file").read_bytes() == b"".join(parts)
