"""Small models of several operators, and the comparison of a backend's results with those of `reference`."""

import numpy as np

import onert_py
from tests.cases.convolution import NONE, RELU, RELU6, SAME, weights_and_bias, window_fields
from tests.support.cases import Case, activations, assert_same, random_values
from tests.support.models import ModelBuilder, const


class Network(ModelBuilder):
    """Each method adds an operator and returns its output."""

    def __init__(self, dtype=np.float32, seed=0):
        super().__init__()
        self.dtype, self.rng = dtype, np.random.default_rng(seed)

    def image(self, *shape):
        self.inputs.append(self.result(shape))
        return self.inputs[-1]

    def result(self, shape):
        return activations(self.rng, shape, self.dtype)

    def conv(self, x, outputs, kernel=1, activation=NONE):
        constants = weights_and_bias(self.rng, x, (outputs, kernel, kernel, x.shape[-1]))
        fields = window_fields(1, 1, SAME, activation)
        return self.add("CONV_2D", [x, *constants], self.result((*x.shape[:-1], outputs)), "Conv2DOptions", **fields)

    def depthwise(self, x):
        constants = weights_and_bias(self.rng, x, (1, 3, 3, x.shape[-1]), axis=3)
        fields = window_fields(1, 1, SAME, RELU6) | {"depth_multiplier": 1}
        return self.add("DEPTHWISE_CONV_2D", [x, *constants], self.result(x.shape), "DepthwiseConv2DOptions", **fields)

    def sum(self, a, b, activation=NONE):
        y = self.result(np.broadcast_shapes(a.shape, b.shape))
        return self.add("ADD", [a, b], y, "AddOptions", fused_activation_function=activation)

    def apply(self, code, x, *constants):
        return self.add(code, [x, *constants], self.result(x.shape))

    def case(self, *outputs):
        return Case(self.build(*outputs), [random_values(self.rng, x.shape, x.dtype) for x in self.inputs])


def residual_block(dtype=np.float32, shape=(1, 5, 9, 12)):
    network = Network(dtype)
    x = network.image(*shape)
    branch = network.conv(network.depthwise(network.conv(x, 43, activation=RELU6)), shape[-1])
    return network.case(network.apply("HARD_SWISH", network.sum(x, branch, RELU)))


def prelu_block():
    network = Network()
    slopes = const(random_values(network.rng, (1, 1, 19)))
    return network.case(network.apply("PRELU", network.conv(network.image(2, 4, 5, 3), 19, kernel=3), slopes))


def swish_block():
    network = Network()
    y = network.conv(network.image(1, 4, 5, 8), 19)
    return network.case(network.add("MUL", [y, network.apply("LOGISTIC", y)], network.result(y.shape), "MulOptions"))


def assert_matches_reference(case, **options):
    session, reference = onert_py.Session(case.model, "opencl", **options), onert_py.Session(case.model, "reference")
    for _ in range(case.runs):
        assert_same(session.run(case.inputs), reference.run(case.inputs), case.tolerance)
    return session


def on_device(session):
    return [placed.op for placed in session.placement() if placed.backend == "opencl"]
