"""Nodes made by hand, for attributes that no tflite operator has, and for lengths that call for teams."""

import numpy as np

from onert_py.compiler import compile_model
from onert_py.ir import Element, Graph, Model, Node, Operand
from onert_py.ir.quantization import Quantization
from onert_py.ops.attention import CacheUpdate
from onert_py.ops.convolution import Conv, FullyConnected, TransposeConv
from onert_py.ops.dynamic_range import DynamicRange
from onert_py.ops.matmul import BatchMatMul
from onert_py.ops.normalization import Normalize
from onert_py.ops.pooling import Pool
from onert_py.ops.quantized import Rounding
from onert_py.ops.reduction import ArgMinMax, Reduce
from onert_py.ops.scatter import ScatterND
from onert_py.ops.softmax import LogSoftmax, Softmax
from onert_py.ops.window import Window
from onert_py.options import Options
from tests.support.cases import assert_same, random_values

RNG = np.random.default_rng(0)
FLOAT, BYTE = Element.of(np.float32), Element.of(np.uint8, 0.25, 120)
SHORT = Element.of(np.int16, 1 / 4096)
LOPSIDED = Window((2, 3), (2, 1), ((3, 0), (1, 2)))
OVERHANGING = Window((2, 3), (1, 2), ((1, 0), (1, 1)), ceil_mode=True)


def given(*shape, element=FLOAT):
    return Operand(element, shape)


def constant(*shape, element=FLOAT):
    return Operand.constant(random_values(RNG, shape, element.dtype), element)


def integers(*values):
    return Operand.constant(np.array(values))


def blocks(outputs, depth, block, levels):
    grid = outputs, depth // block
    scales, zero_points = RNG.uniform(0.01, 0.1, grid).astype(np.float32), RNG.integers(levels, size=grid)
    element = Element(np.dtype(np.uint8), Quantization(scales, zero_points, 1, block))
    return Operand.constant(RNG.integers(levels, size=(outputs, depth)).astype(np.uint8), element)


NODES = {
    "dense_4_bit_blocks": (
        FullyConnected(dynamic_range=DynamicRange.BLOCKWISE),
        given(9, 64),
        blocks(19, 64, 32, 16),
    ),
    "dense_8_bit_blocks": (FullyConnected(), given(1, 48), blocks(19, 48, 16, 256)),
    "dense_of_odd_blocks": (FullyConnected(), given(2, 24), blocks(5, 24, 12, 16)),
    "dense_of_one_range": (
        FullyConnected(dynamic_range=DynamicRange.WHOLE_TENSOR),
        given(9, 20),
        constant(19, 20, element=BYTE),
    ),
    "dense_of_64_bit_sums": (
        FullyConnected(rounding=Rounding.ONCE_15_BIT),
        given(3, 2000, element=SHORT),
        constant(19, 2000, element=Element.of(np.int8, 1e-4)),
    ),
    "cache_that_grows": (CacheUpdate(), given(2, 3, 4, 5), given(2, 3, 2, 5), integers(5, 3), integers(7)),
    "cache_from_nothing": (CacheUpdate(), given(1, 3, 0, 5), given(1, 3, 2, 5), integers(0), integers(2)),
    "scatter_with_a_repeat": (
        ScatterND(from_end=True),
        given(2, 3, 19),
        integers((1, 2), (0, 1), (-1, -1)),
        given(3, 19),
    ),
    "scatter_of_one_value": (ScatterND(), given(4, 5), integers((3,), (0,)), given()),
    "scatter_to_one_place": (ScatterND(), given(4, 5), integers(3, 2), given()),
    "conv_1d": (Conv(Window((2,), (3,), ((4, 1),))), given(2, 21, 4), constant(19, 3, 4)),
    "conv_lopsided": (Conv(LOPSIDED), given(1, 9, 30, 3), constant(19, 3, 2, 3)),
    "conv_padded_1x1": (Conv(Window((1, 1), (1, 1), ((0, 1), (2, 0)))), given(1, 3, 4, 3), constant(19, 1, 1, 3)),
    "transposed_grouped": (TransposeConv(LOPSIDED, (1, 2)), given(2, 5, 11, 6), constant(38, 3, 4, 3), constant(38)),
    "transposed_depthwise": (TransposeConv(LOPSIDED), given(1, 5, 11, 19), constant(19, 3, 4, 1)),
    "dense_ties_to_even": (
        FullyConnected(rounding=Rounding.FLOAT32_EVEN),
        given(300, 2, element=BYTE),
        constant(19, 2, element=Element.of(np.uint8, 1 / 64, 128)),
    ),
    "average_with_padding": (Pool("Average", (3, 2), OVERHANGING, counts_padding=True), given(1, 9, 9, 19)),
    "max_overhanging": (Pool("Max", (3, 2), OVERHANGING), given(1, 9, 9, 19, element=BYTE)),
    "max_1d": (Pool("Max", (3,), Window((2,), (1,), "same_lower")), given(2, 10, 5)),
    "vector_times_matrices": (BatchMatMul(), given(5), given(2, 5, 19)),
    "matrices_times_vector": (BatchMatMul(), given(2, 9, 5), given(5)),
    "matmul_with_bias": (BatchMatMul(transpose_b=True), given(9, 5), constant(19, 5), constant(19)),
    "matmul_of_no_depth": (BatchMatMul(), given(3, 0), given(0, 5)),
    "softmax_across": (Softmax(1), given(2, 5, 19)),
    "log_softmax_across": (LogSoftmax(0), given(7, 3)),
    "layer_norm": (Normalize((-2, -1), 1e-5), given(3, 5, 7), given(5, 7), constant(7)),
    "norm_of_scattered_axes": (Normalize((0, 2), 1e-5), given(3, 2, 5, 19), None, constant(2, 1, 1)),
    "last_largest": (ArgMinMax("Max", last=True), given(3, 999, element=BYTE), Operand.constant(np.array(1))),
}
LONG = {
    "sum_in_shares": (Reduce("Sum"), given(17000, 2), integers(0)),
    "mean_of_bytes_in_shares": (Reduce("Mean"), given(2, 17000, element=BYTE), integers(1)),
    "norm": (Normalize((-1,), 1e-5), given(3, 301)),
    "softmax": (Softmax(), given(3, 301)),
    "softmax_down": (Softmax(0), given(70, 5)),
    "softmax_of_bytes": (Softmax(), given(3, 301, element=BYTE)),
    "softmax_of_shorts": (Softmax(), given(3, 70, element=SHORT)),
    "first_least": (ArgMinMax("Min"), given(3, 301, element=BYTE), integers(1)),
    "largest": (ArgMinMax("Max"), given(301, 3), integers(0)),
    "wide_pool": (Pool("Average", (13, 6), Window((1, 1), (1, 1), "valid")), given(1, 13, 8, 5)),
    "dense_of_one_row": (FullyConnected(), given(1, 200), constant(19, 200)),
    "dense_of_4_bits": (FullyConnected(dynamic_range=DynamicRange.BLOCKWISE), given(1, 128), blocks(9, 128, 32, 16)),
    "dot_of_vectors": (BatchMatMul(), given(1, 301), given(301, 3)),
}


def run(backend, op, inputs, **options):
    out = Operand(Element.of(np.int64) if isinstance(op, ArgMinMax) else inputs[0].element)
    graph = Graph([x for x in inputs if x and not x.is_constant], [out], [Node(op, list(inputs), [out])])
    rng = np.random.default_rng(1)
    values = [random_values(rng, x.shape, x.element.dtype) for x in graph.inputs]
    return compile_model(Model(graph), Options((backend,), strict=True, **options)).call(graph, values)


def assert_matches_reference(op, *inputs, **options):
    assert_same(run("opencl", op, inputs, **options), run("reference", op, inputs))
