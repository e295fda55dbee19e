"""Visiting the same positions of several strided tensors, as kernels/walk.h does."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from onert_py.ir import Array, Shape
from onert_py.support.integers import ceil_div

_TENSORS = 4


@dataclass(frozen=True)
class Walk:
    items: int
    table: Array
    """The span and the rank, and then for each axis from the innermost its extent and a stride for each tensor."""

    @classmethod
    def over(cls, shape: Shape, strides: Sequence[Shape], span: int) -> Walk:
        """Each work-item takes up to `span` positions along the innermost axis. Strides count values."""
        axes: list[list[int]] = []
        for extent, *steps in reversed(list(zip(shape, *strides))):
            if axes and steps == [step * axes[-1][0] for step in axes[-1][1:]]:
                axes[-1][0] *= extent
            elif extent != 1:
                axes.append([extent, *steps])
        rows = np.zeros((len(axes) or 1, 1 + _TENSORS), np.int32)
        rows[:, : 1 + len(strides)] = axes or 1
        inner, *outer = rows[:, 0].tolist()
        return cls(ceil_div(inner, span) * math.prod(outer), np.array([span, len(rows), *rows.flat], np.int32))

    @classmethod
    def broadcasting(cls, shapes: Sequence[Shape], span: int) -> Walk:
        """Over row-major tensors, in the shape of the first."""
        return cls.over(shapes[0], [broadcast_strides(shape, len(shapes[0])) for shape in shapes], span)


def broadcast_strides(shape: Shape, rank: int) -> Shape:
    """Of a row-major tensor with leading axes added up to `rank`: 0 wherever the extent is 1."""
    shape = (1,) * (rank - len(shape)) + shape
    return tuple(0 if extent == 1 else math.prod(shape[axis + 1 :]) for axis, extent in enumerate(shape))
