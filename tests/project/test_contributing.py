"""The op and the backend that docs/contributing.md adds."""

import re
from unittest.mock import patch

import numpy as np
import pytest

import onert_py
from onert_py.loaders.tflite.operator import CONVERTERS, converter_for
from onert_py.testing import compare
from tests.support import cases
from tests.support.samples import DIGITS, ROOT, blocks

PAGE, EXAMPLE = "docs/contributing.md", ROOT / "examples/blas_backend"


def test_the_op_passes_its_cases():
    known = set(cases.case_names())
    converter_for("")  # imports every family now, so that none is forgotten with the patch
    with patch.dict(CONVERTERS), patch.dict(cases._MAKERS):
        exec("\n".join(blocks(PAGE, "python")), {})
        added = [cases.make_case(name) for name in cases._MAKERS.keys() - known]
        assert len(added) == 2
        for case in added:
            cases.assert_same(onert_py.Session(case.model).run(case.inputs), case.expected(case.inputs))


@pytest.fixture
def installed_backend(tmp_path, monkeypatch):
    """What pip would leave. The test of the wheel has pip do it."""
    (entry_points,) = blocks(PAGE, "toml")
    assert entry_points in (EXAMPLE / "pyproject.toml").read_text()
    (record := tmp_path / "onert_py_blas-0.1.0.dist-info").mkdir()
    (record / "METADATA").write_text("Name: onert_py_blas\n")
    (record / "entry_points.txt").write_text(re.sub(r'project\.entry-points\.|"', "", entry_points))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLE)


def test_the_backend_is_found_and_shares_a_model_with_cpu(installed_backend):
    comparison = compare(DIGITS, [np.random.default_rng(0).random((1, 16, 16, 1))], "blas;cpu")
    assert comparison, comparison
    assert [layer.op for layer in comparison.results[0].layers if layer.backend == "blas"] == ["FullyConnected"]


def test_the_backend_takes_or_declines_every_dense_case(installed_backend):
    backends = set()
    for case in (cases.make_case(name) for name in cases.case_names() if "fully_connected" in name):
        session = onert_py.Session(case.model, "blas")
        backends |= {placed.backend for placed in session.placement()}
        cases.assert_same(session.run(case.inputs), onert_py.Session(case.model, "reference").run(case.inputs))
    assert backends == {"blas", "reference"}
