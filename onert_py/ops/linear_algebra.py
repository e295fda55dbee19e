"""Determinants and diagonals of the matrices that a tensor's last two axes form."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from onert_py.ir import Array, Element, Op, Shape, Tensor
from onert_py.ops.movement import Move, Movement, along, require_integers, require_same_type


class Determinant(Op):
    def infer(self, x: Tensor) -> Shape:
        if x.rank < 2 or x.shape[-1] != x.shape[-2]:
            raise ValueError(f"shape {list(x.shape)} holds no square matrices")
        return x.shape[:-2]

    def evaluate(self, out: Element, x: Tensor) -> Array:
        return np.linalg.det(x.data.astype(np.float64))


def _diagonals(matrices: Array) -> Array:
    """Of dense matrices: a view that, unlike numpy.diagonal's, can be written."""
    *batch, rows, columns = matrices.shape
    flat, step = matrices.reshape((*batch, rows * columns)), columns + 1
    return along(flat, len(batch), slice(0, min(rows, columns) * step, step))


@dataclass(frozen=True)
class MatrixDiag(Movement):
    """Square matrices of `value`, with the input's last axis on their diagonals."""

    def infer(self, x: Tensor, value: Tensor) -> Shape:
        return (*x.shape, x.shape[x.axis(-1)])

    def moves(self, outputs: list[Array], x: Tensor, value: Tensor) -> Iterator[Move]:
        yield outputs[0], value.data.reshape(())
        yield _diagonals(outputs[0]), x.data


@dataclass(frozen=True)
class MatrixSetDiag(Movement):
    def infer(self, x: Tensor, diagonals: Tensor) -> Shape:
        if x.rank < 2 or diagonals.shape != (*x.shape[:-2], min(x.shape[-2:])):
            raise ValueError(f"shape {list(diagonals.shape)} is not that of the diagonals of shape {list(x.shape)}")
        return x.shape

    def moves(self, outputs: list[Array], x: Tensor, diagonals: Tensor) -> Iterator[Move]:
        yield outputs[0], x.data
        yield _diagonals(outputs[0]), diagonals.data


@dataclass(frozen=True)
class MatrixBandPart(Op):
    """Keeps `lower` diagonals below the main one and `upper` above it, or all if negative. The rest is zero."""

    def check(self, inputs: Sequence[Element | None], out: Element) -> None:
        require_integers(inputs, 1, 2)
        require_same_type(inputs, out, 0)

    def infer(self, x: Tensor, lower: Tensor, upper: Tensor) -> Shape:
        if x.rank < 2:
            raise ValueError(f"shape {list(x.shape)} holds no matrices")
        return x.shape

    def evaluate(self, out: Element, x: Tensor, lower: Tensor, upper: Tensor) -> Array:
        (rows, columns) = x.shape[-2:]
        below = lower.data.item()
        above = upper.data.item()
        offsets = np.arange(columns) - np.arange(rows)[:, None]
        kept = ((below < 0) | (-offsets <= below)) & ((above < 0) | (offsets <= above))
        return np.where(kept, x.data, np.array(out.zero_point, out.dtype))
