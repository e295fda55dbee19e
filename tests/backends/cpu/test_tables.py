"""Tables that follow from dynamic extents are made by the launch, and are those that fixed extents get."""

import random
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest

from onert_py import Session
from onert_py.backends.cpu.host import host_target
from onert_py.backends.cpu.layers.base import NativeLayer
from onert_py.ir import FLOAT32, Tensor, shapes
from onert_py.ir.dims import atom_of, symbol
from onert_py.ir.size_class import SizeClass, evaluator
from onert_py.ops.resize import COORDINATES, ROUNDINGS, Resample
from tests.backends.cpu.machines import Setup
from tests.support.cases import activations, assert_same, one_op, random_values
from tests.support.depth import how_many
from tests.support.models import T, const
from tests.support.transforming import build, normal

SIZES = (9, 14), (5, 5), (4, 31), (23, 6), (10, 20)


def without_python(model, feeds):
    """No layer is planned on numbers, and no extent is solved by infer()."""
    with (
        patch.object(NativeLayer, "bind", side_effect=AssertionError("planned on numbers")),
        patch.object(shapes, "_solved_at_bind", side_effect=AssertionError("solved at bind")),
    ):
        return Setup(host_target().name, threads=2).run(model, feeds)


def assert_like_reference(model, feeds, tolerance=1e-6):
    reference = Session(model, "reference")
    for inputs, outputs in zip(feeds, without_python(model, feeds)):
        assert_same(outputs, reference.run(inputs), tolerance)


@pytest.mark.parametrize("mode", [{}, {"align_corners": True}, {"half_pixel_centers": True}], ids=str)
@pytest.mark.parametrize(
    ("code", "dtype"), [("RESIZE_NEAREST_NEIGHBOR", "i1"), *(("RESIZE_BILINEAR", each) for each in ("f4", "u1", "i1"))]
)
def test_an_image_resize_to_any_size(code, dtype, mode):
    rng = np.random.default_rng(0)
    x = replace(activations(rng, (1, 1, 1, 3), np.dtype(dtype).type), dynamic=(1, 2))
    options = f"{code.title().replace('_', '')}Options"
    model = one_op(rng, code, [x, T((2,), np.int32)], replace(x), options, **mode).model
    pairs = zip([*SIZES, (1, 1), (7, 7)], [*SIZES[1:], (1, 3), (2, 1), (7, 7)])
    assert_like_reference(model, [[random_values(rng, (1, *a, 3), x.dtype), np.int32(b)] for a, b in pairs])


@pytest.mark.parametrize("seed", range(how_many(7, 280)))
def test_a_resampling_gives_the_bits_of_fixed_extents(seed):
    rng, coordinates = random.Random(seed), COORDINATES[seed % len(COORDINATES)]
    mode = "nearest" if coordinates == "tf_half_pixel_for_nn" else rng.choice(["nearest", "linear", "cubic"])
    attributes = (
        f'mode = "{mode}", coordinate_transformation_mode = "{coordinates}", extrapolation_value = 3.0, '
        f'nearest_mode = "{rng.choice(list(ROUNDINGS))}", exclude_outside = {rng.randrange(2) * (mode == "cubic")}, '
        f"antialias = {rng.randrange(2) * (mode != 'nearest')}"
    )
    constants = {
        "region": [0, -0.2, 0.1, 1, 0.8, 1.3],
        "scales": [1.0, *rng.choice([(0.7, 1 / 3), (2.5, 0.25), (1.05, 1.1), (1, 3)])],
        "sizes": [2, *rng.choice([(9, 5), (1, 40), (3, 1)])],
    }
    region = "region" if coordinates == "tf_crop_and_resize" else ""
    body = f"y = Resize<{attributes}>(x, {region}, {rng.choice(['scales', ', sizes'])})"
    feeds = [[normal(2, *size)] for size in SIZES]
    for [x], outputs in zip(feeds, without_python(build("float[2,H,W] x", body, **constants), feeds)):
        fixed = Session(build(f"float{list(x.shape)} x", body, **constants), "cpu", strict=True)
        assert_same(outputs, fixed.run([x]), 0)


@pytest.mark.parametrize("scale", [0.7, 1 / 3, 0.5, 0.1, 1.7, 2.5, 0.001, 1 / 49, 33.3])
def test_a_scaled_extent_is_the_same_as_a_dim_and_as_a_number(scale):
    op, scales, extent = Resample("nearest"), Tensor.holding(np.float32([scale])), symbol()
    with SizeClass({atom_of(extent): 100}).in_charge():
        scaled = evaluator(op.infer(Tensor(FLOAT32, (extent,)), None, scales))
    numbers = np.concatenate([np.arange(1, 2000), np.random.default_rng(0).integers(1, 200_000, 2000)])
    expected = np.float32(numbers * float(scales.data[0])).astype(int)
    assert [scaled({atom_of(extent): number})[0] for number in numbers.tolist()] == expected.tolist()


@pytest.mark.parametrize(
    "attributes",
    [
        "pads = [1, 0, 2, 1]",
        "pads = [1, 1, 0, 1], strides = [2, 3], ceil_mode = 1, count_include_pad = 1",
        "pads = [2, 1, 1, 1], dilations = [2, 2], ceil_mode = 1",
        'auto_pad = "SAME_LOWER", strides = [2, 2]',
    ],
)
def test_an_average_pool_counts_its_cells(attributes):
    model = build("float[1,5,H,W] x", f"y = AveragePool<kernel_shape = [3, 2], {attributes}>(x)", opset=19)
    assert_like_reference(model, [[normal(1, 5, *size)] for size in SIZES])


def test_an_integer_average_pool_counts_its_cells():
    rng = np.random.default_rng(0)
    x = replace(activations(rng, (1, 1, 1, 3), np.int8), dynamic=(1, 2))
    fields = {"filter_height": 3, "filter_width": 4, "stride_h": 2, "stride_w": 1}
    model = one_op(rng, "AVERAGE_POOL_2D", [x], replace(x), "Pool2DOptions", **fields).model
    assert_like_reference(model, [[random_values(rng, (1, *size, 3), np.int8)] for size in SIZES])


def test_gathered_elements_keep_their_own_positions():
    model = build("float[H,W,3] x, int64[H,W,2] i", "y = GatherElements<axis = 2>(x, i)")
    indices = np.random.default_rng(0).integers
    assert_like_reference(model, [[normal(*size, 3), indices(0, 3, (*size, 2))] for size in SIZES])


def test_a_scatter_of_nothing_is_a_native_copy():
    model = build("float[N,3] x, int64[M,1] i, float[M,3] u", "y = ScatterND(x, i, u)")
    assert_like_reference(model, [[normal(4, 3), np.arange(count)[:, None], normal(count, 3)] for count in (0, 2)])


def test_svdf_serves_any_batch():
    x, history, y = T((1, 5), dynamic=(0,)), T((1, 12), dynamic=(0,)), T((1, 2), dynamic=(0,))
    inputs = [x, const(normal(4, 5)), const(normal(4, 3)), const(normal(2)), history]
    model = one_op(np.random.default_rng(0), "SVDF", inputs, y, "SVDFOptions", rank=2).model
    assert_like_reference(model, [[normal(batch, 5), normal(batch, 12)] for batch in (3, 1, 8)], 1e-5)
