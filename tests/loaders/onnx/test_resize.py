"""Resize reads the pixels that ONNX Runtime reads, whatever the scale."""

import numpy as np
import onnxruntime
import pytest
from packaging.version import Version

from onert_py.ops.resize import COORDINATES, ROUNDINGS
from tests.support.onnx_text import assert_matches_onnx_runtime

SCALES = [1 / 3, 0.2, 1.2, 0.7, 0.6, 1.01, 1.1, 1, 2, 3, 1.5, 2 / 3, 1 / 7, 2.4]
HAS_ROUGH_TIES = Version(onnxruntime.__version__) >= Version("1.32")


def ramp(shape):
    return np.arange(np.prod(shape)).reshape(shape)


@pytest.mark.skipif(not HAS_ROUGH_TIES, reason="older ONNX Runtimes may settle ties by the last bit")
@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("coordinates", [each for each in COORDINATES if each != "tf_crop_and_resize"])
def test_nearest_by_scales_and_by_sizes(coordinates, rounding):
    rng = np.random.default_rng(0)
    kind = f'coordinate_transformation_mode = "{coordinates}", nearest_mode = "{rounding}"'
    text = f"""g (float[H, W] x, float[2] scales, int64[2] sizes) => (float[?, ?] a, float[?, ?] b, float[?, ?] c) {{
        a = Resize<{kind}>(x, , scales)  b = Resize<{kind}>(x, , , sizes)
        c = Resize<{kind}, keep_aspect_ratio_policy = "not_smaller">(x, , , sizes) }}"""
    runs = [[ramp(rng.integers(7, 50, 2)), rng.choice(SCALES, 2), rng.integers(1, 50, 2)] for _ in range(10)]
    assert_matches_onnx_runtime(text, runs, "reference", opset=19)


@pytest.mark.parametrize("backend", ["reference", "cpu"])
@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize("scale", [1 / 3, 0.2, 1.2, 1.01])
def test_an_image_of_fixed_size_by_a_scale_that_float32_lacks(scale, mode, backend):
    text = f"""g (float[1, 1, 15, 30] x) => (float[1, 1, ?, ?] y) <float[4] k = {{1, 1, {scale}, {scale}}}> {{
        y = Resize<mode = "{mode}", coordinate_transformation_mode = "asymmetric", nearest_mode = "floor">(x, , k) }}"""
    assert_matches_onnx_runtime(text, [[ramp((1, 1, 15, 30))]], backend)
