"""Constants that are stored sparse, packed or in blocks."""

import itertools
from dataclasses import replace

import flatbuffers
import numpy as np

from tests.support.cases import Case, activations, cases, one_op, random_values
from tests.support.models import ModelBuilder, T, const

table = ModelBuilder().table
INT4, BFLOAT16, INT2, UINT4 = 17, 18, 19, 20
GGML_TYPES = {4: -2, 8: -4}


def stored_as(raw, shape, type_code, **quantization):
    return T(shape, np.int8, data=raw, fields={"type": type_code}, **quantization)


def packed(values, bits=4):
    """The first value goes in the lowest bits."""
    number = sum(int(value) % 2**bits << bits * at for at, value in enumerate(values.flat))
    return np.frombuffer(number.to_bytes(-(-values.size * bits // 8), "little"), np.uint8)


def sparse(rng, shape, dtype, block, order=(0, 1), index_type="Int32Vector", **quantization):
    """A matrix with half of its blocks left out, as dense rows of CSR blocks."""
    grid = np.floor_divide(shape, block or 1)[list(order)]
    kept = rng.random(grid) < 0.5
    tag = ["NONE", "Int32Vector", "Uint16Vector", "Uint8Vector"].index(index_type)
    columns = table(
        "DimensionMetadata",
        format=1,
        array_segments_type=tag,
        array_segments=table(index_type, values=[0, *itertools.accumulate(kept.sum(1).tolist())]),
        array_indices_type=tag,
        array_indices=table(index_type, values=kept.nonzero()[1].tolist()),
    )
    blocked = [axis for axis, size in enumerate(block) if size > 1]
    rows, *inner = (table("DimensionMetadata", dense_size=n) for n in (grid[0], *(block[axis] for axis in blocked)))
    sparsity = table(
        "SparsityParameters",
        traversal_order=[*order, *range(2, 2 + len(blocked))],
        block_map=blocked,
        dim_metadata=[rows, columns, *inner],
    )
    values = random_values(rng, kept.sum() * np.prod(block or 1), dtype)
    return T(shape, dtype, data=values, fields={"sparsity": sparsity}, **quantization)


def ggml(rng, shape, bits):
    """The tensor, and the numbers that it stands for."""
    steps = rng.integers(-(2 ** (bits - 1)), 2 ** (bits - 1), (np.prod(shape) // 32, 32))
    scales = (rng.standard_normal(len(steps)) / 20).astype(np.float16)
    payloads = steps.astype(np.int8) if bits == 8 else (steps[:, :16] + 8 + 16 * (steps[:, 16:] + 8)).astype(np.uint8)
    raw = b"".join(scale.tobytes() + payload.tobytes() for scale, payload in zip(scales, payloads))
    real = (steps * scales[:, None].astype(np.float64)).astype(np.float32).reshape(shape)
    return stored_as(np.frombuffer(raw, np.uint8), shape, GGML_TYPES[bits]), real


@cases(
    *({"dtype": dtype} for dtype in (np.float32, np.float16, np.int8)),
    {"block": (1, 4), "index_type": "Uint8Vector"},
    {"block": (2, 3), "index_type": "Uint16Vector"},
    {"order": (1, 0)},
)
def densify(rng, dtype=np.float32, block=(), **layout):
    return one_op(rng, "DENSIFY", [sparse(rng, (6, 12), dtype, block, **layout)], T((6, 12), dtype))


@cases({"block": ()}, {"block": (1, 4)})
def sparse_fully_connected(rng, block):
    inputs = [T((3, 12)), sparse(rng, (6, 12), np.float32, block), const(random_values(rng, 6))]
    return one_op(rng, "FULLY_CONNECTED", inputs, T((3, 6)), "FullyConnectedOptions")


@cases({"type_code": INT4, "bits": 4}, {"type_code": UINT4, "bits": 4}, {"type_code": INT2, "bits": 2})
def dequantize_packed(rng, type_code, bits):
    weights = stored_as(packed(rng.integers(2**bits, size=(5, 7)), bits), (5, 7), type_code, scale=0.25, zero_point=1)
    return one_op(rng, "DEQUANTIZE", [weights], T((5, 7)))


@cases()
def int4_fully_connected(rng):
    weights = stored_as(packed(rng.integers(-7, 8, (6, 20))), (6, 20), INT4, scale=0.05)
    inputs = [activations(rng, (3, 20), np.int8), weights, None]
    return one_op(rng, "FULLY_CONNECTED", inputs, activations(rng, (3, 6), np.int8), "FullyConnectedOptions")


@cases()
def int4_embedding_lookup(rng):
    weights = stored_as(packed(rng.integers(-8, 8, (6, 8))), (6, 8), INT4, scale=rng.random(6))
    return one_op(rng, "EMBEDDING_LOOKUP", [T((3,), np.int32), weights], T(), values=[np.array([5, 0, 2], np.int32)])


@cases()
def bfloat16_constant(rng):
    halves = (random_values(rng, (3, 5)).view(np.uint32) >> 16).astype(np.uint16)
    return one_op(rng, "CAST", [stored_as(halves, (3, 5), BFLOAT16)], T((3, 5)))


def blockwise_model(rng, code, operands, options=None):
    """A model of one operator on int4 weights in blocks of 32, and the numbers that they stand for."""
    steps, scales = rng.integers(-8, 8, (6, 64)), rng.uniform(0.01, 0.1, (6, 2)).astype(np.float16)
    builder, weights = ModelBuilder(), stored_as(packed(steps), (6, 64), INT4)
    builder.inputs = [x for x in operands(weights) if x and x is not weights]
    builder.outputs = [builder.add(code, operands(weights), T(), options), const(scales)]
    model = builder.tables()
    graph = model.subgraphs[0]
    details = table("BlockwiseQuantization", scales=graph.outputs.pop(), zero_points=-1, block_size=32)
    graph.tensors[1].quantization = table("QuantizationParameters", details_type=2, details=details)
    writer = flatbuffers.Builder()
    writer.Finish(model.Pack(writer), b"TFL3")
    return bytes(writer.Output()), (steps * scales.repeat(32, 1).astype(np.float64)).astype(np.float32)


@cases()
def blockwise_embedding_lookup(rng):
    ids = T((3,), np.int32)
    return Case(blockwise_model(rng, "EMBEDDING_LOOKUP", lambda weights: [ids, weights])[0], [np.int32([5, 0, 2])])


@cases()
def blockwise_fully_connected(rng):
    x = T((3, 64))
    model, real = blockwise_model(rng, "FULLY_CONNECTED", lambda weights: [x, weights], "FullyConnectedOptions")
    steps = rng.integers(-128, 128, x.shape)
    steps[:, :2] = -128, 127  # so that quantizing each row loses nothing
    return Case(model, [np.float32((steps + 9) / 64)], expected=lambda inputs: [inputs[0] @ real.T])


@cases({"bits": 4}, {"bits": 8})
def ggml_fully_connected(rng, bits):
    builder, (weights, real) = ModelBuilder(circle=True), ggml(rng, (5, 96), bits)
    y = builder.add("FULLY_CONNECTED", [builder.input((3, 96)), weights, None], T((3, 5)), "FullyConnectedOptions")
    steps = rng.integers(-126, 128, (3, 96))
    steps[:, ::32] = 127  # ggml quantizes the input too, block by block, and this way a quarter step is all it loses
    scales = np.float32([1, 0.25, 0.5]).repeat(32)
    x = np.float32((steps - 0.25 * (steps < 127)) * scales)
    return Case(builder.build(y), [x], expected=lambda _: [np.float32(steps * scales) @ real.T])


@cases({"bits": 4}, {"bits": 8}, {"bits": 4, "axis": 1})
def ggml_gather(rng, bits, axis=0):
    builder, (weights, real) = ModelBuilder(circle=True), ggml(rng, (5, 96), bits)
    y = builder.add("GATHER", [weights, builder.input((2, 3), np.int32)], T(), "GatherOptions", axis=axis)
    case = Case(builder.build(y), [rng.integers(real.shape[axis], size=(2, 3), dtype=np.int32)])
    return replace(case, expected=lambda inputs: [real.take(inputs[0], axis)])
