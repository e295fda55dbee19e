"""circle's attention layer, rotary position embedding, and the caches of keys and values."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from onert_py.ir import Array, Element, Op, Shape, Tensor
from onert_py.ir.dims import maximum
from onert_py.ir.types import broadcast_shapes
from onert_py.ops.movement import require_integers, require_same_type
from onert_py.ops.quantized import from_real
from onert_py.ops.recurrent import require_floats, require_shapes

ROWS_PER_BLOCK = 32


class Attention(Op):
    """Decodes one token, x [1, 1, width], at `position` of the key and value caches, [1, rows, heads, depth].

    Queries and keys get the NeoX rotary embedding. The additive mask must hide the rows after the position.
    The results are the output and both caches with the token's row filled in.
    """

    def check(self, inputs: Sequence[Element | None], out: Element) -> None:
        require_floats(inputs[0], *inputs[5:10], out)

    def infer(self, x: Tensor, *others: Tensor) -> list[Shape]:
        *weights, cos, sin, _, keys, values, position = others
        if keys.rank != 4 or keys.shape[0] != 1 or keys.shape[3] % 2 or not keys.size:
            raise ValueError(f"a cache of shape {list(keys.shape)} is not [1, rows, heads, an even depth]")
        heads, depth = keys.shape[2:]
        width = heads * depth
        require_shapes(
            input=(x, (1, 1, width)),
            cosines=(cos, depth),
            sines=(sin, depth),
            value_cache=(values, keys.shape),
            position=(position, 1),
        )
        for matrix in weights:
            require_shapes(weights=(matrix, (width, width)))
        return [x.shape, keys.shape, values.shape]

    def evaluate(
        self,
        out: Element,
        x: Tensor,
        query_weights: Tensor,
        key_weights: Tensor,
        value_weights: Tensor,
        output_weights: Tensor,
        cos: Tensor,
        sin: Tensor,
        mask: Tensor,
        key_cache: Tensor,
        value_cache: Tensor,
        position: Tensor,
    ) -> list[Array]:
        (_, capacity, heads, depth), (at,) = key_cache.shape, position.ints()
        if not 0 <= at < min(capacity, mask.size):
            raise ValueError(f"position {at} is outside the cache of {capacity} rows or the mask of {mask.size}")

        def project(weights: Tensor) -> Array:
            return (weights.real() @ x.data.ravel()).reshape(heads, depth)

        def rotate(vectors: Array) -> Array:
            first, second = np.split(vectors, 2, axis=1)
            return vectors * cos.data.ravel() + np.hstack([-second, first]) * sin.data.ravel()

        keys, values = key_cache.data.copy(), value_cache.data.copy()
        keys[0, at], values[0, at] = rotate(project(key_weights)), project(value_weights)
        # onert reads whole blocks of rows, up to the one that holds the next position.
        rows = min(math.ceil((at + 2) / ROWS_PER_BLOCK) * ROWS_PER_BLOCK, capacity, mask.size)
        scores = np.einsum("hd,rhd->hr", rotate(project(query_weights)), keys[0, :rows]) / math.sqrt(depth)
        scores += mask.data.ravel()[:rows]
        shares = np.exp(scores - scores.max(1, keepdims=True))
        mixed = np.einsum("hr,rhd->hd", shares / shares.sum(1, keepdims=True), values[0, :rows])
        return [(output_weights.real() @ mixed.ravel()).reshape(x.shape), keys, values]


@dataclass(frozen=True)
class RoPE(Op):
    """Rotates pairs of values along the last axis. The tables have an entry for each value. All three broadcast."""

    interleaved: bool = False
    """Neighbours form the pairs (GPT-J), and not the two halves (GPT-NeoX)."""

    def infer(self, x: Tensor, sin: Tensor, cos: Tensor) -> Shape:
        if x.shape[x.axis(-1)] % 2:
            raise ValueError(f"the rows of an input of shape {list(x.shape)} are not made of pairs")
        return broadcast_shapes(x.shape, sin.shape, cos.shape)

    def evaluate(self, out: Element, x: Tensor, sin: Tensor, cos: Tensor) -> Array:
        real, half = x.real(), x.shape[-1] // 2
        first, second = (
            (np.s_[..., ::2], np.s_[..., 1::2]) if self.interleaved else (np.s_[..., :half], np.s_[..., half:])
        )
        turned = np.empty_like(real)
        turned[first], turned[second] = -real[second], real[first]
        return from_real(real * cos.real() + turned * sin.real(), out)


@dataclass(frozen=True)
class CacheUpdate(Op):
    """Writes new rows into a cache, [batch, heads, rows, depth], from each batch entry's own start.

    First the cache grows to `length` rows, with zeros, unless it has as many.
    """

    shape_inputs = (3,)

    def check(self, inputs: Sequence[Element | None], out: Element) -> None:
        require_same_type(inputs, out, 0, 1)
        require_integers(inputs, 2, 3)

    def infer(self, cache: Tensor, rows: Tensor, starts: Tensor, length: Tensor) -> Shape:
        if not cache.rank == rows.rank == 4 or any(cache.shape[axis] != rows.shape[axis] for axis in (0, 1, 3)):
            raise ValueError(f"rows of shape {list(rows.shape)} do not fit a cache of shape {list(cache.shape)}")
        if starts.size != rows.shape[0] or length.size != 1 or length.ints()[0] < rows.shape[2]:
            raise ValueError("it needs a start for each batch entry, and one length that holds the new rows")
        return (*rows.shape[:2], maximum(cache.shape[2], length.ints()[0]), rows.shape[3])

    def evaluate(self, out: Element, cache: Tensor, rows: Tensor, starts: Tensor, length: Tensor) -> Array:
        result, count = np.zeros(self.infer(cache, rows, starts, length), out.dtype), rows.shape[2]
        result[:, :, : cache.shape[2]] = cache.data
        for entry, start in enumerate(starts.ints()):
            if not 0 <= start <= result.shape[2] - count:
                raise ValueError(f"{count} new rows from row {start} do not fit a cache of {result.shape[2]}")
            result[entry, :, start : start + count] = rows.data[entry]
        return result
