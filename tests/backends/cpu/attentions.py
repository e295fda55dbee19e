"""Attention in each of its spellings, with any lengths."""

from dataclasses import dataclass

import numpy as np

from onert_py import Session
from tests.support.cases import Case
from tests.support.transforming import build, normal

LENGTHS = (1, 1), (1, 17), (2, 64), (3, 65), (4, 3), (7, 48), (8, 49), (9, 8), (12, 15), (13, 130), (16, 16), (17, 97)
LENGTHS += (32, 63), (33, 5), (48, 129), (49, 50), (100, 100), (1, 300)
"""Queries and keys, round the edges of registers, tiles and blocks on every target."""


@dataclass
class Spelling:
    inputs: str
    body: str
    opset: int = 18

    def model(self):
        return build(self.inputs, self.body, "y", self.opset, **_CONSTANTS)

    def feed(self, infos, batch, queries, keys):
        """Each mask hides some of the first keys and of the last, and none of a row in between."""
        sizes, rng = {"B": batch, "S": queries, "T": keys}, np.random.default_rng([queries, keys])
        feed = {}
        for info, declared in zip(infos, self.inputs.split("] ")):
            extents = [each.strip() for each in declared.partition("[")[2].split(",")]
            shape = [sizes.get(each) or int(each) for each in extents]
            first = rng.integers(0, keys // 3 + 1, (*shape[:-1], 1))
            seen = (np.arange(shape[-1]) >= first) & (np.arange(shape[-1]) <= first + keys // 2)
            values = rng.standard_normal(shape, np.float32)
            masks = {"seen": seen, "hidden": ~seen, "mask": np.where(seen, values, np.float32(-np.inf))}
            feed[info.name] = masks.get(info.name, values)
        return feed


_CONSTANTS = {
    "eighth": 0.125,
    "three": 3.0,
    "zero": 0.0,
    "lowest": float(np.finfo(np.float32).min),
    "mild": -2.0,
    "heads": [0, 0, 4, -1],
    "joined": [0, 0, -1],
    "two": [2],
    "last": [-1],
    "twice": [2, 1, 1],
    "ungrouped": [0, 4, -1, 24],
    "grouped": [0, 2, -1, 24],
    "thirds": [0, 0, 3, 2, 15],
    "slopes": normal(4, 1, 1),
}
_BY_HEAD = "float[B,4,S,{0}] q, float[B,4,T,{0}] k, float[B,4,T,{1}] v"
_PRODUCT = "kt = Transpose<perm=[0,1,3,2]>(k)  s = MatMul(q, kt)"
_MIX = "p = Softmax(m)  y = MatMul(p, v)"


def _heads(name, shape="heads", order="0,2,1,3"):
    return f"{name}4 = Reshape({name}, {shape})  {name}h = Transpose<perm=[{order}]>({name}4)"


SPELLINGS = {
    "bare": Spelling("float[S,5] q, float[5,T] k, float[T,1] v", f"m = MatMul(q, k) {_MIX}"),
    "one head": Spelling(
        "float[3,S,16] q, float[1,T,16] k, float[1,T,16] v, bool[1,T] seen",
        "kt = Transpose<perm=[0,2,1]>(k)  s = MatMul(q, kt)  m = Where(seen, s, lowest)  " + _MIX,
    ),
    "deep": Spelling(_BY_HEAD.format(270, 67), f"{_PRODUCT} m = Mul(s, eighth) {_MIX}"),
    "bert": Spelling(
        "float[B,S,128] q, float[B,T,128] k, float[B,T,128] v, float[B,1,1,T] mask",
        f"""{_heads("q")} {_heads("k", order="0,2,3,1")} {_heads("v")}
        s = MatMul(qh, kh)  d = Div(s, three)  m = Add(d, mask)  p = Softmax(m)  o = MatMul(p, vh)
        t = Transpose<perm=[0,2,1,3]>(o)  y = Reshape(t, joined)""",
    ),
    "heads folded into the batch": Spelling(
        _BY_HEAD.format(16, 16) + ", float[B,1,S,T] mask",
        """qs = Shape<start=2>(q)  ks = Shape<start=2>(k)  q3 = Concat<axis=0>(last, qs)  k3 = Concat<axis=0>(last, ks)
        qf = Reshape(q, q3)  kf = Reshape(k, k3)  vf = Reshape(v, k3)  kt = Transpose<perm=[0,2,1]>(kf)
        s = MatMul(qf, kt)  flat_shape = Shape(s)  rows = Shape<end=3>(q)  full = Concat<axis=0>(rows, last)
        s4 = Reshape(s, full)  m4 = Add(mask, s4)  m = Reshape(m4, flat_shape)  p = Softmax(m)  y = MatMul(p, vf)""",
    ),
    "repeated keys, safe softmax": Spelling(
        "float[B,4,S,24] q, float[B,2,T,24] k, float[B,2,T,24] v, float[B,1,S,T] mask",
        """k5 = Unsqueeze(k, two)  ke = Expand(k5, twice)  kr = Reshape(ke, ungrouped)
        v5 = Unsqueeze(v, two)  ve = Expand(v5, twice)  vr = Reshape(ve, ungrouped)
        kt = Transpose<perm=[0,1,3,2]>(kr)  a = Mul(q, eighth)  b = Mul(three, kt)  s = MatMul(a, b)  m = Add(s, mask)
        p = Softmax(m)  bad = IsNaN(p)  safe = Where(bad, zero, p)  y = MatMul(safe, vr)""",
    ),
    "groups folded into the rows, turned values": Spelling(
        "float[B,S,96] q, float[B,2,T,24] k, float[B,2,24,T] v, float[1,1,S,T] mask",
        f"""{_heads("q")} g = Reshape(qh, grouped)  kt = Transpose<perm=[0,1,3,2]>(k)  s = MatMul(g, kt)
        both = Concat<axis=2>(mask, mask)  m = Add(s, both)  p = Softmax(m)  vt = Transpose<perm=[0,1,3,2]>(v)
        o = MatMul(p, vt)  u = Reshape(o, ungrouped)  y = Transpose<perm=[0,2,1,3]>(u)""",
    ),
    "one head of keys": Spelling(
        "float[B,7,S,8] q, float[B,1,T,8] k, float[B,1,T,8] v, bool[S,T] seen",
        f"{_PRODUCT} m = Where(seen, s, lowest) {_MIX}",
    ),
    "a fill that hides nothing": Spelling(
        _BY_HEAD.format(8, 9) + ", bool[B,1,1,T] hidden", f"{_PRODUCT} m = Where(hidden, mild, s) {_MIX}"
    ),
    "two masks and a cap": Spelling(
        _BY_HEAD.format(8, 8) + ", bool[S,T] seen, float[1,4,S,T] bias",
        f"""{_PRODUCT} d = Div(s, three)  t = Tanh(d)  c = Mul(t, three)
        w = Where(seen, c, lowest)  m = Add(w, bias) {_MIX}""",
    ),
    "a bias for each head, scaled late": Spelling(
        _BY_HEAD.format(8, 8), f"{_PRODUCT} b = Add(s, slopes)  m = Mul(b, eighth) {_MIX}"
    ),
    "packed projections": Spelling(
        "float[B,S,90] x",
        """r = Reshape(x, thirds)  t = Transpose<perm=[2,0,3,1,4]>(r)  q, k, v = Split<num_outputs=3>(t)
        kt = Transpose<perm=[0,1,2,4,3]>(k)  m = MatMul(q, kt)  p = Softmax(m)  y = MatMul(p, v)""",
    ),
    "channels first": Spelling(
        "float[B,2,12,S] q, float[B,2,12,T] k, float[B,2,20,T] v",
        """qt = Transpose<perm=[0,1,3,2]>(q)  m = MatMul(qt, k)  p = Softmax(m)  pt = Transpose<perm=[0,1,3,2]>(p)
        y = MatMul(v, pt)""",
    ),
    "no contiguous axis": Spelling(
        "float[S,6,4] q, float[T,6,4] k, float[T,10,4] v",
        """qt = Transpose<perm=[2,0,1]>(q)  kt = Transpose<perm=[2,1,0]>(k)  vt = Transpose<perm=[2,0,1]>(v)
        m = MatMul(qt, kt)  p = Softmax(m)  o = MatMul(p, vt)  y = Transpose<perm=[1,2,0]>(o)""",
    ),
    "ONNX's own": Spelling(
        "float[B,S,64] q, float[B,T,32] k, float[B,T,48] v, float[S,T] mask",
        "y = Attention<q_num_heads=4, kv_num_heads=2, softcap=3.0>(q, k, v, mask)",
        opset=23,
    ),
    "MultiHeadAttention": Spelling(
        "float[B,S,64] q, float[B,T,64] k, float[B,T,64] v",
        "y = com.microsoft.MultiHeadAttention<num_heads=4>(q, k, v)",
    ),
}


def attention_case(name, number):
    spelling = SPELLINGS[name]
    model = spelling.model()
    feed = spelling.feed(Session(model, "reference").inputs, 1 + number % 2, *LENGTHS[number % len(LENGTHS)])
    return Case(model, list(feed.values()), 1e-4)
