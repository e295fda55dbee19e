from functools import partial

import pytest

from tests.c_library.building import Build
from tests.c_library.models import package_and_runs


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Not optimized, which is quicker to compile."""
    return Build(tmp_path_factory.mktemp("build"), ["-fPIC"])


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """From the name of one of MODELS to its package and runs."""
    return partial(package_and_runs, folder=tmp_path_factory.mktemp("packages"))
