from collections import Counter

import numpy as np
import pytest

from onert_py import Session
from onert_py.exec import FunctionSequence, HookFunction, IFunction, NopFunction
from onert_py.plugin import BackendContext, KernelGenerator
from tests.cases.control import repeat
from tests.support.graphs import apply
from tests.support.models import ModelBuilder, T, const


@pytest.mark.parametrize("executor", ["Linear", "Dataflow", "Parallel"])
@pytest.mark.parametrize("backends", ["reference", "cpu", "mock;cpu"])
def test_prepare_runs_exactly_once_for_each_layer_inside_gen_kernels(monkeypatch, mock_devices, backends, executor):
    layers, prepared, generating = [], Counter(), []
    generate, gen_kernels = KernelGenerator.generate, BackendContext.gen_kernels

    def counting_generate(self, node):
        layer = generate(self, node)
        prepare = layer.prepare
        layer.prepare = lambda: (prepared.update([(node, bool(generating))]), prepare())
        layers.append(node)
        return layer

    def flagged_gen_kernels(self):
        generating.append(self)
        functions = gen_kernels(self)
        generating.pop()
        return functions

    monkeypatch.setattr(KernelGenerator, "generate", counting_generate)
    monkeypatch.setattr(BackendContext, "gen_kernels", flagged_gen_kernels)
    builder = ModelBuilder()
    inputs = [builder.input((1, 4), dynamic=(0,)), const(np.eye(4), np.float32), None]
    y = builder.add("FULLY_CONNECTED", inputs, T((1, 4), dynamic=(0,)), "FullyConnectedOptions")
    results = repeat(builder, builder, const(2), [apply(builder, "TANH", y)], lambda g, x: [apply(g, "NEG", x)])
    session = Session(builder.build(*results), backends, executor=executor)
    once = Counter((node, True) for node in layers)
    assert len(layers) == len(session.placement())
    assert prepared == once

    for batch in (1, 4, 1, 4):
        x = np.ones((batch, 4), np.float32)
        np.testing.assert_allclose(session.run([x])[0], np.tanh(x), rtol=1e-5)
        session.profile([x])
        session.reset()
    assert prepared == once


class Say(IFunction):
    """Appends its words to the frame, and takes over those of a following Say."""

    def __init__(self, words):
        self.words = words

    def run(self, frame):
        frame.append(self.words)

    def absorb(self, following):
        self.words += getattr(following, "words", "")
        return isinstance(following, Say)


def test_a_sequence_drops_nops_and_merges_neighbours_but_never_across_a_hook():
    hooked = HookFunction(Say("c"), lambda frame: frame.append("<"), lambda frame: frame.append(">"))
    said = []
    FunctionSequence([Say("a"), NopFunction(), Say("b"), hooked, Say("d")]).bind(said).run(said)
    assert said == ["ab", "<", "c", ">", "d"]
