"""Files whose operators are not in topological order."""

import random

import numpy as np
import pytest
from onnx import helper

import onert_py
from onert_py.errors import ModelError
from onert_py.loaders import load
from tests.support.onnx_text import parse, session_of

NESTED = """g (float[3] x, bool p, int64 n) => (float[3] y) {
    a = Tanh(x)  b = local.F(a)  c = Neg(x)  d = Exp(x)  e = Abs(x)
    f = If(p) <then_branch = t () => (float[3] r) { u = Mul(b, c)  v = Sin(u)  r = Add(v, u) },
               else_branch = o () => (float[3] s) {
                   k = Cos(b)
                   s = Loop(n, , k) <body = l (int64 i, bool go, float[3] z) => (bool again, float[3] w) {
                       again = Identity(go)  h = Mul(z, d)  w = Sub(h, k) }> }>
    y = Add(f, e) }
    <domain: "local", opset_import: ["" : 18]> F (m) => (q) { j = Relu(m)  l = Sigmoid(j)  q = Add(l, m) }"""


def shuffle(owner, rng):
    nodes = rng.sample(list(owner.node), len(owner.node))
    for attribute in (attribute for node in nodes for attribute in node.attribute if attribute.HasField("g")):
        shuffle(attribute.g, rng)
    del owner.node[:]
    owner.node.extend(nodes)


@pytest.mark.parametrize("seed", range(6))
def test_graphs_subgraphs_and_functions_in_any_order(seed):
    model, rng = parse(NESTED), random.Random(seed)
    for owner in (model.graph, *model.functions):
        shuffle(owner, rng)
    shuffled, ordered = onert_py.Session(model.SerializeToString(), "reference"), session_of(NESTED)
    for choice in (True, False):
        inputs = [[0.5, -1, 2], choice, 2]
        np.testing.assert_array_equal(shuffled.run(inputs), ordered.run(inputs))


def test_operators_keep_their_indices_in_the_file():
    model = parse("g (float[3] x) => (float[3] y) { y = Tanh(b)  a = Exp(x)  b = Neg(a) }")
    nodes = load(model.SerializeToString()).main.nodes
    assert [(node.code, node.origin) for node in nodes] == [("Exp", (1,)), ("Neg", (2,)), ("Tanh", (0,))]


def test_a_reversed_chain_longer_than_the_stack_is_deep():
    model = parse("g (float x3000) => (float x0) { x0 = Identity(x1) }")
    model.graph.node.extend(helper.make_node("Identity", [f"x{at + 1}"], [f"x{at}"]) for at in range(1, 3000))
    assert onert_py.Session(model.SerializeToString(), "reference").run([7])[0] == 7


@pytest.mark.parametrize(
    "body",
    [
        "y = Add(x, y)",
        "a = Neg(y)  y = Add(x, a)",
        "y = If(p) <then_branch = t () => (float r) { r = Neg(y) }, else_branch = e () => (float s) { s = Neg(x) }>",
    ],
)
def test_a_cycle_is_named(body):
    with pytest.raises(ModelError, match=r"cycle.*'[ay]'"):
        session_of(f"g (float x, bool p) => (float y) {{ {body} }}")
