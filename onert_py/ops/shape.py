"""Ops that read or make shapes and counts. Shape arithmetic is worked out when a graph is planned, and does not run."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from onert_py.ir import Array, Element, Op, Shape, Tensor
from onert_py.ir.dims import maximum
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
    shape_inputs = (0, 1, 2)

    def infer(self, start: Tensor, limit: Tensor, step: Tensor) -> Shape:
        first, last, delta = (x.data.reshape(())[()] for x in (start, limit, step))
        if delta == 0:
            raise ValueError("the step is 0")
        if start.dtype.kind in "iu":
            begin, end, stride = whole_numbers((first, last, delta))
            return (maximum(-((begin - end) // stride), 0),)
        # In the inputs' precision: in float64, 0.3 / 0.1 as float32 holds them is past 3, which would add a value.
        with np.errstate(all="ignore"):
            return (max(math.ceil((last - first) / delta), 0),)

    def evaluate(self, out: Element, start: Tensor, limit: Tensor, step: Tensor) -> Array:
        return np.arange(self.infer(start, limit, step)[0]) * step.data.item() + start.data.item()
