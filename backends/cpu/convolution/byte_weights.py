"""Which dot product of bytes is exact for a layer's weights, and the forms that those need."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from onert_py.backends.cpu.codegen.dot import Dot, byte_dot
from onert_py.backends.cpu.kernels.gemm import PAIR_TURNS
from onert_py.backends.cpu.target import Target
from onert_py.ir import DYNAMIC, Array, Node
from onert_py.ops.convolution import Conv
from onert_py.support.integers import round_up

_SAMPLED_OUTPUTS = 128


class Product(Enum):
    MATRIX = auto()
    SMALL_MATRIX = auto()
    """The same, with weights that must not grow."""
    VECTOR = auto()
    """A matrix product with so few pixels that each weight is used about once."""
    DEPTHWISE = auto()
    TRANSFORMED = auto()
    """Winograd's, whose values outgrow bytes."""


class ByteWeights(NamedTuple):
    dot: Dot
    values: Array
    offsets: Array | None


def groups_of(node: Node) -> int:
    """Not positive if the model declares neither them nor the input's channels."""
    if not isinstance(node.op, Conv):
        return 1
    return node.op.groups or (node.input(0).shape or (DYNAMIC,))[-1] // node.input(1).tensor.shape[-1]


def as_bytes(centered: Array, node: Node, target: Target, product: Product) -> ByteWeights | None:
    """None if 16-bit values are the faster exact way. `centered` is the weights less their zero points."""
    stored = node.input(1).tensor
    dot = byte_dot(target, matrices=product in (Product.MATRIX, Product.SMALL_MATRIX))
    if product is Product.TRANSFORMED or (dot is Dot.U8I8_PAIRS and product is Product.DEPTHWISE):
        return None
    if dot is Dot.I8_PAIRS and product is Product.DEPTHWISE:
        dot = Dot.I8
    values, offsets = centered, None
    if not fits(centered, 8):
        assert stored.element.quantization
        middle = 128 if stored.dtype == np.uint8 else 0
        offsets = np.broadcast_to(middle - stored.element.quantization.zero_points, len(centered))
        if offsets.min() < -127 or offsets.max() > 127 or not _offsets_pay(node, dot, target, product):
            return None
        values = (stored.data ^ middle).view(np.int8)
    if dot is Dot.U8I8_PAIRS and _excess_share(values, target.lanes) > _most_excess(node, product):
        return None
    return None if _pairs_could_overflow(values, dot) else ByteWeights(dot, values, offsets)


def _offsets_pay(node: Node, dot: Dot, target: Target, product: Product) -> bool:
    """They cost a matrix product one more register of columns, and a depthwise layer twice the dot products."""
    if product is Product.DEPTHWISE:
        return dot is Dot.I8I8
    weights = node.input(1).tensor.data
    least_vectors, least_terms = (2, 8) if target.is_arm else (4, 64)
    return groups_of(node) == 1 and len(weights) >= least_vectors * target.lanes and weights[0].size >= least_terms


def _pairs_could_overflow(values: Array, dot: Dot) -> bool:
    """On plain NEON that takes two weights of -128, as far apart as those whose products share 16 bits."""
    if dot not in (Dot.I8, Dot.I8_PAIRS) or values.min() > -128:
        return False
    lowest = values.reshape(len(values), -1) == -128
    distances = (1, values.shape[2]) if dot is Dot.I8 else (2, 8)
    return any((lowest[:, distance:] & lowest[:, :-distance]).any() for distance in distances)


def _most_excess(node: Node, product: Product) -> float:
    """Bytes save a quarter of the instructions. But a layer with few rows waits for its weights, which then grow."""
    return 0.35 if isinstance(node.op, Conv) and product is Product.MATRIX else 0.05


def _excess_share(values: Array, lanes: int) -> float:
    """About how many further steps `without_excess` will make, for each of the others. A sample is enough."""
    sample = values[:_SAMPLED_OUTPUTS].reshape(-1, values[0].size)
    sample = np.pad(sample, [(0, -len(sample) % lanes), (0, -sample.shape[1] % 4)])
    further = saturating(sample).reshape(len(sample) // lanes, lanes, -1, 2).any(axis=(1, 3))
    return float(np.maximum(further.sum(axis=1), 1).sum() / further.size) if further.any() else 0


def saturating(weights: Array) -> Array:
    """For each pair along the last axis, whether some inputs would take its sum beyond 16 bits."""
    return np.abs(np.add(weights[..., ::2], weights[..., 1::2], dtype=np.int16)) > 128


def without_excess(weights: Array, taps_in_a_row: int, lanes: int) -> tuple[Array, list[bytes]]:
    """Of [tiles, columns, taps, steps, 4] weights, the second of each saturating pair moves to a step of its own.

    Returns the others, and for each tile those steps as PackedGemm.has_excess has them.
    """
    is_moved = saturating(weights)
    tiles, columns, taps, steps, group = weights.shape
    excess = np.zeros((tiles, round_up(columns, lanes), taps, steps, group), np.int8)
    np.copyto(excess[:, :columns, ..., 1::2], weights[..., 1::2], where=is_moved)

    def further_steps(register: Array) -> bytes:
        needed = np.asarray(register.any(axis=(0, 3)))
        needed[0, 0] |= not needed.any()
        tap, step = np.nonzero(needed)
        positions = np.stack([*np.divmod(tap, taps_in_a_row), step], axis=1).astype(np.int32)
        entries = np.hstack([positions, register.view(np.int32)[:, tap, step, 0].T])
        return np.int32(len(entries)).tobytes() + entries.tobytes()

    by_register = excess.reshape(tiles, -1, lanes, taps, steps, group)
    return weights - excess[:, :columns], [b"".join(map(further_steps, tile)) for tile in by_register]


def in_turns(weights: Array) -> Array:
    """[tiles, columns, taps, steps, 4] weights, moved to where Dot.I8_PAIRS meets their inputs: see PAIR_TURNS."""
    tiles, columns, taps, steps, _ = weights.shape
    pairs = np.ascontiguousarray(weights, np.int8).view(np.int16).reshape(tiles, columns // 4, 4, taps, 2 * steps)
    half, lane, step = np.ogrid[:2, :4, :steps]
    load, turn = np.divmod(step, len(PAIR_TURNS))
    turned = 8 * load + 4 * half + (lane ^ np.take(PAIR_TURNS, turn))
    pair = np.where(load < steps // len(PAIR_TURNS), turned, 2 * step + half)
    # A register is [half, lane], which the packing will read as four columns of two pairs.
    registers = pairs.swapaxes(2, 3)[:, :, :, lane, pair].reshape(tiles, -1, taps, 4, 2, steps)
    return np.ascontiguousarray(registers.transpose(0, 1, 3, 2, 5, 4)).view(np.int8).reshape(weights.shape)


def fits(values: Array, bits: int) -> bool:
    return int(values.min()) >= -(2 ** (bits - 1)) and int(values.max()) < 2 ** (bits - 1)
