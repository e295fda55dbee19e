import weakref
import zlib

import numpy as np
import pytest
from ml_dtypes import int4, uint4

from onert_py import ModelError, Session
from onert_py.backends.cpu.convolution.blocks import BlockDense
from onert_py.backends.cpu.target import TARGETS
from onert_py.loaders import load
from onert_py.plugin import GraphTransformer
from tests.backends.cpu.block_products import PRODUCTS, block_product
from tests.backends.cpu.machines import Setup
from tests.backends.cpu.test_kernels import TARGET_NAMES
from tests.support.contrib import BACKENDS, assert_agrees, oracle_of
from tests.support.depth import sample
from tests.support.transforming import assert_close, build, normal

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("name", sample([f"{target}:{name}" for target in TARGET_NAMES for name in PRODUCTS], 24))
def test_every_edge_agrees_with_onnx_runtime(name):
    target, case = name.split(":")
    model, feeds = block_product(case)
    oracle, reference = oracle_of(model), Session(model, "reference")
    choice = zlib.adler32(name.encode())
    setup = Setup(target, 1 + choice % 3, reads_in_one_stream=choice % 5 < 2)
    for [x], outputs in zip(feeds, setup.run(model, feeds)):
        assert_close(outputs, oracle.run(None, {"x": x}))
        assert_close(reference.run([x]), outputs)


def product(attributes, inputs="x, codes, scales", dtype="float", **constants):
    body = f"y = com.microsoft.MatMulNBits<K=64, N=24, bits=4, block_size=32{attributes}>({inputs})"
    codes, scales = RNG.integers(0, 256, (24, 2, 16), np.uint8), normal(24, 2).astype(dtype + "32" * (dtype == "float"))
    return build(f"{dtype}[S,64] x", body, f"{dtype}[S,24] y", **{"codes": codes, "scales": scales / 8} | constants)


@BACKENDS
def test_inputs_are_only_quantized_where_the_file_allows(backend):
    exact, rounded, x = product(""), product(", accuracy_level=4"), normal(5, 64)
    assert_agrees(exact, backend, [{"x": x}])
    assert_agrees(rounded, backend, [{"x": x}], atol=2e-4)


@BACKENDS
def test_a_block_of_zeros_or_with_a_nan_spoils_no_other_row(backend):
    x = normal(3, 64)
    x[0], x[1, 40] = 0, np.nan
    [y] = Session(product(", accuracy_level=4"), backend).run([x])
    assert not y[0].any() and np.isnan(y[1]).all() and np.isfinite(y[2]).all()


@BACKENDS
@pytest.mark.parametrize(
    "model",
    [
        product("", "x, codes, scales, points", points=RNG.uniform(0, 15, (24, 2))),
        product("", "x, codes, scales, points", points=np.full((24, 2), 3.0)),
        product("", 'x, codes, scales, "", blocks', blocks=RNG.permutation(np.int32([0, 1] * 32))),
    ],
    ids=["fractional zero points", "whole float zero points", "scattered blocks"],
)
def test_the_rarer_forms(model, backend):
    assert_agrees(model, backend, [{"x": normal(3, 64)}])


@BACKENDS
def test_float16(backend):
    assert_agrees(product("", dtype="float16"), backend, [{"x": normal(3, 64)}], atol=2e-3)


def test_weights_that_do_not_fit_are_refused():
    with pytest.raises(ModelError, match="do not fit N, K"):
        Session(product("", scales=normal(24, 3)))


@BACKENDS
@pytest.mark.parametrize("has_points", [False, True])
@pytest.mark.parametrize(("dtype", "bits"), [(np.uint8, 2), (np.uint8, 4), (np.uint8, 8), (int4, 4), (uint4, 4)])
def test_a_table_in_blocks(dtype, bits, has_points, backend):
    per_entry = 8 // bits if dtype is np.uint8 else 1
    table, points = (RNG.integers(0, 256, (9, -(-count // per_entry))).astype(dtype) for count in (48, 3))
    body = f"y = com.microsoft.GatherBlockQuantized<bits={bits}, block_size=16>(table, ids, scales{', z' * has_points})"
    model = build("int64[1,S] ids", body, "float[1,S,48] y", 21, table=table, scales=normal(9, 3), z=points)
    assert_agrees(model, backend, [{"ids": [[8, 0, -2]]}, {"ids": [[3]]}])


@BACKENDS
@pytest.mark.parametrize(("dtype", "block"), [(int4, 32), (uint4, 8), (np.int8, 4), (np.uint8, 16), (int4, 5)])
@pytest.mark.parametrize(
    ("body", "axis"), [("y = MatMul(x, w)", 0), ("y = Gemm<transB=1>(x, w)", 1), ("y = Gather(w, ids)", 1)]
)
@pytest.mark.slow
def test_dequantized_blocks_are_never_widened_at_load(body, axis, dtype, block, backend):
    grid = (40, -(-40 // block))[:: 1 if axis else -1]
    values, points = (RNG.integers(0, 256, shape).astype(dtype) for shape in ((40, 40), grid))
    body = f"w = DequantizeLinear<axis={axis}, block_size={block}>(values, scales, points) {body}"
    model = build("float[S,40] x, int64[2] ids", body, "y", 21, values=values, scales=normal(*grid), points=points)
    assert_agrees(model, backend, [{"x": normal(7, 40), "ids": [39, 1]}])
    seen = []

    class Weights(GraphTransformer):
        def apply(self, graph):
            seen[:] = (x.element.dtype for node in graph.nodes for x in node.present_inputs if x.shape == (40, 40))
            return False

    Session(model, "reference", transformers=[Weights()])
    assert seen == [np.int8]


@pytest.mark.parametrize("name", sample([f"{target}:{name}" for target in TARGETS for name in PRODUCTS], 24))
def test_packed_weights_are_the_only_copy_and_can_be_read_back(name):
    target, case = name.split(":")
    [node] = (node for node in load(block_product(case)[0]).main.nodes if node.op.name == "FullyConnected")
    weights = node.input(1)
    before, original = weights.data.copy(), weakref.ref(weights.data)
    BlockDense([node], TARGETS[target])
    assert original() is None
    np.testing.assert_array_equal(weights.data, before)
