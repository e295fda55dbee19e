import os
from pathlib import Path

import pytest

from onert_py import entry_points
from onert_py.cache.programs import applies_to


@pytest.fixture(autouse=True, scope="session")
def private_kernel_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ONERT_PY_CACHE", str(tmp_path_factory.mktemp("cache")))
        if not os.environ.get("CACHE_PROGRAMS"):  # many tests change the compiler, which a cached Program skips
            patch.setattr(entry_points, "applies_to", lambda options: False)
        yield


@pytest.fixture
def program_cache(tmp_path, monkeypatch):
    """The folder of an empty cache of Programs, which Sessions now use. The kernels stay shared."""
    (root := tmp_path / "cache").mkdir()
    (kernels := Path(os.environ["ONERT_PY_CACHE"], "cpu")).mkdir(0o700, exist_ok=True)
    (root / "cpu").symlink_to(kernels)
    monkeypatch.setenv("ONERT_PY_CACHE", str(root))
    monkeypatch.setattr(entry_points, "applies_to", applies_to)
    monkeypatch.setattr(entry_points, "EXTENSIONS", [])  # the manual's examples add converters
    return root / "programs"


@pytest.fixture
def mock_devices(monkeypatch):
    """Makes the backends 'mock' and 'other' available."""
    from onert_py.compiler import backend_manager

    monkeypatch.setitem(backend_manager._BUNDLED, "mock", "tests.support.mock_device:MockBackend")
    monkeypatch.setitem(backend_manager._BUNDLED, "other", "tests.support.mock_device:OtherMockBackend")
