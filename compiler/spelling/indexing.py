"""Spellings of ops that deal in positions."""

from __future__ import annotations

import numpy as np

from onert_py.compiler.spelling.terms import NotSpelled, Speller, Term, require, spells
from onert_py.ir import BOOL, FLOAT32, INT32, INT64, Array, Element, Operand
from onert_py.ops.gather import Gather
from onert_py.ops.linear_algebra import MatrixBandPart
from onert_py.ops.movement import BroadcastTo
from onert_py.ops.scatter import OneHot, ScatterND, UnsortedSegment
from onert_py.ops.search import NonZero, TruePositions


@spells(NonZero)
def non_zero(speller: Speller, op: NonZero, x: Term) -> Term:
    require(not x.element.quantized and x.rank)
    return true_positions(speller, x.cast(BOOL))


def true_positions(speller: Speller, mask: Term) -> Term:
    count = mask.reshape(-1).cast(INT64).reduce("Sum", 0)
    return speller.apply(TruePositions(), mask, count, element=INT64)


@spells(OneHot)
def one_hot(speller: Speller, op: OneHot, indices: Term, depth: Term, on: Term, off: Term) -> Term:
    require(-indices.rank - 1 <= op.axis <= indices.rank)
    axis, count = op.axis % (indices.rank + 1), depth.reshape().cast(INT64)
    wanted = indices.cast(INT64).with_axes(axis)
    if op.from_end:
        wanted = wanted.where(wanted >= 0, wanted + count)
    # A range takes a negative count for 0, where a broadcast refuses it.
    positions = speller.apply(BroadcastTo(), speller.counted(count), count.reshape(1))
    positions = positions.reshape(-1, *[1] * (indices.rank - axis))
    return on.reshape().where(wanted.compare("Equal", positions), off.reshape())


@spells(MatrixBandPart)
def band_part(speller: Speller, op: MatrixBandPart, x: Term, lower: Term, upper: Term) -> Term:
    require(x.rank >= 2)
    rows, columns = x.shape[-2:]
    offsets = speller.counted(columns) - speller.counted(rows).with_axes(1)
    below, above = (reach.reshape().cast(INT64) for reach in (lower, upper))
    is_kept = ((below < 0) | (offsets.unary("Neg") <= below)) & ((above < 0) | (offsets <= above))
    return x.where(is_kept, speller.element.zero_point)


@spells(UnsortedSegment)
def unsorted_segment(speller: Speller, op: UnsortedSegment, x: Term, ids: Term, count: Term) -> Term:
    """An entry whose id is negative becomes a neutral one of the first row."""
    require(x.element in (FLOAT32, INT32, INT64))
    require(not count.operand.is_constant or np.all(count.operand.data))
    neutral = speller.constant(op.neutral(x.element.dtype), x.element)
    empty = speller.apply(BroadcastTo(), neutral, speller.vector([count.reshape().cast(INT64), *x.shape[ids.rank :]]))
    is_kept = (ids >= 0).reshape(*ids.shape, *[1] * (x.rank - ids.rank))
    return speller.apply(ScatterND(op.combiner), empty, ids.at_least(0).with_axes(-1), x.where(is_kept, neutral))


@spells(Gather)
def dequantizing_gather(speller: Speller, op: Gather, table: Term, indices: Term) -> Term:
    scales, data = table.element.quantization, table.operand.data
    if scales is None or data is None or speller.element != FLOAT32:
        raise NotSpelled
    require(op.axis == op.batch_dims == 0 and (scales.per_tensor or bool(scales.block_size) == bool(scales.axis)))
    grid = scales.scales.shape if scales.block_size else (scales.scales.size, *[1] * (data.ndim - 1))

    def picked(parameters: Array) -> Term:
        if parameters.min() == parameters.max():
            return speller.constant(parameters.flat[0], FLOAT32)
        rows = speller.apply(op, speller.constant(parameters.reshape(grid), FLOAT32), indices)
        if not scales.block_size:
            return rows
        blocks = speller.constant(np.arange(data.shape[scales.axis]) // scales.block_size)
        return rows.take(blocks, scales.axis - data.ndim)

    return (_picked_rows(speller, op, data, indices) - picked(scales.zero_points)) * picked(scales.scales)


def _picked_rows(speller: Speller, op: Gather, table: Array, indices: Term) -> Term:
    """As floats. Values of four bits are kept two to a byte: a row's first half below its second."""

    def picked(rows: Array) -> Term:
        return speller.apply(op, Term(Operand.constant(rows, Element(rows.dtype)), speller), indices).cast(FLOAT32)

    if table.ndim < 2 or table.shape[-1] % 2 or not table.size or int(table.max()) - int(least := table.min()) > 15:
        return picked(table)
    first, second = np.split((table - least).astype(np.uint8), 2, axis=-1)
    pairs = picked(first | second << 4)
    upper = (pairs * (1 / 16)).unary("Floor")
    return speller.concat([pairs - upper * 16, upper], -1) + int(least)
