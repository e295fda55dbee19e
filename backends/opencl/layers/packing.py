"""A convolution's weights as kernels/products.h reads them, for the best way of multiplying that is allowed."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from onert_py.backends.opencl.layers.base import C_TYPES, is_float
from onert_py.backends.opencl.memory import DeviceMemory
from onert_py.backends.opencl.tuning import Tuning
from onert_py.ir import Array, Node
from onert_py.ops.convolution import FullyConnected, TransposeConv
from onert_py.support.integers import power_of_two_below

_ONE_BLOCK = 31
"""The logarithm of a block that is longer than any depth."""


@dataclass(frozen=True)
class Products:
    defines: dict[str, object]
    weights: Array
    """As [outputs, the rest]."""
    bias_offsets: Array | int = 0
    """What the input's zero point adds to each channel's sums."""
    largest_sum: int = 0
    """That a channel's integer products can reach, once that is taken off."""
    scaling: tuple[Array, Array, int] | None = None
    """Of narrow weights: scales and zero points as [outputs, blocks], and the logarithm of a block's length."""


def products_of(node: Node, memory: DeviceMemory, tuning: Tuning, is_depthwise: bool) -> Products:
    depth = node.input(1).tensor.shape[-1]
    step = 1 if depth % tuning.depth_step else tuning.depth_step
    if not is_float(node.input(0)):
        return _of_integers(node, memory, tuning, step, is_depthwise)
    if isinstance(node.op, FullyConnected) and (narrow := _of_narrow_weights(node)):
        return narrow
    weights = memory.as_stored(node.input(1).tensor.real().astype(np.float32, copy=False))
    defines: dict[str, object] = {"SUM": "float", "DEPTH_STEP": step, "WEIGHT": C_TYPES[weights.dtype.name]}
    if memory.fp16 and memory.device.abilities.has_half and tuning.arithmetic == "narrow" and step > 1:
        defines["HALF_PRODUCTS"] = 1
    return Products(defines, weights.reshape(len(weights), -1))


def _of_integers(node: Node, memory: DeviceMemory, tuning: Tuning, step: int, is_depthwise: bool) -> Products:
    x, weights = node.input(0).element, node.input(1).tensor.centered()
    outputs, dot = len(weights), memory.device.abilities.dot
    is_transposed = isinstance(node.op, TransposeConv)
    fits_bytes = weights.min() >= -128 and weights.max() < 128
    totals = 0 if is_transposed else weights.reshape(outputs, -1).sum(1)
    norm = int(np.abs(weights).reshape(outputs, -1).sum(1).max())
    reach = max(-x.limits[0], x.limits[1])
    largest_centered = norm * (reach + abs(x.zero_point))
    has_dot = dot and fits_bytes and x.dtype.itemsize == 1 and not is_depthwise and not is_transposed
    if has_dot and tuning.arithmetic == "narrow":
        # Flipping the top bit of a byte changes its signedness, and moves its zero point by 128.
        shift = (128 if dot == "VNNI" else 0) - (128 if x.dtype == np.uint8 else 0)
        defines = {"SUM": "int", "DEPTH_STEP": 4, "WEIGHT": "int", "DOT": dot, "SIGN_FLIPS": -0x7F7F7F80 * bool(shift)}
        padded = np.pad(weights.astype(np.int8), [(0, 0)] * (weights.ndim - 1) + [(0, -weights.shape[-1] % 4)])
        words = np.ascontiguousarray(padded).view(np.int32).reshape(outputs, -1)
        return Products(defines, words, (x.zero_point + shift) * totals, largest_centered)
    largest = largest_centered if is_transposed else norm * reach
    if tuning.arithmetic != "wide" and largest <= 2**24:
        # Four bytes are widened as quickly as one.
        sum_type, step = "float", step if weights.shape[-1] % 4 else max(step, 4)
    else:
        sum_type = "int" if largest < 2**31 or x.dtype.itemsize == 1 else "long"
    stored = np.dtype("float32" if is_depthwise and sum_type == "float" else "int8" if fits_bytes else "int16")
    defines = {"SUM": sum_type, "DEPTH_STEP": step, "WEIGHT": C_TYPES[stored.name]}
    return Products(defines, weights.astype(stored).reshape(outputs, -1), x.zero_point * totals, largest_centered)


def _of_narrow_weights(node: Node) -> Products | None:
    """A float layer's weights of 4 or 8 bits, in words. A layer of few rows waits for memory, so they stay so."""
    weights = node.input(1).tensor
    quantization, (outputs, depth) = weights.element.quantization, weights.shape
    if not quantization or weights.dtype.itemsize > 1:
        return None
    block = quantization.block_size
    if quantization.axis != (1 if block else 0) and (block or not quantization.per_tensor):
        return None
    lowest = min(int(weights.data.min()), int(quantization.zero_points.min()))
    highest = max(int(weights.data.max()), int(quantization.zero_points.max()))
    bits = 4 if highest - lowest < 16 else 8
    step = 32 // bits
    if highest - lowest > 255 or depth % step or (block and (block % step or block != power_of_two_below(block))):
        return None
    codes: Array = (weights.data.astype(np.int16) - lowest).astype(np.uint8, order="C")
    if bits == 4:
        codes = codes[:, ::2] | (codes[:, 1::2] << 4)
    scales, zero_points = (
        each if block else np.broadcast_to(each.reshape(-1, 1), (outputs, 1))
        for each in (quantization.scales, (quantization.zero_points - lowest).astype(np.uint8))
    )
    defines: dict[str, object] = {"SUM": "float", "DEPTH_STEP": step, "WEIGHT": "int", "WEIGHT_BITS": bits}
    block_bits = block.bit_length() - 1 if block else _ONE_BLOCK
    return Products(defines, np.ascontiguousarray(codes).view(np.int32), scaling=(scales, zero_points, block_bits))


def in_blocks(by_channel: Array, groups: int, block: int) -> Array:
    """[channels, n] as [blocks, n, block], with zeros to fill the last block of each group."""
    by_group = by_channel.reshape(groups, -1, by_channel.shape[-1])
    padded = np.pad(by_group, [(0, 0), (0, -by_group.shape[1] % block), (0, 0)])
    return padded.reshape(-1, block, by_channel.shape[-1]).swapaxes(1, 2)
