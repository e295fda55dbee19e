"""Packages whose shapes are only known in the run, against ONNX Runtime."""

from itertools import product
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from onnx import numpy_helper

from onert_py import ExecutionError
from onert_py.backends.cpu import host
from tests.backends.bulk.packages import compiled, trusted
from tests.support.depth import IS_THOROUGH
from tests.support.language_models import onnx_decoder
from tests.support.onnx_text import parse
from tests.support.samples import accumulator

CENTRED = "g (float[1, N, 8] x) => (float[1, N, 8] y) { m = ReduceMean<keepdims = 0>(x) y = Sub(x, m) }"
MODELS = {
    "reduction": CENTRED,
    "count from values": """g (float[1, N, 8] x) => (float[M] y) {
        zero = Constant<value_float = 0.0>() positive = Greater(x, zero) at = NonZero(positive) rows = Transpose(at)
        picked = GatherND(x, rows) y = Exp(picked) }""",
    "float range": """g (float[1, N, 8] x) => (float[M] y) {
        zero = Constant<value_float = 0.0>() one = Constant<value_float = 1.0>() size = Size(x)
        limit = Cast<to = 1>(size) y = Range(zero, limit, one) }""",
    "branch": """g (float[1, N, 8] x) => (float[1, N, 8] y) {
        zero = Constant<value_float = 0.0>() total = ReduceSum<keepdims = 0>(x) positive = Greater(total, zero)
        y = If(positive) <then_branch = a () => (float[1, N, 8] p) { p = Abs(x) },
                          else_branch = b () => (float[1, N, 8] q) { q = Softmax<axis = 1>(x) }> }""",
}


def assert_agree(session, model, feeds):
    oracle = onnxruntime.InferenceSession(model)
    for feed in feeds:
        for got, want in zip(session.run(feed), oracle.run(None, feed), strict=True):
            assert got.shape == want.shape
            np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)


def rows(count):
    return {"x": np.random.default_rng(count).standard_normal((1, count, 8), np.float32)}


@pytest.mark.parametrize("name", MODELS)
def test_any_length_runs(name, tmp_path):
    model = parse(MODELS[name]).SerializeToString()
    session = trusted(compiled(model, tmp_path / "package"))
    assert session.inputs[0].shape == (1, -1, 8)
    assert_agree(session, model, map(rows, (1, 2, 3, 9, 64, 65, 777, 20_001)))


def test_a_vector_keeps_its_dynamic_length(tmp_path):
    model = parse("g (float[N] x) => (float[N] y) { y = Softmax(x) }").SerializeToString()
    assert_agree(trusted(compiled(model, tmp_path / "package")), model, ({"x": rows(n)["x"].ravel()} for n in (1, 50)))


def test_any_small_mask_runs(tmp_path):
    model = parse("g (bool[2, 3] x) => (int64[2, N] y) { y = NonZero(x) }").SerializeToString()
    masks = ({"x": np.reshape(bits, (2, 3))} for bits in product((False, True), repeat=6))
    assert_agree(trusted(compiled(model, tmp_path / "package")), model, masks)


def test_extents_that_the_weights_decide_are_found(tmp_path):
    model = parse("g (float[A, B, C] x) => (float[A, 3, 37] y) { c = Conv<strides = [2]>(x, w) y = Add(c, positions) }")
    for name, shape in (("w", (3, 11, 2)), ("positions", (3, 37))):
        model.graph.initializer.append(numpy_helper.from_array(np.ones(shape, np.float32), name))
    model = model.SerializeToString()
    assert_agree(trusted(compiled(model, tmp_path / "package")), model, [{"x": np.ones((1, 11, 74), np.float32)}])


def test_a_limit_is_enforced(tmp_path):
    model = parse(CENTRED).SerializeToString()
    session = trusted(compiled(model, tmp_path / "package", limits={"x": (1, 40, 8)}))
    with pytest.raises(ExecutionError, match=r"\[1, 41, 8\].*compile it again"):
        session.run(rows(41))
    assert_agree(session, model, [rows(40)])


@pytest.mark.skipif(not IS_THOROUGH, reason="it plans many classes of sizes")
def test_a_language_model_prefills_and_decodes(tmp_path):
    session = trusted(compiled(model := onnx_decoder(), tmp_path / "package"))

    def feed(past, new):
        shapes = {"input_ids": (1, new), "attention_mask": (1, past + new), "position_ids": (1, new)}
        return {
            x.name: np.ones(shapes.get(x.name) or (1, x.shape[1], past, x.shape[3]), x.dtype) for x in session.inputs
        }

    assert_agree(session, model, [feed(0, 7), feed(7, 1), feed(130, 1), feed(3, 20)])


def test_all_signatures_are_kept(tmp_path):
    stream = trusted(compiled(accumulator(), tmp_path / "package"), signature="add").stream()
    stream.run([np.float32([1, 2, 3])])
    assert stream.for_signature("read").run([[2]])[0].tolist() == [2, 4, 6]


@pytest.mark.skipif(host.architecture() != "x86_64", reason="the package holds x86-64 code")
def test_a_package_of_version_2_still_runs():
    """It is the branching model, compiled for x86-64-v2 and 2 threads. It must never be made again."""
    session = trusted(Path(__file__).with_name("version_2.zip"), threads=2)
    assert_agree(session, parse(MODELS["branch"]).SerializeToString(), map(rows, (1, 2, 3, 300, 301)))
