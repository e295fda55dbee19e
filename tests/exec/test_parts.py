"""Concats, splits and slices whose tensors lie inside one another."""

from unittest.mock import patch

import numpy as np
import pytest

from onert_py import Session
from onert_py.backends.cpu.layers.movement import MovementLayer
from tests.backends.cpu.machines import Setup
from tests.backends.cpu.test_kernels import TARGET_NAMES
from tests.support.cases import assert_same
from tests.support.depth import how_many
from tests.support.transforming import TRANSFORMERS, build, inputs_for, normal

CONSTANTS = {
    "halves": [16, 16],
    "wide": normal(32, 16, 1, 1),
    "dense": normal(16, 16, 3, 3),
    "last": normal(16, 48, 1, 1),
}


def copying_ops(model, inputs):
    copying, plan = [], MovementLayer.plan

    def spy(layer, tensors):
        result = plan(layer, tensors)
        copying[:] = [op for op in copying if op is not layer.op] + [layer.op] * bool(result.calls)
        return result

    with patch.object(MovementLayer, "plan", spy):
        Session(model, "cpu").run(inputs)
    return {op.name for op in copying}


@pytest.mark.parametrize("size", ["1,16,9,11", "N,16,H,W"])
def test_a_split_and_a_concat_between_convolutions_copy_nothing(size):
    body = """c = Conv(x, wide) a, b = Split<axis = 1>(c, halves) d = Conv<pads = [1, 1, 1, 1]>(b, dense) e = Add(d, b)
        j = Concat<axis = 1>(a, b, e) y = Conv(j, last)"""
    model, inputs = build(f"float[{size}] x", body, **CONSTANTS), [normal(1, 16, 9, 11)]
    assert copying_ops(model, inputs) == {"Transpose"}
    assert_same(Session(model, "cpu").run(inputs), Session(model, "reference").run(inputs))


def random_network(rng):
    """Images of 16 channels at a time, which are split, joined and sliced in every order."""
    channels, lines, constants = {"x": 32}, [], {}
    for step in range(14):
        name, (a, b) = f"t{step}", rng.choice(list(channels)[-4:], 2)
        kind, width = rng.choice(["conv", "pool", "relu", "concat", "concat", "split", "slice", "reshape"]), channels[a]
        if kind == "conv":
            side, width = int(rng.choice([1, 3])), int(rng.choice([16, 32]))
            constants[f"w{step}"] = normal(width, channels[a], side, side) / 8
            lines.append(f'{name} = Conv<auto_pad = "SAME_UPPER">({a}, w{step})')
        elif kind == "pool":
            lines.append(f"{name} = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>({a})")
        elif kind == "concat" and width + channels[b] <= 96:
            width += channels[b]
            lines.append(f"{name} = Concat<axis = 1>({a}, {b})")
        elif kind == "split" and width > 16:
            constants[f"s{step}"], channels[f"u{step}"], width = [16, width - 16], 16, width - 16
            lines.append(f"u{step}, {name} = Split<axis = 1>({a}, s{step})")
        elif kind == "slice" and width > 16:
            constants[f"s{step}"], width = [width - 16], 16
            lines.append(f"{name} = Slice({a}, s{step}, end, axis)")
        elif kind == "reshape":
            lines.append(
                f"s{step} = Shape({a}) f{step} = Flatten({a}) n{step} = Neg(f{step}) {name} = Reshape(n{step}, s{step})"
            )
        else:
            lines.append(f"{name} = Tanh({a})")
        channels[name] = width
    size = rng.choice(["1,32,5,7", "2,32,4,4", "1,32,H,W", "N,32,H,4"])
    return build(f"float[{size}] x", " ".join(lines), ", ".join(list(channels)[-3:]), end=[999], axis=[1], **constants)


@pytest.mark.parametrize("seed", range(how_many(3, 64)))
def test_random_networks_agree_with_reference(seed):
    model = random_network(np.random.default_rng(seed))
    plain = Session(model, "reference", disabled_transformers=TRANSFORMERS)
    feeds = [inputs_for(plain, dynamic) for dynamic in (6, 1, 3)]
    for inputs, outputs in zip(feeds, Setup(TARGET_NAMES[seed % len(TARGET_NAMES)], 1 + seed % 3).run(model, feeds)):
        assert_same(outputs, plain.run(inputs), 1e-4)
    assert_same(Session(model, "cpu").profile(feeds[0]).outputs, plain.run(feeds[0]), 1e-4)
