"""circle's attention layer, in the plain ops that `cpu` joins again."""

from __future__ import annotations

import math

from onert_py.compiler.spelling.terms import Speller, Term, require, spells
from onert_py.ir import DYNAMIC, INT64
from onert_py.ops.attention import ROWS_PER_BLOCK, Attention, RoPE
from onert_py.ops.convolution import FullyConnected
from onert_py.ops.matmul import BatchMatMul
from onert_py.ops.scatter import ScatterND
from onert_py.ops.softmax import Softmax

_BY_HEAD = 0, 2, 1, 3


@spells(Attention)
def attention(speller: Speller, op: Attention, x: Term, *others: Term) -> list[Term]:
    *weights, cos, sin, mask, key_cache, value_cache, position = others
    require(DYNAMIC not in (*key_cache.declared, *mask.declared) and key_cache.rank == 4)
    _, capacity, heads, depth = key_cache.declared
    require(math.prod(mask.declared) >= capacity)

    def projected(x: Term, matrix: Term) -> Term:
        return speller.apply(FullyConnected(keep_dims=True), x, matrix)

    query, key, value = (projected(x, matrix).reshape(1, heads, 1, depth) for matrix in weights[:3])
    query, key = (speller.apply(RoPE(), each, sin.reshape(depth), cos.reshape(depth)) for each in (query, key))
    at = position.cast(INT64).reshape(1)
    place = speller.concat([speller.constant([0]), at], 0).reshape(1, 2)
    caches = [
        speller.apply(ScatterND(), cache, place, row.reshape(1, heads, depth))
        for cache, row in ((key_cache, key), (value_cache, value))
    ]
    keys, values = (cache.transpose(_BY_HEAD) for cache in caches)
    is_read = speller.counted(capacity) < (at + (1 + ROWS_PER_BLOCK)) // ROWS_PER_BLOCK * ROWS_PER_BLOCK
    penalties = mask.reshape(-1).part(0, 0, capacity).where(is_read, -math.inf)
    scores = speller.apply(BatchMatMul(transpose_b=True), query, keys) * depth**-0.5 + penalties
    mixed = speller.apply(BatchMatMul(), speller.apply(Softmax(), scores), values)
    return [projected(mixed.reshape(1, 1, heads * depth), weights[3]), *caches]
