"""Einsum, spelled with other ops. NumPy is the oracle."""

import numpy as np
import pytest

from onert_py.errors import OnertError
from tests.support.onnx_text import session_of

CASES = [
    ("ij,jk->ik", (3, 1), (4, 5)),
    ("ij,jk->ik", (3, 4), (1, 5)),
    ("ij,ij->ij", (1, 3), (2, 1)),
    ("bij,bjk->bki", (1, 2, 3), (4, 3, 2)),
    ("bchw,bkc->bkhw", (2, 3, 2, 4), (2, 5, 3)),
    ("abcd,cdef->feab", (2, 3, 1, 4), (2, 4, 3, 2)),
    ("i,i", (4,), (4,)),
    ("i,j", (2,), (3,)),
    (",ij->j", (), (2, 3)),
    ("Ba", (2, 3)),
    ("ijk->ki", (2, 3, 4)),
    ("...ij,...jk", (2, 1, 2, 3), (4, 3, 2)),
    ("i...j, j -> ...i", (2, 3, 2, 4), (4,)),
    ("bi,bj,oij->bo", (2, 3), (2, 4), (5, 3, 4)),
    ("ij,ij,ij->i", (2, 1), (1, 3), (2, 3)),
    ("ix,jy->ij", (2, 3), (4, 2)),
    ("ijl,jlk->ik", (2, 0, 3), (0, 3, 4)),
]


def session_for(equation, shapes, backend):
    inputs = ", ".join(f"float{shape} x{at}" for at, shape in enumerate(shapes))
    names = ", ".join(f"x{at}" for at in range(len(shapes)))
    return session_of(f'g ({inputs}) => (float[] y) {{ y = Einsum<equation = "{equation}">({names}) }}', backend)


def declared(shape, is_dynamic):
    return f"[{', '.join('?' if is_dynamic else str(extent) for extent in shape)}]" if shape else ""


def assert_matches_numpy(session, equation, shapes):
    rng = np.random.default_rng(0)
    inputs = [rng.standard_normal(shape, np.float32) for shape in shapes]
    got, want = session.run(inputs)[0], np.einsum(equation, *inputs)
    assert got.shape == want.shape
    np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("is_dynamic", [False, True])
@pytest.mark.parametrize("case", CASES, ids=str)
@pytest.mark.slow
def test_equations_run_natively(case, is_dynamic):
    equation, *shapes = case
    session = session_for(equation, [declared(shape, is_dynamic) for shape in shapes], "cpu")
    assert_matches_numpy(session, equation, shapes)
    assert "reference" not in {each.backend for each in session.placement()}


@pytest.mark.parametrize("inputs", [["[?, ?]", "[?, ?]"], ["[]", "[]"]])
def test_each_run_decides_which_side_broadcasts(inputs):
    session = session_for("ij,jk->ik", inputs, "cpu")
    for left, right in ((4, 4), (1, 4), (4, 1), (1, 1)):
        assert_matches_numpy(session, "ij,jk->ik", [(3, left), (right, 2)])
    with pytest.raises(OnertError, match="cannot be broadcast"):
        session.run([np.ones((3, 2), np.float32), np.ones((4, 2), np.float32)])


def test_a_fixed_extent_of_one_does_not_fix_the_result():
    assert_matches_numpy(session_for("ij,ij->ij", ["[1, 3]", "[N, 3]"], "cpu"), "ij,ij->ij", [(1, 3), (4, 3)])


@pytest.mark.parametrize(("equation", "inputs"), [("bii->bi", "[2, 3, 3]"), ("...i->...", "[]")])
def test_diagonals_and_ellipses_of_unknown_length(equation, inputs):
    assert_matches_numpy(session_for(equation, [inputs], "cpu"), equation, [(2, 3, 3)])
