import numpy as np
import pytest

from tests.backends.opencl.geometry import MAKERS, random_cases
from tests.backends.opencl.networks import assert_matches_reference
from tests.support.depth import IS_THOROUGH, how_many


@pytest.mark.parametrize("dtype", [np.float32, *[np.int8] * IS_THOROUGH])
@pytest.mark.parametrize("make", MAKERS)
def test_random_sizes_match_the_reference(make, dtype):
    for case in random_cases(make, dtype, how_many(3, 100)):
        assert_matches_reference(case, strict=True)
