"""Kinds of damage that the fuzzer found a way through with."""

from dataclasses import replace

import numpy as np
import pytest
from flatbuffers import flexbuffers

from onert_py import ModelError, OnertError, Session
from onert_py.ir import FLOAT32, Element, Graph, Node, Operand, Quantization
from onert_py.ir.verifier import verify
from onert_py.ops.matmul import Einsum
from onert_py.ops.movement import Concat, Pad
from onert_py.ops.slicing import Slice
from onert_py.ops.svdf import SVDF
from tests.support.cases import assert_same, one_op
from tests.support.models import ModelBuilder, T, const
from tests.support.onnx_text import assert_matches_onnx_runtime, session_of
from tests.support.opencl import working_device
from tests.support.oracles import litert

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("op", [Einsum("a,a,a"), Concat(0), Slice(), Pad()], ids=lambda op: op.name)
def test_an_input_that_an_op_needs_cannot_be_absent(op):
    x, y = Operand(FLOAT32, (2,)), Operand(FLOAT32)
    with pytest.raises(ModelError, match="has 2 inputs"):
        verify(Graph([x], [y], [Node(op, [x, None, x], [y])]))


def test_every_output_of_a_copy_has_the_type_of_its_input():
    outputs = [T((9,), np.int32), T((9,), np.int8)]
    case = one_op(RNG, "UNPACK", [T((2, 9), np.int32)], outputs, "UnpackOptions", num=2)
    with pytest.raises(ModelError, match="is int32, but the output is int8"):
        Session(case.model)


@pytest.mark.parametrize("zero_point", [2**30, [0, 128]])
def test_weights_cannot_have_any_zero_point(zero_point):
    weights = const(np.ones((2, 3), np.int8), scale=np.ones(np.shape(zero_point)), zero_point=zero_point)
    x = T((1, 3), np.int8, 1.0)
    with pytest.raises(ModelError, match="which int8 cannot hold"):
        Session(one_op(RNG, "FULLY_CONNECTED", [x, weights], replace(x, shape=(1, 2))).model)


def test_a_mean_from_quantized_to_plain_integers_is_the_same_everywhere():
    case = one_op(RNG, "MEAN", [T((40, 7), np.uint8, 0.1), const([1])], T((40,), np.uint8))
    assert_same(*(Session(case.model, backend).run(case.inputs) for backend in ("cpu", "reference")))


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("LSTM<hidden_size = 4294967296>(x, w, w)", "hidden_size, 4294967296"),
        ("LSTM<hidden_size = 2>(x, w, w)", "hidden_size, 2"),
        ("LayerNormalization<axis = -4294967296>(x, x)", "axis -4294967296 does not exist"),
    ],
)
def test_an_attribute_is_checked_before_it_sizes_anything(node, message):
    with pytest.raises(ModelError, match=message):
        session_of(f"g (float[1, 1, 1] x, float[1, 4, 1] w) => (float y) {{ y = {node} }}")


@pytest.mark.parametrize("backend", ["reference", "cpu"])
@pytest.mark.parametrize("node", ["Resize<axes = [1, -1]>(x, , , n)", "Slice(x, n, n, axes)"])
def test_an_axis_cannot_be_named_twice(node, backend):
    constants = "<int64[2] n = {1, 3}, int64[2] axes = {1, -1}>"
    with pytest.raises(OnertError, match=r"\[1, -1\] names an axis twice"):
        session_of(f"g (float[2, 4] x) => (float[a, b] y) {constants} {{ y = {node} }}", backend).run([np.ones((2, 4))])


@pytest.mark.parametrize("value", ["inf", "nan"])
def test_a_pattern_does_not_read_a_float_constant_as_axes(value):
    text = f"g (float[2] x) => (float[2] y) <float c = {{{value}}}> {{ s = Add(x, c) r = Sqrt(s) y = Div(x, r) }}"
    assert_matches_onnx_runtime(text, [[[1, 2]]], "cpu")


@pytest.mark.parametrize("scale", [2.0**14, 2.0**20, 2.0**31, 2.0**32, 1e30])
@pytest.mark.parametrize("dtype", [np.int8, np.int16])
@pytest.mark.parametrize("code", ["CONV_2D", "FULLY_CONNECTED"])
def test_an_absurd_scale_overflows_alike_everywhere(code, dtype, scale):
    x, is_dense = T((1, 1, 9, 1), dtype, 1.0), code == "FULLY_CONNECTED"
    weights = const(np.ones((1, 1) if is_dense else (1, 1, 1, 1), np.int8), scale=scale)
    options = {} if is_dense else {"options": "Conv2DOptions", "stride_w": 1, "stride_h": 1}
    model = one_op(RNG, code, [x, weights], replace(x), **options).model
    inputs = [np.arange(-4, 5, dtype=dtype).reshape(x.shape)]
    assert_same(*(Session(model, backend).run(inputs) for backend in ("cpu", "reference")))


@pytest.mark.parametrize("backend", ["reference", "cpu", "opencl"])
def test_sums_wrap_at_32_bits(backend):
    if backend == "opencl":
        working_device()
    x, weights, bias = (
        T((2, 1), np.int8, 1.0),
        const(np.int8([[1]]), scale=2.0**-25),
        const([2**31 - 1], scale=2.0**-25),
    )
    model = one_op(RNG, "FULLY_CONNECTED", [x, weights, bias], replace(x)).model
    inputs = [np.int8([[0], [1]])]
    assert_same(Session(model, backend, strict=True).run(inputs), litert(model)(inputs))


def test_top_k_needs_an_integer_count():
    with pytest.raises(ModelError, match="k is float32, but must be an integer"):
        Session(one_op(RNG, "TOPK_V2", [T((5,)), const(2.0)], [T((2,)), T((2,), np.int32)]).model)


def test_a_quantized_svdf_needs_an_integer_bias():
    small, wide = (Element(np.dtype(dtype), Quantization.of(1.0)) for dtype in (np.int8, np.int16))
    with pytest.raises(ValueError, match="must hold integers"):
        SVDF(rank=1).check([small, small, wide, wide, FLOAT32], small)


def test_quantize_needs_a_quantized_output():
    with pytest.raises(ModelError, match="its output must be quantized"):
        Session(one_op(RNG, "QUANTIZE", [T((2,), np.int16, 1.0)], T((2,), np.int32)).model)


def test_a_variable_loads_though_a_batch_of_one_does_not_fit_it():
    builder = ModelBuilder()
    state = builder.add("NEG", [builder.input((2,), dynamic=(0,))], T((2,), variable=True))
    assert Session(builder.build(state), "cpu").run([[1, 2]])[0].tolist() == [-1, -2]


def vectors_that_share_their_items(depth):
    """Each is its length, two offsets back to the one before, and their types."""
    vector = flexbuffers.Type.VECTOR << 2
    return bytes([2, 0, 0, 0, 0, *[2, 5, 6, vector, vector] * depth, 4, vector, 1])


def with_a_wide_key():
    content = flexbuffers.Dumps({"a": 1})
    content[-4] = flexbuffers.Type.KEY << 2 | 1
    return bytes(content)


@pytest.mark.parametrize("options", [vectors_that_share_their_items(60), with_a_wide_key()], ids=["shared", "wide"])
def test_damaged_custom_options(options):
    with pytest.raises(ModelError, match="not a FlexBuffers map"):
        Session(one_op(RNG, "Einsum", [T((2,))], T((2,)), options).model)
