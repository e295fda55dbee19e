"""A short way to the exact sum of two 8-bit tensors.

The op rescales three times, or divides in float32. But there are only 65536 pairs of inputs, so a plain
(a * p + b * q + offset) >> shift can be tried on all of them, and one that never differs nearly always exists.
"""

from __future__ import annotations

import math
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from onert_py.ir import Element, Tensor
from onert_py.ops.elementwise import Binary
from onert_py.ops.quantized import stored_bounds


class LinearSum(NamedTuple):
    """Of the stored values. The sum may wrap on its way, and the result still needs its clamp."""

    p: int
    q: int
    offset: int
    shift: int


@lru_cache(maxsize=256)
def linear_sum(op: Binary, a: Element, b: Element, out: Element) -> LinearSum | None:
    """For Add and Sub. None if the exact ties of the op, which go both ways, rule it out."""
    ratios = a.scale / out.scale, b.scale / out.scale * (1 if op.kind == "Add" else -1)
    corners = list(product(out.limits, repeat=2))
    results = ((x - a.zero_point) * ratios[0] + (y - b.zero_point) * ratios[1] + out.zero_point for x, y in corners)
    shift = 31 - math.ceil(math.log2(max(map(abs, results)) + 2))
    if out.dtype.itemsize > 1 or shift < 8:
        return None
    values = np.arange(out.limits[0], out.limits[1] + 1, dtype=np.int64)
    grid = values.astype(out.dtype)
    exact = op.evaluate(out, Tensor.holding(grid[:, None], a), Tensor.holding(grid, b))
    low, high = stored_bounds(out, op.activation)
    floors, far = exact.astype(np.int64) << shift, 2**62
    bounded_below, bounded_above = exact > low, exact < high
    for nudge_p, nudge_q in product((0, 1, -1), repeat=2):
        p = round(ratios[0] * 2**shift) + nudge_p
        q = round(ratios[1] * 2**shift) + nudge_q
        needed = floors - values[:, None] * p - values * q  # the least offset that reaches each exact result
        least = np.where(bounded_below, needed, -far).max()
        most = np.where(bounded_above, needed, far).min()
        offset = int(least)
        if offset < int(most) + 2**shift and all(abs(x * p + y * q + offset) < 2**31 for x, y in corners):
            return LinearSum(p, q, offset, shift)
    return None
