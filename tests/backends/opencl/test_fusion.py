import numpy as np
import pytest

import onert_py
from tests.backends.opencl.networks import (
    Network,
    assert_matches_reference,
    on_device,
    prelu_block,
    residual_block,
    swish_block,
)
from tests.support.cases import assert_same, random_values


@pytest.mark.parametrize("dtype", [np.float32, np.int8])
def test_a_residual_and_an_activation_join_the_convolution(dtype):
    session = assert_matches_reference(residual_block(dtype))
    assert on_device(session) == ["Conv2D", "DepthwiseConv2D", "Conv2D+Add+HardSwish"]


def test_prelu_joins_the_convolution():
    assert on_device(assert_matches_reference(prelu_block())) == ["Conv2D+PRelu"]


def test_swish_joins_the_convolution():
    assert on_device(assert_matches_reference(swish_block())) == ["Conv2D+Logistic+Mul"]


def test_a_result_that_is_needed_elsewhere_is_not_fused():
    network = Network()
    x = network.image(1, 5, 9, 12)
    y = network.conv(x, 12)
    assert on_device(assert_matches_reference(network.case(network.sum(y, x), y))) == ["Conv2D", "Add"]


def test_a_fused_residual_may_turn_out_to_be_broadcast():
    network = Network()
    x, other = network.image(1, 5, 9, 12), network.image(1, 5, 9, 12)
    x.dynamic = other.dynamic = (0,)
    model = network.case(network.sum(network.conv(x, 12), other)).model
    session, reference = onert_py.Session(model, "opencl"), onert_py.Session(model, "reference")
    assert on_device(session) == ["Conv2D+Add"]
    for batches in (1, 1), (3, 1), (1, 2), (4, 4), (0, 1), (1, 1):
        inputs = [random_values(network.rng, (batch, 5, 9, 12)) for batch in batches]
        assert_same(session.run(inputs), reference.run(inputs))
