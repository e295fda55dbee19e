"""Small packages that between them use every part of the Program format, each with the inputs of some runs."""

from functools import cache

import numpy as np

import onert_py
from tests.backends.bulk.packages import compiled
from tests.backends.opencl.networks import Network
from tests.cases import control
from tests.support import samples
from tests.support.cases import random_values
from tests.support.models import ModelBuilder, T, const
from tests.support.onnx_text import parse

_LOOP = """m (int64 passes, bool go, float[N] x) => (float[N] y, float[P, N] rows, int64[P] numbers) {
    y, rows, numbers = Loop(passes, go, x) <body = b (int64 i, bool c, float[N] v)
            => (bool more, float[N] next, float[N] row, int64 number) {
        four = Constant <value = int64 {4}> ()
        more = Less(i, four)
        next = Add(v, x)
        row = Neg(v)
        number = Identity(i)
    }>
}"""
_STEERED = """m (float[N] x, int64[1] end) => (float[M] y, int64[1] extent, float[1] one, float[N] same) {
    start = Constant <value = int64[1] {1}> ()
    doubled = Add(x, x)
    part = Slice(doubled, start, end)
    y = Abs(part)
    extent = Shape(y)
    one = Constant <value = float[1] {1}> ()
    same = Identity(x)
}"""


def _floats(*shape):
    return random_values(np.random.default_rng(sum(shape)), shape)


def float_network():
    """A case that onert can run too."""
    network = Network()
    x = network.image(1, 5, 9, 12)
    return network.case(network.sum(x, network.conv(network.depthwise(network.conv(x, 43, kernel=3)), 12)))


def digits():
    model = (samples.DIGITS / "digits.tflite").read_bytes()
    (image,) = onert_py.Session(model, "reference").inputs
    shape = [max(extent, 1) for extent in image.shape]
    return model, [[random_values(np.random.default_rng(seed), shape, image.dtype)] for seed in range(2)]


def state():
    return samples.accumulator(), [[_floats(3)]] * 3


def state_in_a_loop():
    return control.accumulator(in_loop=True), [[_floats(2)]] * 2


def branches():
    model = control.if_with_branches_of_different_shapes(np.random.default_rng(0), True).model
    return model, [[np.array([choice]), _floats(size)] for choice, size in ((True, 3), (False, 70), (True, 500))]


def growing_while():
    model = control.while_that_grows_a_tensor(np.random.default_rng(0), 0).model
    return model, [[np.array(passes, np.int32), _floats(2)] for passes in (0, 1, 6, 3)]


def swapping_while():
    case = control.while_that_swaps_its_values(np.random.default_rng(0))
    return case.model, [case.inputs]


def nested_control():
    case = control.if_in_while_in_while(np.random.default_rng(0))
    return case.model, [case.inputs]


def stacking_loop():
    runs = ((3, True, 4), (0, True, 4), (9, False, 2), (9, True, 300))
    return parse(_LOOP).SerializeToString(), [[np.array(n), np.array(go), _floats(size)] for n, go, size in runs]


def steered_slice():
    runs = ((9, 4), (9, -2), (40, 2**39), (5, 0))
    return parse(_STEERED).SerializeToString(), [[_floats(size), np.array([end])] for size, end in runs]


def guarded_gather():
    builder = ModelBuilder()
    rows = builder.add("GATHER", [const([[1.0], [2.0]]), builder.input((1,), np.int32)], T((1, 1)), "GatherOptions")
    return builder.build(rows), [[np.array([at], np.int32)] for at in (1, 0)]


MODELS = {
    make.__name__: make
    for make in (
        *(digits, state, state_in_a_loop, branches, growing_while, swapping_while, nested_control),
        *(stacking_loop, steered_slice, guarded_gather),
    )
}


@cache
def package_and_runs(name, folder, target="host"):
    """Without an example of its shapes, a first axis would be taken for a batch of 1."""
    model, runs = MODELS[name]()
    example = {at: array.shape for at, array in enumerate(runs[0])}
    return compiled(model, folder / f"{name}-{target}", target, (1, 2), examples=[example]), runs
