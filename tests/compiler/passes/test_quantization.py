import numpy as np
import pytest
from onnxruntime import quantization

from onert_py import Session
from tests.support.transforming import assert_like_onnx_runtime, build, normal, transformed

SCALES = np.float32([0.01, 0.02, 0.03, 0.04])
CONSTANTS = {
    "s": 0.05,
    "t": 0.25,
    "z": np.uint8(120),
    "w": (normal(4, 4) * 40).astype(np.int8),
    "ws": SCALES,
    "wz": np.int8([0, 1, -2, 0]),
    "b": np.int32([5, -900, 70, 0]),
    "bs": SCALES * np.float32(0.05),
    "rows": SCALES[:, None],
    "fractions": SCALES * np.float32(0.02),
    "near_the_limit": SCALES * np.float32([0.05 * (2**31 - 99), -(2.0**40), 1, 0]),
    "coarse": np.float32([0.001, 1, 1, 1]),
    "twice": [1.0, 2.0],
    "halves": [2, 2],
    "filters": np.full((1, 40000), 255, np.uint8).T,
    "origin": np.uint8(0),
    "one": 1.0,
    "wide": 2.0**24,
    "low": 0.125,
    "high": 2.0,
}
DENSE = """q = QuantizeLinear(x, s, z) a = DequantizeLinear(q, s, z) m = DequantizeLinear<axis = 1>(w, ws, wz)
    c = DequantizeLinear<axis = 0>(b, bs) p = Gemm(a, m, c) r = Clip(p, low, high) y = QuantizeLinear(r, t, z)"""
DYNAMIC = """q, qs, qz = DynamicQuantizeLinear(x) i = MatMulInteger(q, w, qz, wz) f = Cast<to = 1>(i) k = Mul(qs, ws)
    p = Mul(f, k) y = Add(p, ws)"""


def ops(body):
    return transformed(build("float[4,4] x", body, **CONSTANTS))


@pytest.mark.parametrize("bias", ["c", "ws", "fractions", "near_the_limit"])
def test_a_group_becomes_one_integer_op(bias):
    assert ops(DENSE.replace("m, c)", f"m, {bias})")) == ["Quantize", "FullyConnected", "Identity"]


@pytest.mark.parametrize(("old", "new"), [("<axis = 1>", "<axis = 0>"), ("Gemm", "Gemm<alpha = 2.0>")])
def test_a_group_that_integer_sums_cannot_express_stays_float(old, new):
    assert "Dequantize" in ops(DENSE.replace(old, new))


@pytest.mark.parametrize("backend", ["reference", "cpu"])
def test_a_bias_smaller_than_a_step_of_the_sums_is_kept(backend):
    body = """q = QuantizeLinear(x, t, z) a = DequantizeLinear(q, t, z) m = DequantizeLinear<axis = 1>(dead, coarse)
        p = Gemm(a, m, small) r = QuantizeLinear(p, fine, z) y = DequantizeLinear(r, fine, z)"""
    model = build(
        "float[4,4] x", body, **CONSTANTS, dead=np.zeros((4, 4), np.int8), small=[0.05, 0.12, -0.07, 0], fine=0.01
    )
    assert assert_like_onnx_runtime(model, backend)[1].startswith("FullyConnected")


@pytest.mark.parametrize("backend", ["reference", "cpu"])
def test_sums_that_could_pass_32_bits_do_not_wrap(backend):
    body = """a = DequantizeLinear(x, one, origin) m = DequantizeLinear(filters, one, origin) p = MatMul(a, m)
        y = QuantizeLinear(p, wide, origin)"""
    session = Session(build("uint8[1,40000] x", body, **CONSTANTS), backend)
    assert session.run([np.full((1, 40000), 255, np.uint8)])[0].item() == round(40000 * 255 * 255 / 2**24)


@pytest.mark.parametrize(
    ("middle", "expected"),
    [
        ("c = Concat<axis = 0>(a, a)", ["Lookup", "Concat"]),
        ("b, c = Split<axis = 1>(a, halves)", ["Split", "Lookup"]),
        ("c = Resize(a, , twice)", ["Resample", "Lookup"]),
        ("g = Sigmoid(a) h = QuantizeLinear(g, s, z) i = DequantizeLinear(h, s, z) c = Mul(a, i)", ["Lookup"]),
    ],
)
def test_values_stay_8_bit_between_different_scales(middle, expected):
    left = ops(f"q = QuantizeLinear(x, s, z) a = DequantizeLinear(q, s, z) {middle} y = QuantizeLinear(c, t, z)")
    assert [op for op in left if op != "Identity"] == ["Quantize", *expected]


def test_dynamic_quantization_becomes_one_op():
    assert ops(DYNAMIC) == ["FullyConnected"]


@pytest.mark.parametrize(("old", "new"), [("qz, wz", "z, wz"), ("(qs, ws)", "(s, ws)"), ("(qs, ws)", "(qs, rows)")])
def test_other_scales_or_zero_points_keep_it_apart(old, new):
    assert "DynamicQuantize" in ops(DYNAMIC.replace(old, new))


class Samples(quantization.CalibrationDataReader):
    def __init__(self):
        self._feeds = iter([{"x": 2 * normal(4, 3, 12, 12)}])

    def get_next(self):
        return next(self._feeds, None)


@pytest.fixture
def network(tmp_path):
    body = """c = Conv<pads = [1, 1, 1, 1]>(x, w1, b) r = Relu(c) d = Conv<group = 8, pads = [1, 1, 1, 1]>(r, w2, b)
        a = Add(d, r) m = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(a) s = Sigmoid(m) u = Mul(s, m)
        v = AveragePool<kernel_shape = [2, 2]>(u) l = LeakyRelu(v) j = Concat<axis = 1>(l, v) p = GlobalAveragePool(j)
        f = Flatten(p) g = Gemm<transB = 1>(f, w3, b) y = MatMul(g, w4)"""
    weights = {"w1": normal(8, 3, 3, 3), "w2": normal(8, 1, 3, 3), "w3": normal(8, 16), "w4": normal(8, 5)}
    (tmp_path / "float.onnx").write_bytes(build("float[N,3,12,12] x", body, "float[N,5] y", b=normal(8), **weights))
    return tmp_path / "float.onnx", tmp_path / "quantized.onnx"


@pytest.mark.parametrize(
    ("form", "activations", "per_channel"),
    [("QDQ", "QInt8", True), ("QDQ", "QUInt8", False), ("QOperator", "QUInt8", True)],
)
@pytest.mark.slow
def test_models_of_onnx_runtimes_quantizer_run_on_integers(network, form, activations, per_channel):
    form, activations = quantization.QuantFormat[form], quantization.QuantType[activations]
    # Full-range weights overflow ONNX Runtime's own kernels on CPUs without VNNI.
    quantization.quantize_static(*network, Samples(), form, None, per_channel, True, activations)
    model = network[1].read_bytes()
    assert_like_onnx_runtime(model, "cpu", atol=0.02)
    assert {placed.backend for placed in Session(model).placement()} == {"cpu"}
    left = assert_like_onnx_runtime(model, "reference", atol=0.02)
    assert left.count("Transpose") == 1
    assert left[2:6] == ["Conv2D", "DepthwiseConv2D", "Add", "MaxPool2D"]
    assert left[-3:] == ["FullyConnected", "FullyConnected", "Dequantize"]


def test_a_dynamically_quantized_model_matches_onnx_runtime(network):
    quantization.quantize_dynamic(*network, weight_type=quantization.QuantType.QUInt8)
    assert assert_like_onnx_runtime(network[1].read_bytes(), "cpu", atol=0.01)[-1] == "FullyConnected"
