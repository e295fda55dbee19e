"""Constants of few bits with a scale for each block. They are held as signed bytes, whatever the file has."""

from __future__ import annotations

import ml_dtypes
import numpy as np

from onert_py.ir import Array, Element, Operand, Quantization
from onert_py.support.integers import ceil_div

_BITS = {"int8": 8, "uint8": 8, "int4": 4, "uint4": 4, "int2": 2, "uint2": 2}


def is_few_bits(values: Array) -> bool:
    return values.dtype.name in _BITS


def unpacked(packed: Array, bits: int) -> Array:
    """The unsigned fields of the bytes along the last axis, lowest first, in a type of that many bits."""
    if packed.dtype != np.uint8:
        raise ValueError(f"packed values are uint8, not {packed.dtype}")
    if bits == 8:
        return packed
    fields = np.empty((*packed.shape, 8 // bits), np.uint8)
    for at in range(8 // bits):
        np.bitwise_and(packed >> at * bits, (1 << bits) - 1, out=fields[..., at])
    return fields.reshape(*packed.shape[:-1], packed.shape[-1] * 8 // bits).view(getattr(ml_dtypes, f"uint{bits}"))


def in_blocks(values: Array, scales: Array, zero_points: Array | int, axis: int, block_size: int) -> Operand:
    """The scales and any array of zero points have the values' shape, with the axis divided by the block size."""
    axis = range(values.ndim)[axis]
    grid = tuple(ceil_div(n, block_size) if at == axis else n for at, n in enumerate(values.shape))
    if scales.shape != grid or np.shape(zero_points) not in ((), grid):
        raise ValueError(f"values of shape {list(values.shape)} need scales and zero points of shape {list(grid)}")
    bits = _BITS[values.dtype.name]
    if values.dtype.name.startswith("u"):
        middle = 1 << (bits - 1)
        signed = (values.view(np.uint8) - np.uint8(middle)).view(np.int8)
    else:
        middle, signed = 0, values.astype(np.int8, copy=False)
    points = np.broadcast_to(np.asarray(zero_points).astype(np.int64) - middle, grid)
    quantization = Quantization(scales.astype(np.float32, copy=False), points, axis, block_size, bits % 8)
    return Operand.constant(signed, Element(np.dtype(np.int8), quantization))
