import gc
import os
from pathlib import Path

import pytest

from onert_py import entry_points
from onert_py.cache.programs import applies_to
from tests.support.depth import IS_THOROUGH, sample


def pytest_collection_modifyitems(config, items):
    slow = [item for item in items if item.get_closest_marker("slow") and not IS_THOROUGH]
    kept = set(sample([item.name for item in slow if hasattr(item, "callspec")], 4))
    left_out = {item for item in slow if item.name not in kept}
    items[:] = [item for item in items if item not in left_out]
    config.hook.pytest_deselected(items=list(left_out))


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks through all the cases


@pytest.fixture(autouse=True, scope="session")
def private_kernel_cache(tmp_path_factory):
    own = tmp_path_factory.getbasetemp()
    of_all_workers = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ONERT_PY_CACHE", str(of_all_workers / "cache"))
        if not os.environ.get("CACHE_PROGRAMS"):  # many tests change the compiler, which a cached Program skips
            patch.setattr(entry_points, "applies_to", lambda options: False)
        yield


@pytest.fixture
def program_cache(tmp_path, monkeypatch):
    """The folder of an empty cache of Programs, which Sessions now use. The kernels stay shared."""
    (root := tmp_path / "cache").mkdir()
    (kernels := Path(os.environ["ONERT_PY_CACHE"], "cpu")).mkdir(0o700, parents=True, exist_ok=True)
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
