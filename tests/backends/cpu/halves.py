"""Models for half precision, each with the layers that must get it."""

from dataclasses import replace

import numpy as np

from tests.backends.cpu.networks import Network
from tests.cases.convolution import NONE, RELU, VALID, window_fields
from tests.support.models import T, const

IN_HALVES = {}
"""For each model, the ops that give float16, but for casts."""
_MAKERS = {}


def example(in_halves):
    def register(make):
        IN_HALVES[make.__name__], _MAKERS[make.__name__] = sorted(in_halves.split()), make

    return register


def half_case(name):
    network = Network()
    return replace(network.case(_MAKERS[name](network)), tolerance=1e-2)


def _pointwise(network, x, weights):
    constants = const(weights[:, None, None], x.dtype), const(np.zeros(len(weights)), x.dtype)
    y = T((*x.shape[:3], len(weights)), x.dtype)
    return network.add("CONV_2D", [x, *constants], y, "Conv2DOptions", **window_fields(1, 1, VALID, NONE))


@example("Conv2D HardSwish DepthwiseConv2D PRelu Conv2D Conv2D Pad Add MaxPool2D Conv2D")
def residual_blocks(network):
    wide = network.apply("HARD_SWISH", network.filter(network.image(1, 9, 10, 8), 24))
    narrow = network.filter(network.apply("PRELU", network.depthwise(wide), network.constant(24)), 8)
    padded = network.add("PAD", [narrow, const([[0, 0]] * 3 + [[0, 16]])], T(wide.shape))
    return network.filter(network.pool(network.sum(network.filter(narrow, 24), padded, RELU), "MAX", (2, 2)), 5)


@example("Conv2D Conv2D")
def squares_beyond_the_range(network):
    loud = _pointwise(network, network.image(1, 3, 4, 8), network.rng.normal(0, 300, (24, 8)))
    return network.filter(network.apply("SQRT", network.binary("MUL", loud, loud)), 5)


@example("Conv2D Conv2D")
def softmax(network):
    scores = network.filter(network.image(1, 3, 4, 8), 24)
    return network.filter(network.add("SOFTMAX", [scores], replace(scores), "SoftmaxOptions", beta=1), 5)


@example("Conv2D Conv2D")
def sum_with_a_float32(network):
    x = network.image(1, 3, 4, 8)
    return network.filter(network.sum(x, network.filter(x, 8)), 5)


@example("")
def weights_out_of_range(network):
    x = network.image(1, 3, 4, 8)
    return network.binary("MUL", *(_pointwise(network, x, network.rng.normal(0, size, (9, 8))) for size in (1e5, 1e-7)))


@example("Conv2D")
def long_sum(network):
    """Added up in float16, it would stop growing halfway."""
    return _pointwise(network, network.apply("LOGISTIC", network.image(1, 1, 7, 9001)), np.ones((5, 9001)))


@example("Conv2D Conv2D")
def float16_model(network):
    network.inputs.append(T((1, 3, 4, 8), np.float16))
    hidden = _pointwise(network, network.inputs[0], network.rng.normal(size=(24, 8)))
    return _pointwise(network, hidden, network.rng.normal(size=(5, 24)))
