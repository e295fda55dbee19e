import numpy as np
import pytest

from onert_py import ExecutionError, Session
from onert_py.ir.timing import Timing, timings
from onert_py.loaders import load
from tests.support.cases import assert_same
from tests.support.graphs import apply
from tests.support.models import ModelBuilder, T, const


def nonzero_positions():
    """Flattens its input by shape arithmetic, finds what is not zero, and reshapes by that count."""
    builder = ModelBuilder()
    x = builder.input((1, 1), dynamic=(0, 1))

    def backwards(tensor):
        shape = apply(builder, "REVERSE_V2", builder.add("SHAPE", [tensor], T((2,), np.int32)), const([0]))
        return apply(builder, "RESHAPE", tensor, shape)

    found = builder.add("WHERE", [backwards(x)], T((1, 2), np.int64, dynamic=(0,)))
    return builder.build(backwards(found))


def test_each_node_runs_in_the_earliest_phase_that_it_can():
    bind, run, dynamic = Timing
    assert list(timings(load(nonzero_positions()).main).values()) == [bind, bind, run, dynamic, bind, bind, run]


@pytest.mark.parametrize("backend", ["reference", "cpu", "mock"])
def test_shapes_a_b_a_with_shape_arithmetic_round_a_dynamic_node(backend, mock_devices):
    session, rng = Session(nonzero_positions(), backend), np.random.default_rng(0)
    for shape in [(2, 3), (5, 7), (2, 3), (3, 2), (0, 4), (2, 3)]:
        x = rng.integers(0, 2, shape).astype(np.float32)
        assert_same(session.run([x]), [np.argwhere(x.reshape(shape[::-1])).reshape(2, -1)])


def test_shapes_that_do_not_fit_name_the_node_and_leave_the_session_usable():
    builder = ModelBuilder()
    session = Session(builder.build(apply(builder, "ADD", builder.input((1,), dynamic=(0,)), const([1.0, 2.0]))))
    with pytest.raises(ExecutionError, match=r"Add \(operator 0\)"):
        session.run([[1, 2, 3]])
    assert session.run([[1, 2]])[0].tolist() == [2, 4]
