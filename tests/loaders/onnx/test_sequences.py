"""Sequences whose lengths or positions only a run has, as exporters write them for Python's lists."""

import numpy as np
import pytest

from onert_py.errors import ExecutionError, UnsupportedError
from tests.support.depth import IS_THOROUGH
from tests.support.onnx_text import assert_matches_onnx_runtime, session_of

RNG = np.random.default_rng(0)
RUNS = [[RNG.standard_normal(shape), n] for shape, n in (((3, 4, 5), 3), ((4, 4, 3), 1), ((2, 4, 4), 2))]
CONSTANTS = """<bool yes = {1}, int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64 last = {-1},
    int64[1] first = {0}, int64[1] second = {1}, int64[1] third = {2}>"""


def model(body):
    return f"g (float[A, 4, C] x, int64 n) => (float[] y) {CONSTANTS} {{ empty = SequenceEmpty()  {body} }}"


def loop(result, initial, body, trips="n"):
    """The body makes `new` from `old`."""
    return f"""{result} = Loop({trips}, yes, {initial}) <body = b (int64 i, bool go, seq(float[]) old)
        => (bool again, seq(float[]) new) {{ again = Identity(go)  {body} }}> """


def prefix(axis):
    """`part` is the first i slices of x, so the first one is empty."""
    return f"end = Unsqueeze(i, first)  part = Slice(x, first, end, {axis}) "


GROWING = prefix("third") + "new = SequenceInsert(old, part)"
PAIR = "flat = Flatten(x)  pair = SequenceConstruct(x, flat) "
BODIES = {
    **{
        f"items that differ on axis {axis}": loop("s", "empty", prefix(name) + "new = SequenceInsert(old, part)")
        + f"y = ConcatFromSequence<axis = {axis}>(s)"
        for axis, name in ((0, "first"), (1, "second"), (-1, "third"))
    },
    **{
        f"stacked on axis {axis}": loop("s", "empty", "row = Gather<axis = 1>(x, i)  new = SequenceInsert(old, row)")
        + f"y = ConcatFromSequence<axis = {axis}, new_axis = 1>(s)"
        for axis in (0, 1, -1, -2)
    },
    "stacked scalars": loop("s", "empty", "k = Cast<to = 1>(i)  new = SequenceInsert(old, k)")
    + "y = ConcatFromSequence<axis = 0, new_axis = 1>(s)",
    "each item from the last": "start = SequenceConstruct(x) "
    + loop("s", "start", "a = SequenceAt(old, last)  c = Concat<axis = 0>(a, x)  new = SequenceInsert(old, c)")
    + "y = ConcatFromSequence<axis = 0>(s)",
    "inserted at the front and in the middle": loop(
        "s", "empty", prefix("third") + "new = SequenceInsert(old, part, zero)"
    )
    + "at = Neg(n)  t = SequenceInsert(s, x, at)  u = SequenceInsert(t, x, n)  y = ConcatFromSequence<axis = 2>(u)",
    "assigned by index": "start = SplitToSequence<axis = 1>(x) "
    + loop(
        "s", "start", "a = SequenceAt(old, i)  c = Tanh(a)  e = SequenceErase(old, i)  new = SequenceInsert(e, c, i)"
    )
    + "y = ConcatFromSequence<axis = 1>(s)",
    "popped": "start = SplitToSequence<axis = 1, keepdims = 0>(x) "
    + loop("s", "start", "new = SequenceErase(old)")
    + "y = ConcatFromSequence<axis = 1>(s)",
    "read by a second loop": loop("s", "empty", GROWING)
    + "count = SequenceLength(s) "
    + loop("t", "s", "a = SequenceAt(s, i)  c = Neg(a)  new = SequenceInsert(old, c)", "count")
    + "y = ConcatFromSequence<axis = 2>(t)",
    "items of different ranks": PAIR + "at = Mod(n, two)  y = SequenceAt(pair, at)",
    "a list from outside the loop": PAIR
    + loop("s", "empty", "at = Mod(i, two)  a = SequenceAt(pair, at)  new = SequenceInsert(old, a)")
    + "y = SequenceAt(s, last)",
    "appended in a branch": loop(
        "s",
        "empty",
        prefix("third")
        + """skips = Equal(i, one)
        new = If(skips) <then_branch = t () => (seq(float[]) same) { same = Identity(old) },
                         else_branch = e () => (seq(float[]) more) { more = SequenceInsert(old, part) }>""",
    )
    + "t = SequenceInsert(s, x)  y = ConcatFromSequence<axis = 2>(t)",
    "the last item read in a branch": loop(
        "s",
        "empty",
        """follows = Greater(i, zero)
        a = If(follows) <then_branch = t () => (float[] p) { l = SequenceAt(old, last)  p = Add(l, x) },
                         else_branch = e () => (float[] q) { q = Neg(x) }>
        new = SequenceInsert(old, a)""",
    )
    + "y = ConcatFromSequence<axis = -2>(s)",
    "no passes": "start = SequenceConstruct(x) " + loop("s", "start", GROWING, "zero") + "y = SequenceAt(s, last)",
    "a dynamic axis unbound": "s = SplitToSequence<keepdims = 0>(x)  y = ConcatFromSequence<axis = -1>(s)",
    "a dynamic axis in chunks": "s = SplitToSequence<axis = -1>(x, n)  y = SequenceAt(s, last)",
    "chunks joined again": "s = SplitToSequence<axis = 1>(x, n)  t = SequenceErase(s, zero)  u = SequenceInsert(t, x)"
    "  y = ConcatFromSequence<axis = 1>(u)",
    "mapped": "s = SplitToSequence(x)  t = SequenceMap(s) <body = m (float[] a) => (float[] c) { c = Softmax(a) }>"
    "  y = ConcatFromSequence<axis = 2>(t)",
    "an optional from a branch": """gives = Greater(n, one)
        o = If(gives) <then_branch = t () => (optional(float[]) some) { a = Neg(x)  some = Optional(a) },
                       else_branch = e () => (optional(float[]) none) { none = Optional<type = float[]>() }>
        has = OptionalHasElement(o)
        y = If(has) <then_branch = t () => (float[] p) { p = OptionalGetElement(o) },
                     else_branch = e () => (float[] q) { q = Identity(x) }>""",
}


@pytest.mark.parametrize("name", BODIES)
@pytest.mark.slow
def test_as_onnx_runtime(name):
    assert_matches_onnx_runtime(model(BODIES[name]), RUNS, "reference")


@pytest.mark.parametrize("name", BODIES if IS_THOROUGH else ["items that differ on axis 1", "assigned by index"])
def test_as_onnx_runtime_on_cpu(name):
    assert_matches_onnx_runtime(model(BODIES[name]), RUNS, "cpu")


def test_what_all_items_share_is_known_at_load():
    session = session_of(model(loop("s", "empty", GROWING) + "y = SequenceAt(s, last)"))
    assert tuple(session.outputs[0].shape) == (-1, 4, -1)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        ("y = SequenceAt(s, n)", "operator 2.*index 3 is outside the range -3 to 2"),
        ("at = Add(n, one)  t = SequenceInsert(s, x, at)  y = SequenceAt(t, zero)", "operator 3.*index 4"),
        ("y = ConcatFromSequence<axis = 0>(s)", "operator 2.*cannot take the shape"),
        ("y = ConcatFromSequence<axis = 1, new_axis = 1>(s)", "operator 2.*cannot take the shape"),
        ("y = ConcatFromSequence<axis = 0>(empty)", "operator 2.*cannot take the shape"),
    ],
)
def test_misuse_is_an_error(use, message):
    with pytest.raises(ExecutionError, match=message):
        session_of(model(loop("s", "empty", GROWING) + use)).run([np.ones((2, 4, 5), np.float32), 3])


def test_a_sequence_cannot_leave_the_model():
    with pytest.raises(UnsupportedError, match="ConcatFromSequence"):
        session_of("g (float[N] x) => (seq(float[]) y) { y = SplitToSequence(x) }")
