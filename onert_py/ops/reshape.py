"""Ops that give the same values, in the same order, another shape. Backends make their output an alias."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass

from onert_py.ir import Array, Element, Op, Shape, Tensor
from onert_py.ir.dims import same


class Reshaping(Op):
    computes_dims = True
    keeps_values = True

    def check(self, inputs: Sequence[Element | None], out: Element) -> None:
        if not inputs or not inputs[0] or inputs[0].dtype != out.dtype:
            raise ValueError(f"its input must be {out.dtype}, like its output")

    def evaluate(self, out: Element, x: Tensor, *arguments: Tensor | None) -> Array:
        shape = self.infer(x, *arguments)
        assert isinstance(shape, tuple)
        return x.data.reshape(shape)


@dataclass(frozen=True)
class Identity(Reshaping):
    def infer(self, x: Tensor) -> Shape:
        return x.shape


@dataclass(frozen=True)
class Reshape(Reshaping):
    zero_copies: bool = False
    """A 0 in the new shape stands for the input's extent on that axis."""
    shape_inputs = (1,)

    def infer(self, x: Tensor, shape: Tensor) -> Shape:
        wanted = list(shape.ints())
        for at, extent in enumerate(wanted if self.zero_copies else ()):
            is_own = at < x.rank and same(extent, x.shape[at])
            wanted[at] = x.shape[at] if not is_own and extent == 0 else extent
        if wanted.count(-1) == 1 and (rest := -math.prod(wanted)):
            wanted[wanted.index(-1)] = x.size // rest
        if math.prod(wanted) != x.size or any(extent < 0 for extent in wanted):
            raise ValueError(f"an input of shape {list(x.shape)} cannot take the shape {list(shape.ints())}")
        return tuple(wanted)


@dataclass(frozen=True)
class Squeeze(Reshaping):
    """Without axes, every axis of extent 1 goes."""

    shape_inputs = (1,)

    def infer(self, x: Tensor, axes: Tensor | None = None) -> Shape:
        dropped = {x.axis(axis) for axis in axes.ints()} if axes else {at for at, n in enumerate(x.shape) if n == 1}
        if any(x.shape[axis] != 1 for axis in dropped):
            raise ValueError(f"axes {sorted(dropped)} of shape {list(x.shape)} do not all have extent 1")
        return tuple(n for at, n in enumerate(x.shape) if at not in dropped)


@dataclass(frozen=True)
class ExpandDims(Reshaping):
    """`axes` are the places, in the result, of the new axes of extent 1."""

    shape_inputs = (1,)

    def infer(self, x: Tensor, axes: Tensor) -> Shape:
        rank = x.rank + axes.size
        added = {axis % rank for axis in map(operator.index, axes.ints()) if -rank <= axis < rank}
        if len(added) != axes.size:
            raise ValueError(f"axes {list(axes.ints())} cannot be added to shape {list(x.shape)}")
        extents = iter(x.shape)
        return tuple(1 if axis in added else next(extents) for axis in range(rank))
