"""The program that runs under oclgrind."""

from dataclasses import replace
from itertools import product

import numpy as np

from onert_py.backends.opencl.device import open_device
from onert_py.backends.opencl.tuning import Tuning
from tests.backends.opencl.geometry import MAKERS, random_cases
from tests.backends.opencl.networks import assert_matches_reference, prelu_block, residual_block
from tests.cases.convolution import depthwise_conv_2d
from tests.support.cases import case_names, make_case
from tests.support.depth import how_many, sample


def tiled_cases():
    yield from (residual_block(), residual_block(np.int8), prelu_block())
    yield depthwise_conv_2d(np.random.default_rng(0), shape=(1, 1, 47, 33), stride=2)
    for make, dtype in product(MAKERS, [np.float32, np.int8]):
        yield from random_cases(make, dtype, how_many(0, 10))


if __name__ == "__main__":
    for case in *map(make_case, sample(case_names(), 100)), *tiled_cases():
        assert_matches_reference(case, device="oclgrind")
    assert_matches_reference(replace(residual_block(), tolerance=3e-3), device="oclgrind", fp16=True)

    # The widest vectors reach furthest past the end of a tensor.
    open_device("oclgrind").tuning = Tuning.of(is_cpu=True, vector_width=16)
    for case in tiled_cases():
        assert_matches_reference(case, device="oclgrind")
