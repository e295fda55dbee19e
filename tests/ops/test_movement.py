"""Movements on random geometry against NumPy's own functions, and the promise that they only copy between views."""

import numpy as np
import pytest

import onert_py
from onert_py.ir import Tensor
from onert_py.ops.linear_algebra import MatrixDiag
from onert_py.ops.movement import BorderPad, BroadcastTo, Dilate, Pack, Tile
from onert_py.ops.slicing import Reverse, Slice, StridedSlice, Unpack
from onert_py.ops.space_to_depth import BatchToSpace, DepthToSpace, SpaceToBatch, SpaceToDepth
from tests.cases.movement import rearranged
from tests.support.cases import one_op
from tests.support.models import T, const


def moved(op, *arrays):
    """The outputs, from inputs that are not contiguous, so that a reshape which copies would show."""
    inputs = [Tensor.holding(np.stack([array, array], -1)[..., 0]) for array in map(np.asarray, arrays)]
    shapes = op.infer(*inputs)
    outputs = [np.full(shape, -99) for shape in (shapes if isinstance(shapes, list) else [shapes])]
    for target, source in op.moves(outputs, *inputs):
        if target.size:
            assert any(np.shares_memory(target, output) for output in outputs)
            assert any(np.shares_memory(source, tensor.data) for tensor in inputs)
        target[...] = source
    return outputs if isinstance(shapes, list) else outputs[0]


def numbered(shape):
    return np.arange(1, 1 + int(np.prod(shape))).reshape(shape)


def random_inputs(count=60, lowest=1):
    rng = np.random.default_rng(0)
    return ((rng, numbered(rng.integers(lowest, 5, rng.integers(1, 4)))) for _ in range(count))


def assert_equal(got, expected):
    np.testing.assert_array_equal(got, expected, strict=True)


@pytest.mark.parametrize("mode", ["reflect", "symmetric", "edge", "wrap"])
def test_border_pad_is_numpys_however_wide(mode):
    for rng, x in random_inputs(30):
        amounts = rng.integers(0, 7, (x.ndim, 2))
        axis_by_axis = np.ix_(*(np.pad(np.arange(n), pair, mode) for n, pair in zip(x.shape, amounts)))
        assert_equal(moved(BorderPad(mode), x, amounts), x[axis_by_axis])


def test_tile_reverse_and_dilate():
    for rng, x in random_inputs(lowest=0):
        repeats, steps = rng.integers(0, 4, x.ndim), rng.integers(1, 4, x.ndim)
        assert_equal(moved(Tile(), x, repeats), np.tile(x, repeats))
        axes = np.flatnonzero(rng.random(x.ndim) < 0.5)
        assert_equal(moved(Reverse(), x, axes), np.flip(x, tuple(axes)))
        dilated = moved(Dilate(), x, steps, 0)
        assert_equal(dilated[tuple(slice(None, None, step) for step in steps)], x)
        assert np.count_nonzero(dilated) == x.size


def test_unpack_then_pack_changes_nothing():
    for rng, x in random_inputs():
        axis = int(rng.integers(-x.ndim, x.ndim))
        assert_equal(moved(Pack(axis), *moved(Unpack(axis, x.shape[axis]), x)), x)


def test_slice_takes_axes_steps_and_extreme_bounds():
    x, far = numbered((4, 5, 6)), 2**63 - 1
    assert_equal(moved(Slice(), x, [far, 1], [-far, far], [-1, 0], [-2, 2]), x[1::2, :, ::-2])
    assert_equal(moved(Slice(), x, [-9], [-9], [0], [-1]), x[:1])
    assert_equal(moved(StridedSlice(shrink_axis_mask=7), x, [1, -1, 2], [0, 0, 0], [1, 1, 1]), x[1, -1, 2, ...])


def test_space_to_batch_and_back():
    for rng, image in random_inputs():
        x, block = image[None, ..., None].repeat(2, 0), rng.integers(1, 5, image.ndim)
        before = rng.integers(0, 6, image.ndim)
        amounts = np.stack([before, -(before + image.shape) % block], 1)
        padded = np.pad(x, [(0, 0), *amounts, (0, 0)], constant_values=-1)
        phases = [padded[(slice(None), *map(slice, at, [None] * len(at), block))] for at in np.ndindex(*block)]
        batched = moved(SpaceToBatch(), x, block, amounts, -1)
        assert_equal(batched, np.concatenate(phases))
        assert_equal(moved(BatchToSpace(), batched, block, amounts), x)


def test_depth_to_space_in_both_orders():
    x = numbered((2, 3, 4, 18))
    assert_equal(moved(SpaceToDepth(3), moved(DepthToSpace(3), x)), x)
    assert_equal(moved(DepthToSpace(3, channel_major=True), x)[:, 1::3, 2::3], x[..., 5::9])


def test_mutual_broadcast_and_diagonal():
    x = numbered((3, 1))
    assert_equal(moved(BroadcastTo(mutual=True), x, [2, 1, 4]), x * np.ones((2, 1, 4), int))
    assert_equal(moved(MatrixDiag(), x[:, 0], 0), np.diag(x[:, 0]))


@pytest.mark.parametrize(
    ("code", "arguments", "message"),
    [
        ("SLICE", [[1, 0], [4, 1]], "size 4 from 1 does not fit axis 0 of extent 4"),
        ("SLICE", [[0, 0]], "input 2 is missing"),
        ("STRIDED_SLICE", [[0], [2], [0]], "step cannot be 0"),
        ("STRIDED_SLICE", [[0] * 3, [2] * 3, [1] * 3], "more entries than shape"),
        ("TILE", [[2, -1]], "cannot be repeated"),
        ("TILE", [[2**30, 2**30]], "past the limit"),
        ("BROADCAST_TO", [[4, 1]], "cannot be broadcast"),
        ("EXPAND_DIMS", [3], "cannot be added"),
        ("REVERSE_V2", [[0, -2]], "axis twice"),
        ("SPACE_TO_BATCH_ND", [[4], [[0, 0]]], "not multiples of the block"),
        ("BATCH_TO_SPACE_ND", [[3], [[0, 0]]], "batch of 4 does not form blocks"),
        ("DEPTH_TO_SPACE", [], "do not form square blocks"),
    ],
)
def test_bad_geometry_is_refused_at_load(code, arguments, message):
    case = rearranged(np.random.default_rng(0), code, (4, 6), np.float32, *arguments)
    with pytest.raises(onert_py.OnertError, match=message):
        onert_py.Session(case.model, "reference")


def test_uneven_split_is_refused():
    case = one_op(np.random.default_rng(0), "SPLIT", [const(0), T((5,))], [T(), T()])
    with pytest.raises(onert_py.OnertError, match="cannot be split into 2 equal parts"):
        onert_py.Session(case.model, "reference")
