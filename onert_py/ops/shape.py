"""Ops that read or make shapes and counts. Shape arithmetic is worked out when a graph is planned, and does not run."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from onert_py.ir import Array, Element, Op, Shape, Tensor
from onert_py.ir.dims import is_fixed, maximum
from onert_py.ir.types import broadcast_shapes, whole_numbers


@dataclass(frozen=True)
class ShapeOf(Op):
    reads_values = False
    computes_dims = True

    def infer(self, x: Tensor) -> Shape:
        return (x.rank,)

    def evaluate(self, out: Element, x: Tensor) -> Array:
        return np.array(x.shape, object)


@dataclass(frozen=True)
class RankOf(Op):
    reads_values = False
    computes_dims = True

    def infer(self, x: Tensor) -> Shape:
        return ()

    def evaluate(self, out: Element, x: Tensor) -> Array:
        return np.array(x.rank)


@dataclass(frozen=True)
class BroadcastArgs(Op):
    """The shape that two shapes broadcast to."""

    def infer(self, a: Tensor, b: Tensor) -> Shape:
        return (max(a.size, b.size),)

    def evaluate(self, out: Element, a: Tensor, b: Tensor) -> Array:
        return np.array(broadcast_shapes(a.ints(), b.ints()), np.int64)


@dataclass(frozen=True)
class Range(Op):
    """An integer limit is first cast to the type of the others."""

    shape_inputs = (0, 1, 2)

    def infer(self, start: Tensor, limit: Tensor, step: Tensor) -> Shape:
        first, last, delta = (x.data.reshape(())[()] for x in (start, limit, step))
        if delta == 0:
            raise ValueError("the step is 0")
        is_cast = limit.dtype.kind in "iu" and start.dtype.kind == "f"
        if start.dtype.kind in "iu" or (
            is_cast and _counts_exactly(first, int(last) if is_fixed(last) else last, delta)
        ):
            begin, end, stride = whole_numbers((first, last, delta))
            return (maximum(-((begin - end) // stride), 0),)
        # In the inputs' precision: in float64, 0.3 / 0.1 as float32 holds them is past 3, which would add a value.
        with np.errstate(all="ignore"):
            return (max(math.ceil(((start.dtype.type(int(last)) if is_cast else last) - first) / delta), 0),)

    def evaluate(self, out: Element, start: Tensor, limit: Tensor, step: Tensor) -> Array:
        return np.arange(self.infer(start, limit, step)[0]) * step.data.item() + start.data.item()


def _counts_exactly(first: Any, last: Any, delta: Any) -> bool:
    """Whether neither the limit nor its distance is rounded, so that integers can do the count."""
    exact = 1 << np.finfo(first.dtype).nmant
    return bool(abs(delta) == 1 and first.is_integer() and abs(first) <= exact and -exact <= last <= exact)
