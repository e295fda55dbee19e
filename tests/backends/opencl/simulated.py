"""The program that runs under oclgrind."""

from dataclasses import replace

import numpy as np

from onert_py.backends.opencl.device import open_device
from tests.backends.opencl.networks import assert_matches_reference, prelu_block, residual_block
from tests.backends.opencl.variants import assert_variants_match_reference
from tests.cases.convolution import depthwise_conv_2d
from tests.support.cases import case_names, make_case
from tests.support.depth import sample

if __name__ == "__main__":
    device = open_device("oclgrind")
    device.abilities = replace(device.abilities, dot="PORTABLE")
    wide = depthwise_conv_2d(np.random.default_rng(0), shape=(1, 1, 47, 33), stride=2)
    for case in *map(make_case, sample(case_names(), 100)), prelu_block(), wide:
        assert_matches_reference(case, device="oclgrind")
    assert_matches_reference(replace(residual_block(), tolerance=3e-3), device="oclgrind", fp16=True)
    assert_variants_match_reference(device, device.abilities)
    # A CPU's kernels skip some bounds checks, and its widest vectors reach furthest past the end of a tensor.
    device.is_cpu = True
    assert_variants_match_reference(device, replace(device.abilities, is_cpu=True, lanes=16))
