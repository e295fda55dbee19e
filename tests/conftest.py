import os

import pytest

from onert_py import entry_points


@pytest.fixture(autouse=True, scope="session")
def private_kernel_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ONERT_PY_CACHE", str(tmp_path_factory.mktemp("cache")))
        if not os.environ.get("CACHE_PROGRAMS"):  # many tests change the compiler, which a cached Program skips
            patch.setattr(entry_points, "applies_to", lambda options: False)
        yield


@pytest.fixture
def mock_devices(monkeypatch):
    """Makes the backends 'mock' and 'other' available."""
    from onert_py.compiler import backend_manager

    monkeypatch.setitem(backend_manager._BUNDLED, "mock", "tests.support.mock_device:MockBackend")
    monkeypatch.setitem(backend_manager._BUNDLED, "other", "tests.support.mock_device:OtherMockBackend")
