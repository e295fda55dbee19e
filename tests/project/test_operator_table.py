import pytest

pytest.importorskip("pyopencl")

from scripts.operator_table import PAGE, current_page


def test_the_table_of_operators_is_current():
    assert PAGE.read_text() == current_page(), "run: python -m scripts.operator_table"
