import pytest

from onert_py.errors import ExecutionError
from tests.backends.opencl.nodes import LONG, NODES, assert_matches_reference, integers, run
from tests.support.depth import sample


@pytest.mark.parametrize("name", sample(NODES | LONG, 6))
def test_the_node_matches_the_reference(name):
    assert_matches_reference(*(NODES | LONG)[name])


@pytest.mark.parametrize("start", [-1, 6, 2**40])
def test_rows_that_do_not_fit_a_cache_are_an_error(start):
    op, cache, rows, _, length = NODES["cache_that_grows"]
    with pytest.raises(ExecutionError, match=f"2 new rows from row {start} do not fit a cache of 7"):
        run("opencl", op, [cache, rows, integers(0, start), length])


def test_a_scatter_outside_its_tensor_is_an_error():
    op, x, _, value = NODES["scatter_of_one_value"]
    with pytest.raises(ExecutionError, match="index 4 is outside the range 0 to 3"):
        run("opencl", op, [x, integers((4,)), value])
