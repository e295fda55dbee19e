import pytest

from onert_py.support.disk_cache import DiskCache


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ONERT_PY_CACHE", str(tmp_path))
    return tmp_path


def test_clearing_removes_the_entries_and_nothing_else(folder, cli):
    for key in "ab":
        DiskCache("cpu").fetch(key, lambda: bytes(100))
    (folder / "cpu" / "notes.txt").write_text("mine")
    empty = {"entries": 0, "bytes": 0}
    assert cli.json("cache")["backends"] == {"cpu": {"entries": 2, "bytes": 264}, "opencl": empty, "programs": empty}
    assert "Removed 2 entries" in cli.text("cache", "--clear")
    assert [path.name for path in (folder / "cpu").iterdir()] == ["notes.txt"]


def test_the_bound_can_be_set(folder, monkeypatch, cli):
    monkeypatch.setenv("ONERT_PY_CACHE_MIB", " 1 ")
    for key in "abcd":
        DiskCache("cpu").fetch(key, lambda: bytes(400_000))
    assert 0 < cli.json("cache")["bytes"] <= 1 << 20


def test_a_bound_that_is_no_number_is_named(folder, monkeypatch, cli):
    monkeypatch.setenv("ONERT_PY_CACHE_MIB", "1G")
    assert "ONERT_PY_CACHE_MIB takes a whole number" in cli.error("cache")
